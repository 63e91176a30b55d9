package api

import (
	"github.com/tracegrade/tracegrade/server/access"
)

func operationRoutes(b *Backend) []route {
	return []route{
		endpoint("GET /status", access.Read, "Get the lag and counts of each stage", b.Status.Status),
		endpoint("GET /alerts", access.Read, "List the alerts and whether they are firing", b.Quality.Alerts),
		endpoint("GET /errors", access.Read, "List what could not be scored", b.Traces.Errors),
		endpoint("POST /errors/retry", access.Admin, "Queue again what could not be scored", b.Traces.RetryErrors),
		endpoint("DELETE /traces", access.Admin, "Delete a trace, a session or a user's traces, with all their text", b.Deleter.DeleteTraces),
		endpoint("GET /backfills", access.Read, "List each scorer's latest backfill", b.Sampler.Backfills),
		endpoint("GET /backfills/{scorer}/estimate", access.Read, "Estimate what a backfill would score and cost", b.Sampler.EstimateBackfill),
		endpoint("PUT /backfills/{scorer}", access.Admin, "Start scoring stored traces", b.Sampler.StartBackfill),
		endpoint("DELETE /backfills/{scorer}", access.Admin, "Stop a backfill", b.Sampler.CancelBackfill),
	}
}
