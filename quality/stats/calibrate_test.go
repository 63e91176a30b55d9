package stats_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tracegrade/tracegrade/quality/stats/statstest"

	"github.com/tracegrade/tracegrade/quality/stats"
)

type pair struct {
	judgeFails, trulyFails bool
	probability            float64
}

// corrected samples the pairs, labels some of the picks and returns the corrected rate and the true one.
func corrected(rng *rand.Rand, pairs []pair, labels int) (stats.Interval, float64) {
	byProbability := map[float64]*stats.Tally{}
	var picks []pair
	var failures float64
	for _, p := range pairs {
		if p.trulyFails {
			failures++
		}
		if byProbability[p.probability] == nil {
			byProbability[p.probability] = &stats.Tally{}
		}
		switch tally := byProbability[p.probability]; {
		case rng.Float64() >= p.probability:
			tally.Unsampled.Add(p.probability)
			continue
		case p.judgeFails:
			tally.Failed.Add(p.probability)
		default:
			tally.Passed.Add(p.probability)
		}
		picks = append(picks, p)
	}
	var strata []stats.Tally
	for _, tally := range byProbability {
		strata = append(strata, *tally)
	}
	var confusion stats.Confusion
	for _, i := range rng.Perm(len(picks))[:labels] {
		confusion.Add(picks[i].judgeFails, picks[i].trulyFails, picks[i].probability)
	}
	return *confusion.Correct(stats.Combine(strata)), failures / float64(len(pairs))
}

func TestCorrectedRateHoldsForARealJudge(t *testing.T) {
	var pairs []pair
	for _, row := range statstest.SharedCSV(t, "pairs/tau2.csv") {
		if row[2] == "quick_triage_v1" {
			pairs = append(pairs, pair{judgeFails: row[4] == "0", trulyFails: row[3] == "0", probability: 1})
		}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var rates statstest.Coverage
	for range 2000 {
		rates.Add(corrected(rng, pairs, 100))
	}
	rates.Check(t, "quick_triage_v1", 0.005, 0.2)
}

func TestCorrectedRateHoldsOnARiskWeightedSample(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var rates statstest.Coverage
	for range 300 {
		pairs := make([]pair, 4000)
		for i := range pairs {
			p, risk := 0.05, 0.1
			if i%20 == 0 {
				p, risk = 1, 0.7
			}
			fails := rng.Float64() < risk
			pairs[i] = pair{judgeFails: fails && rng.Float64() < 0.5 || rng.Float64() < 0.02, trulyFails: fails, probability: p}
		}
		rates.Add(corrected(rng, pairs, 100))
	}
	rates.Check(t, "a judge that misses half", 0.01, 0.25)
}

func TestCorrectedRateIsExactWhenEveryTraceIsLabelled(t *testing.T) {
	pairs := []pair{{true, true, 1}, {false, true, 1}, {false, true, 1}, {true, false, 1}, {false, false, 1}}
	got, _ := corrected(rand.New(rand.NewPCG(1, 2)), pairs, len(pairs))
	if math.Abs(got.Value-0.6) > 1e-9 || got.High-got.Low > 1e-9 {
		t.Errorf("got %+v, want exactly 60%%", got)
	}
}

func TestKappa(t *testing.T) {
	var c stats.Confusion
	add(&c.BothPass, 20, 1)
	if c.Kappa() != nil {
		t.Errorf("got kappa %v where chance explains everything", *c.Kappa())
	}
	add(&c.Missed, 5, 1)
	add(&c.FalseAlarms, 10, 1)
	add(&c.BothFail, 15, 1)
	if kappa, agreement := *c.Kappa(), c.Agreement().Value; math.Abs(kappa-0.4) > 1e-9 || agreement != 0.7 {
		t.Errorf("got kappa %v and agreement %v, want 0.4 and 0.7", kappa, agreement)
	}
}
