package api

import (
	"github.com/tracegrade/tracegrade/server/access"
)

func problemRoutes(b *Backend) []route {
	return []route{
		endpoint("GET /problems", access.Read, "List the largest problems", b.Problems.List),
		endpoint("GET /problems/{id}", access.Read, "Get a problem, with examples and where it is most common", b.Problems.Show),
		endpoint("PATCH /problems/{id}", access.Review, "Rename, merge, split, mute, resolve or reopen a problem", b.Problems.Edit),
		endpoint("GET /traces/{trace_id}/problems", access.Read, "List the problems that a trace is in", b.Problems.OfTrace),
		endpoint("GET /compare", access.Read, "Compare two versions, models or other values", b.Compare.Compare),
	}
}
