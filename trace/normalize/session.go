package normalize

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// Session returns a conversation as one trace, or nil for no traces. Its input is the first run's.
// Its id, arrival, output and other single facts are the last run's, by start. Counts and times
// are sums, so the pauses between runs are not in them. Side calls add to those, and give no words.
// The traces are not changed.
func Session(traces []*trace.Trace) *trace.Trace {
	if len(traces) == 0 {
		return nil
	}
	traces = slices.SortedFunc(slices.Values(traces), func(a, b *trace.Trace) int {
		return cmp.Or(a.Start.Compare(b.Start), strings.Compare(a.TraceID, b.TraceID))
	})
	first, last := traces[0], traces[len(traces)-1]
	s := &trace.Trace{
		TraceID: last.TraceID, Revision: last.Revision, Arrived: last.Arrived, Start: first.Start,
		Tools: []trace.Tool{}, ToolCalls: []trace.ToolCall{}, Documents: []trace.Document{},
		Feedback: []trace.Feedback{}, Spans: []trace.Span{}, Attributes: map[string]string{},
	}
	var reasoning []string
	defined := map[string]bool{}
	side := SideCalls(traces)
	for i, t := range traces {
		if addUp(s, t); side[i] {
			continue
		}
		takeLatest(s, t)
		s.Input, s.System = cmp.Or(s.Input, t.Input), cmp.Or(s.System, t.System)
		for _, tool := range t.Tools {
			if !defined[tool.Name] {
				defined[tool.Name] = true
				s.Tools = append(s.Tools, tool)
			}
		}
		if t.Reasoning != "" {
			reasoning = append(reasoning, t.Reasoning)
		}
	}
	s.Reasoning = strings.Join(reasoning, "\n\n")
	s.Messages = append([]trace.Message{}, slices.Concat(Turns(traces, side)...)...)
	s.Tags, s.Flags = sortedSet(s.Tags), sortedSet(s.Flags)
	slices.SortStableFunc(s.Feedback, compareFeedback)
	if slices.Contains(s.Flags, FlagUnpricedModel) {
		s.CostUSD = nil
	}
	return s
}

func takeLatest(s, t *trace.Trace) {
	s.Output, s.FinishReason = t.Output, t.FinishReason
	s.Name, s.Agent, s.Model = cmp.Or(t.Name, s.Name), cmp.Or(t.Agent, s.Agent), cmp.Or(t.Model, s.Model)
	s.SessionID, s.UserID = cmp.Or(t.SessionID, s.SessionID), cmp.Or(t.UserID, s.UserID)
	s.Service, s.Environment = cmp.Or(t.Service, s.Service), cmp.Or(t.Environment, s.Environment)
	s.Version = cmp.Or(t.Version, s.Version)
	maps.Copy(s.Attributes, t.Attributes)
}

func addUp(s, t *trace.Trace) {
	s.ErrorMessage, s.FirstFailedSpan = cmp.Or(s.ErrorMessage, t.ErrorMessage), cmp.Or(s.FirstFailedSpan, t.FirstFailedSpan)
	s.FirstChunkMS = cmp.Or(s.FirstChunkMS, t.FirstChunkMS)
	s.Error, s.TimedOut, s.Partial = s.Error || t.Error, s.TimedOut || t.TimedOut, s.Partial || t.Partial
	s.TokensEstimated, s.JudgeCall = s.TokensEstimated || t.TokensEstimated, s.JudgeCall || t.JudgeCall

	s.Tags, s.Flags = append(s.Tags, t.Tags...), append(s.Flags, t.Flags...)
	s.ToolCalls, s.Documents = append(s.ToolCalls, t.ToolCalls...), append(s.Documents, t.Documents...)
	s.Feedback, s.Spans = append(s.Feedback, t.Feedback...), append(s.Spans, t.Spans...)

	s.InputTokens, s.OutputTokens = dialect.Sum(s.InputTokens, t.InputTokens), dialect.Sum(s.OutputTokens, t.OutputTokens)
	s.CacheReadTokens = dialect.Sum(s.CacheReadTokens, t.CacheReadTokens)
	s.ReasoningTokens = dialect.Sum(s.ReasoningTokens, t.ReasoningTokens)
	s.CostUSD = dialect.Sum(s.CostUSD, t.CostUSD)
	s.ModelCalls += t.ModelCalls
	s.ToolErrors += t.ToolErrors
	s.RepeatedCalls += t.RepeatedCalls
	s.InvalidArguments += t.InvalidArguments
	s.ToolSwitches += t.ToolSwitches
	s.DurationMS += t.DurationMS
	s.ModelMS += t.ModelMS
	s.ToolMS += t.ToolMS
	s.WaitMS += t.WaitMS
}
