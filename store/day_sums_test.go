package store_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// figures is what the readers of the kept sums say.
type figures struct {
	Traces, Partial uint64
	First, Last     time.Time
	Scores, Scopes  []string
	Rates           [][]rates.Rate
	Runs            []store.RunSums
}

func readFigures(t *testing.T, s *store.Store, period trace.Period) (f figures) {
	t.Helper()
	ctx := t.Context()
	var err error
	f.Traces, f.Partial, err = s.CountTraces(ctx)
	succeed(t, err)
	f.First, f.Last, err = s.Starts(ctx, period)
	succeed(t, err)
	counts, err := s.CountScores(ctx)
	succeed(t, err)
	for _, c := range counts {
		f.Scores = append(f.Scores, fmt.Sprint(c))
	}
	scopes, err := s.ScopeSums(ctx, store.FailureFilter{Period: period, Scorers: []string{"judge"}})
	succeed(t, err)
	for _, sum := range scopes {
		f.Scopes = append(f.Scopes, fmt.Sprintf("%v %d %.4f %.4f", sum.Scope, sum.Count, sum.Weights, sum.WeightSquares))
	}
	slices.Sort(f.Scores)
	slices.Sort(f.Scopes)
	scope := trace.Scope{Service: "shop"}
	for _, name := range []string{"version", "user_id", "partial,agent"} { // copied, with too many values, and with few
		by, _ := store.ParseDimension(name)
		all, err := rates.Read(ctx, s, store.RateQuery{Period: period, Scope: scope, By: by})
		succeed(t, err)
		for i := range all {
			all[i].Latest = time.Time{} // only that of all groups together is known
		}
		f.Rates = append(f.Rates, all)
	}
	for _, name := range []string{"", "partial"} {
		by, _ := store.ParseDimension(name)
		implicit, err := rates.Read(ctx, s, store.RateQuery{Period: period, Versions: map[string]string{"judge": ""}, By: by, Implicit: true})
		succeed(t, err)
		for i := range implicit {
			implicit[i].Latest = time.Time{}
		}
		f.Rates = append(f.Rates, implicit)
	}
	model, _ := store.ParseDimension("model")
	f.Runs, err = s.RunSums(ctx, store.RunQuery{Period: period, Scope: scope, By: model, Step: 6 * time.Hour})
	succeed(t, err)
	return f
}

func TestKeptSumsEqualThoseOfTheRows(t *testing.T) {
	t.Parallel()
	dsn, ctx := storetest.DSN(t), t.Context()
	s := storetest.Open(t, dsn)
	// A merge changes a day's files, after which its sums would not be put to the test.
	storetest.Exec(t, dsn, `ALTER TABLE scores MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1`,
		`ALTER TABLE traces MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1`)
	succeed(t, storetest.Seed(ctx, dsn, 3000, 72*time.Hour, []storetest.SeedScorer{{Name: "judge", Version: "v1", Rate: 0.3}, {Name: "rule", Version: "v1", Rate: 1}}))
	now := time.Now()
	ago := func(hours float64) time.Time { return now.Add(-time.Duration(hours * float64(time.Hour))) }
	stored := func(n int) trace.Scored {
		scored, err := s.Trace(ctx, storetest.SeedID(n))
		succeed(t, err)
		return scored
	}
	// A store of its own has no hours in memory.
	withAndWithoutSums := func(period trace.Period) (with, without figures) {
		with = readFigures(t, storetest.Open(t, dsn), period)
		storetest.Exec(t, dsn, `TRUNCATE TABLE score_sums`, `TRUNCATE TABLE run_sums`)
		return with, readFigures(t, storetest.Open(t, dsn), period)
	}
	differences := func(period trace.Period) string {
		with, without := withAndWithoutSums(period)
		return cmp.Diff(without, with, cmpopts.EquateApprox(1e-9, 1e-9), cmpopts.IgnoreUnexported(rates.Rate{}))
	}
	sum := func() { succeed(t, storetest.SumDays(ctx, dsn)) }

	succeed(t, (&store.DaySummer{Store: s}).SumQuietDays(ctx))
	wantRows(t, s, `SELECT count() FROM score_sums`, "0") // no day is known to be quiet yet
	for i, change := range []struct {
		name string
		make func()
	}{
		{"nothing", func() {}},
		{"a new verdict, delivered twice", func() {
			again := stored(700)
			again.Scores = []trace.Score{{Scorer: "rule", Version: "v1", Stratum: "all", Probability: 1, Status: trace.OK, Value: new(0.25), Passed: new(false)}}
			succeed(t, s.WriteScores(ctx, []trace.Scored{again}))
			succeed(t, s.WriteScores(ctx, []trace.Scored{again}))
		}},
		{"a revision", func() {
			old := stored(1500)
			next := *old.Trace
			next.Revision, next.Arrived, next.Partial, next.Service, next.Error = 2, time.Time{}, true, "shop", true
			storetest.Put(t, s, trace.Scored{Trace: &next, Scores: old.Scores})
			succeed(t, s.SupersedeTraces(ctx, []trace.Ref{old.Trace.Ref()}))
			succeed(t, s.SupersedeScores(ctx, map[trace.Ref][]trace.Score{old.Trace.Ref(): old.Scores}))
		}},
		{"a deletion", func() { succeed(t, s.Forget(ctx, []string{storetest.SeedID(1900)})) }},
		{"retention", func() { succeed(t, s.Expire(ctx, ago(44))) }},
	} {
		sum()
		change.make()
		period := []trace.Period{{}, {Since: ago(60.5), Until: ago(7.25)}}[i%2]
		if diff := differences(period); diff != "" {
			t.Errorf("after %s, over %v:\n%s", change.name, period, diff)
		}
	}
	sum()
	succeed(t, s.Expire(ctx, ago(19)))
	sum() // replaces the sums of one day, and drops those of another
	wantRows(t, s, `SELECT count() FROM score_sums WHERE day NOT IN (SELECT _partition_id FROM scores)`, "0")
	if diff := differences(trace.Period{Since: ago(50.5)}); diff != "" {
		t.Errorf("once all was summed again:\n%s", diff)
	}

	// The control: the kept sums are what is read.
	sum()
	storetest.Exec(t, dsn, `ALTER TABLE score_sums UPDATE n = arrayMap(x -> 2 * x, n) WHERE true SETTINGS mutations_sync = 2`,
		`ALTER TABLE run_sums UPDATE n = arrayMap(x -> 2 * x, n) WHERE true SETTINGS mutations_sync = 2`)
	got, want := withAndWithoutSums(trace.Period{})
	if got.Traces != 2*want.Traces || got.Runs[0].Runs != 2*want.Runs[0].Runs || rates.Totals(got.Rates[1])[0].Eligible != 2*rates.Totals(want.Rates[1])[0].Eligible {
		t.Errorf("doubling the kept sums did not double the counts: %d traces against %d", got.Traces, want.Traces)
	}
}

