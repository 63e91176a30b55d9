package loop

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/internal/metrics"
)

func TestTidyReportsEachFailureButNotItsOwnEnd(t *testing.T) {
	var log strings.Builder
	r := Runner{Metrics: metrics.New(), Log: slog.New(slog.NewTextHandler(&log, nil))}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	results := []error{errors.New("no room"), nil, errors.New("no room")}
	r.Tidy(ctx, "merges", nil, func(ctx context.Context) (_ Pace, err error) {
		if len(results) == 0 {
			stop()
			return Pace{}, ctx.Err()
		}
		err, results = results[0], results[1:]
		return Pace{}, err
	})

	page := httptest.NewRecorder()
	r.Metrics.Handler().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	if !strings.Contains(page.Body.String(), `{stage="merges"} 2`) || strings.Count(log.String(), "stage=merges") != 2 {
		t.Errorf("want two failures counted and logged; the log is:\n%s", &log)
	}
}
