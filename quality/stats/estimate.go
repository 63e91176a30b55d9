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
	// NotApplicable are the picks that the scorer turned out to have nothing to say of.
	NotApplicable Weights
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

// filledIn returns the tally as it would be if every pick without a verdict had passed, or had failed.
func (t Tally) filledIn(pass bool) Tally {
	gaps := t.unscored()
	t.Pending, t.Skipped, t.Errored = Weights{}, Weights{}, Weights{}
	if !pass {
		t.Failed = t.Failed.Plus(gaps)
		return t
	}
	t.Passed = t.Passed.Plus(gaps)
	t.Values, t.ValueSquares, t.WeightedValues = t.Values+float64(gaps.N), t.ValueSquares+float64(gaps.N), t.WeightedValues+gaps.Sum
	return t
}

// applicable estimates the share of the unsampled traces that the scorer applies to, give or take.
// Half a pick is added in favour, so that a few picks cannot rule out all the rest.
func (t Tally) applicable() (share, margin float64) {
	applying := t.scored().Plus(t.unscored())
	yes, no := applying.Sum-float64(applying.N), t.NotApplicable.Sum-float64(t.NotApplicable.N)
	if no < 1e-9 {
		return 1, 0
	}
	picks := float64(applying.N + t.NotApplicable.N)
	prior := (yes + no) / (2 * picks)
	share = (yes + prior) / (yes + no + prior)
	return share, z * math.Sqrt((share*(1-share)+1/picks)/picks)
}

// Estimate says how all eligible traces would have scored. Its numbers are nil when none was scored.
type Estimate struct {
	Eligible int64 `json:"eligible"`
	Scored   int64 `json:"scored"`
	Failed   int64 `json:"failed"` // among those scored
	Errors   int64 `json:"errors"`
	Skipped  int64 `json:"skipped"`
	Pending  int64 `json:"pending"`

	NotApplicable int64 `json:"not_applicable" doc:"Picks that had nothing for the scorer to go by. They are outside the rate, and not among the eligible."`

	// FailRate takes picks that have no score to be like the scored ones of their stratum. Its bounds do
	// not: they hold whether all of those would have passed or all would have failed.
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
		e.NotApplicable += t.NotApplicable.N
	}
	if e.Scored == 0 {
		return e
	}
	pass, fail := make([]Tally, len(strata)), make([]Tally, len(strata))
	for i, t := range strata {
		pass[i], fail[i] = t.filledIn(true), t.filledIn(false)
	}
	failed, n := total(strata, failures)
	fewest, _ := total(pass, failures)
	most, _ := total(fail, failures)
	// Traces fail whole, so the bounds are rounded outward.
	const slack = 1e-9
	e.FailRate, e.FailRateLow, e.FailRateHigh = shares(failed.Value, math.Floor(fewest.Low+slack), math.Ceil(max(0, most.High-slack)), n)
	if e.Errors+e.Skipped+e.Pending > 0 {
		e.IfUnscoredPass, e.IfUnscoredFail = new(fewest.Value/n), new(most.Value/n)
	}

	sum, _ := total(strata, values)
	lowest, _ := total(fail, values)
	highest, _ := total(pass, values)
	e.Mean, e.MeanLow, e.MeanHigh = shares(sum.Value, lowest.Low, highest.High, n)
	return e
}

// shares divides a sum and its bounds by the number of traces.
func shares(sum, low, high, n float64) (value, lowest, highest *float64) {
	return new(sum / n), new(max(0, min(low, sum)/n)), new(min(1, max(high, sum)/n))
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

// total estimates the sum of a variable over the traces that the scorer applies to, and their number.
// Each stratum has a score interval of its own, and their distances from the estimate add in squares.
func total(strata []Tally, variable func(Tally) sums) (sum Interval, traces float64) {
	var weighted, weights float64
	for _, t := range strata {
		weighted += variable(t).weighted
		weights += t.scored().Sum
	}
	var down, up float64
	means := make([]Interval, len(strata))
	for i, t := range strata {
		v := variable(t)
		share, _ := t.applicable()
		unseen := float64(t.unscored().N) + share*float64(t.Unsampled.N)
		means[i] = unseenMean(t, v, weighted/weights)
		sum.Value, traces = sum.Value+v.plain+unseen*means[i].Value, traces+float64(t.scored().N)+unseen
		down = math.Hypot(down, unseen*(means[i].Value-means[i].Low))
		up = math.Hypot(up, unseen*(means[i].High-means[i].Value))
	}
	// A stratum that is larger or smaller than it seems pulls the whole toward its mean, or away.
	overall := sum.Value / traces
	for i, t := range strata {
		_, margin := t.applicable()
		pull := margin * float64(t.Unsampled.N) * max(means[i].High-overall, overall-means[i].Low)
		down, up = math.Hypot(down, pull), math.Hypot(up, pull)
	}
	sum.Low, sum.High = sum.Value-down, sum.Value+up
	return sum, traces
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
