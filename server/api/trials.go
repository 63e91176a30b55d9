package api

import (
	"github.com/tracegrade/tracegrade/server/access"
)

func trialRoutes(b *Backend) []route {
	return []route{
		endpoint("GET /scorers/{scorer}/versions", access.Read, "List a scorer's versions with their definitions", b.Quality.Versions),
		endpoint("GET /trials/{scorer}", access.Read, "Get what a draft needs to know of the live config", b.Trials.Setting),
		endpoint("GET /trials/{scorer}/labels", access.Read, "List the labels that a draft is tried on", b.Trials.Labels),
		endpoint("GET /trials/{scorer}/traces", access.Read, "Get traces for a trial, with the live scorer's verdicts", b.Trials.Traces),
		endpoint("POST /trials/{scorer}/scores", access.Admin, "Run the live scorer on traces, and store no score", b.Trials.Score),
		endpoint("GET /verdicts/{key}", access.Read, "Look in the judges' cache", b.Trials.Cached),
		endpoint("POST /verdicts", access.Admin, "Add a draft's verdicts to the judges' cache", b.Trials.AddToCache),
		endpoint("POST /charges", access.Admin, "Count a call that a trial makes to a model", b.Trials.Charge),
	}
}
