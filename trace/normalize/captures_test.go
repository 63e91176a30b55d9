package normalize_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
	"github.com/tracegrade/tracegrade/trace/price"
)

const captures = "../../testdata/captures"

// facts is an entry of expected.json, where null is a fact that the capture does not hold.
type facts struct {
	Traces, Logs    string
	TraceID         string `json:"trace_id"`
	SpanCount       int    `json:"span_count"`
	UserInput       string `json:"user_input"`
	FinalOutput     string `json:"final_output"`
	SystemPrompt    string `json:"system_prompt"`
	Model           string
	ModelCalls      int    `json:"model_calls"`
	InputTokens     *int64 `json:"input_tokens"`
	OutputTokens    *int64 `json:"output_tokens"`
	CacheReadTokens *int64 `json:"cache_read_tokens"`
	ReasoningTokens *int64 `json:"reasoning_tokens"`
	Reasoning       []string
	ToolDefinitions []string    `json:"tool_definitions"`
	ToolCalls       []callFacts `json:"tool_calls"`
	SessionID       string      `json:"session_id"`
	UserID          string      `json:"user_id"`
	RetrievedDocs   []docFacts  `json:"retrieved_docs"`
}

type callFacts struct {
	ID, Name     string
	Args, Result any
	HasSpan      bool `json:"has_span"`
	Error        *bool
	ErrorMessage string `json:"error_message"`
}

type docFacts struct {
	ID, Content string
	Score       *float64
}

func factsOf(t *trace.Trace) facts {
	f := facts{
		TraceID: t.TraceID, SpanCount: len(t.Spans), UserInput: t.Input, FinalOutput: t.Output, SystemPrompt: t.System,
		Model: t.Model, ModelCalls: t.ModelCalls, InputTokens: t.InputTokens, OutputTokens: t.OutputTokens,
		CacheReadTokens: t.CacheReadTokens, ReasoningTokens: t.ReasoningTokens, SessionID: t.SessionID, UserID: t.UserID,
	}
	if t.Reasoning != "" {
		f.Reasoning = strings.Split(t.Reasoning, "\n\n")
	}
	for _, tool := range t.Tools {
		f.ToolDefinitions = append(f.ToolDefinitions, tool.Name)
	}
	parsed := func(text string) (v any) {
		if text != "" && json.Unmarshal([]byte(text), &v) != nil {
			return text
		}
		return v
	}
	for _, c := range t.ToolCalls {
		call := callFacts{c.ID, c.Name, parsed(c.Arguments), parsed(c.Result), c.SpanID != "", &c.Error, c.ErrorMessage}
		if c.Unknown {
			call.Error = nil
		}
		f.ToolCalls = append(f.ToolCalls, call)
	}
	for _, d := range t.Documents {
		f.RetrievedDocs = append(f.RetrievedDocs, docFacts{d.ID, d.Content, d.Score})
	}
	return f
}

func expected(t testing.TB) map[string]facts {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(captures, "expected.json"))
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Captures map[string]facts }
	if err := json.Unmarshal(data, &file); err != nil || len(file.Captures) == 0 {
		t.Fatalf("no captures in expected.json: %v", err)
	}
	return file.Captures
}

