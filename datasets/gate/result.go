package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Status is the verdict on a score, an attempt or a case.
type Status string

// NotRun and Errored are no verdict on the candidate, and neither is ever a pass.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	NotRun  Status = "not_run" // a scorer lacked what it needs
	Errored Status = "error"   // a judge or the candidate could not be reached
)

// Score is one scorer on one answer.
type Score struct {
	Scorer  string   `json:"scorer"`
	Version string   `json:"version,omitempty"`
	Status  Status   `json:"status"`
	Value   *float64 `json:"value"`
	Label   string   `json:"label,omitempty"`
	Reason  string   `json:"reason,omitempty"`
}

// Attempt is one answer to a case. Its text is redacted.
type Attempt struct {
	Status  Status  `json:"status"`
	Output  string  `json:"output"`
	Problem string  `json:"problem,omitempty"` // why there are no scores
	Traced  bool    `json:"traced"`
	Seconds float64 `json:"seconds"`
	Scores  []Score `json:"scores"`
}

func (a *Attempt) decide() {
	if len(a.Scores) == 0 {
		a.Status, a.Problem = NotRun, "no scorer applies to the case"
		return
	}
	worstFirst := []Status{Errored, Failed, NotRun, Passed}
	a.Status = slices.MinFunc(a.Scores, func(a, b Score) int { return slices.Index(worstFirst, a.Status) - slices.Index(worstFirst, b.Status) }).Status
}

// Result is the verdict on a case.
type Result struct {
	ID     string `json:"id"`
	Input  string `json:"input"`
	Status Status `json:"status"`
	// Change is set when there is a baseline.
	Change Change `json:"change,omitempty"`
	// Blocking says that this case keeps the gate from passing.
	Blocking bool      `json:"blocking"`
	PassRate float64   `json:"pass_rate"`
	Attempts []Attempt `json:"attempts"`
}

func (r *Result) decide(minPassRate float64) {
	counts := map[Status]int{}
	for _, a := range r.Attempts {
		counts[a.Status]++
	}
	n := float64(len(r.Attempts))
	switch r.PassRate = float64(counts[Passed]) / n; {
	case counts[Errored] > 0:
		r.Status = Errored
	case r.PassRate >= minPassRate:
		r.Status = Passed
	case float64(counts[Passed]+counts[NotRun])/n >= minPassRate:
		r.Status = NotRun
	default:
		r.Status = Failed
	}
}

// Scored reports whether any scorer came to a verdict.
func (r *Result) Scored() bool {
	return slices.ContainsFunc(r.Attempts, func(a Attempt) bool {
		return slices.ContainsFunc(a.Scores, func(s Score) bool { return s.Value != nil })
	})
}

// Label names the outcome in a word or two.
func (r *Result) Label() string {
	return strings.ReplaceAll(cmp.Or(string(r.Change), string(r.Status)), "_", " ")
}

// Reasons says why answers did not pass, with one line for each scorer and outcome.
func (r *Result) Reasons() []string {
	var reasons []string
	if len(r.Attempts) > 1 && r.PassRate < 1 {
		reasons = append(reasons, fmt.Sprintf("%.0f of %d attempts passed", r.PassRate*float64(len(r.Attempts)), len(r.Attempts)))
	}
	said := map[string]bool{}
	say := func(who, reason string) {
		if !said[who] {
			said[who], reasons = true, append(reasons, strings.TrimSuffix(who+": "+reason, ": "))
		}
	}
	for _, a := range r.Attempts {
		if a.Problem != "" {
			say("not scored", a.Problem)
		}
		for _, s := range a.Scores {
			if s.Status != Passed {
				say(s.Scorer+" "+strings.ReplaceAll(string(s.Status), "_", " "), cmp.Or(s.Reason, s.Label))
			}
		}
	}
	return reasons
}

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
	// Changes counts the cases by how they differ from the baseline.
	Changes map[Change]int `json:"changes,omitempty"`
	Seconds float64        `json:"seconds"`
	Cases   []Result       `json:"cases"`
}

func newReport(results []Result, baseline bool, took time.Duration) *Report {
	r := &Report{Total: len(results), Changes: map[Change]int{}, Seconds: took.Seconds(), Cases: results}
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
	return tally
}

// Notable returns all cases but those that simply passed, with the blocking ones first.
func (r *Report) Notable() []Result {
	var blocking, rest []Result
	for _, c := range r.Cases {
		if c.Blocking {
			blocking = append(blocking, c)
		} else if c.PassRate < 1 || c.Change == Fixed {
			rest = append(rest, c)
		}
	}
	return append(blocking, rest...)
}
