package compare

import (
	"math"
	"slices"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
)

// Verdicts on B.
const (
	Better  = "better"
	Worse   = "worse"
	Unclear = "unclear"
)

const (
	// smallestDifference is the least that MoreVerdicts plans to find, and power the z for finding it 80% of the time.
	smallestDifference = 0.01
	power              = 0.8416
)

// Difference holds B's failure rate, or its share of a problem, against A's.
type Difference struct {
	A        Side     `json:"a"`
	B        Side     `json:"b"`
	Diff     *float64 `json:"diff" doc:"B's rate less A's, so above zero is worse. Null when the two have no verdicts that can be compared."`
	DiffLow  float64  `json:"diff_low"`
	DiffHigh float64  `json:"diff_high"`
	Verdict  string   `json:"verdict" doc:"Whether B is better, worse or unclear."`
	// MoreVerdicts is zero unless the verdict is unclear, and more traffic would help.
	MoreVerdicts int64 `json:"more_verdicts,omitzero" doc:"If unclear, how many more verdicts on both sides together would show a difference of this size, or of one point if it is smaller, four times in five."`
}

// Side is what A or B had among the agents that both ran.
type Side struct {
	Rate     *float64 `json:"rate" doc:"Weighted, and for the same mix of agents on both sides."`
	Verdicts int64    `json:"verdicts"`
	Failures int64    `json:"failures"`
	Unscored int64    `json:"unscored" doc:"Picks with no verdict. The interval allows for their all passing, and all failing."`
}

// cell is one agent on one side.
type cell struct {
	agent string
	side  int // 0 for A, 1 for B
}

// sums are the weights of some picks.
type sums struct {
	scored, failed, unscored     float64
	verdicts, failures, unjudged int64
}

func (s *sums) add(o sums, times int64) {
	n := float64(times)
	s.scored, s.failed, s.unscored = s.scored+n*o.scored, s.failed+n*o.failed, s.unscored+n*o.unscored
	s.verdicts, s.failures, s.unjudged = s.verdicts+times*o.verdicts, s.failures+times*o.failures, s.unjudged+times*o.unjudged
}

type cellSums struct {
	cell
	sums
}

// sample is one version of a scorer's picks, and what counts as a failure among them.
type sample struct {
	conversations []store.Conversations
	fails         func(outcome string) bool
	only          *string // an agent, to leave out the others
}

// each gives the sums of every conversation, by cell.
func (s sample) each(visit func(parts []cellSums, times int64)) {
	var parts []cellSums
	for _, c := range s.conversations {
		parts = parts[:0]
		for _, p := range c.Picks {
			if s.only != nil && p.Agent != *s.only {
				continue
			}
			at, one := cell{agent: p.Agent}, sums{scored: p.Weight, verdicts: 1}
			if p.OnB {
				at.side = 1
			}
			if p.Outcome == store.PickUnscored {
				one = sums{unscored: p.Weight, unjudged: 1}
			} else if s.fails(p.Outcome) {
				one.failed, one.failures = p.Weight, 1
			}
			i := slices.IndexFunc(parts, func(part cellSums) bool { return part.cell == at })
			if i < 0 {
				i, parts = len(parts), append(parts, cellSums{cell: at})
			}
			parts[i].add(one, 1)
		}
		visit(parts, c.Count)
	}
}

// total is the sums of a cell.
type total struct {
	sums
	squares float64 // of its conversations' scored weights
}

func (s sample) totals() map[cell]total {
	totals := map[cell]total{}
	s.each(func(parts []cellSums, times int64) {
		for _, part := range parts {
			t := totals[part.cell]
			t.add(part.sums, times)
			t.squares += float64(times) * part.scored * part.scored
			totals[part.cell] = t
		}
	})
	return totals
}

// commonMix weighs the agents that both sides ran, each by the traffic that the two have in common (the weights
// of Cochran, Mantel and Haenszel). overlap is the sum of the weights before they are scaled to one.
func commonMix(totals map[cell]total) (mix map[string]float64, overlap float64) {
	mix = map[string]float64{}
	for at, a := range totals {
		if b, both := totals[cell{at.agent, 1}]; at.side == 0 && both && a.verdicts+b.verdicts > 0 {
			mix[at.agent] = 1 / (1/(a.scored+a.unscored) + 1/(b.scored+b.unscored))
			overlap += mix[at.agent]
		}
	}
	for agent := range mix {
		mix[agent] /= overlap
	}
	return mix, overlap
}

