package judge

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
)

// transcriptInput stands in place of an expression for the whole run, and is the default input.
const transcriptInput = "transcript"

// input is one named thing that the judge is shown.
type input struct {
	name     string
	optional bool
	program  *expr.Program // nil for the transcript
}

// evidence is what the judge is shown of one trace.
type evidence struct {
	sections []section // one for each input, with the setup first
	spans    spanNumbers
	closing  string // our last line
}

type section struct {
	name    string
	steps   []step
	isSetup bool // it comes from the application and not from the run, so many runs have the same
}

// step is a text from the trace. Its heading is ours, and holds no such text.
type step struct {
	heading  string
	span     int // its number, or 0
	text     string
	isResult bool // the text is a tool's or a search's, and so often JSON
}

// missingError means that the trace lacks something that the judge needs.
type missingError string

func (e missingError) Error() string { return string(e) }

func compileInputs(sources map[string]string, scope expr.Scope) ([]input, error) {
	if len(sources) == 0 {
		return []input{{name: transcriptInput}}, nil
	}
	var inputs []input
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(sources)) {
		var in input
		var err error
		in.name, in.optional = strings.CutSuffix(key, "?")
		_, twice := sources[in.name]
		switch {
		case !validName.MatchString(in.name):
			err = errors.New(nameRule)
		case in.optional && twice:
			err = fmt.Errorf("%s is given twice", in.name)
		case strings.TrimSpace(sources[key]) != transcriptInput:
			in.program, err = expr.Compile(sources[key], scope)
		}
		if err != nil {
			errs = append(errs, &config.FieldError{Path: "inputs." + key, Err: err})
		}
		inputs = append(inputs, in)
	}
	return inputs, errors.Join(errs...)
}

// gather evaluates the inputs, except those whose text is given.
func (j *Judge) gather(v expr.Vars, given map[string]string) (evidence, error) {
	ev := evidence{closing: closing}
	var setup, run []section
	var absent error
	for _, in := range j.inputs {
		if text, ok := given[in.name]; ok {
			run = append(run, section{name: in.name, steps: []step{{text: text}}})
			continue
		}
		steps, err := in.read(v, &ev.spans)
		switch _, missing := errors.AsType[missingError](err); {
		case missing:
			if absent = fmt.Errorf("the input %s is missing: %w", in.name, err); !in.optional {
				return evidence{}, absent
			}
		case err != nil:
			return evidence{}, fmt.Errorf("the input %s failed: %w", in.name, err)
		case v.Span == nil && in.readsOnlySetup():
			setup = append(setup, section{name: in.name, steps: steps, isSetup: true})
		default:
			run = append(run, section{name: in.name, steps: steps})
		}
		if err == nil && in.program != nil && v.Trace.History > 0 && ev.closing == closing && slices.Contains(in.program.Fields(), "messages") {
			ev.closing = fmt.Sprintf(closingWithMessages, v.Trace.History)
		}
		if err == nil && in.program == nil && v.Span == nil {
			if v.Trace.History > 0 {
				ev.closing = closingWithHistory
			}
			if steps := setupOf(v.Trace, !slices.ContainsFunc(j.inputs, input.isTools)); len(steps) > 0 {
				setup = append(setup, section{name: "setup of " + in.name, steps: steps, isSetup: true})
			}
		}
	}
	if ev.sections = slices.Concat(setup, run); len(ev.sections) == 0 {
		return evidence{}, absent
	}
	return ev.mapText(unescaped), nil
}

func (in input) isTools() bool {
	return in.program != nil && strings.TrimSpace(in.program.String()) == "trace.tools"
}

func (in input) readsOnlySetup() bool {
	return in.program != nil && !in.program.ReadsScores() &&
		!slices.ContainsFunc(in.program.Fields(), func(field string) bool { return field != "system" && field != "tools" })
}

func (in input) read(v expr.Vars, spans *spanNumbers) ([]step, error) {
	if in.program == nil {
		return transcript(v, spans)
	}
	text, err := in.program.Text(v)
	if absent, ok := errors.AsType[*expr.AbsentError](err); ok {
		return nil, missingError(absent.Error())
	}
	if err != nil {
		return nil, err
	}
	// That no tool was called is a fact to judge. No documents, messages or tools means that none were recorded.
	fields := in.program.Fields()
	unrecorded := text == "[]" && (slices.Contains(fields, "documents") || slices.Contains(fields, "messages") || in.optional && in.isTools())
	if unrecorded || strings.TrimSpace(text) == "" {
		return nil, missingError(in.program.String() + " is empty")
	}
	return []step{{text: spans.numberFields(text)}}, nil
}

// unescaped spells out the letters that a JSON encoder escaped, as Python's does by default. Text that
// is not JSON stays as it is.
func unescaped(text string) string { return unescapedTo(text, 3) }

// unescapedTo also follows JSON that is held in JSON strings, as a tool call's arguments are.
func unescapedTo(text string, depth int) string {
	lenient := jsontext.AllowDuplicateNames(true)
	if depth == 0 || !strings.Contains(text, `\u`) || !jsontext.Value(text).IsValid(lenient) {
		return text
	}
	var out strings.Builder
	decoder, encoder := jsontext.NewDecoder(strings.NewReader(text), lenient), jsontext.NewEncoder(&out, lenient)
	for {
		token, err := decoder.ReadToken()
		if err != nil { // the end, since the text is valid
			return strings.TrimSuffix(out.String(), "\n")
		}
		if token.Kind() == '"' {
			token = jsontext.String(unescapedTo(token.String(), depth-1))
		}
		if encoder.WriteToken(token) != nil {
			return text
		}
	}
}

func (ev evidence) steps() (all []step) {
	for _, sec := range ev.sections {
		all = append(all, sec.steps...)
	}
	return all
}

// setup returns the part of the evidence that many runs have in common.
func (ev evidence) setup() evidence {
	n := 0
	for n < len(ev.sections) && ev.sections[n].isSetup {
		n++
	}
	return evidence{sections: ev.sections[:n]}
}

// mapText returns a copy in which every text has been through f, in order.
func (ev evidence) mapText(f func(string) string) evidence {
	ev.sections = slices.Clone(ev.sections)
	for i := range ev.sections {
		steps := slices.Clone(ev.sections[i].steps)
		for k := range steps {
			steps[k].text = f(steps[k].text)
		}
		ev.sections[i].steps = steps
	}
	return ev
}

// hash differs for evidence that differs in anything but the span ids behind its numbers.
func (ev evidence) hash(seed string) []byte {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q", seed, ev.closing)
	for _, sec := range ev.sections {
		fmt.Fprintf(h, " %q %d", sec.name, len(sec.steps))
		for _, s := range sec.steps {
			fmt.Fprintf(h, " %q %d %d %s", s.heading, s.span, len(s.text), s.text)
		}
	}
	return h.Sum(nil)
}
