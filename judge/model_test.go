package judge

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestTheSchemaIsStrictWithReasoningFirst(t *testing.T) {
	r := newRig(t, policy, judgetest.Always(compliant))
	r.run(t, numbered(1))
	want := `{"name":"verdict","schema":{"type":"object","properties":{"reasoning":{"type":"string"},` +
		`"choice":{"type":"string","enum":["compliant","unclear","violation"]},"span_id":{"type":"string"},"fault":{"type":"string"}},` +
		`"required":["reasoning","choice","span_id","fault"],"additionalProperties":false},"strict":true}`
	if got := gjson.Get(r.Sent()[0].Body, "response_format.json_schema").Raw; got != want {
		t.Errorf("sent %s", got)
	}
}

func TestUsageIsReadOrEstimated(t *testing.T) {
	call := func(usage string) *trace.JudgeCall {
		body := `{"error":null,"choices":[{"message":{"content":[{"type":"text","text":` + quote(compliant.Content) + `}]}}]` + usage + `}`
		s := newRig(t, policy, judgetest.Always(judgetest.Reply{Body: body})).run(t, numbered(1))
		wantValue(t, s, 1)
		return s.Judge
	}
	if c := call(`,"usage":{"prompt_tokens":1000000,"prompt_tokens_details":{"cached_tokens":1000000}}`); *c.CostUSD != 0.075 {
		t.Errorf("a million cached tokens cost $%v", *c.CostUSD)
	}
	if c := call(`,"usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":420}`); c.OutputTokens != 320 {
		t.Errorf("thinking was not counted: %+v", c)
	}
	if c := call(""); c.InputTokens < 200 || c.OutputTokens < 5 {
		t.Errorf("without usage the call is %+v", c)
	}
	unpriced := newRig(t, policy, judgetest.Always(compliant), func(m *config.Model) { m.Model = "home-made" })
	if c := unpriced.run(t, numbered(1)).Judge; c.CostUSD != nil || c.InputTokens == 0 {
		t.Errorf("without a price the call is %+v", c)
	}
}

func TestAModelWithNoKeyIsOff(t *testing.T) {
	r := newRig(t, policy, judgetest.Always(compliant), func(m *config.Model) { m.APIKeyEnv = "JUDGE_TEST_UNSET" })
	wantNoValue(t, r.run(t, numbered(1)), trace.Skipped, "JUDGE_TEST_UNSET is not set")
	wantCalls(t, r, 0)
	if off := mustModel(t, config.Model{Model: "gpt-5-mini"}).Off(); !strings.Contains(off, "api_key_env") {
		t.Errorf("OpenAI with no key is off because %q", off)
	}
}

func TestASpentBudgetSkipsTheTrace(t *testing.T) {
	r := newRig(t, policy, judgetest.Always(compliant), func(m *config.Model) { m.TokensPerDay = 10 })
	wantNoValue(t, r.run(t, numbered(1)), trace.Skipped, "over the daily budget")
	wantCalls(t, r, 0)
}
