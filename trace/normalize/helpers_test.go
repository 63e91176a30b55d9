package normalize_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/trace"
)

const operation = "gen_ai.operation.name"

func at(ms int) time.Time { return time.Date(2026, 1, 1, 0, 0, 0, ms*int(time.Millisecond), time.UTC) }

// attrs takes keys and values in turn.
func attrs(pairs ...string) (list trace.Attrs) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, trace.Attr{Key: pairs[i], Value: pairs[i+1]})
	}
	return list
}

// span is named after its id, and has its times in milliseconds.
func span(id, parent string, start, end int, pairs ...string) trace.RawSpan {
	return trace.RawSpan{SpanID: id, ParentID: parent, Name: id, Start: at(start), End: at(end), Attrs: attrs(pairs...)}
}

// chat is a model call of one millisecond and 100 + 10 tokens.
func chat(id, parent string, start int, prompt, reply string, more ...string) trace.RawSpan {
	return span(id, parent, start, start+1, append(more,
		operation, "chat", "gen_ai.request.model", "gpt-5-mini", "gen_ai.input.messages", prompt, "gen_ai.output.messages", reply,
		"gen_ai.usage.input_tokens", "100", "gen_ai.usage.output_tokens", "10")...)
}

func failed(s trace.RawSpan, message string) trace.RawSpan {
	s.Failed, s.StatusMessage = true, message
	return s
}

func read(t testing.TB, spans ...trace.RawSpan) *trace.Trace {
	t.Helper()
	return normalizer(t).Trace(trace.Raw{Spans: spans})
}

// transcript writes a conversation a line a message, as in "assistant: Let me see. get({})".
func transcript(messages []trace.Message) []string {
	lines := make([]string, len(messages))
	for i, m := range messages {
		words := []string{m.Role + ":"}
		if m.Agent != "" {
			words[0] = m.Agent + "/" + words[0]
		}
		if m.Reasoning != "" {
			words = append(words, "<"+m.Reasoning+">")
		}
		if m.Content != "" {
			words = append(words, m.Content)
		}
		for _, c := range m.ToolCalls {
			words = append(words, fmt.Sprintf("%s(%s)", c.Name, strings.ReplaceAll(c.Arguments, " ", "")))
		}
		lines[i] = strings.Join(words, " ")
	}
	return lines
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
