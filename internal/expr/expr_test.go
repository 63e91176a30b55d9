package expr

import (
	"errors"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

var scope = Scope{Span: true, Scores: []string{"tools_ok", "not-run", "cheap"}}

func sample() Vars {
	t := &trace.Trace{
		Agent: "travel", Input: "<b>杭州</b> é", ToolErrors: 1, InputTokens: new(int64(0)), CostUSD: new(0.25),
		Attributes: map[string]string{"tier": "gold"},
		ToolCalls:  []trace.ToolCall{{Name: "search", Arguments: `{"n":2,"x":null}`, Error: true}, {Name: "book", Result: "<ok>"}},
		Spans: []trace.Span{
			{SpanID: "a", Name: "search", Output: "one"},
			{SpanID: "b", Name: "chat"},
			{SpanID: "c", Name: "execute_tool search", Tool: "search", Output: "two"},
		},
		Feedback: []trace.Feedback{{Name: "thumbs", Value: new(0.0)}},
	}
	return Vars{Trace: t, Span: &t.Spans[1], Scores: map[string]float64{"tools_ok": 0}}
}

func compile(t testing.TB, source string) *Program {
	t.Helper()
	p, err := Compile(source, scope)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return p
}

func TestTrueConditions(t *testing.T) {
	for _, source := range []string{
		`scores.tools_ok == 0`, `scores.tools_ok == 0.0`, `scores["tools_ok"] != 1`, `scores.tools_ok in [0, 1]`,
		`trace.cost_usd < 1`, `trace.cost_usd * 4 == trace.tool_errors`, `trace.tool_errors == 1.0`,
		`trace.tool_errors / size(trace.tool_calls) == 0.5`, `(trace.error ? 1 : 0.5) == 0.5`,
		`trace.input_tokens == 0`, `has(trace.input_tokens)`, `!has(trace.output_tokens)`, `!has(trace.output)`,
		`has(trace.model_calls)`, `trace.environment != "test"`, `trace.output == ""`, `size(trace.output) == 0`,
		`feedback.thumbs == 0`, `!has(feedback.rating)`, `feedback.rating < 0.5 || feedback.thumbs == 0`,
		`feedback.?rating.orValue(1) == 1`, `trace.?output_tokens.orValue(7) == 7`, `!has(scores.cheap)`,
		`trace.attributes["tier"] == "gold"`, `trace.attributes.tier.upperAscii() == "GOLD"`,
		`trace.tool_calls.exists(c, c.error && c.name == "search")`, `trace.spans.all(s, !s.error)`,
		`trace.spans.first("search").output == "one"`, `trace.spans.last("search").output == "two"`,
		`trace.spans.named("search").map(s, s.span_id) == ["a", "c"]`, `trace.tool_calls.last().name == "book"`,
		`json(trace.tool_calls[0].arguments).n + 1 == 3`, `json(trace.tool_calls.first("search").arguments).x == null`,
		`span.name == "chat"`, `span == trace.spans[1]`, `dyn(trace).agent == "travel"`, `trace.input.matches("^<b>")`,
		`math.least(1, 2) == 1`, `trace.tool_calls.map(c, c.name).distinct().join(",") == "search,book"`, `"tier" in trace.attributes`,
		`trace.tool_calls.filter(c, c.error).size() == 1`, `trace.start < timestamp("2030-01-01T00:00:00Z")`,
	} {
		if got, err := compile(t, source).Bool(sample()); !got || err != nil {
			t.Errorf("%s = %v, %v", source, got, err)
		}
	}
}

func TestAbsentIsNotZero(t *testing.T) {
	for source, field := range map[string]string{
		`trace.output_tokens < 100`:             "trace.output_tokens",
		`!trace.output.contains("sorry")`:       "trace.output",
		`size(span.output) < 10`:                "span.output",
		`scores["not-run"] < 1`:                 `scores["not-run"]`,
		`feedback.rating < 0.5`:                 "feedback.rating",
		`trace.attributes["region"] != "eu"`:    `trace.attributes["region"]`,
		`trace.documents[0].content == "x"`:     "trace.documents[0].content",
		`trace.spans.first("none").error`:       `a step named "none"`,
		`trace.spans.all(s, s.cost_usd < 0.01)`: "span.cost_usd",
	} {
		_, err := compile(t, source).Bool(sample())
		if absent, ok := errors.AsType[*AbsentError](err); !ok || absent.Field != field {
			t.Errorf("%s: got %v, want %s absent", source, err, field)
		}
	}
}

func TestText(t *testing.T) {
	for source, want := range map[string]string{
		`trace.input`:                            "<b>杭州</b> é",
		`[trace.input]`:                          `["<b>杭州</b> é"]`,
		`trace.cost_usd`:                         "0.25",
		`trace.documents`:                        "[]",
		`trace.tool_calls[1]`:                    `{"name":"book","arguments":"","result":"<ok>","error":false}`,
		`json(trace.tool_calls[0].arguments)`:    `{"n":2,"x":null}`,
		`json(trace.tool_calls[0].arguments).x`:  "null",
		`{"b": trace.error, "a": trace.?output}`: `{"a":null,"b":false}`,
	} {
		if got, err := compile(t, source).Text(sample()); got != want || err != nil {
			t.Errorf("%s = %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestRefusedAtLoad(t *testing.T) {
	for source, want := range map[string]string{
		`trace.tool_erors == 0`:                    `unknown field "tool_erors"; did you mean "tool_errors"?`,
		`trace.tool_calls.exists(c, c.eror)`:       `did you mean "error"?`,
		`has(trace.cost)`:                          `did you mean "cost_usd"?`,
		`scores.tool_ok == 0`:                      `did you mean "tools_ok"?`,
		`scores["tool_ok"] == 0`:                   `did you mean "tools_ok"?`,
		`tool_errors == 0`:                         `did you mean trace.tool_errors?`,
		`trace.output.contain("x")`:                `did you mean "contains"?`,
		`span.error`:                               "only at level span",
		`trace.tool_errors == "0"`:                 "== does not apply to (int, string)",
		`trace.agent = "x"`:                        "compare with ==",
		`trace.error and trace.partial`:            "&& for and",
		`len(trace.output) > 0`:                    `did you mean "size"?`,
		`trace.cost_usd != null`:                   "has(trace.cost_usd)",
		`"x" in trace.output`:                      "text.contains(part)",
		`trace.spans.exists(s, s.kind == "llm")`:   `kind is never "llm"; use one of agent,`,
		`trace.messages[0].role in ["user", "ai"]`: `role is never "ai"`,
		`trace.output.matches("(")`:                "invalid matches argument",
		`trace.output`:                             "must be true or false",
		` `:                                        "empty",
		strings.Repeat("(", 1000) + "true":         "recursion",
		`trace.spans.exists(span, span.failed)`:    `unknown field "failed"`,
	} {
		_, err := CompileBool(source, Scope{Scores: scope.Scores})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %s", source, err, want)
		}
	}
	if _, err := CompileBool(`trace.spans.exists(span, span.error)`, Scope{}); err != nil {
		t.Errorf("a loop's variable may be called span: %v", err)
	}
}

func TestStepLimit(t *testing.T) {
	v := Vars{Trace: &trace.Trace{Tags: make([]string, 2000)}}
	if got, err := compile(t, `trace.tags.all(a, a == "")`).Bool(v); !got || err != nil {
		t.Errorf("one loop = %v, %v", got, err)
	}
	_, err := compile(t, `trace.tags.all(a, trace.tags.all(b, trace.tags.all(c, true)))`).Bool(v)
	if err == nil || !strings.Contains(err.Error(), "more than 1000000") {
		t.Errorf("three loops: %v", err)
	}
}

func TestExplain(t *testing.T) {
	p := compile(t, `trace.tool_errors == 0 && size(trace.spans) < 3 && trace.tool_calls.all(c, c.name != trace.agent)`)
	want := `trace.tool_errors is 1, size(trace.spans) is 3, trace.agent is "travel"`
	if got := p.Explain(sample()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkBool(b *testing.B) {
	for name, source := range map[string]string{
		"field": `trace.tool_errors == 0 && trace.cost_usd < 1`,
		"loop":  `trace.spans.exists(s, s.error)`,
	} {
		b.Run(name, func(b *testing.B) {
			p, v := compile(b, source), sample()
			for b.Loop() {
				if _, err := p.Bool(v); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
