package store_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// staleSums says how a store's cached sums differ from those that it reads from the tables. It does that for steps
// that are not whole minutes, and for a field that only `traces` has.
func staleSums(ctx context.Context, t *testing.T, s *store.Store, period trace.Period, step time.Duration) (ofRates, ofRuns string) {
	t.Helper()
	model, _ := store.ParseDimension("model")
	var totals [2][]string
	for i, step := range []time.Duration{step, step + time.Second} {
		all, err := rates.Read(ctx, s, store.RateQuery{Period: period, By: model, Step: step})
		succeed(t, err)
		totals[i] = describeRates(rates.Totals(all))
	}
	cached, err := s.RunSums(ctx, store.RunQuery{Period: period, Step: step})
	succeed(t, err)
	sameForAll, _ := store.ParseDimension("attributes.none")
	read, err := s.RunSums(ctx, store.RunQuery{Period: period, By: sameForAll, Step: step})
	succeed(t, err)
	if len(totals[1]) == 0 || len(read) == 0 {
		t.Fatalf("nothing is stored over %v", period)
	}
	return cmp.Diff(totals[1], totals[0]), cmp.Diff(read, cached, cmpopts.EquateApprox(1e-9, 1e-9))
}

func TestCachedStepsAreNeverStale(t *testing.T) {
	t.Parallel()
	dsn, ctx := storetest.DSN(t), t.Context()
	reader, writer := storetest.Open(t, dsn), storetest.Open(t, dsn)
	succeed(t, storetest.Seed(ctx, dsn, 2000, 20*time.Hour, []storetest.SeedScorer{{Name: "judge", Version: "v1", Rate: 0.5}}))
	now := time.Now()
	ago := func(hours float64) time.Time { return now.Add(-time.Duration(hours * float64(time.Hour))) }
	late := 5000
	arriveLate := func(starts ...time.Time) {
		var runs judged
		for i, start := range starts {
			runs.add(1, trace.Trace{Start: start, Model: "late"}, "all", 1, "fail")
			runs[i].Trace.TraceID, late = storetest.SeedID(late), late+1
		}
		storetest.Put(t, writer, runs...)
	}

	for _, change := range []struct {
		name string
		make func()
	}{
		{"nothing", func() {}},
		{"a trace that comes hours late", func() { arriveLate(ago(4)) }},
		{"a superseded score", func() {
			old, err := writer.ReviewSample(ctx, store.VerdictQuery{Period: trace.Period{Since: ago(13), Until: ago(11)}, Scorer: "judge", Version: "v1"}, 1)
			succeed(t, err)
			succeed(t, writer.SupersedeScores(ctx, map[trace.Ref][]trace.Score{old[0]: {{Scorer: "judge", Version: "v1"}}}))
		}},
		{"a revision that starts hours earlier", func() {
			old, err := writer.Trace(ctx, storetest.SeedID(1200))
			succeed(t, err)
			next := *old.Trace
			next.Revision, next.Arrived, next.Start, next.Error = 2, time.Time{}, ago(14), true
			succeed(t, writer.SupersedeTraces(ctx, []trace.Ref{old.Trace.Ref()}))
			storetest.Put(t, writer, trace.Scored{Trace: &next})
		}},
		{"a deleted trace", func() { succeed(t, writer.Forget(ctx, []string{storetest.SeedID(800)})) }},
		{"a deleted trace that has no score", func() {
			storetest.Put(t, writer, trace.Scored{Trace: &trace.Trace{TraceID: storetest.SeedID(4000), Start: ago(10)}})
			staleSums(ctx, t, reader, trace.Period{}, time.Hour)
			succeed(t, writer.Forget(ctx, []string{storetest.SeedID(4000)}))
		}},
		{"retention", func() { succeed(t, writer.Expire(ctx, ago(17))) }},
		{"late traces in more steps than a query names", func() {
			var starts []time.Time
			for i := range 60 {
				starts = append(starts, ago(float64(i)/4))
			}
			arriveLate(starts...)
		}},
	} {
		change.make()
		for _, q := range []struct {
			period trace.Period
			step   time.Duration
		}{
			{trace.Period{Since: ago(9.5), Until: ago(3.5)}, time.Hour},
			{trace.Period{}, time.Hour}, // reaches past both ends of what is cached
			{trace.Period{Since: ago(15.2)}, 5 * time.Minute},
			{trace.Period{Since: ago(5), Until: ago(3)}, 2 * time.Minute},
			{trace.Period{Since: ago(13), Until: ago(11)}, 2 * time.Minute}, // apart from what is cached
		} {
			if ofRates, ofRuns := staleSums(store.AsOfNow(ctx), t, reader, q.period, q.step); ofRates+ofRuns != "" {
				t.Errorf("after %s, over %v by %v:\n%s%s", change.name, q.period, q.step, ofRates, ofRuns)
			}
		}
	}
}

// These are the controls of the test above: the cache is what is read.
func TestCachedStepsMissWhatNobodyAnnounces(t *testing.T) {
	t.Parallel()
	dsn, ctx := storetest.DSN(t), t.Context()
	s := storetest.Open(t, dsn)
	succeed(t, storetest.Seed(ctx, dsn, 500, 10*time.Hour, []storetest.SeedScorer{{Name: "rule", Version: "v1", Rate: 1}}))
	wantStale := func(ctx context.Context, when string, want bool) {
		t.Helper()
		if ofRates, ofRuns := staleSums(ctx, t, s, trace.Period{}, time.Hour); (ofRates != "") != want || (ofRuns != "") != want {
			t.Errorf("%s, want stale sums to be %v:\n%s%s", when, want, ofRates, ofRuns)
		}
	}
	request := store.AsOfNow(ctx)
	time.Sleep(time.Millisecond) // for clocks that would give the same time twice
	wantStale(request, "at first", false)

	var runs judged
	runs.add(1, trace.Trace{Start: time.Now().Add(-8 * time.Hour)}, "all", 1, "fail")
	runs[0].Trace.TraceID = storetest.SeedID(1000)
	storetest.Put(t, s, runs...)
	wantStale(request, "in a request that began before a write", true)
	wantStale(store.AsOfNow(ctx), "in one that began after it", false)

	for _, table := range []string{"scores", "traces"} {
		storetest.Exec(t, dsn, fmt.Sprintf(`DELETE FROM %s WHERE trace_id = '%s'`, table, storetest.SeedID(250)))
	}
	wantStale(ctx, "after rows were deleted behind the store's back", true)

	// So it stands when a deletion is cut short after its rewrites. The next try finds no row.
	succeed(t, s.Forget(ctx, []string{storetest.SeedID(250)}))
	wantStale(ctx, "after the deletion was finished", false)

	for _, table := range []string{"scores", "traces"} {
		storetest.Exec(t, dsn, fmt.Sprintf(`DELETE FROM %s WHERE trace_id = '%s'`, table, storetest.SeedID(350)))
	}
	wantStale(ctx, "after retention was cut short", true)
	succeed(t, s.Expire(ctx, time.Now().Add(-24*time.Hour)))
	wantStale(ctx, "after retention ran again and found nothing", false)
}
