package risk

import (
	"slices"
	"sort"
)

// The shape of the allocation by risk.
const (
	// lowOdds scales the odds of a pick for the least risky traces. Its inverse bounds the variance
	// of an estimate against that of a uniform sample, even if every failure is among them.
	lowOdds = 0.55
	// mediumShare of the traces below the riskiest are sampled at the overall rate.
	mediumShare = 0.1
	// maxLift limits a probability to this many times the overall rate.
	maxLift = 20
	// rareBudget is the most that the minimum for rare groups takes from the budget.
	rareBudget = 0.1

	windowSize = 1000
)

// window holds the latest traces, so that a new one's risk can be ranked among theirs. Ranks are
// evenly spread whatever the model says, so the budget holds before anything has been learned.
type window struct {
	runs   []ranked // a ring
	oldest int
	risks  []float64 // ascending
	groups map[string]int
}

type ranked struct {
	run  run
	risk float64
}

// place is where a trace falls among the latest.
type place struct {
	from, to float64 // the range of ranks that it shares with its ties; 0 is the riskiest end
	rarity   float64 // the size of the average `by` group over the size of its own
}

func (w *window) add(r run, m *model) place {
	entry := ranked{run: r, risk: m.risk(r)}
	if w.groups == nil {
		w.groups = map[string]int{}
	}
	if len(w.runs) < windowSize {
		w.runs = append(w.runs, entry)
	} else {
		old := w.runs[w.oldest]
		i, _ := slices.BinarySearch(w.risks, old.risk)
		w.risks = slices.Delete(w.risks, i, i+1)
		if w.groups[old.run.group]--; w.groups[old.run.group] == 0 {
			delete(w.groups, old.run.group)
		}
		w.runs[w.oldest] = entry
		w.oldest = (w.oldest + 1) % windowSize
	}
	w.groups[r.group]++
	below, _ := slices.BinarySearch(w.risks, entry.risk)
	w.risks = slices.Insert(w.risks, below, entry.risk)
	notAbove := sort.Search(len(w.risks), func(i int) bool { return w.risks[i] > entry.risk })

	n := float64(len(w.risks))
	return place{
		from:   1 - float64(notAbove)/n,
		to:     1 - float64(below)/n,
		rarity: n / float64(len(w.groups)*w.groups[r.group]),
	}
}

func (w *window) rescore(m *model) {
	for i := range w.runs {
		w.runs[i].risk = m.risk(w.runs[i].run)
		w.risks[i] = w.runs[i].risk
	}
	slices.Sort(w.risks)
}

// allot returns the stratum and probability of a place, such that the mean over all ranks is rate.
func (s place) allot(rate float64) (string, float64) {
	low, high := scaleOdds(rate, lowOdds), min(1, maxLift*rate)
	// What the floor leaves goes to the riskiest. A share of the others stays at the overall rate.
	below := 1 - mediumShare
	highEnd := below * (rate - low) / (high - rate + below*(rate-low))
	mediumEnd := highEnd + mediumShare*(1-highEnd)

	within := func(end float64) float64 { return max(0, min(1, (end-s.from)/(s.to-s.from))) }
	p := min(1, low+(rate-low)*within(mediumEnd)+(high-rate)*within(highEnd))
	if minimum := min(1, rareBudget*rate*s.rarity); minimum > p {
		return StratumRare, minimum
	}
	switch middle := (s.from + s.to) / 2; {
	case middle < highEnd:
		return StratumHigh, p
	case middle < mediumEnd:
		return StratumMedium, p
	default:
		return StratumLow, p
	}
}
