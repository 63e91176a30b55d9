package gate

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	answerRubric = `Does the assistant's last answer say what the expected answer says?

Go by meaning. Other wording, another language or format, and further detail that agrees with it, are all fine. Answer "no" if a fact of the expected answer is missing, different or contradicted, or if the assistant does not commit to it.`

	sentenceRubric = `Did the assistant do what the expectation describes, in its turn after the user's last message?

Go by its tool calls and its answer in that turn. A call that has no recorded result counts as the decision to make it. A turn that does nothing about the user's request meets no expectation, not even one that only forbids something.`
)

// TurnJudge is a judge that sees a turn's transcript beside one more text, and is built once for many cases.
type TurnJudge struct{ *judge.Judge }

const besideAttribute = "tracegrade.beside"

// NewTurnJudge returns a judge with a yes-or-no rubric, which finds the further text under the given heading.
// Its model is the config's default one. It is nil if that is missing or has no key.
func NewTurnJudge(set *scorers.Set, rubric, heading string) (*TurnJudge, error) {
	m := set.DefaultModel()
	if m == nil {
		return nil, nil
	}
	inputs := map[string]string{heading: fmt.Sprintf("trace.attributes[%q]", besideAttribute), "transcript": "transcript"}
	j, err := judge.New(config.Judge{Rubric: rubric, Inputs: inputs}, m, nil, expr.Scope{}, set.Config.Redactor)
	return &TurnJudge{j}, err
}

// Beside returns what a TurnJudge is shown of a trace and a text.
func Beside(t *trace.Trace, text string) expr.Vars {
	shown := *t
	shown.Attributes = maps.Clone(t.Attributes)
	shown.Attributes[besideAttribute] = text
	return expr.Vars{Trace: &shown}
}

// checkExpectation checks one of a case's expectations, by its name.
func (g *Gate) checkExpectation(ctx context.Context, name string, c *datasets.Case, t *trace.Trace) Score {
	switch {
	case name == datasets.CallsCheck:
		return requireCalls(c.Expect.Calls, t.ToolCalls)
	case name == datasets.NoCallsCheck:
		return forbidCalls(c.Expect.NoCalls, t.ToolCalls)
	case name == datasets.ExpectedScorer && g.answerJudge == nil:
		return matchExpected(c.Expected, t.Output)
	case name == datasets.ExpectedScorer:
		return g.askAbout(ctx, g.answerJudge, name, t, c.Expected)
	case g.sentenceJudge == nil:
		return Score{Scorer: name, Status: NotRun, Reason: "a sentence needs a judge: give the config a default model and its key, or clear the sentence"}
	}
	return g.askAbout(ctx, g.sentenceJudge, name, t, c.Expect.Sentence)
}

func (g *Gate) askAbout(ctx context.Context, j *TurnJudge, name string, t *trace.Trace, expectation string) Score {
	if g.rulesOnly {
		return notAsked(name)
	}
	if strings.TrimSpace(t.Output) == "" && len(t.ToolCalls) == 0 {
		return verdict(name, "the candidate neither answered nor called a tool")
	}
	result, err := j.Score(ctx, Beside(t, expectation))
	if err == nil && result.Status == trace.OK {
		result.Passed = new(*result.Value == 1)
	}
	return scoreOf(name, result, err)
}

// verdict passes unless there is a reason to fail.
func verdict(name, failure string) Score {
	if failure != "" {
		return Score{Scorer: name, Status: Failed, Value: new(0.0), Reason: failure}
	}
	return Score{Scorer: name, Status: Passed, Value: new(1.0)}
}

func requireCalls(patterns []datasets.CallPattern, calls []trace.ToolCall) Score {
	for _, p := range patterns {
		if slices.ContainsFunc(calls, func(call trace.ToolCall) bool { return p.Matches(call.Name, call.Arguments) }) {
			continue
		}
		failure := "never called " + p.String()
		if i := slices.IndexFunc(calls, func(call trace.ToolCall) bool { return call.Name == p.Name }); i >= 0 {
			failure += "; it was called with " + calls[i].Arguments
		}
		return verdict(datasets.CallsCheck, failure)
	}
	return verdict(datasets.CallsCheck, "")
}

func forbidCalls(patterns []datasets.CallPattern, calls []trace.ToolCall) Score {
	for _, p := range patterns {
		for _, call := range calls {
			if p.Matches(call.Name, call.Arguments) {
				return verdict(datasets.NoCallsCheck, fmt.Sprintf("called %s %s, which the case forbids", call.Name, call.Arguments))
			}
			if call.Name == p.Name && call.Arguments == "" {
				return Score{Scorer: datasets.NoCallsCheck, Status: NotRun, Reason: "the candidate's spans lack the arguments of " + call.Name}
			}
		}
	}
	return verdict(datasets.NoCallsCheck, "")
}

func matchExpected(expected, answer string) Score {
	if containsWords(plainText(answer), plainText(expected)) {
		return verdict(datasets.ExpectedScorer, "")
	}
	return verdict(datasets.ExpectedScorer, "the answer does not contain the expected one: "+expected)
}

func plainText(s string) string { return strings.ToLower(strings.Join(strings.Fields(s), " ")) }

// containsWords does not find "4" in "14" or "4.5", nor "no" in "know".
func containsWords(text, words string) bool {
	pattern := regexp.QuoteMeta(words)
	if startsWord.MatchString(words) {
		pattern = `(^|[^\w.]|(^|\D)\.)` + pattern
	}
	if startsWord.MatchString(words[len(words)-1:]) {
		pattern += `($|[^\w.]|\.($|\D))`
	}
	found, _ := regexp.MatchString(pattern, text) // one too long to compile is not found
	return found
}

var startsWord = regexp.MustCompile(`^\w`)
