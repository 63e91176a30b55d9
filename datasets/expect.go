package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/trace/normalize"
)

// The names under which the gate reports a case's expectations, beside its scorers.
const (
	ExpectedScorer = "expected" // the expected answer
	CallsCheck     = "expect.calls"
	NoCallsCheck   = "expect.no_calls"
	SentenceCheck  = "expect.sentence"
)

// Expect is what a case asks of a candidate, beside its scorers and its expected answer.
type Expect struct {
	// Calls must all be made, and NoCalls must not.
	Calls   []CallPattern `json:"calls,omitempty"`
	NoCalls []CallPattern `json:"no_calls,omitempty"`
	// Sentence says what the agent should do, for a judge.
	Sentence string `json:"sentence,omitempty"`
	// DraftedBy names the model that wrote Sentence. It is empty if a person did.
	DraftedBy string `json:"drafted_by,omitempty"`
}

// IsZero reports whether nothing is expected.
func (e Expect) IsZero() bool { return len(e.Calls)+len(e.NoCalls) == 0 && e.Sentence == "" }

// Expectations returns the names of the checks that the case's expectations make.
func (c *Case) Expectations() []string {
	var checks []string
	add := func(name string, has bool) {
		if has {
			checks = append(checks, name)
		}
	}
	add(ExpectedScorer, strings.TrimSpace(c.Expected) != "")
	add(CallsCheck, len(c.Expect.Calls) > 0)
	add(NoCallsCheck, len(c.Expect.NoCalls) > 0)
	add(SentenceCheck, strings.TrimSpace(c.Expect.Sentence) != "")
	return checks
}

// CallPattern describes tool calls by the tool's name and some of their arguments.
type CallPattern struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments,omitempty" doc:"A JSON object, as text. The call may have other arguments too."`
}

// ParseCalls reads patterns as people type them: a name, and then perhaps a JSON object. Empty texts are skipped.
func ParseCalls(texts []string) ([]CallPattern, error) {
	patterns := []CallPattern{}
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if end := strings.IndexAny(text, " \t{("); end >= 0 {
			patterns = append(patterns, CallPattern{text[:end], strings.TrimSpace(text[end:])})
		} else if text != "" {
			patterns = append(patterns, CallPattern{Name: text})
		}
	}
	return patterns, checkCalls(patterns)
}

func checkCalls(patterns []CallPattern) error {
	for _, p := range patterns {
		if strings.TrimSpace(p.Name) == "" {
			return errors.New("an expected call needs the tool's name")
		}
		if arguments := jsontext.Value(cmp.Or(p.Arguments, "{}")); !arguments.IsValid() || arguments.Kind() != '{' {
			return fmt.Errorf(`the arguments of %.80s are not a JSON object such as {"order": 12}: %.200s`, p.Name, p.Arguments)
		}
	}
	return nil
}

// String is the form that ParseCalls reads, on one line.
func (p CallPattern) String() string {
	return strings.TrimSpace(p.Name + " " + normalize.CanonicalJSON(p.Arguments))
}

// Matches reports whether a call has the pattern's name and arguments.
func (p CallPattern) Matches(name, arguments string) bool {
	return name == p.Name && includes(jsontext.Value(cmp.Or(arguments, "{}")), jsontext.Value(p.Arguments))
}

// includes reports whether two JSON values are equal, but for keys that only got has, at any depth.
func includes(got, want jsontext.Value) bool {
	var gotKeys, wantKeys map[string]jsontext.Value
	var gotItems, wantItems []jsontext.Value
	switch {
	case len(want) == 0:
		return true
	case want.Kind() == '{' && json.Unmarshal(want, &wantKeys) == nil && json.Unmarshal(got, &gotKeys) == nil:
		for key, value := range wantKeys {
			if !includes(gotKeys[key], value) {
				return false
			}
		}
		return true
	case want.Kind() == '[' && json.Unmarshal(want, &wantItems) == nil && json.Unmarshal(got, &gotItems) == nil:
		return slices.EqualFunc(gotItems, wantItems, includes)
	}
	return normalize.CanonicalJSON(string(got)) == normalize.CanonicalJSON(string(want))
}

// JoinCalls writes patterns with a separator between them.
func JoinCalls(patterns []CallPattern, separator string) string {
	var texts []string
	for _, p := range patterns {
		texts = append(texts, p.String())
	}
	return strings.Join(texts, separator)
}
