package store_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

var ratesStart = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// judged makes up runs with one score each from version v1 of the scorer "judge".
type judged []trace.Scored

// add appends n runs. The outcome is a status, "pass" or "fail".
func (j *judged) add(n int, like trace.Trace, stratum string, probability float64, outcome trace.Status) {
	for range n {
		t := like
		t.TraceID = storetest.SeedID(len(*j))
		if t.Start.IsZero() {
			t.Start = ratesStart
		}
		score := trace.Score{Scorer: "judge", Version: "v1", Stratum: stratum, Probability: probability, Status: outcome}
		switch outcome {
		case "pass":
			score.Status, score.Value, score.Passed = trace.OK, new(1.0), new(true)
		case "fail":
			score.Status, score.Value, score.Passed, score.Reason = trace.OK, new(0.0), new(false), "wrong"
		}
		*j = append(*j, trace.Scored{Trace: &t, Scores: []trace.Score{score}})
	}
}

func describeRates(all []rates.Rate) []string {
	var lines []string
	for _, r := range all {
		rate := "none"
		if r.FailRate != nil {
			rate = fmt.Sprintf("%.3f", *r.FailRate)
		}
		lines = append(lines, fmt.Sprintf("%s/%s/%s %d of %d %s", r.Version, r.Group, r.Time.Format("15"), r.Scored, r.Eligible, rate))
	}
	return lines
}

