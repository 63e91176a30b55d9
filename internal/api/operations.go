package api

func operationRoutes() []route { return nil }