// readTraces returns the traces in OTLP files, in order of first appearance.
func readTraces(t testing.TB, paths ...string) (raws []trace.Raw) {
	t.Helper()
	var ids []string
	byID := map[string][]trace.Fragment{}
	for _, path := range paths {
		err := otlp.ReadFile(path, func(frags []trace.Fragment) error {
			for _, f := range frags {
				if byID[f.TraceID] == nil {
					ids = append(ids, f.TraceID)
				}
				byID[f.TraceID] = append(byID[f.TraceID], f)
			}
			return nil
		}, func(problem error) { t.Error(problem) })
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, id := range ids {
		raw, err := otlp.Decode(byID[id])
		if err != nil {
			t.Fatal(err)
		}
		raws = append(raws, raw)
	}
	return raws
}

func (f facts) raw(t testing.TB) trace.Raw {
	t.Helper()
	paths := []string{filepath.Join(captures, f.Traces)}
	if f.Logs != "" {
		paths = append(paths, filepath.Join(captures, f.Logs))
	}
	return readTraces(t, paths...)[0]
}

func normalizer(t testing.TB) *normalize.Normalizer {
	t.Helper()
	n, err := normalize.New(normalize.Options{Prices: price.Default()})
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestCaptures(t *testing.T) {
	for name, want := range expected(t) {
		t.Run(name, func(t *testing.T) {
			got := normalizer(t).Trace(want.raw(t))
			want.Traces, want.Logs = "", ""
			if diff := cmp.Diff(want, factsOf(got)); diff != "" {
				t.Errorf("facts (-want +got):\n%s", diff)
			}

			// Every capture is of the same run, so each must fold to the same conversation.
			var roles []string
			for _, m := range got.Messages {
				if m.Role != trace.RoleSystem {
					roles = append(roles, fmt.Sprint(m.Role, len(m.ToolCalls), m.Name))
				}
			}
			wantRoles := "user0 assistant2 tool0get_weather tool0search_trains assistant1 tool0search_trains assistant0"
			wantErrors, wantRepeats := 1, 1
			if want.UserInput == "" {
				wantRoles, wantErrors, wantRepeats = wantRoles[len("user0 "):len(wantRoles)-len(" assistant0")], 0, 0
			}
			if got := strings.Join(roles, " "); got != wantRoles {
				t.Errorf("conversation is %s\nwant %s", got, wantRoles)
			}
			if got.ToolErrors != wantErrors || got.RepeatedCalls != wantRepeats || got.InvalidArguments != 0 {
				t.Errorf("%d errors, %d repeats, %d invalid", got.ToolErrors, got.RepeatedCalls, got.InvalidArguments)
			}
			finished := got.FinishReason == "stop" || strings.HasPrefix(name, "langfuse") // which records no reason
			if got.Error || got.Partial || got.TokensEstimated || got.CostUSD == nil || !finished {
				t.Errorf("error %v, partial %v, estimated %v, cost %v, finish %q",
					got.Error, got.Partial, got.TokensEstimated, got.CostUSD, got.FinishReason)
			}
			if cut := strings.HasSuffix(name, "-truncated") || strings.HasSuffix(name, "-attrlimit"); (len(got.Flags) > 0) != (cut || want.UserInput == "") {
				t.Errorf("flags are %v", got.Flags)
			}
		})
	}
}

// TestFrameworks reads the same run as recorded by the JavaScript frameworks that testdata/README.md lists.
func TestFrameworks(t *testing.T) {
	want := expected(t)["vercel-ai-7.1.21"]
	paths, _ := filepath.Glob("testdata/*.json.gz")
	if len(paths) == 0 {
		t.Fatal("no captures in testdata")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			got := normalizer(t).Trace(readTraces(t, path)[0])
			equal(t, "input and output", []string{got.Input, got.Output}, []string{want.UserInput, want.FinalOutput})
			equal(t, "counts", []int64{int64(got.ModelCalls), *got.InputTokens, *got.OutputTokens}, []int64{3, 630, 125})
			if !strings.HasSuffix(got.System, want.SystemPrompt) || got.CostUSD == nil || got.InvalidArguments > 0 || len(got.Flags) > 0 {
				t.Errorf("system %q, cost %v, %d invalid calls, flags %v", got.System, got.CostUSD, got.InvalidArguments, got.Flags)
			}
			var roles []string
			for _, m := range got.Messages {
				roles = append(roles, fmt.Sprint(m.Agent+m.Role, len(m.ToolCalls)))
			}
			equal(t, "conversation", strings.Join(roles, " "), "system0 user0 assistant2 tool0 tool0 assistant1 tool0 assistant0")

			calls := factsOf(got).ToolCalls
			if len(calls) != 3 {
				t.Fatalf("tool calls are %+v", calls)
			}
			for _, i := range []int{0, 2} {
				equal(t, "a call", []any{calls[i].Name, calls[i].Args, calls[i].Result}, []any{want.ToolCalls[i].Name, want.ToolCalls[i].Args, want.ToolCalls[i].Result})
			}
			// Traceloop drops Anthropic's is_error, which leaves no sign of the failure.
			equal(t, "the second call failed", *calls[1].Error, !strings.Contains(path, "traceloop-anthropic"))
		})
	}
}
