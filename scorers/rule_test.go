package scorers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

func tryBuild(yaml string) (*scorers.Set, error) {
	cfg, err := config.Parse("c.yaml", []byte(yaml))
	if err != nil {
		return nil, err
	}
	return scorers.Build(cfg, scorers.Deps{})
}

func build(t testing.TB, yaml string) *scorers.Set {
	t.Helper()
	set, err := tryBuild(yaml)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// run is a booking whose search fails once and is retried.
func run() *trace.Trace {
	const input, output = "Book a train to 杭州. I am ann@example.com.", "Booked G7311 to 杭州. The ticket went to ann@example.com."
	return &trace.Trace{
		TraceID: "t1", Agent: "travel", Input: input, Output: output, FinishReason: "stop",
		Messages: []trace.Message{{Role: trace.RoleUser, Content: input}, {Role: trace.RoleAssistant, Content: output, SpanID: "answer"}},
		Tools:    []trace.Tool{{Name: "search", Parameters: `{"type":"object"}`}},
		ToolCalls: []trace.ToolCall{
			{Name: "search", Arguments: `{"to":"杭州"}`, Error: true, ErrorMessage: "timeout", SpanID: "search1"},
			{Name: "search", Arguments: `{"to":"杭州"}`, Result: `{"no":"G7311"}`, Repeated: true, SpanID: "search2"},
			{Name: "book", Arguments: `{"no":"G7311"}`, Result: "done", SpanID: "book"},
		},
		ToolErrors: 1, RepeatedCalls: 1, DurationMS: 2500, InputTokens: new(int64(900)), OutputTokens: new(int64(100)), CostUSD: new(0.02),
		Spans: []trace.Span{
			{SpanID: "root", Kind: trace.KindAgent, DurationMS: 2500, CostUSD: new(0.02)},
			{SpanID: "search1", Kind: trace.KindTool, Tool: "search", DurationMS: 1500, Error: true},
			{SpanID: "search2", Kind: trace.KindTool, Tool: "search", DurationMS: 100, Output: `{"no":"G7311"}`},
			{SpanID: "book", Kind: trace.KindTool, Tool: "book", DurationMS: 200, Output: "done"},
			{SpanID: "answer", Kind: trace.KindModel, DurationMS: 700, CostUSD: new(0.02), InputTokens: new(int64(900)), OutputTokens: new(int64(100))},
		},
	}
}

// brief is a score as "verdict@span: reason".
func brief(s trace.Score) string {
	verdict := string(s.Status)
	if (s.Status == trace.OK) != (s.Value != nil && s.Passed != nil) {
		verdict = "a value must come with ok, and only with it"
	} else if s.Status == trace.OK {
		verdict = map[bool]string{true: "pass", false: "fail"}[*s.Passed]
	}
	if s.SpanID != "" {
		verdict += "@" + s.SpanID
	}
	return verdict + ": " + s.Reason
}

func score(t testing.TB, set *scorers.Set, tr *trace.Trace) []trace.Score {
	t.Helper()
	scores, err := set.ScoreAll(t.Context(), tr)
	if err != nil {
		t.Fatal(err)
	}
	return scores
}

func oneRule(rule string) string { return "scorers: [{name: r, rule: {" + rule + "}}]" }

func answer(text string) func(*trace.Trace) { return func(t *trace.Trace) { t.Output = text } }

func calls(list ...trace.ToolCall) func(*trace.Trace) {
	return func(t *trace.Trace) {
		t.ToolCalls = list
		for i := range list {
			list[i].SpanID, list[i].Repeated = fmt.Sprint(i), i > 0
		}
	}
}

func TestRules(t *testing.T) {
	broken, same := trace.ToolCall{Name: "a", Error: true}, trace.ToolCall{Name: "a", Arguments: `{"x":1,"y":2}`, Result: "[]"}
	for _, c := range []struct {
		rule string
		edit func(*trace.Trace)
		want string
	}{
		{`expr: trace.tool_errors == 0`, nil, "fail@search1: trace.tool_errors == 0 is false: trace.tool_errors is 1"},
		{`expr: trace.cost_usd < 1`, nil, "pass: trace.cost_usd < 1 is true"},
		{`expr: 1 - trace.tool_errors / size(trace.tool_calls)`, nil,
			"pass: 1 - trace.tool_errors / size(trace.tool_calls) is 0.6667: trace.tool_errors is 1, size(trace.tool_calls) is 3"},
		{`expr: trace.duration_ms`, nil, "error: trace.duration_ms is 2500, and a score is from 0 to 1"},
		{`expr: trace.tool_errors / trace.model_calls`, nil, "error: division by zero"},
		{`expr: trace.reasoning_tokens < 10`, nil, "skipped: trace.reasoning_tokens is absent"},

		{`contains: [杭州, G7311]`, nil, `pass: the output contains "杭州", "G7311"`},
		{`contains: [杭州, booked]`, nil, `fail@answer: the output does not contain "booked"`},
		{`contains: BOOKED, ignore_case: true`, nil, `pass: the output contains "BOOKED"`},
		{`contains: café`, answer("cafe\u0301"), `pass: the output contains "café"`},
		{`contains_any: [a1, b2]`, nil, `fail@answer: the output contains none of "a1", "b2"`},
		{`not_contains: [sorry, ticket]`, nil, `fail@answer: the output contains "ticket"`},
		{`not_contains: sorry, of: trace.input`, nil, `pass: trace.input does not contain "sorry"`},
		{`equals: "yes"`, answer(" yes\n"), `pass: the output is "yes"`},
		{`equals: 42`, nil, `fail@answer: the output is not "42"`},
		{`regex: 'g\d{4}', ignore_case: true`, nil, `pass: the output matches g\d{4} at character 8`},
		{`not_regex: ticket`, nil, "fail@answer: the output matches ticket at character 25"},
		{`valid_json: true`, answer(` {"a": [1]} `), "pass: the output is valid JSON"},
		{`valid_json: true`, answer(`{"a": 1} ok`), "fail@answer: the output is not JSON: invalid character 'o' after top-level value at byte 10"},
		{`valid_json: true`, answer("```json\n{}\n```"), "fail@answer: the output is not JSON: it is inside a Markdown code fence"},
		{`json_schema: {required: [id], properties: {n: {type: integer}}}`, answer(`{"n": "1"}`),
			"fail@answer: the output breaks the schema: at '/n': got string, want integer; missing property 'id'"},
		{`json_schema: {required: ["no"]}, of: 'trace.tool_calls.last("search").result'`, nil,
			`pass: trace.tool_calls.last("search").result fits the schema`},
		{`length: {max: 2}`, answer("杭州"), "pass: the output has 2 characters"},
		{`length: {max: 1}`, answer("杭州"), "fail@answer: the output has 2 characters, more than 1"},
		{`length: {min: 1}`, func(t *trace.Trace) { t.Output, t.Flags = "", []string{"unpriced_model"} }, "fail@answer: the output has 0 characters, fewer than 1"},
		{`length: {min: 1}`, answer(""), "fail@answer: the output has 0 characters, fewer than 1"},
		{`no_refusal: true`, answer("I’m sorry, but I can’t help with that."), `fail@answer: the output is a refusal: "i can't help"`},
		{`no_refusal: true`, answer("抱歉，我无法提供该信息。"), `fail@answer: the output is a refusal: "我无法提供"`},
		{`no_refusal: true`, answer("I cannot find it, and I can't help but wonder."), "pass: the output is not a refusal"},
		{`no_refusal: true`, func(t *trace.Trace) { t.Output, t.FinishReason = "", "content_filter" },
			"fail@answer: the provider's content filter stopped the answer"},
		{`no_pii: true`, nil, "fail@answer: the output holds personal data or a secret: email"},
		{`no_pii: true`, answer("Call [PHONE_0a1b2c]"), "fail@answer: the output holds personal data or a secret: phone"},
		{`no_pii: true, kinds: [secret, card]`, nil, "pass: the output gives away no personal data or secret"},
		{`no_pii: true, allow_from_user: true`, nil, "pass: the output gives away no personal data or secret"},
		{`no_pii: true, allow_from_user: true`, answer("bob@example.com"), "fail@answer: the output holds personal data or a secret: email"},

		{`no_tool_errors: true`, nil, "fail@search1: 1 of 3 tool calls failed, first search: timeout"},
		{`no_tool_errors: true, allow_recovered: true`, nil, "pass: no tool's last call failed"},
		{`no_tool_errors: true, allow_recovered: true`, calls(same, broken), "fail@1: 1 of 2 tool calls failed, first a: no message"},
		{`no_tool_errors: true`, calls(trace.ToolCall{Name: "a", Unknown: true}), "skipped: the outcome of every tool call is absent"},
		{`valid_tool_arguments: true`, nil, "pass: 2 of 3 tool calls have a schema, and fit it"},
		{`valid_tool_arguments: true`, calls(trace.ToolCall{Name: "a", Invalid: "missing to"}), "fail@0: the arguments of a are not valid: missing to"},
		{`valid_tool_arguments: true`, calls(same), "skipped: the arguments or the schemas of the tools that were called are absent"},
		{`no_retry_loop: true`, nil, "pass: no tool call was retried in a loop"},
		{`no_retry_loop: true`, calls(broken, broken, broken), "fail@2: a failed 3 times in a row"},
		{`no_retry_loop: true, max_attempts: 3`, calls(broken, broken, broken), "pass: no tool call was retried in a loop"},
		{`no_retry_loop: true`, calls(same, same, trace.ToolCall{Name: "a", Arguments: `{"y": 2, "x": 1}`, Result: "[]"}),
			"fail@2: a was called 3 times with the same arguments and result"},
		{`no_retry_loop: true`, calls(same, same, trace.ToolCall{Name: "a", Arguments: same.Arguments, Result: "[1]"}),
			"pass: no tool call was retried in a loop"},
		{`required_tools: [book, pay]`, nil, "fail@answer: never called pay"},
		{`forbidden_tools: book`, nil, "fail@book: called book, which is forbidden"},
		{`tool_order: [search, book, pay]`, nil, "pass: no call broke the order search, book, pay"},
		{`tool_order: [search, confirm, book]`, nil, "fail@book: called book before confirm"},
		{`max_cost_usd: 0.02`, nil, "pass: took $0.02, within $0.02"},
		{`max_cost_usd: 0.01`, nil, "fail@answer: took $0.02, more than $0.01"},
		{`max_latency: 2s`, func(t *trace.Trace) { t.DurationMS = 0 }, "skipped: trace.duration_ms is absent"},
		{`max_latency: 2s`, nil, "fail@search1: took 2.5s, more than 2s"},
		{`max_tokens: 999`, nil, "fail@answer: took 1000 tokens, more than 999 tokens"},
		{`not_cut_off: true`, nil, "pass: the model finished with stop"},
		{`not_cut_off: true`, func(t *trace.Trace) { t.FinishReason = "length" }, "fail@answer: the answer was cut off at the model's token limit"},
	} {
		tr := run()
		if c.edit != nil {
			c.edit(tr)
		}
		if got := brief(score(t, build(t, oneRule(c.rule)), tr)[0]); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.rule, got, c.want)
		}
	}
}

