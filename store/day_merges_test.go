package store_test

import (
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestAQuietDayIsMergedButNotAgainForOneLateRow(t *testing.T) {
	t.Parallel()
	s, ctx := storetest.New(t), t.Context()
	var runs judged
	runs.add(41, trace.Trace{Arrived: time.Now().Add(-48 * time.Hour).Truncate(time.Second)}, "all", 1, "pass")
	// The server by itself never merges just two parts of different sizes.
	storetest.Put(t, s, runs[:35]...)
	storetest.Put(t, s, runs[35:40]...)
	wantParts := func(quiet time.Duration, want string) {
		t.Helper()
		succeed(t, s.MergeQuietDays(ctx, quiet))
		wantRows(t, s, `SELECT uniqExact(_part) FROM scores`, want)
	}
	wantParts(time.Hour, "2")
	wantParts(0, "1")
	storetest.Put(t, s, runs[40])
	wantParts(0, "2")
	wantRows(t, s, `SELECT count() FROM scored_traces`, "41")
}
