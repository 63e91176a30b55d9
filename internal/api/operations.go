package api

import (
	"github.com/tracegrade/tracegrade/internal/access"
	"github.com/tracegrade/tracegrade/internal/app"
)

func operationRoutes() []route {
	return []route{
		endpoint("GET /status", access.Read, "Get the lag and counts of each stage", (*app.App).Status),
		endpoint("GET /alerts", access.Read, "List the alerts and whether they are firing", (*app.App).Alerts),
		endpoint("GET /errors", access.Read, "List what could not be scored", (*app.App).Errors),
		endpoint("POST /errors/retry", access.Admin, "Queue again what could not be scored", (*app.App).RetryErrors),
	}
}
