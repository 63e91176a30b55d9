// Package stats turns the verdicts on a sample of traces into estimates, with intervals, for all of them.
package stats

import (
	"math"

	"github.com/tracegrade/tracegrade/trace"
)

// z is the half-width of a 95% interval in standard errors.
const z = 1.959964

// Interval is an estimate with its 95% interval.
type Interval struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// Weights sums a set of traces, each with the weight 1/probability.
type Weights struct {
	N       int64
	Sum     float64
	Squares float64
}

// Add counts one trace.
func (w *Weights) Add(probability float64) {
	*w = w.Plus(Weights{N: 1, Sum: 1 / probability, Squares: 1 / (probability * probability)})
}

// Plus returns the sums over both sets.
func (w Weights) Plus(o Weights) Weights {
	return Weights{N: w.N + o.N, Sum: w.Sum + o.Sum, Squares: w.Squares + o.Squares}
}

// Tally sums the eligible traces of one stratum by what became of them.
type Tally struct {
	Unsampled, Pending, Skipped, Errored, Passed, Failed Weights
	// The sums of the scores' values: plain, squared and weighted.
	Values, ValueSquares, WeightedValues float64
}

// Of returns the set that an eligible trace belongs in.
func (t *Tally) Of(status trace.Status, passed bool) *Weights {
	switch {
	case status == trace.Unsampled:
		return &t.Unsampled
	case status == trace.Pending:
		return &t.Pending
	case status == trace.Skipped:
		return &t.Skipped
	case status == trace.Errored:
		return &t.Errored
	case passed:
		return &t.Passed
	}
	return &t.Failed
}

func (t Tally) scored() Weights   { return t.Passed.Plus(t.Failed) }
func (t Tally) unscored() Weights { return t.Pending.Plus(t.Skipped).Plus(t.Errored) }
func (t Tally) eligible() Weights { return t.scored().Plus(t.unscored()).Plus(t.Unsampled) }

// Estimate says how all eligible traces would have scored. Its numbers are nil when none was scored.
type Estimate struct {
	Eligible int64 `json:"eligible"`
	Scored   int64 `json:"scored"`
	Failed   int64 `json:"failed"` // among those scored
	Errors   int64 `json:"errors"`
	Skipped  int64 `json:"skipped"`
	Pending  int64 `json:"pending"`

	// FailRate takes picks that have no score to be like the scored ones of their stratum.
	FailRate     *float64 `json:"fail_rate"`
	FailRateLow  *float64 `json:"fail_rate_low"`
	FailRateHigh *float64 `json:"fail_rate_high"`
	// Where there are such picks, these are the rates if every one had passed, or had failed.
	IfUnscoredPass *float64 `json:"fail_rate_if_unscored_pass,omitempty"`
	IfUnscoredFail *float64 `json:"fail_rate_if_unscored_fail,omitempty"`

	Mean     *float64 `json:"mean"`
	MeanLow  *float64 `json:"mean_low"`
	MeanHigh *float64 `json:"mean_high"`
}

// Rate returns the failure rate, or nil when nothing was scored.
func (e Estimate) Rate() *Interval {
	if e.FailRate == nil {
		return nil
	}
	return &Interval{Value: *e.FailRate, Low: *e.FailRateLow, High: *e.FailRateHigh}
}

// Combine estimates the failure rate and the mean score over strata. What was scored counts as it
// is, and only the rest is inferred, so the result is exact when everything was scored.
func Combine(strata []Tally) Estimate {
	var e Estimate
	for _, t := range strata {
		e.Eligible += t.eligible().N
		e.Scored += t.scored().N
		e.Failed += t.Failed.N
		e.Errors += t.Errored.N
		e.Skipped += t.Skipped.N
		e.Pending += t.Pending.N
	}
	if e.Scored == 0 {
		return e
	}
	n := float64(e.Eligible)
	failed := total(strata, failures)
	// Traces fail whole, so the bounds are rounded outward.
	const slack = 1e-9
	low, high := math.Floor(failed.Low+slack), math.Ceil(max(0, failed.High-slack))
	e.FailRate, e.FailRateLow, e.FailRateHigh = new(failed.Value/n), new(low/n), new(high/n)
	sum := total(strata, values)
	e.Mean, e.MeanLow, e.MeanHigh = new(sum.Value/n), new(sum.Low/n), new(sum.High/n)

	if e.Errors+e.Skipped+e.Pending > 0 {
		pass, fail := make([]Tally, len(strata)), make([]Tally, len(strata))
		for i, t := range strata {
			pass[i] = Tally{Unsampled: t.Unsampled, Passed: t.Passed.Plus(t.unscored()), Failed: t.Failed}
			fail[i] = Tally{Unsampled: t.Unsampled, Passed: t.Passed, Failed: t.Failed.Plus(t.unscored())}
		}
		e.IfUnscoredPass, e.IfUnscoredFail = new(total(pass, failures).Value/n), new(total(fail, failures).Value/n)
	}
	return e
}

