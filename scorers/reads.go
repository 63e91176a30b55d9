package scorers

import (
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// Reads is how much of a run a scorer's result depends on. Each level includes those before it.
// Given less than it reads, a scorer would pass for no reason.
type Reads int

// The levels of Reads.
const (
	ReadsAnswer   Reads = iota // the request, the conversation and the answer
	ReadsCalls                 // tool calls and their results
	ReadsMeasures              // the run's tokens, cost, duration and way of ending
	ReadsSpans                 // anything else
)

var (
	answerFields = []string{"trace_id", "name", "session_id", "user_id", "service", "agent", "environment", "version",
		"tags", "input", "output", "system", "messages", "history", "tools", "documents", "attributes", "feedback"}
	callFields     = []string{"tool_calls", "tool_errors", "repeated_calls", "invalid_arguments"}
	measureFields  = []string{"model_calls", "input_tokens", "output_tokens", "cost_usd", "duration_ms", "finish_reason", "error"}
	toolSpanFields = []string{"kind", "name", "tool", "input", "output", "error", "error_message"}
)

// Reads returns how much of a run the scorer needs.
func (s *Scorer) Reads() Reads {
	reads := ReadsAnswer
	if s.checksRun {
		reads = ReadsCalls
		if r := s.Config.Rule; r.MaxCostUSD > 0 || r.MaxLatency > 0 || r.MaxTokens > 0 || r.NotCutOff {
			reads = ReadsMeasures
		}
	}
	if s.Level == trace.LevelSpan {
		onlyTools := reads == ReadsCalls || strings.Contains(s.Config.Spans, "tool")
		if !onlyTools || reads == ReadsMeasures {
			return ReadsSpans
		}
		reads = ReadsCalls
	}
	for _, p := range s.programs {
		if slices.ContainsFunc(p.SpanFields(), func(field string) bool { return !slices.Contains(toolSpanFields, field) }) {
			return ReadsSpans
		}
		for _, field := range p.Fields() {
			reads = max(reads, readsField(field))
		}
		for _, rule := range s.readable {
			if p.ReadsScore(rule.Name) {
				reads = max(reads, rule.Reads())
			}
		}
	}
	return reads
}

func readsField(field string) Reads {
	switch {
	case slices.Contains(answerFields, field):
		return ReadsAnswer
	case slices.Contains(callFields, field):
		return ReadsCalls
	case slices.Contains(measureFields, field):
		return ReadsMeasures
	}
	return ReadsSpans
}

// NeedsRun reports whether the result depends on how the answer came about.
func (s *Scorer) NeedsRun() bool { return s.Reads() > ReadsAnswer }
