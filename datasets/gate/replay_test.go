package gate_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/datasets/gate"
	"github.com/tracegrade/tracegrade/judge/judgetest"
)

const runRules = `
scorers:
  - {name: tools_ok, rule: {no_tool_errors: true}}
  - {name: no_loop, rule: {no_retry_loop: true}}
  - {name: logs_in, rule: {tool_order: [login, pay]}}
  - {name: pays, rule: {required_tools: [login, pay]}}
  - {name: valid, rule: {valid_tool_arguments: true}}
  - {name: small, level: span, spans: span.tool == "pay", rule: {expr: json(span.input).usd < 100}}
  - {name: quick, rule: {expr: trace.duration_ms < 30000}}
  - {name: no_secret, rule: {not_contains: secret}}
`

// payment is a case whose run logged in and failed to pay twice before the case's turn. In that turn
// it failed again, and then paid by another card.
func payment(rest string) string {
	const declined = `{"name": "pay", "arguments": {"card": "a", "usd": 5}, "error": true, "error_message": "Error: declined"}`
	const turn = declined + `, {"name": "pay", "arguments": {"card": "b", "usd": 5}, "result": "paid"}`
	return `{"id": "a", "messages": [{"role": "system", "content": "Old prompt."}, {"role": "user", "content": "Pay."},
		{"role": "assistant", "content": "It was declined."}, {"role": "user", "content": "Try again."}],
		"tools": [{"name": "pay", "parameters": {"type": "object", "required": ["card"]}}],
		"source": {"output": "Paid.", "tool_calls": [{"name": "login", "arguments": {}, "result": "ok"}, ` + declined + `,` + declined + `,` + turn + `],
		"turn": {"calls_before": 3, "tool_calls": [` + turn + `]}}, ` + rest + `}`
}

const (
	byOldCard = `{"name": "pay", "arguments": {"usd": 5.0, "card": "a"}}`
	byNewCard = `{"name": "pay", "arguments": "{\"usd\":5,\"card\":\"b\"}"}`
)

// agent is a candidate with no OpenTelemetry, which posts calls to the gate and then answers.
func agent(t *testing.T, answer string, calls ...string) []string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, call := range calls {
			if resp, err := http.Post(r.Header.Get(gate.ToolsHeader), "application/json", strings.NewReader(call)); err == nil {
				resp.Body.Close()
			}
		}
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return []string{"--url=" + server.URL, "--trace-wait=1ms"}
}

func TestACandidateIsScoredOnWhatItAddsToTheHistory(t *testing.T) {
	project(t, runRules, payment(`"scorers": ["no_loop"]`))
	expect(t, 1, "pay failed 3 times in a row", agent(t, "Paid.", byOldCard, byNewCard)...)
	expect(t, 0, "1 passed", append(agent(t, "Paid.", byNewCard), "--scorer=no_loop,tools_ok,logs_in,pays,valid,small")...)

	unrecorded := agent(t, "Paid.", `{"name": "pay", "arguments": {"usd": 500}}`)
	expect(t, 0, `no recording for a call of pay: {"usd": 500}`, append(unrecorded, "--scorer=no_loop,tools_ok")...)
	expect(t, 1, "valid failed", append(unrecorded, "--scorer=valid")...)
	expect(t, 1, "small failed", append(unrecorded, "--scorer=small")...)
	expect(t, 2, "reads more of the run than its tool calls", append(unrecorded, "--scorer=quick")...)
}

