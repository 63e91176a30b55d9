package judge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// ending says how the run ended, which its turns do not show.
func (w *transcriber) ending() {
	t := w.trace
	switch t.FinishReason {
	case "length":
		w.note("the assistant's last reply was cut off at its token limit")
	case "content_filter":
		w.note("the assistant's last reply was stopped by a content filter")
	}
	switch {
	case t.Error:
		heading := "the run failed"
		if t.TimedOut {
			heading = "the run timed out"
		}
		w.add(step{heading: heading, span: w.spans.numberIfKnown(crashedSpan(t)), text: cmp.Or(t.ErrorMessage, "(no message)")})
	case slices.Contains(t.Flags, dialect.FlagPaused):
		w.note("the run is paused, waiting for a person to approve a call")
	case t.Partial:
		w.note("no end of the run was recorded, so it may have gone on")
	case t.FinishReason == "error":
		w.note("the run ended after its last model call failed")
	default:
		w.note("the run ended with no error")
	}
}

// crashedSpan returns the span that the run's error came from. It goes down from the failed root for as
// long as the child that ended last has the same error, so one that the run recovered from is passed over.
func crashedSpan(t *trace.Trace) string {
	end := func(s *trace.Span) time.Time {
		return s.Start.Add(time.Duration(s.DurationMS * float64(time.Millisecond)))
	}
	var crashed *trace.Span
	lastChild := map[string]*trace.Span{}
	for i := range t.Spans {
		s := &t.Spans[i]
		if s.Depth == 0 {
			if s.Error && s.ErrorMessage == t.ErrorMessage {
				crashed = s
			}
		} else if last := lastChild[s.ParentID]; last == nil || !end(s).Before(end(last)) {
			lastChild[s.ParentID] = s
		}
	}
	for crashed != nil {
		child := lastChild[crashed.SpanID]
		if child == nil || child.Depth <= crashed.Depth || !child.Error ||
			!strings.Contains(crashed.ErrorMessage, child.ErrorMessage) && !strings.Contains(child.ErrorMessage, crashed.ErrorMessage) {
			return crashed.SpanID
		}
		crashed = child
	}
	return ""
}
