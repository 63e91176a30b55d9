package judge

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
)

const parameters = "{temperature,max_tokens,max_completion_tokens,reasoning_effort}"

func TestRequestsSuitTheModel(t *testing.T) {
	for want, edit := range map[string]func(*config.Model){
		`{"temperature":0,"max_tokens":2048}`:                     func(*config.Model) {},
		`{"temperature":0.5,"max_tokens":99}`:                     func(m *config.Model) { m.Temperature, m.MaxOutputTokens = new(0.5), 99 },
		`{"max_completion_tokens":4096}`:                          func(m *config.Model) { m.Model = "gpt-5-mini" },
		`{"max_completion_tokens":4096,"reasoning_effort":"low"}`: func(m *config.Model) { m.Model, m.ReasoningEffort = "gpt-6-sol", "low" },
	} {
		r := newRig(t, policy, judgetest.Always(compliant), edit)
		wantValue(t, r.run(t, numbered(1)), 1)
		body := r.sent()[0].Body
		if got := gjson.Get(body, parameters).Raw; got != want || !gjson.Valid(body) {
			t.Errorf("sent %s, want %s", got, want)
		}
	}
}

func TestTheSchemaIsStrictWithReasoningFirst(t *testing.T) {
	r := newRig(t, policy, judgetest.Always(compliant))
	r.run(t, numbered(1))
	want := `{"name":"verdict","schema":{"type":"object","properties":{"reasoning":{"type":"string"},` +
		`"choice":{"type":"string","enum":["compliant","unclear","violation"]},"span_id":{"type":"string"}},` +
		`"required":["reasoning","choice","span_id"],"additionalProperties":false},"strict":true}`
	if got := gjson.Get(r.sent()[0].Body, "response_format.json_schema").Raw; got != want {
		t.Errorf("sent %s", got)
	}
}

func TestAnAliasOfAReasoningModelIsLearned(t *testing.T) {
	r := newRig(t, policy, func(req judgetest.Request) judgetest.Reply {
		switch {
		case gjson.Get(req.Body, "max_tokens").Exists():
			return judgetest.Failure(400, "unsupported_parameter", "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
		case gjson.Get(req.Body, "temperature").Exists():
			return judgetest.Failure(400, "unsupported_value", "'temperature' does not support 0 with this model.")
		}
		return compliant
	}, oneAttempt)
	wantValue(t, r.run(t, numbered(1)), 1)
	wantValue(t, r.run(t, numbered(2)), 1)
	if r.outputs() != "schema schema schema schema" {
		t.Errorf("asked in the modes %s", r.outputs())
	}
}

func TestOutputModesFallBackAndAreRemembered(t *testing.T) {
	only := func(mode string, otherwise judgetest.Reply) func(judgetest.Request) judgetest.Reply {
		return func(req judgetest.Request) judgetest.Reply {
			if req.Output != mode {
				return otherwise
			}
			return judgetest.Reply{Content: compliant.Content, AsToolCall: mode == "tool"}
		}
	}
	refusal := judgetest.Failure(400, "", "response_format is not supported")
	prose := judgetest.Reply{Content: "It looks fine to me."}
	for _, c := range []struct {
		name, model, output string
		answer              func(judgetest.Request) judgetest.Reply
		want                string
	}{
		{name: "schema refused", answer: only("tool", refusal), want: "schema tool tool"},
		{name: "schema and tools refused", answer: only("json", refusal), want: "schema tool json json"},
		{name: "refused with no reason", answer: only("text", judgetest.Reply{Status: 422}), want: "schema tool json text text"},
		{name: "refused with a server error", answer: only("json", judgetest.Failure(500, "", "tools param requires --jinja flag")), want: "schema tool json json"},
		{name: "schema ignored", answer: only("tool", prose), want: "schema tool tool"},
		{name: "one bad reply", answer: judgetest.InTurn(prose, compliant), want: "schema tool schema"},
		{name: "no tools while reasoning", model: "gpt-6-sol", answer: only("json", refusal), want: "schema json json"},
		{name: "a fixed mode", output: "text", answer: only("text", refusal), want: "text text"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, policy, c.answer, func(m *config.Model) { m.Model, m.Output = cmp.Or(c.model, m.Model), c.output })
			wantValue(t, r.run(t, numbered(1)), 1)
			wantValue(t, r.run(t, numbered(2)), 1)
			if r.outputs() != c.want {
				t.Errorf("asked in the modes %s, want %s", r.outputs(), c.want)
			}
		})
	}

	t.Run("a fixed mode is not left", func(t *testing.T) {
		r := newRig(t, policy, only("text", refusal), func(m *config.Model) { m.Output = "schema" })
		wantNoValue(t, r.run(t, numbered(1)), trace.Errored, "response_format is not supported")
		wantCalls(t, r, 1)
	})
	t.Run("a working mode is not left over one bad request", func(t *testing.T) {
		r := newRig(t, policy, judgetest.InTurn(compliant, judgetest.Failure(400, "", "odd prompt"), compliant))
		r.run(t, numbered(1))
		wantNoValue(t, r.run(t, numbered(2)), trace.Errored, "odd prompt")
		r.run(t, numbered(3))
		if r.outputs() != "schema schema schema" {
			t.Errorf("asked in the modes %s", r.outputs())
		}
	})
}

