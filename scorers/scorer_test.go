package scorers_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
)

func model(url string) string {
	return fmt.Sprintf("models: {default: {model: gpt-4o-mini, base_url: %q, attempts: 1}}\n", url)
}

func expectScores(t *testing.T, scores []trace.Score, want ...string) {
	t.Helper()
	var got []string
	for _, s := range scores {
		got = append(got, strings.TrimSpace(s.Target+" "+brief(s)))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFiltersReadRuleScores(t *testing.T) {
	set := build(t, `scorers:
  - {name: sampled, when: scores.tools_ok == 0, rule: {expr: scores.cheap}, sample: {rate: 0.5}}
  - {name: tools_ok, rule: {no_tool_errors: true}}
  - {name: cheap, when: scores.tools_ok < 1, rule: {max_cost_usd: 1}}
  - {name: other_agent, when: trace.agent == "support", rule: {contains: a}}
  - {name: unhappy, when: feedback.thumbs == 0, rule: {contains: a}}
  - {name: absent, rule: {expr: trace.reasoning_tokens < 5}}`)
	if got := set.RuleScores(run()); !maps.Equal(got, map[string]float64{"tools_ok": 0, "cheap": 1}) {
		t.Errorf("scores is %v", got)
	}
	expectScores(t, score(t, set, run()),
		"pass: scores.cheap is 1",
		"fail@search1: 1 of 3 tool calls failed, first search: timeout",
		"pass: took $0.02, within $1.00",
		`filtered: when: trace.agent == "support" is false: trace.agent is "travel"`,
		"filtered: when: feedback.thumbs == 0 cannot be decided: feedback.thumbs is absent",
		"skipped: trace.reasoning_tokens is absent")
}

func TestFiltersNameOnlyRulesThatSeeEveryTrace(t *testing.T) {
	for _, other := range []string{"sample: {rate: 0.5}", "level: span", "level: session"} {
		_, err := tryBuild("scorers:\n- {name: a, rule: {contains: a}, " + other + "}\n- {name: b, when: scores.a == 0, rule: {contains: a}}")
		if err == nil || !strings.HasPrefix(err.Error(), `c.yaml:3: scorers[1].when: scores has no "a"`) {
			t.Errorf("%s: %v", other, err)
		}
	}
}

func TestAJudgesOwnCallIsNeverEligible(t *testing.T) {
	set, tr := build(t, oneRule("contains: a")), run()
	tr.JudgeCall = true
	if ok, why := set.Get("r").Eligible(expr.Vars{Trace: tr}); ok || !strings.Contains(why, "judge's own call") {
		t.Errorf("eligible is %v: %s", ok, why)
	}
}

func TestVersionFollowsWhatDecidesTheResult(t *testing.T) {
	const base = `models: {default: {model: gpt-4o-mini, concurrency: 4}}
scorers:
  - {name: rule, description: one, when: trace.agent == "a", rule: {contains: x}, pass: 0.5}
  - {name: reader, rule: {expr: scores.rule == 1}}
  - {name: judge, judge: {rubric: Good?}, sample: {rate: 0.1}}
  - {name: hook, webhook: {url: "http://127.0.0.1/a", timeout: 1s, version: v1}}`
	before := build(t, base)
	for _, c := range []struct{ old, new, changed string }{
		{"description: one", "description: two", ""},
		{"rate: 0.1", "rate: 0.2", ""},
		{"concurrency: 4", "concurrency: 8", ""},
		{"timeout: 1s", "timeout: 2s", ""},
		{", pass: 0.5", "", ""},
		{"contains: x", "contains: [x]", ""},
		{`== "a"`, `== "b"`, ""},
		{"contains: x", "contains: x, ignore_case: true", "rule reader"},
		{"contains: x", "not_contains: x", "rule reader"},
		{"pass: 0.5", "pass: 1", "rule reader"},
		{"Good?", "Bad?", "judge"},
		{"gpt-4o-mini", "gpt-4o", "judge"},
		{"v1", "v2", "hook"},
	} {
		var changed []string
		for _, s := range build(t, strings.Replace(base, c.old, c.new, 1)).All() {
			if s.Version != before.Get(s.Name).Version {
				changed = append(changed, s.Name)
			}
		}
		if got := strings.Join(changed, " "); got != c.changed {
			t.Errorf("%q to %q changed %q, want %q", c.old, c.new, got, c.changed)
		}
	}
}

// Stored scores are found by version, so an upgrade must not change it.
func TestVersionIsStable(t *testing.T) {
	if got := build(t, oneRule("no_tool_errors: true")).Get("r").Version; got != "fc9b6c2984df" {
		t.Errorf("the version is %s", got)
	}
}

func TestSpanLevel(t *testing.T) {
	spans := func(filter, rule string) []trace.Score {
		return score(t, build(t, fmt.Sprintf("scorers: [{name: r, level: span, spans: '%s', rule: {%s}}]", filter, rule)), run())
	}
	scores := spans(`span.kind == "tool"`, "valid_json: true")
	const notJSON = "fail@book: the output is not JSON: invalid character 'd' at start of value at byte 1"
	expectScores(t, scores, notJSON, "search1 skipped: span.output is absent", "search2 pass: the output is valid JSON", "book "+notJSON)
	expectScores(t, spans(`span.tool == "search"`, "no_tool_errors: true")[2:], "search2 pass: no tool call failed")
	expectScores(t, spans(`span.input_tokens > 0`, "max_latency: 1s"), "pass: took 700ms, within 1s", "answer pass: took 700ms, within 1s")
	expectScores(t, spans(`span.kind == "retrieval"`, "contains: a"), `filtered: spans: none matches span.kind == "retrieval"`)
	expectScores(t, spans(`has(span.output)`, `expr: json(span.output).no == "G7311"`)[:1], "error: the text given to json() is not valid JSON")
}

func TestJudgeAtSpanLevelIsBoundedAndSummed(t *testing.T) {
	provider := judgetest.New(t, judgetest.Always(judgetest.Verdict("no", "wrong")))
	set := build(t, model(provider.URL)+"scorers: [{name: j, level: span, judge: {rubric: Right, inputs: {out: span.output}}}]")
	tr := run()
	tr.Spans = nil
	for i := range 80 {
		tr.Spans = append(tr.Spans, trace.Span{SpanID: fmt.Sprint("s", i), Output: fmt.Sprint("result ", i)})
	}
	scores := score(t, set, tr)
	expectScores(t, scores[:1], "fail@s0: wrong (only the first 50 of 80 spans were scored)")
	var tokens int64
	for _, s := range scores[1:] {
		tokens += s.Judge.InputTokens
	}
	if provider.Calls() != 50 || tokens == 0 || scores[0].Judge.InputTokens != tokens {
		t.Errorf("%d calls took %d tokens, and the trace has %d", provider.Calls(), tokens, scores[0].Judge.InputTokens)
	}
}

func TestJudgeWithoutItsKeyIsOff(t *testing.T) {
	t.Setenv("TEST_JUDGE_KEY", "")
	provider := judgetest.New(t, judgetest.Always(judgetest.Verdict("yes", "")))
	set := build(t, strings.Replace(model(provider.URL), "attempts: 1", "api_key_env: TEST_JUDGE_KEY", 1)+"scorers: [{name: j, judge: {rubric: Right}}]")
	off := set.Get("j").Off()
	expectScores(t, score(t, set, run()), "skipped: "+off)
	if !strings.Contains(off, "TEST_JUDGE_KEY") || provider.Calls() != 0 {
		t.Errorf("off is %q after %d calls", off, provider.Calls())
	}
}

func TestNeedsRun(t *testing.T) {
	for rule, want := range map[string]bool{
		"contains: a": false, "expr: size(trace.input) < size(trace.output)": false, "expr: scores.text == 1": false,
		"max_tokens: 5": true, "expr: trace.tool_errors == 0": true, "expr: scores.tools == 1": true, "contains: a, of: trace.tool_calls": true,
	} {
		set := build(t, "scorers: [{name: text, rule: {contains: a}}, {name: tools, rule: {no_tool_errors: true}}, {name: r, rule: {"+rule+"}}]")
		if got := set.Get("r").NeedsRun(); got != want {
			t.Errorf("%s: %v", rule, got)
		}
	}
}
