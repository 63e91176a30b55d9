package stats

import "math"

// Confusion counts the traces that have both a verdict and a label.
type Confusion struct {
	BothPass    Weights
	BothFail    Weights
	Missed      Weights // the scorer passed what the label fails
	FalseAlarms Weights // the scorer failed what the label passes
}

// Add counts one trace, which was picked with the given probability.
func (c *Confusion) Add(scorerFailed, labelFailed bool, probability float64) {
	switch {
	case scorerFailed && labelFailed:
		c.BothFail.Add(probability)
	case scorerFailed:
		c.FalseAlarms.Add(probability)
	case labelFailed:
		c.Missed.Add(probability)
	default:
		c.BothPass.Add(probability)
	}
}

// Size is the number of traces counted.
func (c Confusion) Size() int64 { return c.BothPass.N + c.BothFail.N + c.Missed.N + c.FalseAlarms.N }

// Agreement is the share of the labelled traces on which scorer and label agree, or nil for none.
func (c Confusion) Agreement() *Interval { return Proportion(c.BothPass.N+c.BothFail.N, c.Size()) }

// Kappa is Cohen's kappa. It is nil where chance alone explains full agreement.
func (c Confusion) Kappa() *float64 {
	pp, ff, missed, alarms := float64(c.BothPass.N), float64(c.BothFail.N), float64(c.Missed.N), float64(c.FalseAlarms.N)
	chance := (ff+alarms)*(alarms+pp) + (ff+missed)*(missed+pp)
	if chance == 0 {
		return nil
	}
	return new(2 * (ff*pp - missed*alarms) / chance)
}

// Correct returns the failure rate that the labels would give if every eligible trace had one. The
// traces in c must be a random sample of those that e was estimated from. It is nil without labels.
func (c Confusion) Correct(e Estimate) *Interval {
	rate := e.Rate()
	if rate == nil || c.Size() == 0 {
		return nil
	}
	n := float64(e.Eligible)
	ifFailed := trulyFailing(c.BothFail, c.FalseAlarms, rate.Value*n, 1)
	ifPassed := trulyFailing(c.Missed, c.BothPass, (1-rate.Value)*n, 0)
	at := func(r float64) float64 { return r*ifFailed.Value + (1-r)*ifPassed.Value }
	value := at(rate.Value)
	lowest, highest := min(at(rate.Low), at(rate.High)), max(at(rate.Low), at(rate.High))
	down := hypot3(value-lowest, rate.Value*(ifFailed.Value-ifFailed.Low), (1-rate.Value)*(ifPassed.Value-ifPassed.Low))
	up := hypot3(highest-value, rate.Value*(ifFailed.High-ifFailed.Value), (1-rate.Value)*(ifPassed.High-ifPassed.Value))
	return &Interval{Value: value, Low: max(0, value-down), High: min(1, value+up)}
}

// trulyFailing estimates the share that labels fail among the traces with one verdict, of which
// there are about population. With no label among them it takes the verdict's word, and vouches for nothing.
func trulyFailing(fail, pass Weights, population, verdict float64) Interval {
	all := fail.Plus(pass)
	if all.N == 0 {
		return Interval{Value: verdict, High: 1}
	}
	share := fail.Sum / all.Sum
	unlabelled := 1 - float64(all.N)/population
	if unlabelled < 1e-9 {
		return Interval{Value: share, Low: share, High: share}
	}
	size := all.Sum * all.Sum / all.Squares
	if fail.N > 0 && pass.N > 0 {
		variance := (fail.Squares*(1-share)*(1-share) + pass.Squares*share*share) / (all.Sum * all.Sum)
		size = min(size, share*(1-share)/variance)
	}
	return wilson(share, size/unlabelled)
}

func hypot3(a, b, c float64) float64 { return math.Sqrt(a*a + b*b + c*c) }