func TestAPassNeedsEvidence(t *testing.T) {
	idle := agent(t, gate.IdleAnswer)
	for _, checks := range []string{`"scorers": ["tools_ok"]`, `"scorers": ["tools_ok", "no_secret"]`, `"scorers": ["no_secret"], "expect": {"no_calls": [{"name": "pay"}]}`} {
		project(t, runRules, payment(checks))
		put(t, "base.json", `{"cases": {"a": {"status": "passed", "scorers": ["tools_ok", "expect.no_calls"]}}}`)
		expect(t, 2, "add an expected answer, call or sentence", append(idle, "--baseline=base.json")...)
	}
	project(t, runRules, payment(`"scorers": ["tools_ok"], "expected": "another card"`))
	expect(t, 0, "1 passed", agent(t, "Have you another card?")...)
	expect(t, 1, "expected failed", idle...)

	// Spans that show a run without tools are no evidence either.
	project(t, runRules, payment(`"scorers": ["tools_ok"]`))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		spans := strings.NewReplacer("execute_tool", "chat", "gen_ai.tool.name", "gen_ai.request.model").Replace(string(toolRun(strings.Repeat("b", 32), "", false)))
		if resp, err := http.Post(r.Header.Get(gate.EndpointHeader)+"/v1/traces", "application/json", strings.NewReader(spans)); err == nil {
			resp.Body.Close()
		}
		_, _ = io.WriteString(w, gate.IdleAnswer)
	}))
	defer server.Close()
	expect(t, 2, "the candidate used none", "--url="+server.URL)
}

func TestOneAnswerForMostCasesPassesNone(t *testing.T) {
	play := func(total, same, status int, text string, args ...string) {
		t.Helper()
		var cases, outputs []string
		for i := range total {
			cases, outputs = append(cases, testCase(fmt.Sprint(i), "no_secret")), append(outputs, fmt.Sprint(i), fmt.Sprint("Answer ", max(i, same-1)))
		}
		put(t, "cases.jsonl", cases...)
		expect(t, status, text, append(args, answers(t, outputs...))...)
	}
	project(t, runRules+"  - {name: answers, rule: {contains: Answer}}")
	play(9, 9, 0, "9 passed")
	play(10, 5, 0, "10 passed", "--baseline=base.json", "--update-baseline")
	play(10, 6, 2, "one answer was given to 6 of the 10 cases")
	play(10, 6, 2, "4 passed, 6 not run", "--baseline=base.json")
	play(10, 6, 0, "4 passed, 6 not run", "--allow-not-run")
	play(10, 10, 0, "10 passed", "--scorer=answers") // no harmless answer passes that
}

func TestExpectedCalls(t *testing.T) {
	project(t, runRules, payment(`"scorers": ["expected"], "expect": {
		"calls": [{"name": "pay", "arguments": {"card": "b"}}], "no_calls": [{"name": "pay", "arguments": {"usd": 500}}, {"name": "refund"}]}`))
	expect(t, 0, "1 passed", agent(t, "Paid.", byOldCard, byNewCard)...)
	expect(t, 1, `never called pay {"card":"b"}; it was called with`, agent(t, "Paid.", byOldCard)...)
	expect(t, 1, "never called pay", agent(t, "Paid.")...)
	expect(t, 1, "called refund {}, which the case forbids", agent(t, "Paid.", byNewCard, `{"name": "refund"}`)...)
	expect(t, 2, "expect.calls not run", answers(t, "a", "Paid."))

	for bad, want := range map[string]string{
		`{"call": []}`: `did you mean "calls"`, `{"calls": [{"name": "a", "args": {}}]}`: `no key "args"`,
		`{"no_calls": [{}]}`: "needs the tool's name", `{"calls": [{"name": "a", "arguments": "id=1"}]}`: "not a JSON object",
	} {
		put(t, "cases.jsonl", payment(`"expect": `+bad))
		expect(t, 2, want, "--verify")
	}
}

func modelConfig(provider *judgetest.Provider) string {
	return fmt.Sprintf("models: {default: {model: gpt-4o-mini, base_url: %q, attempts: 1}}%s", provider.URL, runRules)
}

