package store_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestCachedHoursAreNeverStale(t *testing.T) {
	dsn, ctx := storetest.DSN(t), t.Context()
	reader, writer := storetest.Open(t, dsn), storetest.Open(t, dsn)
	if err := storetest.Seed(ctx, dsn, 2000, 20*time.Hour, []storetest.SeedScorer{{Name: "judge", Version: "v1", Rate: 0.5}}); err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	ago := func(hours float64) time.Time { return now.Add(-time.Duration(hours * float64(time.Hour))) }
	model, _ := store.ParseDimension("model")

	for _, change := range []struct {
		name string
		make func() error
	}{
		{"nothing", func() error { return nil }},
		{"a trace that comes hours late", func() error {
			var runs judged
			runs.add(1, trace.Trace{Start: ago(4), Model: "late"}, "all", 1, "fail")
			runs[0].Trace.TraceID = storetest.SeedID(5000)
			storetest.Put(t, writer, runs...)
			return nil
		}},
		{"a superseded score", func() error {
			old, err := writer.ReviewSample(ctx, store.VerdictQuery{Period: trace.Period{Since: ago(13), Until: ago(11)}, Scorer: "judge", Version: "v1"}, 1)
			if err != nil {
				return err
			}
			return writer.SupersedeScores(ctx, map[trace.Ref][]trace.Score{old[0]: {{Scorer: "judge", Version: "v1"}}})
		}},
		{"a deleted trace", func() error { return writer.Forget(ctx, []string{storetest.SeedID(400)}) }},
		{"retention", func() error { return writer.Expire(ctx, ago(17)) }},
	} {
		if err := change.make(); err != nil {
			t.Fatal(err)
		}
		for _, period := range []trace.Period{{Since: ago(6.5)}, {Since: ago(15), Until: ago(2.5)}, {}} {
			var answers [2][]string
			for i, step := range []time.Duration{0, 30 * time.Minute} { // half hours are not cached
				all, err := rates.Read(ctx, reader, store.RateQuery{Period: period, By: model, Step: step})
				if err != nil || len(all) == 0 {
					t.Fatalf("got %d rates, %v", len(all), err)
				}
				answers[i] = describeRates(rates.Totals(all))
			}
			if diff := cmp.Diff(answers[1], answers[0]); diff != "" {
				t.Errorf("after %s, over %v:\n%s", change.name, period, diff)
			}
		}
	}
}
