package stats

import "math"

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
