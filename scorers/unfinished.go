package scorers

import (
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// laterFields are those of a trace that a run fills in as it goes on.
var laterFields = []string{"output", "reasoning", "finish_reason", "messages", "tool_calls", "documents", "spans", "model_calls"}

// needsEnd reports whether the scorer could fail a run for what it has not done yet. The others fail
// it only for what it has done, such as a forbidden call, and that stays true whatever follows.
func (s *Scorer) needsEnd() bool {
	c := s.Config.Rule
	switch {
	case s.Level == trace.LevelSpan:
		return false // a span is sent when it has ended
	case c == nil, len(c.RequiredTools) > 0, c.AllowRecovered, c.NotCutOff:
		return true
	case forbidsText(*c):
		return false
	}
	var fields []string
	for _, p := range s.programs {
		fields = append(fields, p.Fields()...)
	}
	return !slices.Contains(fields, "partial") && slices.ContainsFunc(fields, func(f string) bool { return slices.Contains(laterFields, f) })
}

func forbidsText(c config.Rule) bool {
	return slices.ContainsFunc(checksIn(c), func(name string) bool {
		return slices.Contains([]string{"not_contains", "not_regex", "no_refusal", "no_pii"}, name)
	})
}

// tooEarly reports whether the scorer has to leave a run alone for now, whichever way it would come out.
func (s *Scorer) tooEarly(t *trace.Trace) bool { return t.Partial && s.needsEnd() && !looksEnded(t) }

// looksEnded tells a run whose root is never sent, as when it belongs to another service, from one that
// is still going: the last thing in it is a final answer, or the end of a span that holds the run.
func looksEnded(t *trace.Trace) bool {
	if len(t.Spans) == 0 || normalize.AwaitsRoot(t) {
		return false
	}
	end := func(s trace.Span) time.Time {
		return s.Start.Add(time.Duration(s.DurationMS * float64(time.Millisecond)))
	}
	last, tops := t.Spans[0], 0
	for _, s := range t.Spans {
		if s.Depth == 0 {
			tops++
		}
		if order := end(s).Compare(end(last)); order > 0 || order == 0 && s.Depth <= last.Depth {
			last = s
		}
	}
	holdsAll := tops == 1 && (t.Spans[0].Kind == trace.KindAgent || t.Spans[0].Kind == trace.KindOther && len(t.Spans) > 1)
	return holdsAll || last.ParentID == "" || last.Kind == trace.KindModel && t.FinishReason == "stop" && !answersACall(t, last)
}

// answersACall reports whether a model's answer is that of a sub-agent: another model, below another missing
// span, has asked for a tool and has no result yet. A handoff has one by the time that the next agent speaks.
func answersACall(t *trace.Trace, answer trace.Span) bool {
	if !slices.ContainsFunc(t.ToolCalls, func(c trace.ToolCall) bool { return c.Unknown && c.Arguments != "" }) {
		return false
	}
	return slices.ContainsFunc(t.Spans, func(s trace.Span) bool { return s.Kind == trace.KindModel && s.ParentID != answer.ParentID })
}
