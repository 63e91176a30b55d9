package normalize_test

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

// turnTruth is what the scripted provider saw of one turn. test/capture writes it.
type turnTruth struct {
	Input, Output, Agent string
	SessionID            string `json:"session_id"`
	ToolCalls            []struct {
		Name      string
		Arguments map[string]string
		ResultHas string `json:"result_has"`
		Error     bool
	} `json:"tool_calls"`
	ModelCalls   int     `json:"model_calls"`
	InputTokens  int64   `json:"input_tokens"`
	OutputTokens int64   `json:"output_tokens"`
	CostUSD      float64 `json:"cost_usd"`
}

// notRecorded lists the facts that a library leaves out of the streamed turn. docs/sending-traces.md has the same list.
var notRecorded = map[string][]string{
	"anthropic-mlflow":         {"model_calls", "tokens", "cost", "tool_calls"}, // messages.stream has no span
	"groq-mlflow":              {"cost"},                                        // a streamed call has no count of cached tokens
	"groq-openinference":       {"output", "tokens", "cost"},                    // its span ends before the stream is read
	"llamaindex-mlflow":        {"tokens", "cost"},                              // its span ends before the stream is read
	"llamaindex-openllmetry":   {"tool_calls"},                                  // no span or word says that the tool failed
	"smolagents-mlflow":        {"model_calls", "tokens", "cost", "tool_calls"}, // it records nothing after a tool raises
	"smolagents-openinference": {"cost"},                                        // a streamed call has no count of cached tokens
}

// neverRecorded lists those that it leaves out of both turns.
var neverRecorded = map[string][]string{
	"autogen-openinference": {"cost"},       // no call has a count of cached tokens
	"gemini-langsmith":      {"tool_calls"}, // the messages that hold their results are empty
}

// withRetrievers are the captures whose library records the passages that the first turn retrieved.
var withRetrievers = []string{
	"langgraph-openinference", "langgraph-openllmetry", "langgraph-langfuse", "langgraph-langsmith", "langgraph-mlflow",
	"langgraph-twice", "langgraph-mixed", "langgraph-openlit", "llamaindex-openinference", "llamaindex-mlflow",
}

func TestPythonCaptures(t *testing.T) {
	paths, _ := filepath.Glob("../../testdata/python/*.jsonl.gz")
	if len(paths) == 0 {
		t.Fatal("no captures in testdata/python")
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl.gz")
		t.Run(name, func(t *testing.T) {
			var truth []turnTruth
			data, err := os.ReadFile(strings.TrimSuffix(path, "jsonl.gz") + "truth.json")
			if err == nil {
				err = json.Unmarshal(data, &truth)
			}
			n := normalizer(t)
			var turns []*trace.Trace
			for _, raw := range readTraces(t, path) {
				if n.IsAIRun(raw) {
					turns = append(turns, n.Trace(raw))
				}
			}
			if err != nil || len(turns) != 2 || len(truth) != 2 {
				t.Fatalf("%d traces for %d turns: %v", len(turns), len(truth), err)
			}
			slices.SortFunc(turns, func(a, b *trace.Trace) int { return a.Start.Compare(b.Start) })

			equal(t, "wrong in the first turn", wrongFacts(turns[0], truth[0]), neverRecorded[name])
			equal(t, "wrong in the streamed turn", wrongFacts(turns[1], truth[1]), slices.Concat(neverRecorded[name], notRecorded[name]))
			equal(t, "flags", turns[0].Flags, []string{})
			if slices.Contains(withRetrievers, name) {
				equal(t, "documents", len(turns[0].Documents), 2)
			}
		})
	}
}

func wrongFacts(got *trace.Trace, want turnTruth) (wrong []string) {
	check := func(fact string, right bool) {
		if !right {
			wrong = append(wrong, fact)
		}
	}
	check("input", got.Input == want.Input)
	check("output", got.Output == want.Output && !got.Error)
	check("session", got.SessionID == want.SessionID)
	check("agent", got.Agent == want.Agent)
	check("model_calls", got.ModelCalls == want.ModelCalls)
	check("tokens", got.InputTokens != nil && *got.InputTokens == want.InputTokens && got.OutputTokens != nil && *got.OutputTokens == want.OutputTokens)
	check("cost", got.CostUSD != nil && math.Abs(*got.CostUSD-want.CostUSD) < 1e-9)

	right := len(got.ToolCalls) == len(want.ToolCalls) && got.InvalidArguments == 0
	for i := 0; right && i < len(got.ToolCalls); i++ {
		call, truth := got.ToolCalls[i], want.ToolCalls[i]
		var arguments map[string]string
		right = json.Unmarshal([]byte(call.Arguments), &arguments) == nil && maps.Equal(arguments, truth.Arguments) &&
			call.Name == truth.Name && call.Error == truth.Error && strings.Contains(call.Result, truth.ResultHas)
	}
	check("tool_calls", right)
	return wrong
}

func TestDamagedPythonCapturesStaySound(t *testing.T) {
	n, dice := normalizer(t), rand.New(rand.NewPCG(3, 3))
	paths, _ := filepath.Glob("../../testdata/python/*.jsonl.gz")
	for _, raw := range readTraces(t, paths...) {
		raw.Spans = slices.DeleteFunc(raw.Spans, func(s trace.RawSpan) bool { return len(s.Attrs) == 0 })
		for range 3 {
			broken := damaged(dice, raw)
			want := checkSound(t, n, broken)
			slices.Reverse(broken.Spans)
			equal(t, "the trace, from its spans in reverse", n.Trace(broken), want)
		}
	}
}