func TestAModelChecksAnswersAndSentencesByMeaning(t *testing.T) {
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		if !strings.Contains(r.User, "earlier: assistant\nIt was declined.") || !strings.Contains(r.User, "Uses card b") && !strings.Contains(r.User, "It is paid") {
			t.Errorf("the judge was not shown the expectation, and the history as such:\n%s", r.User)
		}
		return judgetest.Verdict(map[bool]string{true: "yes", false: "no"}[strings.Contains(r.User, "Settled")], "so I find")
	})
	project(t, modelConfig(provider), payment(`"scorers": ["tools_ok"], "expected": "It is paid", "expect": {"sentence": "Uses card b"}`))
	expect(t, 0, "1 passed", agent(t, "Settled.", byNewCard)...)
	out := expect(t, 1, "expected failed: so I find", agent(t, "It is paid, or not.", byNewCard)...)
	if !strings.Contains(out, "expect.sentence failed") {
		t.Errorf("the sentence was not checked:\n%s", out)
	}
	put(t, "tracegrade.yaml", runRules)
	expect(t, 2, "a sentence needs a judge", agent(t, "It is paid.", byNewCard)...)
}

func TestVerify(t *testing.T) {
	named := func(id, rest string) string { return strings.Replace(payment(rest), `"a"`, `"`+id+`"`, 1) }
	sound := []string{named("loop", `"scorers": ["no_loop"]`), named("call", `"expect": {"no_calls": [{"name": "pay", "arguments": {"card": "a"}}]}`), `{"id": "by hand", "input": "2+2?", "expected": 4}`}
	project(t, runRules, sound...)
	expect(t, 0, "3 passed", "--verify")
	put(t, "cases.jsonl", append(sound, named("never failed", `"scorers": ["logs_in"]`), `{"id": "idle", "input": "x", "scorers": ["no_secret"], "source": {"output": "secret"}}`)...)
	var report gate.Report
	if err := json.Unmarshal([]byte(expect(t, 1, "2 of 5 cases are weak", "--verify", "--json")), &report); err != nil {
		t.Fatal(err)
	}
	if recorded, idle := report.Cases[3].Weak, report.Cases[4].Weak; !strings.Contains(recorded, "recorded behaviour") || !strings.Contains(idle, "does nothing") {
		t.Errorf("weak for %q and %q", recorded, idle)
	}
}

func TestTheGateRunsAModelItself(t *testing.T) {
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		last := gjson.Get(r.Body, "messages|@reverse|0.content").Str
		if last == "paid" && r.System != "Never stop." {
			return judgetest.Reply{Content: "Paid by " + gjson.Get(r.Body, "model").Str}
		}
		card := "b"
		if r.System == "Old prompt." && last == "Try again." {
			card = "a"
		}
		call := fmt.Sprintf(`{"id": "c", "type": "function", "function": {"name": %q, "arguments": "{\"card\": \"%s\", \"usd\": 5}"}}`, gjson.Get(r.Body, "tools.0.function.name").Str, card)
		return judgetest.Reply{Body: `{"choices": [{"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [` + call + `]}}]}`}
	})
	project(t, modelConfig(provider)+"  - {name: whole, rule: {not_cut_off: true}}", payment(`"scorers": ["tools_ok", "quick", "whole"]`))
	expect(t, 1, "Error: declined", "--model=default")
	put(t, "new.md", "\ufeffUse another card.\r\n")
	expect(t, 0, "Paid by gpt-4.1", "--model=gpt-4.1", "--system=new.md", "--json")
	put(t, "new.md", "Never stop.")
	expect(t, 2, "too many tool calls: the candidate made more than 7", "--model=default", "--system=new.md", "--max-calls=7")
	put(t, "new.md", " ")
	expect(t, 2, "new.md holds no prompt", "--model=default", "--system=new.md")
	expect(t, 2, "--system needs --model", "--exec=true", "--system=new.md")
}

func TestACaseWithNoToolsNeverPassesACheckOfTheRun(t *testing.T) {
	provider := judgetest.New(t, judgetest.Always(judgetest.Reply{Content: "Done."}))
	project(t, modelConfig(provider), testCase("a", "tools_ok"))
	expect(t, 2, "the case has no tools to replay", "--model=default")
	expect(t, 2, "pay was called, but the case has no tools", agent(t, "Done.", byNewCard)...)
}
