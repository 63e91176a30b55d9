package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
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
	Status    Status     `json:"status"`
	Output    string     `json:"output"`
	Problem   string     `json:"problem,omitempty"` // why there are no scores
	Traced    bool       `json:"traced"`
	Seconds   float64    `json:"seconds"`
	Scores    []Score    `json:"scores"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// Control names what Verify played in the place of a candidate.
	Control string `json:"control,omitempty"`

	unproven *Unproven
}

// ToolCall is a call that the candidate made.
type ToolCall struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	// Unrecorded says that the gate had no result to replay.
	Unrecorded bool `json:"unrecorded,omitzero"`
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
	ID        string           `json:"id"`
	Input     string           `json:"input"`
	Status    Status           `json:"status"`
	StandsFor datasets.Problem `json:"stands_for,omitzero"`
	// Change is set when there is a baseline.
	Change Change `json:"change,omitempty"`
	// Blocking says that this case keeps the gate from passing.
	Blocking bool      `json:"blocking"`
	PassRate float64   `json:"pass_rate"`
	Attempts []Attempt `json:"attempts"`
	// Weak says which of Verify's controls the case fails.
	Weak string `json:"weak,omitempty"`
	// Problem says why a pass of its attempts was taken back.
	Problem  string    `json:"problem,omitempty"`
	Unproven *Unproven `json:"unproven,omitempty"`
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
		r.Unproven = r.shown().unproven
	case float64(counts[Passed]+counts[NotRun])/n >= minPassRate:
		r.Status = NotRun
	default:
		r.Status = Failed
	}
}

// shown returns the last attempt that ended as the case did, or else the first.
func (r *Result) shown() Attempt {
	for _, a := range slices.Backward(r.Attempts) {
		if a.Status == r.Status {
			return a
		}
	}
	return r.Attempts[0]
}

func (r *Result) unrecorded() []ToolCall {
	var calls []ToolCall
	for _, a := range r.Attempts {
		calls = append(calls, slices.DeleteFunc(slices.Clone(a.ToolCalls), func(call ToolCall) bool { return !call.Unrecorded })...)
	}
	return calls
}

// Scored reports whether any scorer came to a verdict.
func (r *Result) Scored() bool {
	return slices.ContainsFunc(r.Attempts, func(a Attempt) bool {
		return slices.ContainsFunc(a.Scores, func(s Score) bool { return s.Value != nil })
	})
}

// Label names the outcome in a word or two.
func (r *Result) Label() string {
	if r.Weak != "" {
		return "weak"
	}
	return strings.ReplaceAll(cmp.Or(string(r.Change), string(r.Status)), "_", " ")
}

// Reasons says why answers did not pass, with one line for each scorer and outcome, and names calls that had no recording.
func (r *Result) Reasons() []string {
	if why := cmp.Or(r.Weak, r.Problem); why != "" {
		return []string{why}
	}
	var reasons []string
	if len(r.Attempts) > 1 && r.PassRate < 1 && r.Attempts[0].Control == "" {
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
	for _, call := range r.unrecorded() {
		say("no recording for a call of "+call.Name, call.Arguments)
	}
	return reasons
}

// Describe tells the outcome in full, for a test runner: why, and what the candidate was asked and did.
func (r *Result) Describe() string {
	const maxText, maxCalls = 2000, 20 // GitLab takes no report over 30 MB
	shown := r.shown()
	text := fmt.Sprintf("%s\n\nInput: %s\n", snip(strings.Join(r.Reasons(), "\n"), 2*maxText), snip(r.Input, maxText))
	for _, call := range shown.ToolCalls[:min(len(shown.ToolCalls), maxCalls)] {
		text += "\nCalled: " + snip(call.Name+" "+call.Arguments, 200)
	}
	if more := len(shown.ToolCalls) - maxCalls; more > 0 {
		text += fmt.Sprintf("\nAnd %d more calls.", more)
	}
	return text + "\nAnswer: " + snip(shown.Output, maxText)
}