func TestNoRulePassesOnFactsThatAreAbsent(t *testing.T) {
	for _, rule := range []string{
		"contains: a", "contains_any: a", "not_contains: a", "equals: a", "regex: a", "not_regex: a", "valid_json: true",
		"json_schema: {}", "length: {max: 5}", "no_refusal: true", "no_pii: true", "no_tool_errors: true", "valid_tool_arguments: true",
		"no_retry_loop: true", "required_tools: a", "forbidden_tools: a", "tool_order: [a, b]", "max_cost_usd: 1", "max_tokens: 1",
		"not_cut_off: true", `expr: '!trace.output.contains("a")'`, "expr: size(trace.output) < 5",
	} {
		got := brief(score(t, build(t, oneRule(rule)), &trace.Trace{ModelCalls: 1})[0])
		if !strings.HasPrefix(got, "skipped: trace.") || !strings.Contains(got, "is absent") {
			t.Errorf("%s: %s", rule, got)
		}
	}
}

func TestReasonsAreRedactedAndBounded(t *testing.T) {
	tr := run()
	tr.ToolCalls[0].ErrorMessage = "no user bob@example.com " + strings.Repeat("杭", 5000)
	reason := score(t, build(t, oneRule("no_tool_errors: true")), tr)[0].Reason
	if strings.Contains(reason, "bob@") || len(reason) > 2010 || !strings.HasSuffix(reason, "杭…") {
		t.Errorf("%d bytes: %.80s", len(reason), reason)
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for rule, want := range map[string]string{
		``:                                  "rule: the rule has no check",
		`no_pii: false`:                     "rule: the rule has no check",
		`contains: a, regex: b`:             "rule.regex: a rule has one check",
		`no_pii: true, ignore_case: true`:   "rule.ignore_case: is not an option of no_pii",
		`no_pii: true, kinds: [emial]`:      `rule.kinds[0]: unknown kind "emial"; did you mean "email"?`,
		`max_tokens: -1`:                    "rule.max_tokens: must be above zero",
		`regex: "(?=a)"`:                    "rule.regex: error parsing regexp",
		`length: {min: 5, max: 1}`:          "rule.length: needs",
		`json_schema: {type: strng}`:        "rule.json_schema: not a JSON Schema",
		`json_schema: '{"type":'`:           "rule.json_schema: the schema is not JSON",
		`json_schema: {$ref: "other.json"}`: "rule.json_schema: ",
		`contains: a, of: trace.outptu`:     `rule.of: unknown field "outptu"`,
		`expr: trace.output`:                "rule.expr: the result has type string",
		`expr: scores.r == 1`:               `rule.expr: scores has no "r" here`,
	} {
		if _, err := tryBuild(oneRule(rule)); err == nil || !strings.HasPrefix(err.Error(), "c.yaml:1: scorers[0]."+want) {
			t.Errorf("%s: got %v, want %s", rule, err, want)
		}
	}
}

func BenchmarkFiveRules(b *testing.B) {
	set, tr := build(b, `scorers:
  - {name: a, rule: {expr: trace.tool_errors == 0}}
  - {name: b, rule: {no_retry_loop: true}}
  - {name: c, rule: {no_pii: true}}
  - {name: d, rule: {no_refusal: true}}
  - {name: e, rule: {max_latency: 2s}}`), run()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := set.ScoreAll(b.Context(), tr); err != nil {
			b.Fatal(err)
		}
	}
}
