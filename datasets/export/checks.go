package export

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/scorers"
)

// Checks are scorers as promptfoo can run them, by name.
type Checks map[string]Check

// Check has either assertions, all of which must hold, or the reason why there are none.
type Check struct {
	Assertions []Assertion `json:"assertions,omitempty"`
	Why        string      `json:"why,omitempty"`
}

// Assertion is a promptfoo assertion.
type Assertion struct {
	Type      string  `json:"type"`
	Value     string  `json:"value,omitempty"`
	Threshold float64 `json:"threshold,omitzero"`
	Metric    string  `json:"metric"`
}

// Translate returns the checks for the named scorers.
func Translate(set *scorers.Set, names []string) Checks {
	checks := Checks{}
	for _, name := range names {
		check := translate(set.Get(name))
		for i := range check.Assertions {
			check.Assertions[i].Metric = name
		}
		checks[name] = check
	}
	return checks
}

func translate(s *scorers.Scorer) Check {
	switch {
	case s == nil:
		return Check{Why: "it is not in the config"}
	case s.NeedsRun():
		return Check{Why: "it reads the run's trace, and not only the answer"}
	case s.Judge != nil:
		rubric := inert(s.Judge.Rubric()) + fmt.Sprintf("\n\nGive the value as the score. It passes from %v.", *s.Config.Pass) +
			"\n\nThe conversation before the answer:\n{{messages}}\n\nThe documents:\n{{context}}"
		return Check{Assertions: []Assertion{{Type: "llm-rubric", Value: rubric, Threshold: *s.Config.Pass}}}
	case s.Config.Rule == nil:
		return Check{Why: "it is a webhook"}
	case s.Config.Rule.Expr != "" || s.Config.Rule.Of != "":
		return Check{Why: "it is written in CEL"}
	}
	return translateRule(s.Config.Rule)
}

func translateRule(r *config.Rule) Check {
	each := func(kind string, values ...string) (c Check) {
		for _, value := range values {
			c.Assertions = append(c.Assertions, Assertion{Type: kind, Value: inert(value)})
		}
		return c
	}
	contains, folded := "contains", ""
	if r.IgnoreCase {
		contains, folded = "icontains", ".toLowerCase()"
	}
	switch {
	case len(r.Contains) > 0:
		return each(contains, r.Contains...)
	case len(r.NotContains) > 0:
		return each("not-"+contains, r.NotContains...)
	case len(r.ContainsAny) > 0:
		return each("javascript", fmt.Sprintf("%s.some(s => output%s.includes(s%[2]s))", datasets.Encode(r.ContainsAny), folded))
	case r.Equals != "":
		return each("javascript", fmt.Sprintf("output.trim()%s === %s%[1]s", folded, datasets.Encode(strings.TrimSpace(r.Equals))))
	case r.Regex+r.NotRegex != "":
		pattern, ignoreCase := strings.CutPrefix(r.Regex+r.NotRegex, "(?i)")
		switch {
		case onlyRE2.MatchString(pattern):
			return Check{Why: "its regular expression means something else in JavaScript"}
		case ignoreCase || r.IgnoreCase:
			return each("javascript", fmt.Sprintf("new RegExp(%s, 'i').test(output) === %t", datasets.Encode(pattern), r.Regex != ""))
		case r.Regex != "":
			return each("regex", pattern)
		}
		return each("not-regex", pattern)
	case r.ValidJSON, r.JSONSchema != "":
		return each("is-json", string(r.JSONSchema))
	case r.Length != nil && r.Length.Max > 0:
		return each("javascript", fmt.Sprintf("[...output].length >= %d && [...output].length <= %d", r.Length.Min, r.Length.Max))
	case r.Length != nil:
		return each("javascript", fmt.Sprintf("[...output].length >= %d", r.Length.Min))
	case r.NoRefusal:
		return each("not-is-refusal", "")
	}
	return Check{Why: "promptfoo has no such check"}
}

// onlyRE2 finds flags, named groups, Unicode and POSIX classes, quoting, anchors and wide characters.
var onlyRE2 = regexp.MustCompile(`\(\?[^:]|\\[pPQAzCa]|\\x\{|\[:|\[\^?\]|[\x{10000}-\x{10FFFF}]`)