func TestFailuresAreErrorsThatNameTheirCause(t *testing.T) {
	for _, c := range []struct {
		reply  judgetest.Reply
		reason string
		calls  int
	}{
		{judgetest.Failure(500, "", "it broke"), "500: it broke (after 2 attempts)", 2},
		{judgetest.Reply{Status: 502, Body: "<html>\nBad Gateway</html>"}, "502: <html> Bad Gateway", 2},
		{judgetest.Reply{Body: `{"error":{"message":"upstream is down"}}`}, "upstream is down", 2},
		{judgetest.Reply{Body: `{"choices":[]}`}, "no choices", 2},
		{judgetest.Reply{Body: `<html>Sign in</html>`}, "not a chat completion", 2},
		{judgetest.Reply{Body: strings.Repeat(" ", maxResponse+1)}, "over the limit of 4 MiB", 1},
		{judgetest.Reply{Content: `{"reasoning":"It is`, FinishReason: "length"}, "max_output_tokens (2048)", 1},
		{judgetest.Reply{FinishReason: "length"}, "max_output_tokens (2048)", 1},
		{judgetest.Reply{FinishReason: "content_filter"}, "content filter", 1},
		{judgetest.Reply{Body: `{"choices":[{"message":{"refusal":"I will not."}}]}`}, "refused to judge: I will not.", 1},
		{judgetest.Failure(400, "context_length_exceeded", "Too many tokens."), "lower max_input_tokens", 1},
		{judgetest.Failure(429, "rate_limit_exceeded", "Request too large for gpt-4o on tokens per min."), "lower max_input_tokens", 1},
		{judgetest.Failure(400, "content_filter", "The prompt was filtered."), "content filter", 1},
		{judgetest.Failure(403, "", "Your input was flagged by moderation."), "content filter", 1},
		{judgetest.Failure(404, "model_not_found", "No such model."), "check model and base_url", 1},
	} {
		t.Run(c.reason, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, policy, judgetest.Always(c.reply), func(m *config.Model) { m.Attempts = 2 })
			wantNoValue(t, r.run(t, numbered(1)), trace.Errored, c.reason)
			wantCalls(t, r, c.calls)
		})
	}
}

func TestAProviderThatNeverAnswersIsAnErrorAfterADeadline(t *testing.T) {
	r := newRig(t, policy, judgetest.Always(judgetest.Reply{Silent: true}), func(m *config.Model) {
		m.Timeout, m.Attempts = config.Duration(200*time.Millisecond), 2
	})
	wantNoValue(t, r.run(t, numbered(1)), trace.Errored, "did not answer within 200ms (after 2 attempts)")
}

