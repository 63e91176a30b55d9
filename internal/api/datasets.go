package api

func datasetRoutes() []route { return nil }
