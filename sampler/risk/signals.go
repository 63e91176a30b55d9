package risk

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	maxTools     = 32 // distinct tools of one run that count as signals
	maxValueSize = 80 // bytes of a value that tell it from others
)

// A signal is a fact about a run that may go with failure. It is stored as "error", "model=gpt-5"
// or, for a size, "model_calls~16".
type signal struct {
	kind, value string
}

// run is what the sampler sees of a trace. It holds none of the conversation's text.
type run struct {
	signals []signal
	sizes   [len(sizeNames)]float64 // log2(1 + size), in steps of a half
	group   string                  // the `by` values
}

var sizeNames = [...]string{"model_calls", "tool_calls", "tool_errors", "repeated_calls", "turns", "output_tokens", "seconds"}

type dimension struct {
	name  string
	value *expr.Program
}

func compileDimensions(sources []string, scope expr.Scope) ([]dimension, error) {
	var dims []dimension
	var errs []error
	for i, src := range sources {
		value, err := expr.Compile(src, scope)
		if err != nil {
			errs = append(errs, config.Fieldf(fmt.Sprintf("by[%d]", i), "%w", err))
		}
		dims = append(dims, dimension{name: src, value: value})
	}
	return dims, errors.Join(errs...)
}

func observe(vars expr.Vars, by []dimension) run {
	t := vars.Trace
	r := run{signals: make([]signal, 0, 16)}
	r.flag("error", t.Error)
	r.flag("timed_out", t.TimedOut)
	r.flag("partial", t.Partial)
	r.flag("no_output", t.Output == "" && t.Input != "")
	r.flag("cut_off", t.FinishReason == "length" || t.FinishReason == "content_filter")
	r.flag("tool_error", t.ToolErrors > 0)
	r.flag("repeated_call", t.RepeatedCalls > 0)
	r.flag("invalid_arguments", t.InvalidArguments > 0)
	r.flag("tool_switch", t.ToolSwitches > 0)
	r.add("model", t.Model)
	r.add("agent", t.Agent)
	r.add("version", t.Version)
	r.observeTools(t.ToolCalls)
	r.observeOpinions(vars)
	for _, d := range by {
		value, _ := d.value.Text(vars) // traces that lack the value are a group of their own
		r.add("by", d.name+":"+value)
		r.group += value + "\x00"
	}

	var turns, outputTokens int64
	for i := range t.Messages {
		if t.Messages[i].Role == trace.RoleUser {
			turns++
		}
	}
	if t.OutputTokens != nil {
		outputTokens = *t.OutputTokens
	}
	for i, size := range [len(sizeNames)]float64{
		float64(t.ModelCalls), float64(len(t.ToolCalls)), float64(t.ToolErrors), float64(t.RepeatedCalls),
		float64(turns), float64(outputTokens), t.DurationMS / 1000,
	} {
		r.sizes[i] = logSize(size)
	}
	return r
}

func (r *run) observeTools(calls []trace.ToolCall) {
	if len(calls) == 0 {
		return
	}
	last := calls[len(calls)-1]
	r.flag("last_tool_failed", last.Error)
	r.add("last_tool", last.Name)
	limit := len(r.signals) + maxTools
	for i := 0; i < len(calls) && len(r.signals) < limit; i++ {
		r.add("tool", calls[i].Name)
	}
}

// observeOpinions notes what rules, users and other tools made of the run.
func (r *run) observeOpinions(vars expr.Vars) {
	first := len(r.signals)
	for name, value := range vars.Scores {
		if value < 0.5 {
			r.add("low_score", name)
		}
	}
	for name, value := range vars.Trace.FeedbackValues() {
		switch bad := trace.IsBadFeedback(name, value); {
		case name == trace.FeedbackAbort:
			r.flag("aborted", bad)
		case name != trace.FeedbackThumbs && name != trace.FeedbackRating:
			// Whether another tool's low value is good or bad has to be learned.
			if bad {
				r.add("low_evaluation", name)
			}
		case bad:
			r.add("bad_feedback", name)
		default:
			r.add("good_feedback", name)
		}
	}
	// Equal traces must sum to the very same risk, whatever order the maps gave.
	slices.SortFunc(r.signals[first:], func(a, b signal) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.value, b.value))
	})
}

func logSize(size float64) float64 { return math.Round(2*math.Log2(1+max(size, 0))) / 2 }

func (r *run) flag(kind string, present bool) {
	if present {
		r.signals = append(r.signals, signal{kind: kind})
	}
}

func (r *run) add(kind, value string) {
	if value == "" {
		return
	}
	// The copy keeps the window from holding on to the buffer that the trace was decoded from.
	s := signal{kind, strings.ToValidUTF8(value[:min(len(value), maxValueSize)], "")}
	if !slices.Contains(r.signals, s) {
		s.value = strings.Clone(s.value)
		r.signals = append(r.signals, s)
	}
}

func (r *run) encode() []string {
	var out []string
	for _, s := range r.signals {
		if s.value == "" {
			out = append(out, s.kind)
		} else {
			out = append(out, s.kind+"="+s.value)
		}
	}
	for i, size := range r.sizes {
		if size > 0 {
			out = append(out, sizeNames[i]+"~"+strconv.FormatFloat(math.Round(10*(math.Exp2(size)-1))/10, 'f', -1, 64))
		}
	}
	return out
}

func decode(stored []string) run {
	var r run
	for _, s := range stored {
		kind, value, _ := strings.Cut(s, "=")
		name, number, isSize := strings.Cut(kind, "~")
		if !isSize {
			r.signals = append(r.signals, signal{kind, value})
			continue
		}
		size, err := strconv.ParseFloat(number, 64)
		if i := slices.Index(sizeNames[:], name); i >= 0 && err == nil {
			r.sizes[i] = logSize(size)
		}
	}
	return r
}
