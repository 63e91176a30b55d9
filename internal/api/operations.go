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
		endpoint("DELETE /traces", access.Admin, "Delete a trace, a session or a user's traces, with all their text", (*app.App).DeleteTraces),
		endpoint("GET /backfills", access.Read, "List each scorer's latest backfill", (*app.App).Backfills),
		endpoint("GET /backfills/{scorer}/estimate", access.Read, "Estimate what a backfill would score and cost", (*app.App).EstimateBackfill),
		endpoint("PUT /backfills/{scorer}", access.Admin, "Start scoring stored traces", (*app.App).StartBackfill),
		endpoint("DELETE /backfills/{scorer}", access.Admin, "Stop a backfill", (*app.App).CancelBackfill),
	}
}
