package normalize_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

// reading is some of what a trace says, by the names that readingOf gives.
type reading map[string]string

// relative is a run as some library or provider records it, with what must be read from it.
type relative struct {
	name  string
	spans []trace.RawSpan
	want  reading
}

func checkRelatives(t *testing.T, relatives []relative) {
	for _, c := range relatives {
		t.Run(c.name, func(t *testing.T) {
			got := readingOf(read(t, c.spans...))
			for fact, want := range c.want {
				if value, known := got[fact]; !known || value != want {
					t.Errorf("%s is %.200q, want %q", fact, value, want)
				}
			}
		})
	}
}

// readingOf gives tokens as input, output, cached and reasoning, and cost in millionths of a dollar. A tool
// call ends in =result, in ! if it failed, or in ? if its end is unknown.
func readingOf(t *trace.Trace) reading {
	var tools []string
	for _, call := range t.ToolCalls {
		end := "=" + call.Result
		if call.Error {
			end = "!"
		} else if call.Unknown {
			end = "?"
		}
		tools = append(tools, call.Name+"("+strings.ReplaceAll(call.Arguments, " ", "")+")"+end)
	}
	tokens := strings.Join([]string{orDash(t.InputTokens, 1), orDash(t.OutputTokens, 1), orDash(t.CacheReadTokens, 1), orDash(t.ReasoningTokens, 1)}, " ")
	if t.TokensEstimated {
		tokens = "estimated"
	}
	return reading{
		"input": t.Input, "output": t.Output, "system": t.System, "reasoning": t.Reasoning, "finish": t.FinishReason, "model": t.Model,
		"agent": t.Agent, "calls": fmt.Sprint(t.ModelCalls), "tokens": tokens, "cost": orDash(t.CostUSD, 1e6), "tools": strings.Join(tools, " "),
		"error": fmt.Sprint(t.Error), "paused": fmt.Sprint(slices.Contains(t.Flags, "paused")), "invalid": fmt.Sprint(t.InvalidArguments),
		"messages": strings.Join(transcript(t.Messages), "|"),
	}
}

func one(pairs ...string) []trace.RawSpan { return []trace.RawSpan{span("1", "", 0, 9, pairs...)} }

func under(spans ...trace.RawSpan) []trace.RawSpan {
	return append(spans, span("root", "", 0, 99))
}

// exchange is a model call of which a decorator kept the provider's own request and response.
func exchange(request, response string) []trace.RawSpan {
	const observation = "langfuse.observation."
	return one(observation+"type", "generation", observation+"input", request, observation+"output", response)
}

// replied is a model call whose reply is a text.
func replied(text string) []trace.RawSpan {
	return []trace.RawSpan{chat("1", "", 0, said("user: q"), said("assistant: "+text))}
}

// told is a run in which the model is told a tool's result, and the tool has no span.
func told(result string) []trace.RawSpan {
	return under(chat("a", "root", 1, said("user: q"), said("call: get c1")),
		chat("b", "root", 3, said("user: q", "call: get c1", "tool: c1 "+result), said("assistant: a")))
}

func listOf(elements ...string) string { return "[" + strings.Join(elements, ",") + "]" }