func TestRates(t *testing.T) {
	s := storetest.New(t)
	const hostile = `it's {a:b} \ "x"`
	old := trace.Trace{Version: "1.0", UserID: "ann", Attributes: map[string]string{hostile: "gold"}}
	next := trace.Trace{Version: "2.0", UserID: "bo", Start: ratesStart.Add(time.Hour), Error: true}
	var runs judged
	runs.add(4, old, "high", 1, "fail")
	runs.add(4, old, "high", 1, trace.Errored)
	runs.add(3, old, "low", 0.1, "pass")
	runs.add(1, old, "low", 0.1, "fail")
	runs.add(28, old, "low", 0.1, trace.Unsampled)
	runs.add(10, next, "high", 1, "pass")
	runs.add(7, next, "", 0, trace.Filtered)
	runs[0].Scores = append(runs[0].Scores,
		trace.Score{Scorer: "judge", Version: "v1", Target: "span", Status: trace.OK, Value: new(1.0), Passed: new(true), Probability: 1},
		trace.Score{Scorer: "judge", Version: "v0", Status: trace.Pending, Probability: 1})
	runs[1].Scores[0].Judge = &trace.JudgeCall{Model: "default", InputTokens: 700, OutputTokens: 30, CostUSD: new(0.25)}
	storetest.Put(t, s, runs...)
	storetest.Put(t, s, runs[:20]...) // delivered twice

	current := map[string]string{"judge": "v1"}
	by := func(name string) store.RateQuery {
		d, err := store.ParseDimension(name)
		if err != nil {
			t.Fatal(err)
		}
		return store.RateQuery{Versions: current, By: d}
	}
	for name, c := range map[string]struct {
		query store.RateQuery
		want  []string
	}{
		"every version":         {store.RateQuery{}, []string{"v0//00 0 of 1 none", "v1//00 18 of 50 0.263"}},
		"no scorer":             {store.RateQuery{Versions: map[string]string{}}, nil},
		"by version":            {by("version"), []string{"v1/1.0/00 8 of 40 0.400", "v1/2.0/00 10 of 10 0.000"}},
		"by user":               {by("trace.user_id"), []string{"v1/ann/00 8 of 40 0.400", "v1/bo/00 10 of 10 0.000"}},
		"by attribute":          {by("attributes." + hostile), []string{"v1//00 10 of 10 0.000", "v1/gold/00 8 of 40 0.400"}},
		"by two fields":         {by("version, model"), []string{"v1/1.0 / (none)/00 8 of 40 0.400", "v1/2.0 / (none)/00 10 of 10 0.000"}},
		"by a field and a user": {by("version,user_id"), []string{"v1/1.0 / ann/00 8 of 40 0.400", "v1/2.0 / bo/00 10 of 10 0.000"}},
		"in a scope":            {store.RateQuery{Scope: trace.Scope{Version: "2.0", Agent: trace.NoValue}}, []string{"v1//00 10 of 10 0.000"}},
		"in an empty scope":     {store.RateQuery{Scope: trace.Scope{Version: "2.0", Agent: hostile}}, nil},
		"by hour":               {store.RateQuery{Versions: current, Step: time.Hour}, []string{"v1//12 8 of 40 0.400", "v1//13 10 of 10 0.000"}},
		"since":                 {store.RateQuery{Period: trace.Period{Since: next.Start}}, []string{"v1//00 10 of 10 0.000"}},
		"until":                 {store.RateQuery{Versions: current, Period: trace.Period{Until: next.Start}}, []string{"v1//00 8 of 40 0.400"}},
		"implicit":              {store.RateQuery{Versions: current, Implicit: true}, []string{"v1//00 8 of 40 0.400"}},
	} {
		all, err := rates.Read(t.Context(), s, c.query)
		if diff := cmp.Diff(c.want, describeRates(all)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}

	all, err := rates.Read(t.Context(), s, by("version"))
	if err != nil {
		t.Fatal(err)
	}
	total := rates.Totals(all)[0]
	got := fmt.Sprintf("%v %d filtered, %d errors, latest %d, %s %.1f", describeRates([]rates.Rate{total}), total.Filtered, total.Errors,
		total.Latest.Hour(), total.Strata[1].Name, total.Strata[1].Probability)
	if want := "[v1//00 18 of 50 0.263] 7 filtered, 4 errors, latest 13, low 0.1"; got != want {
		t.Errorf("got totals %q, want %q", got, want)
	}

}

func TestManyGroupsAreFoldedAndNoneIsLost(t *testing.T) {
	s := storetest.New(t)
	var runs judged
	for i := range store.MaxGroups + 10 {
		runs.add(1, trace.Trace{UserID: fmt.Sprint("user", i)}, "all", 1, "pass")
	}
	storetest.Put(t, s, runs...)
	by, _ := store.ParseDimension("user_id")
	all, err := rates.Read(t.Context(), s, store.RateQuery{By: by})
	if err != nil || len(all) != store.MaxGroups+1 || all[0].Group != store.OtherGroup || all[0].Eligible != 10 {
		t.Errorf("got %v, %v", describeRates(all), err)
	}
	if _, err := store.ParseDimension("input); DROP TABLE traces"); err == nil {
		t.Error("an unknown dimension was accepted")
	}
}

func TestTheViewsGiveTheSameEstimate(t *testing.T) {
	s := storetest.New(t)
	rng := rand.New(rand.NewPCG(1, 2))
	var runs judged
	for version := range 30 {
		first, risk := len(runs), rng.Float64()*float64(version%3)/2
		for range 3 + 4*version {
			stratum := rng.IntN(3)
			p, outcome := min(1, float64(stratum)/2+0.01+0.3*rng.Float64()), trace.Status("pass")
			switch {
			case rng.Float64() >= p || version == 0:
				outcome = trace.Unsampled
			case rng.Float64() < 0.1:
				outcome = []trace.Status{trace.Pending, trace.Skipped, trace.Errored, trace.Filtered}[rng.IntN(4)]
			case rng.Float64() < risk:
				outcome = "fail"
			}
			runs.add(1, trace.Trace{}, fmt.Sprint(stratum), p, outcome)
			if last := &runs[len(runs)-1].Scores[0]; version%2 == 1 && last.Status.IsResult() && rng.Float64() < 0.3 {
				last.Status, last.NotApplicable, last.Value, last.Passed = trace.Skipped, true, nil, nil
			} else {
				last.OutsideRate = rng.Float64() < 0.05
			}
		}
		for _, run := range runs[first:] {
			run.Scores[0].Version = fmt.Sprintf("v%02d", version)
		}
	}
	runs.add(1, trace.Trace{}, "high", 1, "fail")
	runs.add(1, trace.Trace{}, "low", 0.25, "pass")
	storetest.Put(t, s, runs...)

	all, err := rates.Read(t.Context(), s, store.RateQuery{})
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, r := range all {
		rate := r.Rate()
		if rate == nil {
			rate = &stats.Interval{Value: -1, Low: -1, High: -1}
		}
		want = append(want, fmt.Sprintf("%s %d %d %d %.0f %.0f %.0f", r.Version, r.Eligible, r.Scored, r.Errors, 1e6*rate.Value, 1e6*rate.Low, 1e6*rate.High))
	}
	got := storetest.SQL(t, s, `
		SELECT version, eligible, scored, errors, toInt64(round(1e6 * ifNull(fail_rate, -1))),
			toInt64(round(1e6 * ifNull(fail_rate_low, -1))), toInt64(round(1e6 * ifNull(fail_rate_high, -1)))
		FROM failure_rates(since = '2026-03-01 00:00:00', until = now()) ORDER BY version`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := storetest.SQL(t, s, `SELECT avgWeighted(failed, weight) FROM weighted_scores WHERE version = 'v1'`); got[0] != "0.2" {
		t.Errorf("got a weighted rate of %v, want 0.2", got)
	}
}

func TestEvidenceAndDecisions(t *testing.T) {
	s := storetest.New(t)
	var runs judged
	earlier := time.Now().Add(-time.Hour).Truncate(time.Minute).UTC()
	runs.add(1, trace.Trace{Arrived: earlier}, "low", 0.1, "pass")
	runs.add(5, trace.Trace{Arrived: earlier}, "low", 0.1, trace.Unsampled)
	runs.add(2, trace.Trace{Arrived: earlier}, "", 0, trace.Filtered)
	runs.add(1, trace.Trace{Arrived: earlier.Add(time.Minute)}, "high", 1, trace.Errored)
	runs.add(1, trace.Trace{Arrived: earlier.Add(time.Minute)}, "high", 1, "fail")
	last := &runs[len(runs)-1].Scores[0]
	last.Signals, last.Judge = []string{"error"}, &trace.JudgeCall{InputTokens: 7, OutputTokens: 1, CostUSD: new(0.5)}
	storetest.Put(t, s, runs...)

	outcomes, err := s.Outcomes(t.Context(), map[string]string{"judge": "v1"}, 10)
	evidence := outcomes["judge"]
	if err != nil || len(evidence) != 2 {
		t.Fatalf("got %+v, %v", evidence, err)
	}
	got := evidence[0]
	if diff := cmp.Diff(trace.Outcome{At: got.At, Signals: []string{"error"}, Failed: true, USD: 0.5, Tokens: 8}, got); diff != "" {
		t.Error(diff)
	}
	minutes, err := s.Decisions(t.Context(), []string{"judge"})
	want := []trace.PickCount{{At: earlier, Eligible: 6, Picked: 1}, {At: earlier.Add(time.Minute), Eligible: 2, Picked: 2}}
	if diff := cmp.Diff(want, minutes["judge"]); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

// BenchmarkReportQueries times each query over a million traces and five scorers.
func BenchmarkReportQueries(b *testing.B) {
	dsn := storetest.DSN(b)
	s, ctx := storetest.Open(b, dsn), b.Context()
	var scorers []storetest.SeedScorer
	for i, rate := range []float64{0.1, 1, 1, 1, 1} {
		scorers = append(scorers, storetest.SeedScorer{Name: fmt.Sprint("scorer", i), Version: "v1", Rate: rate})
	}
	if err := storetest.Seed(ctx, dsn, 1_000_000, 23*time.Hour, scorers); err != nil {
		b.Fatal(err)
	}
	var labels []store.Label
	for i := range 1000 {
		labels = append(labels, store.Label{TraceID: storetest.SeedID(i * 999), Scorer: "scorer0", Random: true})
	}
	if err := s.WriteLabels(ctx, labels); err != nil {
		b.Fatal(err)
	}

	day := trace.Period{Since: time.Now().Add(-24 * time.Hour)}
	verdicts := store.VerdictQuery{Period: day, Scorer: "scorer0", Version: "v1"}
	model, _ := store.ParseDimension("model")
	user, _ := store.ParseDimension("user_id")
	run := func(name string, query func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			if _, err := query(); err != nil { // fills the cache of past hours
				b.Fatal(err)
			}
			for b.Loop() {
				if _, err := query(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("rates in a new process", func() (any, error) { return rates.Read(ctx, storetest.Open(b, dsn), store.RateQuery{Period: day}) })
	run("rates", func() (any, error) { return rates.Read(ctx, s, store.RateQuery{Period: day}) })
	run("rate series by model", func() (any, error) {
		return rates.Read(ctx, s, store.RateQuery{Period: day, By: model, Step: time.Hour})
	})
	run("rates by user", func() (any, error) { return rates.Read(ctx, s, store.RateQuery{Period: day, By: user}) })
	run("rate of implicit successes", func() (any, error) {
		return rates.Read(ctx, s, store.RateQuery{Period: day, Versions: map[string]string{"scorer0": "v1"}, Implicit: true})
	})
	run("runs", func() (any, error) { return s.RunSums(ctx, store.RunQuery{Period: day}) })
	run("run series", func() (any, error) { return s.RunSums(ctx, store.RunQuery{Period: day, Step: time.Hour}) })
	run("pairs", func() (any, error) { return s.Pairs(ctx, verdicts) })
	run("review sample", func() (any, error) { return s.ReviewSample(ctx, verdicts, 50) })
	run("evidence", func() (any, error) { return s.Outcomes(ctx, map[string]string{"scorer0": "v1"}, 4000) })
	run("decisions", func() (any, error) { return s.Decisions(ctx, []string{"scorer0"}) })
}
