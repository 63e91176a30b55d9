package api

import (
	"github.com/tracegrade/tracegrade/internal/access"
	"github.com/tracegrade/tracegrade/internal/app"
)

func reportRoutes() []route {
	return []route{
		endpoint("GET /report", access.Read, "Get failure rates and run metrics", (*app.App).Report),
		endpoint("GET /series/rates", access.Read, "Get failure rates over time", (*app.App).RateSeries),
		endpoint("GET /series/runs", access.Read, "Get run metrics over time", (*app.App).RunSeries),
		endpoint("GET /calibration", access.Read, "Compare a scorer with people's labels", (*app.App).Calibrate),
		endpoint("GET /review", access.Read, "List the next traces of the random sample to label", (*app.App).ReviewQueue),
		endpoint("POST /labels", access.Admin, "Add labels", (*app.App).AddLabels),
		endpoint("GET /traces/{trace_id}/labels", access.Read, "List a trace's labels", (*app.App).Labels),
	}
}
