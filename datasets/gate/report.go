package gate

import (
	"fmt"
	"slices"
	"strings"
)

// Report is the outcome of a whole run.
type Report struct {
	// ExitCode is 0 when the gate passes, 1 when the candidate failed it and 2 when it could not be run.
	ExitCode int    `json:"exit_code"`
	Verdict  string `json:"verdict"`
	Total    int    `json:"total"`
	Passed   int    `json:"passed"`
	Failed   int    `json:"failed"`
	NotRun   int    `json:"not_run"`
	Errors   int    `json:"errors"`
	// Unrecorded counts the tool calls that the gate had no result for.
	Unrecorded int `json:"unrecorded_calls"`
	// Changes counts the cases by how they differ from the baseline.
	Changes   map[Change]int  `json:"changes,omitempty"`
	ByProblem []ProblemResult `json:"problems,omitempty"`
	Seconds   float64         `json:"seconds"`
	Cases     []Result        `json:"cases"`
}

func newReport(results []Result, baseline bool) *Report {
	r := &Report{Total: len(results), Changes: map[Change]int{}, ByProblem: byProblem(results), Cases: results}
	counts, blocking, scored := map[Status]int{}, map[Status]int{}, false
	for i := range results {
		c := &results[i]
		counts[c.Status]++
		if c.Blocking {
			blocking[c.Status]++
		}
		if c.Change != "" {
			r.Changes[c.Change]++
		}
		r.Unrecorded += len(c.unrecorded())
		scored = scored || c.Scored()
	}
	r.Passed, r.Failed, r.NotRun, r.Errors = counts[Passed], counts[Failed], counts[NotRun], counts[Errored]
	switch {
	case r.Total == 0:
		r.ExitCode, r.Verdict = 2, "the dataset has no cases"
	case r.Errors > 0:
		r.ExitCode, r.Verdict = 2, r.share(r.Errors)+" ended in an error"
	case !scored:
		r.ExitCode, r.Verdict = 2, "nothing was scored"
	case blocking[Failed] > 0 && baseline:
		r.ExitCode, r.Verdict = 1, r.share(blocking[Failed])+" regressed"
	case blocking[Failed] > 0:
		r.ExitCode, r.Verdict = 1, r.share(blocking[Failed])+" failed"
	case blocking[NotRun] > 0:
		r.ExitCode, r.Verdict = 2, r.share(blocking[NotRun])+" could not be checked (--allow-not-run accepts that)"
	case baseline:
		r.Verdict = "no case regressed"
	default:
		r.Verdict = "no case failed"
	}
	return r
}

func (r *Report) share(n int) string { return fmt.Sprintf("%d of %d cases", n, r.Total) }

// Headline is the verdict in a sentence.
func (r *Report) Headline() string {
	return []string{"Gate passed: ", "Gate failed: ", "Gate could not decide: "}[r.ExitCode] + r.Verdict + "."
}

// Tally lists the counts that are not zero.
func (r *Report) Tally() string {
	list := func(counts []int, names ...string) (parts []string) {
		for i, n := range counts {
			if n > 0 {
				parts = append(parts, fmt.Sprint(n, " ", names[i]))
			}
		}
		return parts
	}
	tally := strings.Join(append([]string{fmt.Sprint(r.Passed, " passed")}, list([]int{r.Failed, r.NotRun, r.Errors}, "failed", "not run", "in error")...), ", ")
	c := r.Changes
	if changes := list([]int{c[Regressed], c[Fixed], c[StillFailing], c[NewFailure]}, "regressed", "fixed", "still failing", "new and failing"); len(changes) > 0 {
		tally += " (" + strings.Join(changes, ", ") + ")"
	}
	if r.Unrecorded > 0 {
		tally += fmt.Sprintf("; tool calls with no recording: %d", r.Unrecorded)
	}
	return tally
}

// Notable returns all cases but those that simply passed, with the blocking ones first.
func (r *Report) Notable() []Result {
	var blocking, rest []Result
	for _, c := range r.Cases {
		if c.Blocking {
			blocking = append(blocking, c)
		} else if c.PassRate < 1 || c.Change == Fixed || len(c.unrecorded()) > 0 {
			rest = append(rest, c)
		}
	}
	return append(blocking, rest...)
}

// Problems says why passes were taken back, with each reason once.
func (r *Report) Problems() []string {
	var problems []string
	for _, c := range r.Cases {
		if c.Problem != "" && !slices.Contains(problems, c.Problem) {
			problems = append(problems, c.Problem)
		}
	}
	return problems
}
