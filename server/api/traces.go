package api

import (
	"github.com/tracegrade/tracegrade/server/access"
)

func traceRoutes(b *Backend) []route {
	return []route{
		endpoint("GET /traces", access.Read, "Find traces", b.Traces.Traces),
		endpoint("GET /traces/count", access.Read, "Count the traces that a search would find", b.Traces.CountTraces),
		endpoint("GET /scopes", access.Read, "List the commonest values of service, environment, agent, model and version", b.Traces.ScopeValues),
		endpoint("GET /traces/{trace_id}", access.Read, "Get a trace with its scores", b.Traces.Trace),
		endpoint("GET /traces/{trace_id}/why", access.Read, "Say why each scorer did or did not run on a trace", b.Traces.Why),
		endpoint("POST /traces/{trace_id}/feedback", access.Ingest, "Add a user's feedback to a trace", b.Ingest.AddFeedback),
		endpoint("GET /session", access.Read, "Get a conversation's traces in order, at most 100 a page", b.Traces.Session),
		endpoint("GET /scorers", access.Read, "List the configured scorers", b.Status.ListScorers),
		endpoint("GET /spend", access.Read, "List what each judge model has used today", b.Status.Spend),
		endpoint("GET /extent", access.Read, "Get the time that the stored traces cover", b.Traces.Extent),
	}
}
