package stats_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/quality/stats/statstest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestIntervalsHoldTheTrueMean(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		value    func(probability float64) float64
		maxWidth float64
	}{
		"close together":   {func(p float64) float64 { return 0.8 + 0.1*rng.Float64() - p/2 }, 0.05},
		"seldom zero":      {func(float64) float64 { return min(1, float64(rng.IntN(50))) }, 0.1},
		"spread all about": {func(float64) float64 { return rng.Float64() }, 0.15},
	} {
		var means statstest.Coverage
		for range 300 {
			var strata [2]stats.Tally
			var sum float64
			for i := range 2000 {
				tally, p := &strata[0], 0.03+0.04*rng.Float64()
				if i%10 == 0 {
					tally, p = &strata[1], 0.8
				}
				value := c.value(p)
				sum += value
				if rng.Float64() < p {
					statstest.Score(tally, value, p)
				} else {
					tally.Unsampled.Add(p)
				}
			}
			e := stats.Combine(strata[:])
			means.Add(stats.Interval{Value: *e.Mean, Low: *e.MeanLow, High: *e.MeanHigh}, sum/2000)
		}
		means.Check(t, name, 0.004, c.maxWidth)
	}
}

func add(w *stats.Weights, n int, probability float64) {
	for range n {
		w.Add(probability)
	}
}

func TestErrorsInARiskyStratumDoNotLowerTheRate(t *testing.T) {
	var risky, rest stats.Tally
	add(&risky.Failed, 10, 1)
	add(&risky.Passed, 10, 1)
	add(risky.Of(trace.Errored, false), 80, 1)
	add(&rest.Passed, 90, 0.1)
	add(&rest.Unsampled, 810, 0.1)
	e := stats.Combine([]stats.Tally{risky, rest})
	got := [...]float64{*e.FailRate, *e.IfUnscoredPass, *e.IfUnscoredFail, float64(e.Errors), float64(e.Scored), float64(e.Eligible)}
	if want := [...]float64{0.05, 0.01, 0.09, 80, 110, 1000}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAStratumWithNoScoreWidensTheInterval(t *testing.T) {
	var risky, rest stats.Tally
	add(&risky.Failed, 5, 1)
	add(&rest.Unsampled, 95, 0.01)
	if rate := stats.Combine([]stats.Tally{risky, rest}).Rate(); rate.Low != 0.05 || rate.High != 1 {
		t.Errorf("got %+v, want 5%% to 100%%", rate)
	}
	if e := stats.Combine([]stats.Tally{rest}); e.Rate() != nil || e.Mean != nil || e.Eligible != 95 {
		t.Errorf("got %+v, want no rate when nothing was scored", e)
	}
}

func TestNoFailuresAmongAllPrintAsZero(t *testing.T) {
	var all stats.Tally
	add(&all.Passed, 10, 1)
	if got := fmt.Sprint(*stats.Combine([]stats.Tally{all}).Rate()); got != "{0 0 0}" {
		t.Errorf("got %s", got)
	}
}

func TestProportions(t *testing.T) {
	// The textbook interval for 81 of 263, with the correction for continuity.
	if got := stats.Proportion(81, 263); math.Abs(got.Low-0.2535) > 1e-4 || math.Abs(got.High-0.3682) > 1e-4 {
		t.Errorf("got %+v", got)
	}
	// 100 runs of 10 calls: one failed call in each of ten runs, or ten in one.
	apart := stats.Clusters{Hits: 10, Trials: 1000, HitSquares: 10, Products: 100, TrialSquares: 10000}.Proportion()
	bunched := stats.Clusters{Hits: 10, Trials: 1000, HitSquares: 100, Products: 100, TrialSquares: 10000}.Proportion()
	if *apart != *stats.Proportion(10, 1000) || bunched.Value != 0.01 || bunched.Low > apart.Low/5 {
		t.Errorf("got %+v apart and %+v bunched", apart, bunched)
	}
}

// population draws two strata in which lost and apart say, by the outcome, which picks get no verdict
// and which traces the scorer does not apply to. It returns the true rate over the rest.
func population(rng *rand.Rand, lost func(fails bool) bool, apart func(risky bool) bool) (strata [2]stats.Tally, truth float64) {
	var applying, failing float64
	for i := range 2000 {
		risky := i%10 == 0
		tally, p, risk := &strata[0], 0.06, 0.08
		if risky {
			tally, p, risk = &strata[1], 0.9, 0.7
		}
		value, applies := 1.0, !apart(risky)
		if rng.Float64() < risk {
			value = 0
		}
		if applies {
			applying, failing = applying+1, failing+1-value
		}
		switch {
		case rng.Float64() >= p:
			tally.Unsampled.Add(p)
		case !applies:
			tally.NotApplicable.Add(p)
		case lost(value == 0):
			tally.Errored.Add(p)
		default:
			statstest.Score(tally, value, p)
		}
	}
	return strata, failing / applying
}

func TestIntervalsHoldWhateverIsMissing(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	never := func(bool) bool { return false }
	mostly := func(when bool) func(bool) bool {
		return func(is bool) bool { return is == when && rng.Float64() < 0.8 }
	}
	for name, c := range map[string]struct {
		lost, apart       func(bool) bool
		maxBias, maxWidth float64
	}{
		"errors on failures":        {mostly(true), never, 0.11, 0.25},
		"errors on passes":          {mostly(false), never, 0.25, 0.95},
		"seldom applies":            {never, mostly(false), 0.01, 0.35},
		"seldom applies when risky": {never, mostly(true), 0.005, 0.15},
	} {
		var rates, means statstest.Coverage
		for range 400 {
			strata, truth := population(rng, c.lost, c.apart)
			e := stats.Combine(strata[:])
			rates.Add(*e.Rate(), truth)
			means.Add(stats.Interval{Value: *e.Mean, Low: *e.MeanLow, High: *e.MeanHigh}, 1-truth)
		}
		rates.Check(t, name, c.maxBias, c.maxWidth)
		means.Check(t, name+", mean", c.maxBias, c.maxWidth)
	}
}

func TestOnlyVerdictsOnEveryTraceCloseTheInterval(t *testing.T) {
	var all, unsampled stats.Tally
	add(&all.Passed, 9, 1)
	add(&all.Failed, 1, 1)
	add(&all.NotApplicable, 90, 1)
	if e := stats.Combine([]stats.Tally{all}); *e.Rate() != (stats.Interval{Value: 0.1, Low: 0.1, High: 0.1}) || e.Eligible != 10 || e.NotApplicable != 90 {
		t.Errorf("got %+v of %+v", *e.Rate(), e)
	}
	add(&unsampled.NotApplicable, 3, 0.1)
	add(&unsampled.Unsampled, 27, 0.1)
	if rate := stats.Combine([]stats.Tally{all, unsampled}).Rate(); rate.High < 0.3 {
		t.Errorf("three picks ruled out 27 traces: %+v", rate)
	}
}
