package stats

import "math"

// SignTest is the chance of a split at least as uneven as a against b if each were as likely as the
// other. On the items that one of two scorers gets right, it is McNemar's exact test, two-sided.
func SignTest(a, b int) float64 {
	n, tail := float64(a+b), 0.0
	term := -n * math.Ln2 // the log of the chance of exactly k
	for k := 0.0; k <= float64(min(a, b)); k++ {
		tail += math.Exp(term)
		term += math.Log((n - k) / (k + 1))
	}
	return min(1, 2*tail)
}

// BeatsChance reports whether the scorer and the labels agree more than they would if they had nothing
// to do with each other: a chi-squared test with Yates's correction, at 2.5% on one side.
func (c Confusion) BeatsChance() bool {
	pp, ff, missed, alarms := float64(c.BothPass.N), float64(c.BothFail.N), float64(c.Missed.N), float64(c.FalseAlarms.N)
	n, margins := float64(c.Size()), (pp+missed)*(ff+alarms)*(pp+alarms)*(ff+missed)
	return margins > 0 && (pp*ff-missed*alarms-n/2)*math.Sqrt(n/margins) > 1.96
}
