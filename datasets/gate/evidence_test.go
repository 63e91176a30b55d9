package gate_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tracegrade/tracegrade/datasets/gate"
	"github.com/tracegrade/tracegrade/judge/judgetest"
)

func TestALoopThatOnlyTheMessagesShowGoesOn(t *testing.T) {
	for _, result := range []string{`"result": "pending"`, `"error": true, "error_message": "Error: down"`} {
		told := result[strings.LastIndex(result, `: "`)+2:]
		tried := `{"role": "user", "content": "Well?"}, {"role": "assistant", "tool_calls": [{"id": "ID", "name": "get", "arguments": {"id": 1}}]}, {"role": "tool", "content": ` + told + `},`
		write := func(scorer, traceID string) { // calls that were written by hand have no ids either
			tried := strings.Replace(tried, "ID", traceID, 1)
			project(t, runRules+"  - {name: session_loop, level: session, rule: {no_retry_loop: true}}", fmt.Sprintf(
				`{"id": "a", "scorers": [%q], "messages": [%s {"role": "user", "content": "Again."}],
				"source": {"trace_id": %q, "tool_calls": [{"name": "get", "arguments": {"id": 1}, %s}]}}`, scorer, tried+tried, traceID, result))
		}
		again := agent(t, "Not yet.", `{"name": "get", "arguments": {"id": 1}}`)
		write("no_loop", "")
		expect(t, 0, "1 passed", "--verify")
		expect(t, 1, "3 times", again...)
		expect(t, 1, "3 times", agent(t, "Not yet.", `{"name": "get", "arguments": {"id": 1, "page": 1}, "defaults": {"page": 1}}`)...)
		expect(t, 0, "1 passed", agent(t, "I have asked a colleague.", `{"name": "escalate"}`)...)
		write("session_loop", "ab")
		expect(t, 1, "3 times", again...)
		expect(t, 0, "1 passed", "--verify")
		write("no_loop", "ab") // as in production, a scorer of one run does not count the runs before it
		expect(t, 0, "1 passed", again...)
	}
}

// twoJudges has one judge that passes any answer, and one that wants a settlement. It counts their calls.
func twoJudges(t *testing.T) (config string, calls *atomic.Int64) {
	calls = new(atomic.Int64)
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		calls.Add(1)
		if strings.Contains(r.Body, "Does it help") && !strings.Contains(r.User, "Settled") {
			return judgetest.Verdict("no", "it does nothing")
		}
		return judgetest.Verdict("yes", "so I find")
	})
	return modelConfig(provider) + "  - {name: civil, judge: {rubric: 'Is it civil?'}}\n  - {name: helps, judge: {rubric: 'Does it help?'}}\n", calls
}

func TestAJudgeThatPassesAnIdleAgentIsNoEvidence(t *testing.T) {
	config, calls := twoJudges(t)
	play := func(judge string, answer func(int) string, status int, text string, wantCalls int64) {
		t.Helper()
		var cases, outputs []string
		for i := range 10 {
			cases, outputs = append(cases, testCase(fmt.Sprint(i), judge)), append(outputs, fmt.Sprint(i), answer(i))
		}
		project(t, config, cases...)
		calls.Store(0)
		if expect(t, status, text, answers(t, outputs...)); calls.Load() != wantCalls {
			t.Errorf("%s was asked %d times, want %d", judge, calls.Load(), wantCalls)
		}
	}
	canned := func(int) string { return "Settled." }
	play("civil", canned, 2, "one answer was given to 10 of the 10 cases", 20)
	play("helps", canned, 0, "10 passed", 20)
	play("civil", func(i int) string { return fmt.Sprint("Answer ", i) }, 0, "10 passed", 10)
}

func TestAnotherCheckDoesNotHideAnAgentThatUsedNoTool(t *testing.T) {
	provider := judgetest.New(t, judgetest.Always(judgetest.Reply{Content: "Settled."}))
	config, _ := twoJudges(t)
	config = strings.Replace(config, "models: {", fmt.Sprintf("models: {idle: {model: gpt-4o-mini, base_url: %q}, ", provider.URL), 1)
	project(t, config, payment(`"scorers": ["tools_ok", "civil"]`))
	expect(t, 2, "the candidate used none", "--model=idle")
	expect(t, 0, "1 passed", "--model=idle", "--scorer=tools_ok,helps")

	// The baseline tolerates the failure of a check that is new, but not the loss of the old one's pass.
	project(t, config, payment(`"scorers": ["tools_ok"], "expect": {"calls": [{"name": "refund"}]}`))
	put(t, "base.json", `{"cases": {"a": {"status": "passed", "scorers": ["tools_ok"]}}}`)
	expect(t, 1, "1 of 1 cases regressed", "--model=idle", "--baseline=base.json")
	expect(t, 0, "1 new and failing", append(agent(t, gate.IdleAnswer, byNewCard), "--baseline=base.json")...)
}
