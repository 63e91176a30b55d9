package stats

import "math"

// Quantile returns how many standard errors a normal estimate is off by, in either direction, with the given chance.
func Quantile(chance float64) float64 { return math.Sqrt2 * math.Erfcinv(chance) }

// StudentQuantile is Quantile where the standard error is itself estimated, with df degrees of freedom.
// It is exact for one and two, and beyond that the Cornish-Fisher expansion.
func StudentQuantile(chance, df float64) float64 {
	p := 1 - chance
	switch {
	case df < 2:
		return math.Tan(math.Pi / 2 * p)
	case df < 3:
		return p * math.Sqrt(2/(1-p*p))
	}
	x := Quantile(chance)
	x2 := x * x
	return x * (1 + (x2+1)/(4*df) + ((5*x2+16)*x2+3)/(96*df*df) + (((3*x2+19)*x2+17)*x2-15)/(384*df*df*df))
}
