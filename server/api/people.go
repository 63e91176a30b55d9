package api

import (
	"github.com/tracegrade/tracegrade/server/access"
)

func peopleRoutes(b *Backend) []route {
	return []route{
		endpoint("GET /users", access.Admin, "List users", b.Users.Users),
		endpoint("POST /users", access.Admin, "Add a user, and get their token once", b.Users.AddUser),
		endpoint("DELETE /users/{name}", access.Admin, "Revoke a user's token and sign-ins", b.Users.RemoveUser),

		endpoint("GET /labels", access.Read, "List labels, the latest first", b.Quality.Labels),
		endpoint("GET /traces/{trace_id}/labels", access.Read, "List a trace's labels", b.Quality.Labels),
		endpoint("POST /labels", access.Review, "Add, correct or settle labels", b.Quality.AddLabels),
		endpoint("DELETE /labels", access.Review, "Remove a label", b.Quality.RemoveLabel),
		endpoint("GET /review", access.Read, "List the next traces of the random sample to label", b.Review.Queue),
		endpoint("POST /review/next", access.Review, "Take the next trace to label, which nobody else is then given", b.Review.NextTrace),
	}
}
