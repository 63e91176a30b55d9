package api

import (
	"github.com/tracegrade/tracegrade/server/access"
)

func reportRoutes(b *Backend) []route {
	return []route{
		endpoint("GET /report", access.Read, "Get failure rates and run metrics", b.Quality.Report),
		endpoint("GET /series/rates", access.Read, "Get failure rates over time", b.Quality.RateSeries),
		endpoint("GET /series/runs", access.Read, "Get run metrics over time", b.Quality.RunSeries),
		endpoint("GET /calibration", access.Read, "Compare a scorer with people's labels", b.Quality.Calibrate),
	}
}
