package store_test

import (
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestRetentionCountsFromArrival(t *testing.T) {
	s := storetest.New(t)
	cutoff := time.Now().UTC().Truncate(24 * time.Hour).Add(-36 * time.Hour)
	put := func(id string, arrived time.Time) trace.Scored {
		return trace.Scored{
			Trace:  &trace.Trace{TraceID: id, Arrived: arrived, Start: cutoff.AddDate(-1, 0, 0)},
			Scores: []trace.Score{verdict("policy", 1)},
		}
	}
	storetest.Put(t, s, put("last-month", cutoff.AddDate(0, -1, 0)), put("just-before", cutoff.Add(-time.Second)), put("just-after", cutoff.Add(time.Second)))

	if err := s.Expire(t.Context(), cutoff); err != nil {
		t.Fatal(err)
	}
	for _, table := range []string{"scored_traces", "trace_scores", "revisions"} {
		wantRows(t, s, "SELECT trace_id FROM "+table, "just-after")
	}
}
