package api

func traceRoutes() []route { return nil }
