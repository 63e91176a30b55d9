package api

import (
	"github.com/tracegrade/tracegrade/internal/access"
	"github.com/tracegrade/tracegrade/internal/app"
)

func traceRoutes() []route {
	return []route{
		endpoint("GET /traces", access.Read, "Find traces, the latest to arrive first", (*app.App).Traces),
		endpoint("GET /traces/{trace_id}", access.Read, "Get a trace with its scores", (*app.App).Trace),
		endpoint("GET /traces/{trace_id}/why", access.Read, "Say why each scorer did or did not run on a trace", (*app.App).Why),
		endpoint("POST /traces/{trace_id}/feedback", access.Ingest, "Add a user's feedback to a trace", (*app.App).AddFeedback),
		endpoint("GET /session", access.Read, "Get a conversation's traces in order, at most 100 a page", (*app.App).Session),
		endpoint("GET /scorers", access.Read, "List the configured scorers", (*app.App).ListScorers),
		endpoint("GET /spend", access.Read, "List what each judge model has used today", (*app.App).Spend),
		endpoint("GET /extent", access.Read, "Get the time that the stored traces cover", (*app.App).Extent),
	}
}