func TestKeptSumsTellImplicitSuccesses(t *testing.T) {
	t.Parallel()
	dsn, ctx := storetest.DSN(t), t.Context()
	s := storetest.Open(t, dsn)
	var runs judged
	runs.add(3, trace.Trace{}, "all", 1, "pass")
	runs.add(1, trace.Trace{}, "all", 1, "fail")
	runs.add(2, trace.Trace{Error: true}, "all", 1, "fail")
	storetest.Put(t, s, runs...)
	succeed(t, s.WriteLabels(ctx, []store.Label{{TraceID: storetest.SeedID(0), Scorer: "judge"}, {TraceID: storetest.SeedID(5), Scorer: "judge"}}))
	pairs, err := s.Pairs(ctx, store.VerdictQuery{Scorer: "judge", Version: "v1", Implicit: true})
	if err != nil || len(pairs) != 1 || pairs[0].TraceID != storetest.SeedID(0) {
		t.Errorf("got the pairs %+v, %v, want only that of the run with no error", pairs, err)
	}

	succeed(t, storetest.SumDays(ctx, dsn))
	storetest.Exec(t, dsn, `TRUNCATE TABLE traces`) // only the sums still know
	all, err := rates.Read(ctx, s, store.RateQuery{Implicit: true})
	succeed(t, err)
	if len(all) != 1 || all[0].Scored != 4 || *all[0].FailRate != 0.25 {
		t.Errorf("got %q, want 4 verdicts of which one failed", describeRates(all))
	}
}

func TestSumsForgetADeletedTraceOnABusyDay(t *testing.T) {
	t.Parallel()
	s, ctx := storetest.New(t), t.Context()
	var runs judged
	runs.add(1, trace.Trace{Agent: "alices-helper"}, "all", 1, "pass")
	runs.add(3, trace.Trace{Agent: "shared"}, "all", 1, "pass")
	storetest.Put(t, s, runs[:2]...)
	summer := store.DaySummer{Store: s}
	for tables := []string{}; !slices.Contains(tables, "run_sums") || !slices.Contains(tables, "score_sums"); {
		succeed(t, summer.SumQuietDays(ctx))
		tables = storetest.TablesHolding(t, s, "alices-helper")
	}
	succeed(t, s.Forget(ctx, []string{runs[0].Trace.TraceID}))
	for _, next := range runs[2:] {
		storetest.Put(t, s, next)
		succeed(t, summer.SumQuietDays(ctx))
	}
	if tables := storetest.TablesHolding(t, s, "alices-helper"); len(tables) > 0 {
		t.Errorf("the deleted trace's agent is still in %v", tables)
	}
}

// The largest group is a difference of two readings, so a verdict that changed between them would show there.
func TestAChangeInOneGroupMovesNoOther(t *testing.T) {
	t.Parallel()
	dsn, ctx := storetest.DSN(t), t.Context()
	s := storetest.Open(t, dsn)
	var runs judged
	runs.add(1, trace.Trace{UserID: "rare"}, "all", 1, "pass")
	runs.add(5, trace.Trace{UserID: "usual"}, "all", 1, "pass")
	runs.add(5, trace.Trace{UserID: "usual"}, "all", 1, "fail")
	storetest.Put(t, s, runs...)
	by, _ := store.ParseDimension("user_id")
	for round := range 10 {
		succeed(t, storetest.SumDays(ctx, dsn))
		runs[0].Scores[0].Passed = new(round%2 == 1)
		written := make(chan error)
		go func() {
			time.Sleep(time.Duration(round) * 5 * time.Millisecond) // into another part of the reading each time
			written <- s.WriteScores(ctx, runs[:1])
		}()
		all, err := rates.Read(ctx, s, store.RateQuery{By: by})
		succeed(t, errors.Join(err, <-written))
		if got := describeRates(all); len(got) != 2 || got[1] != "v1/usual/00 10 of 10 0.500" {
			t.Errorf("round %d: got %q", round, got)
		}
	}
}
