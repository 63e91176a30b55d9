package problems

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/tracegrade/tracegrade/quality/stats/statstest"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// TestIntervalsHoldTheTrueShare samples traffic in which one problem shows a sign of risk, one is common and
// shows none, and one is rare. Half way through, the scorer is edited and its budget halved.
func TestIntervalsHoldTheTrueShare(t *testing.T) {
	const traces = 2000
	rng := rand.New(rand.NewPCG(1, 2))
	for _, judgeErrors := range []float64{0, 0.05} {
		held := map[string]*statstest.Coverage{"flagged": {}, "silent": {}, "rare": {}}
		unweighted := 0
		for range 300 {
			var sums []store.RateSum
			var failures []store.ProblemSum
			truth, found, verdicts := map[string]float64{}, 0.0, 0.0
			for i := range traces {
				stratum, p, problem := "calm", 0.05+0.1*rng.Float64(), ""
				if i%10 == 0 {
					stratum, p = "risky", 0.8
				}
				switch draw := rng.Float64(); {
				case draw < 0.4 && stratum == "risky":
					problem = "flagged"
				case draw > 0.92:
					problem = "silent"
				case draw > 0.915:
					problem = "rare"
				}
				truth[problem] += 1.0 / traces
				p /= float64(1 + 2*i/traces)
				sum := store.RateSum{Stratum: stratum, Status: trace.OK, Passed: problem == "", Count: 1, Weights: 1 / p, WeightSquares: 1 / p / p}
				sum.Version = fmt.Sprint(2 * i / traces)
				if rng.Float64() >= p {
					sum.Status = trace.Unsampled
				} else if problem != "" && rng.Float64() < judgeErrors {
					sum.Status = trace.Errored
				} else if verdicts++; problem != "" {
					failures = append(failures, store.ProblemSum{Problem: problem, RateSum: sum})
					if problem == "flagged" {
						found++
					}
				}
				sums = append(sums, sum)
			}
			population := populations(sums, failures)[""]
			for problem, coverage := range held {
				coverage.Add(population.share(problem), truth[problem])
			}
			if share := population.share("flagged"); found/verdicts > share.High {
				unweighted++
			}
		}
		for problem, coverage := range held {
			coverage.Check(t, fmt.Sprintf("%s, with %g of the failures ending in an error", problem, judgeErrors), 0.006, 0.13)
		}
		if unweighted < 290 {
			t.Errorf("the plain share of the verdicts is above the interval only %d times in 300, so the test shows little", unweighted)
		}
	}
}