func TestAPassingFaultIsRetried(t *testing.T) {
	r := newRig(t, policy, judgetest.InTurn(judgetest.Failure(503, "", "overloaded"), compliant))
	wantValue(t, r.run(t, numbered(1)), 1)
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

const testKey = "open/sesame-0123456789"

func withKey(t *testing.T) func(*config.Model) {
	t.Setenv("JUDGE_TEST_KEY", testKey+"\n")
	return func(m *config.Model) { m.APIKeyEnv = "JUDGE_TEST_KEY" }
}

func TestAKeyGoesOnlyToTheModelThatNamesIt(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", testKey)
	header := func(edits ...func(*config.Model)) *http.Request {
		r := newRig(t, policy, judgetest.Always(compliant), edits...)
		wantValue(t, r.run(t, numbered(1)), 1)
		return r.sent()[0].HTTP
	}
	if got := header().Header.Get("Authorization"); got != "" {
		t.Errorf("a model with no key sent %q", got)
	}
	if got := header(withKey(t)).Header.Get("Authorization"); got != "Bearer "+testKey {
		t.Errorf("sent %q", got)
	}
	azure := header(withKey(t), func(m *config.Model) {
		m.BaseURL, m.Model, m.AzureAPIVersion = strings.TrimSuffix(m.BaseURL, "v1"), "judge-3.5", "2024-10-21"
	})
	if azure.Header.Get("Api-Key") != testKey || azure.RequestURI != "/openai/deployments/judge-3.5/chat/completions?api-version=2024-10-21" {
		t.Errorf("Azure got %s with %v", azure.RequestURI, azure.Header)
	}

	elsewhere := judgetest.New(t, judgetest.Always(compliant))
	r := newRig(t, policy, judgetest.Always(judgetest.Reply{Status: 307, Header: map[string]string{"Location": elsewhere.URL}}), withKey(t))
	wantNoValue(t, r.run(t, numbered(1)), trace.Errored, "redirects are not followed")
	if elsewhere.Calls() != 0 {
		t.Error("the redirect was followed")
	}
}

func TestNoTextHoldsTheKey(t *testing.T) {
	for _, reply := range []judgetest.Reply{
		judgetest.Failure(401, "", "Wrong key "+testKey),
		{Status: 500, Body: `{"error":{"message":"Header was ` + strings.ReplaceAll(testKey, "/", `\/`) + `"}}`},
		{Content: "You sent " + testKey},
	} {
		r := newRig(t, policy, judgetest.Always(reply), withKey(t), oneAttempt)
		s, err := r.Score(t.Context(), expr.Vars{Trace: numbered(1)})
		text := r.Judge.Model().Pause()
		if err == nil {
			text = s.Reason + s.Judge.RawReply
		}
		if strings.Contains(text, "sesame") || !strings.Contains(text, "[key]") {
			t.Errorf("the text is %q", text)
		}
	}
}

func TestAModelWithNoKeyIsOff(t *testing.T) {
	r := newRig(t, policy, judgetest.Always(compliant), func(m *config.Model) { m.APIKeyEnv = "JUDGE_TEST_UNSET" })
	wantNoValue(t, r.run(t, numbered(1)), trace.Skipped, "JUDGE_TEST_UNSET is not set")
	wantCalls(t, r, 0)
	if off := mustModel(t, config.Model{Model: "gpt-5-mini"}, Deps{}).Off(); !strings.Contains(off, "api_key_env") {
		t.Errorf("OpenAI with no key is off because %q", off)
	}
}

func (r *rig) postponement(t *testing.T, n int) *Postponed {
	t.Helper()
	s, err := r.Score(t.Context(), expr.Vars{Trace: numbered(n)})
	p, ok := errors.AsType[*Postponed](err)
	if !ok {
		t.Fatalf("got %+v, %v; want the work postponed", s, err)
	}
	return p
}

func TestARefusingProviderPausesTheModelAndKeepsTheWork(t *testing.T) {
	for _, c := range []struct {
		reply  judgetest.Reply
		reason string
	}{
		{judgetest.Failure(401, "invalid_api_key", "Incorrect key."), "key was refused"},
		{judgetest.Reply{Status: 400, Body: `[{"error":{"code":400,"message":"API key not valid."}}]`}, "key was refused"},
		{judgetest.Reply{Status: 429, Body: `{"error":{"message":"Check your plan.","type":"insufficient_quota","code":null}}`}, "quota is spent"},
		{judgetest.Failure(429, "credit_balance_exhausted", "No."), "quota is spent"},
		{judgetest.Failure(429, "project_spend_limit_exceeded", "No."), "quota is spent"},
		{judgetest.Failure(400, "", "Your credit balance is too low."), "quota is spent"},
		{judgetest.Reply{Body: `{"error":{"code":402,"message":"Pay up."}}`}, "quota is spent"},
		{throttle("Retry-After", "600"), "429: Slow down."},
		{throttle("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)), "429: Slow down."},
	} {
		r := newRig(t, policy, judgetest.Always(c.reply))
		r.gate().pauseStep = longestPause // so that it outlasts the test
		for n := range 2 {
			p := r.postponement(t, n)
			if !strings.Contains(p.Reason, c.reason) || p.For <= 0 || c.reply.Header != nil && p.For < 9*time.Minute {
				t.Errorf("postponed for %v: %s; want %q", p.For, p.Reason, c.reason)
			}
		}
		wantCalls(t, r, 1)
		if pause := r.Judge.Model().Pause(); !strings.Contains(pause, c.reason) {
			t.Errorf("the model's pause is %q", pause)
		}
	}
}

func (r *rig) gate() *gate { return r.model.gate }

func TestAPauseEndsWithAReplacedKeyFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	write := func(key string) {
		if err := os.WriteFile(file, []byte(key), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("expired")
	r := newRig(t, policy, func(req judgetest.Request) judgetest.Reply {
		if req.HTTP.Header.Get("Authorization") != "Bearer fresh" {
			return judgetest.Failure(401, "", "No.")
		}
		return compliant
	}, func(m *config.Model) { m.APIKeyFile = file })

	first := r.postponement(t, 1)
	r.gate().pauseUntil = time.Time{}
	if second := r.postponement(t, 1); second.For != 2*first.For {
		t.Errorf("the pauses are %v and %v", first.For, second.For)
	}
	write("\ufefffresh\r\n")
	r.gate().pauseUntil = time.Time{}
	wantValue(t, r.run(t, numbered(1)), 1)
	if pause := r.Judge.Model().Pause(); pause != "" {
		t.Errorf("still paused: %s", pause)
	}
}