// sums are those of a variable from 0 to 1 over a stratum's scored traces.
type sums struct {
	plain, squares, weighted float64
	// squareWeighted is known only for a variable that is 0 or 1.
	squareWeighted float64
}

func failures(t Tally) sums {
	return sums{plain: float64(t.Failed.N), squares: float64(t.Failed.N), weighted: t.Failed.Sum, squareWeighted: t.Failed.Squares}
}

func values(t Tally) sums {
	return sums{plain: t.Values, squares: t.ValueSquares, weighted: t.WeightedValues}
}

// total estimates the sum of a variable over all eligible traces. Each stratum has a score interval
// of its own, and their distances from the estimate add in squares.
func total(strata []Tally, variable func(Tally) sums) Interval {
	var weighted, weights float64
	for _, t := range strata {
		weighted += variable(t).weighted
		weights += t.scored().Sum
	}
	var sum, down, up float64
	for _, t := range strata {
		v := variable(t)
		unseen := float64(t.eligible().N - t.scored().N)
		mean := unseenMean(t, v, weighted/weights)
		sum += v.plain + unseen*mean.Value
		down = math.Hypot(down, unseen*(mean.Value-mean.Low))
		up = math.Hypot(up, unseen*(mean.High-mean.Value))
	}
	return Interval{Value: sum, Low: sum - down, High: sum + up}
}

// unseenMean estimates a variable's mean over the traces of a stratum that have no score. A stratum
// whose scores say nothing of those borrows the overall mean, with an interval from 0 to 1.
func unseenMean(t Tally, v sums, overall float64) Interval {
	scored, all := t.scored(), t.eligible()
	n, unseen := float64(scored.N), float64(all.N-scored.N)
	// Scored traces take on the weight of the picks that got no score. One of weight w then speaks
	// for w-1 traces beside itself.
	c := 1 + t.unscored().Sum/scored.Sum
	others := c*scored.Sum - n
	if scored.N == 0 || others < 1e-9 || unseen == 0 {
		return Interval{Value: overall, High: 1}
	}
	mean := max(0, min(1, (c*v.weighted-v.plain)/others))

	// The effective size is the least that the sample's weights, all traces' probabilities and the
	// failures' own weights suggest.
	spread := c*c*scored.Squares - c*scored.Sum
	size := min(others*others/spread, unseen*unseen/(c*all.Sum-float64(all.N)))
	if hits := c*c*v.squareWeighted - c*v.weighted; hits > 0 && mean > 0 && mean < 1 {
		variance := (hits*(1-mean)*(1-mean) + (spread-hits)*mean*mean) / (others * others)
		size = min(size, mean*(1-mean)/variance)
	}
	// Values between 0 and 1 vary less than a pass or fail would. One more score, at the far end,
	// keeps a run of equal values from looking certain.
	plain := v.plain / n
	size *= (plain*(1-plain) + 1/n) / (max(0, v.squares/n-plain*plain) + 1/n)
	return wilson(mean, size)
}

// Proportion returns the share that k is of n independent trials, or nil if there were none.
func Proportion(k, n int64) *Interval {
	if n == 0 {
		return nil
	}
	return new(wilson(float64(k)/float64(n), float64(n)))
}

// Clusters sums trials that come in groups, such as the tool calls of each run: the hits and the
// trials of every group, their squares and their products.
type Clusters struct {
	Hits, Trials, HitSquares, Products, TrialSquares float64
}

// Proportion returns the share of hits, or nil for no trials. Its interval widens where hits bunch,
// so that one run looping on a broken tool does not count as many findings.
func (c Clusters) Proportion() *Interval {
	if c.Trials == 0 {
		return nil
	}
	p, size := min(1, c.Hits/c.Trials), c.Trials
	if variance := (c.HitSquares - 2*p*c.Products + p*p*c.TrialSquares) / (c.Trials * c.Trials); p < 1 && variance > 0 {
		size = min(size, p*(1-p)/variance)
	}
	return new(wilson(p, size))
}

// wilson returns Wilson's interval, with a correction for continuity, for a share p of n trials.
func wilson(p, n float64) Interval {
	bound := func(sign float64) float64 {
		q := p + sign/(2*n)
		if q <= 0 || q >= 1 {
			return max(0, min(1, q))
		}
		return (q + z*z/(2*n) + sign*z*math.Sqrt(q*(1-q)/n+z*z/(4*n*n))) / (1 + z*z/n)
	}
	return Interval{Value: p, Low: bound(-1), High: bound(1)}
}
