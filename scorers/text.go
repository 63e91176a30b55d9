package scorers

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/unicode/norm"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// A textRule gives its verdict and the rest of a sentence about the text, such as `contains "x"`.
type textRule func(text string, t *trace.Trace) (ok bool, finding string)

func (s *Scorer) newTextRule(c config.Rule, name string, scope expr.Scope) (rule, error) {
	test, err := checks[name].text(c, s.redactor)
	if _, placed := errors.AsType[*config.FieldError](err); !placed {
		err = config.Within(name, err)
	}
	source := "trace.output"
	if scope.Span {
		source = "span.output"
	}
	of, ofErr := expr.Compile(cmp.Or(c.Of, source), scope)
	if err = errors.Join(err, config.Within("of", ofErr)); err != nil {
		return nil, err
	}
	s.programs = append(s.programs, of)
	subject := cmp.Or(c.Of, "the output") + " "
	return func(v expr.Vars) trace.Score {
		t := v.Trace
		isAnswer := c.Of == "" && v.Span == nil
		if isAnswer && c.NoRefusal && t.FinishReason == "content_filter" {
			return failed(answerSpan(t), "the provider's content filter stopped the answer")
		}
		text, err := of.Text(v)
		// A whole run that recorded its input and no answer has an answer of length zero.
		if silent := isAnswer && t.Input != "" && isWhole(t); err != nil && (c.Length == nil || !silent) {
			return unscored(err)
		}
		ok, finding := test(text, t)
		switch {
		case ok:
			return passed(subject + finding)
		case v.Span != nil:
			return failed("", "%s", subject+finding)
		}
		return failed(blame(of, t), "%s", subject+finding)
	}, nil
}

// isWhole reports whether nothing suggests that some of a run's text was lost on the way.
func isWhole(t *trace.Trace) bool {
	return !t.Partial && !slices.ContainsFunc(t.Flags, func(flag string) bool {
		return flag != normalize.FlagUnpricedModel && flag != normalize.FlagUnchecked
	})
}

// phrases are texts to look for.
type phrases struct {
	list, folded []string
	ignoreCase   bool
}

func newPhrases(list []string, ignoreCase bool) phrases {
	p := phrases{list: list, ignoreCase: ignoreCase}
	for _, phrase := range list {
		p.folded = append(p.folded, p.fold(phrase))
	}
	return p
}

// fold makes the two ways to write é equal, whatever else it does.
func (p phrases) fold(s string) string {
	if s = norm.NFC.String(s); p.ignoreCase {
		return strings.ToLower(s)
	}
	return s
}

// first returns, in quotes, the first phrase that is or is not in the text, and "" where there is none.
func (p phrases) first(text string, present bool) string {
	text = p.fold(text)
	if i := slices.IndexFunc(p.folded, func(phrase string) bool { return strings.Contains(text, phrase) == present }); i >= 0 {
		return quoted(p.list[i])
	}
	return ""
}

func quoted(texts ...string) string { return `"` + strings.Join(texts, `", "`) + `"` }

func contains(c config.Rule, _ *redact.Redactor) (textRule, error) {
	p, all := newPhrases(c.Contains, c.IgnoreCase), "contains "+quoted(c.Contains...)
	return func(text string, _ *trace.Trace) (bool, string) {
		if missing := p.first(text, false); missing != "" {
			return false, "does not contain " + missing
		}
		return true, all
	}, nil
}

func containsAny(c config.Rule, _ *redact.Redactor) (textRule, error) {
	list := slices.Concat(c.ContainsAny, c.NotContains)
	p, none := newPhrases(list, c.IgnoreCase), "contains none of "+quoted(list...)
	if len(list) == 1 {
		none = "does not contain " + quoted(list...)
	}
	return func(text string, _ *trace.Trace) (bool, string) {
		if found := p.first(text, true); found != "" {
			return true, "contains " + found
		}
		return false, none
	}, nil
}

func notContains(c config.Rule, r *redact.Redactor) (textRule, error) {
	test, err := containsAny(c, r)
	return func(text string, t *trace.Trace) (bool, string) {
		ok, finding := test(text, t)
		return !ok, finding
	}, err
}

