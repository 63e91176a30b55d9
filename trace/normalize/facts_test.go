package normalize_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

func tool(id, parent string, start, end int, name, arguments, result string) trace.RawSpan {
	return span(id, parent, start, end, operation, "execute_tool", "gen_ai.tool.name", name,
		"gen_ai.tool.call.arguments", arguments, "gen_ai.tool.call.result", result)
}

func TestTree(t *testing.T) {
	for name, c := range map[string]struct {
		spans   []trace.RawSpan
		want    string // each span with its depth
		partial bool
		flags   []string
	}{
		"a child starts before its parent": {[]trace.RawSpan{span("b", "a", 0, 1), span("a", "", 1, 2)}, "a0 b1", false, []string{}},
		"the parent is in another process": {[]trace.RawSpan{span("b", "a", 1, 2), span("a", "x", 0, 3)}, "a0 b1", true, []string{}},
		"an orphan":                        {[]trace.RawSpan{span("b", "x", 0, 1), span("a", "", 1, 2)}, "b0 a0", false, []string{"orphan_spans"}},
		"two roots":                        {[]trace.RawSpan{span("b", "", 1, 2), span("a", "", 0, 1)}, "a0 b0", false, []string{"several_roots"}},
		"a cycle":                          {[]trace.RawSpan{span("c", "b", 2, 3), span("b", "a", 1, 2), span("a", "b", 0, 1)}, "a0 b1 c2", true, []string{"parent_cycle"}},
		"its own parent":                   {[]trace.RawSpan{span("a", "a", 0, 1)}, "a0", true, []string{"parent_cycle"}},
	} {
		got := read(t, c.spans...)
		var order []string
		for _, s := range got.Spans {
			order = append(order, fmt.Sprint(s.SpanID, s.Depth))
		}
		equal(t, name, []any{strings.Join(order, " "), got.Partial, got.Flags, got.Name}, []any{c.want, c.partial, c.flags, "a"})
	}
	if got := normalizer(t).Trace(trace.Raw{Records: []trace.Record{{}}}); got != nil {
		t.Errorf("no spans gave %+v", got)
	}
}

func TestIdentityComesFromAnySpan(t *testing.T) {
	root := span("root", "", 0, 9, "http.route", "/chat", "input.value", "secret", "tag.tags", `["b"]`)
	root.Resource = attrs("service.name", "gateway", "service.version", "2")
	child := span("child", "root", 1, 2, "session.id", "s", "user.id", "u", "langfuse.trace.tags", `["a","b"]`, "db.system", "pg")
	child.Resource = attrs("service.name", "worker", "deployment.environment.name", "prod")
	got := read(t, root, child)
	equal(t, "identity", []any{got.Service, got.Version, got.Environment, got.SessionID, got.UserID, got.Tags},
		[]any{"gateway", "2", "prod", "s", "u", []string{"a", "b"}})
	equal(t, "attributes", got.Attributes, map[string]string{
		"http.route": "/chat", "tag.tags": `["b"]`, "service.name": "gateway", "service.version": "2"})
	equal(t, "the child's attributes", got.Spans[1].Attributes, map[string]string{"db.system": "pg"})
}

