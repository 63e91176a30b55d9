package problems

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// replacedVersions lists the earlier versions of scorers, as SCORER/VERSION, whose traces the current one
// has scored too, as after a backfill. The other versions each have traces of their own, and add up.
func replacedVersions(set *scorers.Set, sums []store.RateSum) []string {
	type arrivals struct{ first, last int64 }
	seen := map[store.RateKey]arrivals{}
	for _, sum := range sums {
		key := store.RateKey{Scorer: sum.Scorer, Version: sum.Version}
		a, ok := seen[key]
		if !ok {
			a.first = math.MaxInt64
		}
		seen[key] = arrivals{min(a.first, sum.FirstArrival.UnixMicro()), max(a.last, sum.LastArrival.UnixMicro())}
	}
	var replaced []string
	for key, old := range seen {
		if s := set.Get(key.Scorer); s != nil && s.Version != key.Version {
			if current, ok := seen[store.RateKey{Scorer: s.Name, Version: s.Version}]; ok && current.first <= old.first && current.last >= old.last {
				replaced = append(replaced, key.Scorer+"/"+key.Version)
			}
		}
	}
	return replaced
}

func weightsOf(sum store.RateSum) stats.Weights {
	return stats.Weights{N: sum.Count, Sum: sum.Weights, Squares: sum.WeightSquares}
}

// minus returns the sums over a without b, which is a part of it.
func minus(a, b stats.Weights) stats.Weights {
	if b.N >= a.N {
		return stats.Weights{}
	}
	n := a.N - b.N
	return stats.Weights{N: n, Sum: max(float64(n), a.Sum-b.Sum), Squares: max(float64(n), a.Squares-b.Squares)}
}

// population is the traces that one scorer was offered, with its failures by problem.
type population struct {
	sums     map[store.RateSum]stats.Weights // by stratum and outcome
	grouped  map[string]stats.Weights        // the failures that have a problem, by stratum
	problems map[string][]store.RateSum
	verdicts map[time.Time]stats.Weights // by step
}

// stratumOf keeps the strata of a scorer's versions apart.
func stratumOf(sum store.RateSum) string { return sum.Version + "/" + sum.Stratum }

// populations sorts sums by scorer.
func populations(sums []store.RateSum, failures []store.ProblemSum) map[string]*population {
	all := map[string]*population{}
	for _, sum := range sums {
		p := all[sum.Scorer]
		if p == nil {
			p = &population{map[store.RateSum]stats.Weights{}, map[string]stats.Weights{}, map[string][]store.RateSum{}, map[time.Time]stats.Weights{}}
			all[sum.Scorer] = p
		}
		outcome := store.RateSum{Stratum: stratumOf(sum), Status: sum.Status, Passed: sum.Passed, NotApplicable: sum.NotApplicable}
		p.sums[outcome] = p.sums[outcome].Plus(weightsOf(sum))
		if at := sum.Time; sum.Status == trace.OK {
			p.verdicts[at] = p.verdicts[at].Plus(weightsOf(sum))
		}
	}
	for _, f := range failures {
		if p := all[f.Scorer]; p != nil {
			p.grouped[stratumOf(f.RateSum)] = p.grouped[stratumOf(f.RateSum)].Plus(weightsOf(f.RateSum))
			p.problems[f.Problem] = append(p.problems[f.Problem], f.RateSum)
		}
	}
	return all
}

// share estimates the part of the eligible traces that has a problem. A failure that has no form yet may
// turn out to be in it, so it counts as a pick that waits for its verdict.
func (p *population) share(problem string) stats.Interval {
	own := map[string]stats.Weights{}
	for _, sum := range p.problems[problem] {
		own[stratumOf(sum)] = own[stratumOf(sum)].Plus(weightsOf(sum))
	}
	var sums []store.RateSum
	add := func(like store.RateSum, w stats.Weights) {
		like.Count, like.Weights, like.WeightSquares = w.N, w.Sum, w.Squares
		sums = append(sums, like)
	}
	for outcome, w := range p.sums {
		if outcome.Status != trace.OK || outcome.Passed {
			add(outcome, w)
			continue
		}
		others, ungrouped := minus(w, own[outcome.Stratum]), minus(w, p.grouped[outcome.Stratum])
		add(outcome, minus(w, others))
		add(store.RateSum{Stratum: outcome.Stratum, Status: trace.OK, Passed: true}, minus(others, ungrouped))
		add(store.RateSum{Stratum: outcome.Stratum, Status: trace.Pending}, ungrouped)
	}
	if share := rates.Share(sums, func(sum store.RateSum) bool { return !sum.Passed }); share != nil {
		return *share
	}
	return stats.Interval{High: 1}
}

// byStep returns a problem's failures among the verdicts of each step of time.
func (p *population) byStep(problem string) map[time.Time]portion {
	portions := make(map[time.Time]portion, len(p.verdicts))
	for at, verdicts := range p.verdicts {
		portions[at] = portion{all: verdicts}
	}
	for _, sum := range p.problems[problem] {
		if at := sum.Time; p.verdicts[at].N > 0 {
			portions[at] = portions[at].plus(portion{own: weightsOf(sum)})
		}
	}
	return portions
}

// portion is a problem's failures among some verdicts.
type portion struct{ own, all stats.Weights }

func (p portion) plus(o portion) portion { return portion{p.own.Plus(o.own), p.all.Plus(o.all)} }

func (p portion) share() float64 { return min(1, p.own.Sum/p.all.Sum) }

// exceeds reports whether p's share is above o's by more than chance would make it in any of a number of looks.
func (p portion) exceeds(o portion, looks int) bool {
	if p.own.N < 3 || o.all.N == 0 {
		return false
	}
	gap, variance := 0.0, 0.0
	for sign, side := range map[float64]portion{1: p, -1: o} {
		// One more failure and one more pass keep a side with few of either from looking certain.
		usual := side.all.Squares / side.all.Sum
		whole := side.all.Sum + 2*usual
		share := min(1, (side.own.Sum+usual)/whole)
		failing, passing := side.own.Squares+usual*usual, max(0, side.all.Squares-side.own.Squares)+usual*usual
		gap += sign * share
		variance += (failing*(1-share)*(1-share) + passing*share*share) / (whole * whole)
	}
	return p.share() > o.share() && gap > stats.Quantile(0.01/float64(looks))*math.Sqrt(variance)
}

// Values of Problem.Trend.
const (
	Rising  = "rising"
	Falling = "falling"
	Steady  = "steady"
)

// Point is a problem's share in one step of time.
type Point struct {
	Time     time.Time `json:"time"`
	Share    float64   `json:"share"`
	Failures int64     `json:"failures"`
}

// trend gives a problem's share over time, and holds the later half of the steps against the earlier.
func (p *population) trend(problem string) (string, []Point) {
	portions := p.byStep(problem)
	steps := slices.SortedFunc(maps.Keys(portions), time.Time.Compare)
	var points []Point
	var halves [2]portion
	for i, at := range steps {
		points = append(points, Point{Time: at, Share: portions[at].share(), Failures: portions[at].own.N})
		half := 2 * i / len(steps)
		halves[half] = halves[half].plus(portions[at])
	}
	switch {
	case halves[1].exceeds(halves[0], 1):
		return Rising, points
	case halves[0].exceeds(halves[1], 1):
		return Falling, points
	}
	return Steady, points
}