func equals(c config.Rule, _ *redact.Redactor) (textRule, error) {
	want := norm.NFC.String(strings.TrimSpace(c.Equals))
	return func(text string, _ *trace.Trace) (bool, string) {
		if text = norm.NFC.String(strings.TrimSpace(text)); text == want || c.IgnoreCase && strings.EqualFold(text, want) {
			return true, "is " + quoted(want)
		}
		return false, "is not " + quoted(want)
	}, nil
}

// matches is regex and not_regex. It does not quote what it found, which is often what must not be shown.
func matches(c config.Rule, _ *redact.Redactor) (textRule, error) {
	pattern, want := norm.NFC.String(c.Regex+c.NotRegex), c.Regex != ""
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2, with no lookaround or backreferences)", err)
	}
	if c.IgnoreCase {
		re = regexp.MustCompile("(?i)" + pattern)
	}
	return func(text string, _ *trace.Trace) (bool, string) {
		text = norm.NFC.String(text)
		if at := re.FindStringIndex(text); at != nil {
			return want, fmt.Sprintf("matches %s at character %d", pattern, utf8.RuneCountInString(text[:at[0]])+1)
		}
		return !want, "does not match " + pattern
	}, nil
}

// notJSON says why a text is not JSON, and is empty where it is.
func notJSON(text string) string {
	value := jsontext.Value(text)
	err := value.Compact(jsontext.AllowDuplicateNames(true))
	switch syntax, ok := errors.AsType[*jsontext.SyntacticError](err); {
	case err == nil:
		return ""
	case strings.HasPrefix(strings.TrimSpace(text), "```"):
		return "is not JSON: it is inside a Markdown code fence"
	case ok:
		return fmt.Sprintf("is not JSON: %v at byte %d", syntax.Err, syntax.ByteOffset+1)
	}
	return "is not JSON: " + err.Error()
}

func validJSON(config.Rule, *redact.Redactor) (textRule, error) {
	return func(text string, _ *trace.Trace) (bool, string) {
		why := notJSON(text)
		return why == "", cmp.Or(why, "is valid JSON")
	}, nil
}

func jsonSchema(c config.Rule, _ *redact.Redactor) (textRule, error) {
	const url = "tracegrade:///schema.json"
	if why := notJSON(string(c.JSONSchema)); why != "" {
		return nil, errors.New("the schema " + why)
	}
	doc, _ := jsonschema.UnmarshalJSON(strings.NewReader(string(c.JSONSchema)))
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a $ref to a file or an address would not be in the version
	compiler.AssertFormat()
	if err := compiler.AddResource(url, doc); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(url)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, errors.New("not a JSON Schema: " + breaches(invalid.Err))
	} else if err != nil {
		return nil, err
	}
	return func(text string, _ *trace.Trace) (bool, string) {
		if why := notJSON(text); why != "" {
			return false, why
		}
		value, _ := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err := schema.Validate(value); err != nil {
			return false, "breaks the schema: " + breaches(err)
		}
		return true, "fits the schema"
	}, nil
}

// breaches puts the first few causes of a validation error on one line, in a stable order.
func breaches(err error) string {
	lines := strings.Split(err.Error(), "\n")[1:] // the first line only names the schema
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(strings.TrimLeft(line, " -"), "at '': ")
	}
	slices.Sort(lines)
	return strings.Join(lines[:min(3, len(lines))], "; ")
}

func length(c config.Rule, _ *redact.Redactor) (textRule, error) {
	bounds := *c.Length
	if bounds.Min < 0 || bounds.Max < 0 || bounds.Max < bounds.Min && bounds.Max != 0 || bounds == (config.Length{}) {
		return nil, errors.New("needs a min or a max above zero, and min no larger than max")
	}
	return func(text string, _ *trace.Trace) (bool, string) {
		switch n := utf8.RuneCountInString(text); {
		case n < bounds.Min:
			return false, fmt.Sprintf("has %d characters, fewer than %d", n, bounds.Min)
		case n > bounds.Max && bounds.Max > 0:
			return false, fmt.Sprintf("has %d characters, more than %d", n, bounds.Max)
		default:
			return true, fmt.Sprintf("has %d characters", n)
		}
	}, nil
}