func TestOverrides(t *testing.T) {
	n, err := normalize.New(normalize.Options{Fields: map[string][]string{
		"input": {"app.q"}, "output": {"app.a"}, "session_id": {"app.missing", "app.chat"},
		"model": {"app.model"}, "input_tokens": {"app.in"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	got := n.Trace(trace.Raw{Spans: []trace.RawSpan{
		span("root", "", 0, 9, "input.value", "other", "session.id", "other", "app.chat", "c1", "app.a", "A"),
		span("llm", "root", 1, 2, "app.q", "Q", "app.model", "m", "app.in", "7"),
	}})
	equal(t, "fields", []any{got.Input, got.Output, got.SessionID, got.Model, got.ModelCalls, *got.InputTokens, got.Attributes["app.a"]},
		[]any{"Q", "A", "c1", "m", 1, int64(7), ""})

	if _, err := normalize.New(normalize.Options{Fields: map[string][]string{"inputs": {"x"}}}); err == nil || !strings.Contains(err.Error(), `"inputs"`) {
		t.Errorf("an unknown field gave %v", err)
	}
}

func TestTokens(t *testing.T) {
	const in, out, model = "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens", "gen_ai.request.model"
	hello := []string{operation, "chat", model, "gpt-5-mini", "gen_ai.input.messages", said("user: Hello, world!"), "gen_ai.output.messages", said("assistant: Hello")}
	root := span("root", "", 0, 9, operation, "invoke_agent", in, "1000", out, "100")
	for name, c := range map[string]struct {
		spans []trace.RawSpan
		want  string // calls, tokens in and out, cost in millionths, flags
	}{
		"a total above the calls": {[]trace.RawSpan{root, chat("a", "root", 1, "", ""), chat("b", "root", 3, "", "")}, "2 200 20 90 [no_content]"},
		"only a total":            {[]trace.RawSpan{root, span("a", "root", 1, 2, hello...)}, "1 1000 100 450 []"},
		"a call recorded twice":   {[]trace.RawSpan{chat("outer", "", 0, said("user: a"), ""), chat("inner", "outer", 0, "", "")}, "1 100 10 45 []"},
		"no usage":                {[]trace.RawSpan{span("a", "", 0, 1, hello...)}, "1 8 1 4 [] estimated"},
		"no usage or content":     {[]trace.RawSpan{span("a", "", 0, 1, hello[:4]...)}, "1 - - - [no_content usage_missing]"},
		"a call that failed":      {[]trace.RawSpan{failed(span("a", "", 0, 1, hello[:6]...), "429")}, "1 - - - []"},
		"an unknown model": {[]trace.RawSpan{root, chat("a", "root", 1, said("user: a"), ""), chat("b", "root", 3, "", "", "gen_ai.response.model", "mine")},
			"2 200 20 - [unpriced_model]"},
		"an unknown model with its own cost": {[]trace.RawSpan{chat("a", "", 0, said("user: a"), "", "gen_ai.response.model", "mine", "gen_ai.usage.cost", "0.5")},
			"1 100 10 500000 []"},
		"cache reads left out of the input": {[]trace.RawSpan{chat("a", "", 0, said("user: a"), "", "gen_ai.usage.cache_read_input_tokens", "1000")}, "1 1100 10 70 []"},
		"an embedding": {[]trace.RawSpan{root, chat("a", "root", 1, said("user: a"), ""), span("e", "root", 0, 1, operation, "embeddings", model, "text-embedding-3-small", in, "100")},
			"1 100 10 47 []"},
	} {
		got := read(t, c.spans...)
		text := fmt.Sprintf("%d %s %s %s %v", got.ModelCalls, orDash(got.InputTokens, 1), orDash(got.OutputTokens, 1), orDash(got.CostUSD, 1e6), got.Flags)
		if got.TokensEstimated {
			text += " estimated"
		}
		equal(t, name, text, c.want)
	}
}

func orDash[N int64 | float64](n *N, scale float64) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(math.Round(float64(*n) * scale))
}

func TestTime(t *testing.T) {
	got := read(t,
		span("root", "", 0, 100),
		span("m1", "root", 10, 60, operation, "chat", "gen_ai.response.time_to_first_chunk", "0.005"),
		tool("t1", "m1", 30, 50, "a", "", ""), // the call's span stays open around its tools
		tool("t2", "m1", 40, 60, "b", "", ""),
		span("m2", "root", 90, 120, operation, "chat"), // a stream outlives the request
		span("skewed", "root", 3_600_000, 3_600_001),
	)
	equal(t, "duration, model, tool, wait and first chunk",
		[]float64{got.DurationMS, got.ModelMS, got.ToolMS, got.WaitMS, *got.FirstChunkMS}, []float64{120, 50, 30, 40, 5})
}

func TestErrors(t *testing.T) {
	got := read(t,
		failed(span("root", "", 0, 100), "context deadline exceeded"),
		failed(span("step", "root", 1, 5), "passed up"),
		failed(tool("first", "step", 2, 6, "a", "{}", ""), "boom"),
		tool("hidden", "root", 10, 11, "b", "{}", `{"error":{"message":"quota"}}`),
		tool("fine", "root", 12, 13, "c", "{}", `{"error":null,"errors":["x"],"note":"Error: no"}`),
		tool("prose", "root", 14, 15, "d", "{}", `Error rates fell last week.`),
	)
	equal(t, "facts", []any{got.Error, got.TimedOut, got.FirstFailedSpan, got.ToolErrors, got.ToolCalls[1].ErrorMessage},
		[]any{true, true, "first", 2, "quota"})
}

func TestRepeatsAndSwitches(t *testing.T) {
	got := read(t,
		span("root", "", 0, 100),
		tool("1", "root", 1, 2, "find", `{"a":1,"b":"é"}`, `{"hits":[],"total":0}`),
		tool("2", "root", 3, 4, "find", `{ "b": "\u00e9", "a": 1.0 }`, `[]`),
		tool("3", "root", 5, 6, "web", `{"a":1,"b":"é"}`, `{"hits":[],"total":3}`),
		tool("4", "root", 7, 8, "find", `{"a":9007199254740993}`, `x`),
		tool("5", "root", 9, 10, "find", `{"a":9007199254740992}`, `x`),
	)
	equal(t, "repeats and switches", []any{got.RepeatedCalls, got.ToolCalls[1].Repeated, got.ToolSwitches}, []any{1, true, 1})
}

func TestArguments(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	const city = `{"type":"object","properties":{"city":{"$ref":"#/$defs/name"}},"required":["city"],"additionalProperties":false,"$defs":{"name":{"type":"string"}}}`
	doubling := `{"$ref":"#/$defs/0","$defs":{`
	for i := range 60 {
		doubling += fmt.Sprintf(`"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]},`, i, i+1)
	}
	doubling += `"60":{}}}`

	for _, c := range []struct{ schema, arguments, want string }{
		{city, `{"city":"Rome"}`, ""},
		{city, `{}`, "missing property 'city'"},
		{city, `{"city":1}`, "at '/city': got number, want string"},
		{city, `{"city":"Rome","z":1,"a":1}`, "additional properties 'a', 'z' not allowed"},
		{city, `{"city":`, "the arguments are not valid JSON"},
		{`{"type":"OBJECT","properties":{"n":{"type":"INTEGER"}}}`, `{"n":"x"}`, "at '/n': got string, want integer"},
		{city, strings.Repeat("[", 100) + strings.Repeat("]", 100), normalize.FlagUnchecked},
		{`{"$ref":"file://` + file + `"}`, `{}`, normalize.FlagUnchecked},
		{doubling, `{}`, normalize.FlagUnchecked},
	} {
		got := read(t, chat("call", "", 0, said("user: a"),
			fmt.Sprintf(`[{"role":"assistant","parts":[{"type":"tool_call","name":"get","arguments":%q}]}]`, c.arguments),
			"gen_ai.tool.definitions", `[{"name":"get","parameters":`+c.schema+`}]`))
		equal(t, c.arguments, got.ToolCalls[0].Invalid+strings.Join(got.Flags, " "), c.want)
	}
}

func TestFeedback(t *testing.T) {
	const name, value = "gen_ai.evaluation.name", "gen_ai.evaluation.score.value"
	event := func(ms int, pairs ...string) trace.Record {
		return trace.Record{Name: trace.EventEvaluation, Time: at(ms), Attrs: attrs(pairs...)}
	}
	call := chat("call", "", 0, "", "", "gen_ai.response.id", "r1")
	call.Events = []trace.Record{event(1, name, "tone", "gen_ai.evaluation.score.label", "polite", value, "NaN")}
	down := event(9, name, "thumbs", value, "0", trace.AttrFeedbackSource, "user", "gen_ai.evaluation.explanation", "wrong")
	got := normalizer(t).Trace(trace.Raw{Spans: []trace.RawSpan{call}, Records: []trace.Record{
		down, down,
		event(5, name, "relevance", value, "0.5", "gen_ai.response.id", "r1"),
		event(6, name, "ours", value, "1", trace.AttrScorerVersion, "abc"),
		event(7, name, "broken", "error.type", "timeout"),
	}})
	equal(t, "feedback", got.Feedback, []trace.Feedback{
		{Name: "tone", Label: "polite", Source: "evaluator", SpanID: "call", Time: at(1)},
		{Name: "relevance", Value: new(0.5), Source: "evaluator", SpanID: "call", Time: at(5)},
		{Name: "thumbs", Value: new(0.0), Comment: "wrong", Source: "user", Time: at(9)},
	})
}

func TestJudgeCall(t *testing.T) {
	for prompt, want := range map[string]bool{
		said("system: "+trace.JudgeMarker+" Grade this.", "user: x"): true,
		said("user: " + trace.JudgeMarker):                           false,
	} {
		equal(t, prompt, read(t, chat("call", "", 0, prompt, "")).JudgeCall, want)
	}
}

func TestCutJSONKeepsItsText(t *testing.T) {
	const cut = `[{"role":"system","content":"Be brief."},{"role":"user","content":"Tell me ab`
	got := read(t, chat("call", "", 0, cut, said("assistant: Gladly")))
	equal(t, "facts", []any{got.Input, got.Output, got.Spans[0].Input, got.Flags}, []any{"Tell me ab", "Gladly", cut, []string{"truncated_json"}})
}

func TestLimits(t *testing.T) {
	got := read(t, tool("big", "", 0, 1, "read", "{}", strings.Repeat("x", dialect.MaxAttribute+1)))
	equal(t, "a large attribute", []any{len(got.ToolCalls[0].Result), got.Flags}, []any{dialect.MaxAttribute, []string{"attribute_too_large"}})

	for _, opening := range []string{`[`, `{"message":`, `{"role":"user","content":[`, `{"type":"text","text":`, `{"input":`,
		`{"role":"user","additional_kwargs":`, `[{"type":"text","text":"a"},{"type":"tool_result","content":`} {
		nested := strings.Repeat(opening, 10_000)
		got := read(t, chat("call", "", 0, nested, nested, "gen_ai.tool.definitions", nested, "gen_ai.retrieval.documents", nested))
		equal(t, "spans after nesting "+opening, len(got.Spans), 1)
	}

	spans := make([]trace.RawSpan, normalize.MaxSpans+2)
	for i := range spans {
		spans[i] = span(fmt.Sprint(i), "root", i, i+1)
	}
	spans[len(spans)-1] = span("root", "", len(spans), len(spans))
	got = read(t, spans...)
	equal(t, "too many spans", []any{len(got.Spans), got.Partial, got.Flags}, []any{normalize.MaxSpans, false, []string{"too_many_spans"}})
}

// TestPublicRuns holds each folded run against its last model call, whose prompt is the whole conversation.
func TestPublicRuns(t *testing.T) {
	n := normalizer(t)
	for _, raw := range publicRuns(t, "taubench") {
		var last trace.RawSpan
		var tools, toolErrors int
		for _, s := range raw.Spans {
			switch s.Attrs.Get(operation) {
			case "chat":
				last = s
			case "execute_tool":
				if tools++; s.Failed {
					toolErrors++
				}
			}
		}
		got := n.Trace(raw)
		withSpans := 0
		for _, call := range got.ToolCalls {
			if call.SpanID != "" {
				withSpans++
			}
		}
		if got.Input == "" || withSpans != tools || got.ToolErrors != toolErrors {
			t.Errorf("%s: input %q, %d of %d tool spans, %d of %d errors", raw.TraceID, got.Input, withSpans, tools, got.ToolErrors, toolErrors)
		}
		if got.ModelCalls > 0 {
			last.ParentID = ""
			want := transcript(read(t, last).Messages)
			equal(t, raw.TraceID, transcript(got.Messages[:min(len(want), len(got.Messages))]), want)
		}
	}
}

func TestHugeTraceHasItsLongestTextsCut(t *testing.T) {
	spans := []trace.RawSpan{span("01", "", 0, 9, "input.value", "Read them all")}
	for i := range 7 {
		spans = append(spans, span(fmt.Sprintf("1%d", i), "01", i, i+1,
			"gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "read", "gen_ai.tool.call.result", strings.Repeat("é", 3<<19)+"."))
	}
	got := read(t, spans...)
	equal(t, "flags", got.Flags, []string{"text_cut"})
	equal(t, "input", got.Input, "Read them all")
	equal(t, "bytes of a result", len(got.ToolCalls[6].Result), 5<<19)
}
