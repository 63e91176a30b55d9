package judge

import (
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

// evidence is what the judge is shown of one trace: a section for each input.
type evidence []section

type section struct {
	name  string
	steps []step
}

// step is a text from the trace. Its heading is ours, and holds no such text.
type step struct {
	heading string
	text    string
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
func gather(inputs []input, v expr.Vars, given map[string]string) (evidence, error) {
	var ev evidence
	var absent error
	for _, in := range inputs {
		if text, ok := given[in.name]; ok {
			ev = append(ev, section{in.name, []step{{text: text}}})
			continue
		}
		steps, err := in.read(v)
		_, missing := errors.AsType[missingError](err)
		switch {
		case err == nil:
			ev = append(ev, section{in.name, steps})
		case !missing:
			return nil, fmt.Errorf("the input %s failed: %w", in.name, err)
		default:
			absent = fmt.Errorf("the input %s is missing: %w", in.name, err)
			if !in.optional {
				return nil, absent
			}
		}
	}
	if len(ev) == 0 {
		return nil, absent
	}
	return ev.mapText(unescaped), nil
}

func (in input) read(v expr.Vars) ([]step, error) {
	if in.program == nil {
		return transcript(v)
	}
	text, err := in.program.Text(v)
	if absent, ok := errors.AsType[*expr.AbsentError](err); ok {
		return nil, missingError(absent.Error())
	}
	if err != nil {
		return nil, err
	}
	// That no tool was called is a fact to judge. No documents or messages means that none were recorded.
	fields := in.program.Fields()
	unrecorded := text == "[]" && (slices.Contains(fields, "documents") || slices.Contains(fields, "messages"))
	if unrecorded || strings.TrimSpace(text) == "" {
		return nil, missingError(in.program.String() + " is empty")
	}
	return []step{{text: text}}, nil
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
	for _, sec := range ev {
		all = append(all, sec.steps...)
	}
	return all
}

// mapText returns a copy in which every text has been through f.
func (ev evidence) mapText(f func(string) string) evidence {
	mapped := make(evidence, len(ev))
	for i, sec := range ev {
		mapped[i] = section{sec.name, make([]step, len(sec.steps))}
		for k, s := range sec.steps {
			mapped[i].steps[k] = step{s.heading, f(s.text)}
		}
	}
	return mapped
}
