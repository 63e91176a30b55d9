package rates

import (
	"cmp"
	"slices"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Share estimates the part of the eligible traces that would get a verdict of one kind, such as one
// choice of a judge. It is a failure rate in which only the sums that isKind picks count as failures.
// It is nil when nothing was scored.
func Share(sums []store.RateSum, isKind func(store.RateSum) bool) *stats.Interval {
	sums = slices.Clone(sums)
	for i := range sums {
		sums[i].Passed = !isKind(sums[i])
	}
	return estimate(store.RateKey{}, sums).Rate()
}

// Choice is how often a judge made one of its choices.
type Choice struct {
	Name     string         `json:"name"`
	Verdicts int64          `json:"verdicts"`
	Share    stats.Interval `json:"share" doc:"The weighted part of the eligible traces."`
}

// Choices returns those that the judge made, the largest share first.
func (r Rate) Choices() []Choice {
	verdicts := map[string]int64{}
	for _, sum := range r.sums {
		if sum.Choice != "" && sum.Status == trace.OK {
			verdicts[sum.Choice] += sum.Count
		}
	}
	var choices []Choice
	for name, n := range verdicts {
		if share := Share(r.sums, func(sum store.RateSum) bool { return sum.Choice == name }); share != nil {
			choices = append(choices, Choice{Name: name, Verdicts: n, Share: *share})
		}
	}
	slices.SortFunc(choices, func(a, b Choice) int {
		return cmp.Or(cmp.Compare(b.Share.Value, a.Share.Value), cmp.Compare(a.Name, b.Name))
	})
	return choices
}