// estimate is one side's rate under the common mix.
type estimate struct {
	Side
	rate float64
	// lower and higher are how far the picks with no verdict could move the rate.
	lower, higher float64
	// unit is the part of the rate that one typical conversation decides: 1/n, if there are n alike.
	unit float64
}

func estimateSide(totals map[cell]total, mix map[string]float64, side int) (e estimate) {
	for agent, weight := range mix {
		t := totals[cell{agent, side}]
		known := t
		if t.verdicts == 0 {
			known = totals[cell{agent, 1 - side}]
		} else {
			e.unit += weight * weight * t.squares / (t.scored * t.scored)
		}
		rate, missing := known.failed/known.scored, t.unscored/(t.scored+t.unscored)
		e.rate += weight * rate
		e.lower, e.higher = e.lower+weight*missing*rate, e.higher+weight*missing*(1-rate)
		e.Verdicts, e.Failures, e.Unscored = e.Verdicts+t.verdicts, e.Failures+t.failures, e.Unscored+t.unjudged
	}
	if e.Verdicts > 0 {
		e.Rate = new(e.rate)
	}
	return e
}

// variance is that of the difference, with each conversation as one observation. That covers the sampling,
// chance in the traffic, and turns that fail together.
func (s sample) variance(totals map[cell]total, mix map[string]float64, sides [2]estimate) (sum float64) {
	s.each(func(parts []cellSums, times int64) {
		var influence float64
		for _, part := range parts {
			if part.verdicts == 0 {
				continue
			}
			// A conversation pulls its cell's rate toward itself, which would hide a part of its own error.
			t := totals[part.cell]
			expected, others := t.failed/t.scored, 1-part.scored/t.scored
			if others < 1e-9 {
				expected, others = (sides[0].rate+sides[1].rate)/2, 1
			}
			sign := float64(2*part.side - 1)
			influence += sign * mix[part.agent] * (part.failed - expected*part.scored) / t.scored / math.Sqrt(others)
		}
		sum += float64(times) * influence * influence
	})
	return sum
}

// difference estimates B less A, with an interval that misses the truth with the given chance.
func (s sample) difference(chance float64) Difference {
	totals := s.totals()
	mix, _ := commonMix(totals)
	a, b := estimateSide(totals, mix, 0), estimateSide(totals, mix, 1)
	d := Difference{A: a.Side, B: b.Side, DiffLow: -1, DiffHigh: 1, Verdict: Unclear}
	if a.Verdicts == 0 || b.Verdicts == 0 {
		return d
	}
	diff, variance := b.rate-a.rate, s.variance(totals, mix, [2]estimate{a, b})
	// After Agresti and Caffo, each side gets one more conversation that fails and one that passes, so that
	// few failures, or none, do not look certain.
	var centre, added float64
	for side, e := range [2]estimate{a, b} {
		rate := (e.rate + e.unit) / (1 + 2*e.unit)
		centre += float64(2*side-1) * rate
		added += e.unit * e.unit * (rate*rate + (1-rate)*(1-rate))
	}
	margin := stats.StudentQuantile(chance, 1/max(a.unit, b.unit)-1) * math.Sqrt(variance+added)
	down, up := b.lower+a.higher, b.higher+a.lower
	d.Diff, d.DiffLow, d.DiffHigh = &diff, max(-1, min(diff, centre-margin)-down), min(1, max(diff, centre+margin)+up)

	size := max(diff-down, -diff-up) // what is left of the difference if the missing verdicts all go against it
	if down+up < smallestDifference {
		size = max(size, smallestDifference)
	}
	switch {
	case d.DiffLow > 1e-12:
		d.Verdict = Worse
	case d.DiffHigh < -1e-12:
		d.Verdict = Better
	case size > 0:
		// With g times the traffic the variance is variance/g + added/g², and must come down to wanted.
		wanted := math.Pow(max(size, smallestDifference)/(stats.Quantile(chance)+power), 2)
		growth := (variance + math.Sqrt(variance*variance+4*wanted*added)) / (2 * wanted)
		d.MoreVerdicts = int64(math.Ceil(max(0, growth-1) * float64(a.Verdicts+b.Verdicts)))
	}
	return d
}
