package gate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tracegrade/tracegrade/datasets"
)

// ProblemResult is how the cases of one problem went.
type ProblemResult struct {
	datasets.Problem
	Cases  int `json:"cases"`
	Passed int `json:"passed"`
	Failed int `json:"failed"`
}

// Outcome says how many of its cases pass.
func (p ProblemResult) Outcome() string { return fmt.Sprintf("%d of %d passed", p.Passed, p.Cases) }

// byProblem sums up the cases that name a problem, the most failures first.
func byProblem(results []Result) []ProblemResult {
	var all []ProblemResult
	at := map[string]int{}
	for _, r := range results {
		if r.StandsFor.ID == "" {
			continue
		}
		if _, ok := at[r.StandsFor.ID]; !ok {
			at[r.StandsFor.ID], all = len(all), append(all, ProblemResult{Problem: r.StandsFor})
		}
		p := &all[at[r.StandsFor.ID]]
		p.Cases++
		switch r.Status {
		case Passed:
			p.Passed++
		case Failed:
			p.Failed++
		}
	}
	slices.SortFunc(all, func(a, b ProblemResult) int {
		return cmp.Or(b.Failed-a.Failed, (b.Cases-b.Passed)-(a.Cases-a.Passed), b.Cases-a.Cases, cmp.Compare(a.ID, b.ID))
	})
	return all
}
