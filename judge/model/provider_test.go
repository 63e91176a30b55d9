package model

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace/price"
)

const parameters = "{temperature,max_tokens,max_completion_tokens,reasoning_effort}"

func TestRequestsSuitTheModel(t *testing.T) {
	for want, edit := range map[string]func(*config.Model){
		`{"temperature":0,"max_tokens":2048}`:                     func(*config.Model) {},
		`{"temperature":0.5,"max_tokens":99}`:                     func(m *config.Model) { m.Temperature, m.MaxOutputTokens = new(0.5), 99 },
		`{"max_completion_tokens":4096}`:                          func(m *config.Model) { m.Model = "gpt-5-mini" },
		`{"max_completion_tokens":4096,"reasoning_effort":"low"}`: func(m *config.Model) { m.Model, m.ReasoningEffort = "gpt-6-sol", "low" },
	} {
		r := newRig(t, judgetest.Always(compliant), edit)
		wantAnswer(t, r.ask(t, 1))
		body := r.Sent()[0].Body
		if got := gjson.Get(body, parameters).Raw; got != want || !gjson.Valid(body) {
			t.Errorf("sent %s, want %s", got, want)
		}
	}
}

func TestAnAliasOfAReasoningModelIsLearned(t *testing.T) {
	r := newRig(t, func(req judgetest.Request) judgetest.Reply {
		switch {
		case gjson.Get(req.Body, "max_tokens").Exists():
			return judgetest.Failure(400, "unsupported_parameter", "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
		case gjson.Get(req.Body, "temperature").Exists():
			return judgetest.Failure(400, "unsupported_value", "'temperature' does not support 0 with this model.")
		}
		return compliant
	}, oneAttempt)
	wantAnswer(t, r.ask(t, 1))
	wantAnswer(t, r.ask(t, 2))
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
			r := newRig(t, c.answer, func(m *config.Model) { m.Model, m.Output = cmp.Or(c.model, m.Model), c.output })
			wantAnswer(t, r.ask(t, 1))
			wantAnswer(t, r.ask(t, 2))
			if r.outputs() != c.want {
				t.Errorf("asked in the modes %s, want %s", r.outputs(), c.want)
			}
		})
	}

	t.Run("a fixed mode is not left", func(t *testing.T) {
		r := newRig(t, only("text", refusal), func(m *config.Model) { m.Output = "schema" })
		wantFailure(t, r.ask(t, 1), "response_format is not supported")
		wantCalls(t, r, 1)
	})
	t.Run("a working mode is not left over one bad request", func(t *testing.T) {
		r := newRig(t, judgetest.InTurn(compliant, judgetest.Failure(400, "", "odd prompt"), compliant))
		r.ask(t, 1)
		wantFailure(t, r.ask(t, 2), "odd prompt")
		r.ask(t, 3)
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
			r := newRig(t, judgetest.Always(c.reply), func(m *config.Model) { m.Attempts = 2 })
			wantFailure(t, r.ask(t, 1), c.reason)
			wantCalls(t, r, c.calls)
		})
	}
}

func TestAProviderThatNeverAnswersIsAnErrorAfterADeadline(t *testing.T) {
	r := newRig(t, judgetest.Always(judgetest.Reply{Silent: true}), func(m *config.Model) {
		m.Timeout, m.Attempts = config.Duration(200*time.Millisecond), 2
	})
	wantFailure(t, r.ask(t, 1), "did not answer within 200ms (after 2 attempts)")
}

func TestAPassingFaultIsRetried(t *testing.T) {
	r := newRig(t, judgetest.InTurn(judgetest.Failure(503, "", "overloaded"), compliant))
	wantAnswer(t, r.ask(t, 1))
}

func (r *rig) postponement(t *testing.T, n int) *Postponed {
	t.Helper()
	res := r.ask(t, n)
	p, ok := errors.AsType[*Postponed](res.err)
	if !ok {
		t.Fatalf("got %+v, %v; want the work postponed", res, res.err)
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
		{judgetest.Failure(400, "invalid_request_error", "You have reached your specified API usage limits."), "quota is spent"},
		{judgetest.Reply{Status: 400, Body: `[{"error":{"code":400,"message":"Please pass a valid API key"}}]`}, "key was refused"},
		{judgetest.Failure(400, "400", "No connected db."), "key was refused"},
		{judgetest.Failure(403, "", "Forbidden."), "key was refused"},
		{throttle("Retry-After", "600"), "429: Slow down."},
		{throttle("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)), "429: Slow down."},
	} {
		r := newRig(t, judgetest.Always(c.reply))
		r.model.limiter.pauseStep = longestPause // so that it outlasts the test
		for n := range 2 {
			p := r.postponement(t, n)
			if !strings.Contains(p.Reason, c.reason) || p.For <= 0 || c.reply.Header != nil && p.For < 9*time.Minute {
				t.Errorf("postponed for %v: %s; want %q", p.For, p.Reason, c.reason)
			}
		}
		if c.reply.Header != nil {
			wantCalls(t, r, 1)
		} else {
			wantCalls(t, r, 2) // the prompt, and a harmless one
		}
		if pause := r.model.Pause(); !strings.Contains(pause, c.reason) {
			t.Errorf("the model's pause is %q", pause)
		}
	}
}

func TestBadModelsAreRefusedByField(t *testing.T) {
	for _, c := range []struct {
		model config.Model
		want  string
	}{
		{config.Model{}, "model: "},
		{config.Model{Model: "m", BaseURL: "localhost:11434"}, "base_url: needs an address"},
		{config.Model{Model: "m", AzureAPIVersion: "2024-10-21"}, "base_url: needs an address"},
		{config.Model{Model: "m", BaseURL: "https://me:sesame@example.com/v1"}, "base_url: the address takes no credentials"},
		{config.Model{Model: "m", BaseURL: "https://example.com/v1/chat/completions"}, "base_url: leave /chat/completions off"},
		{config.Model{Model: "m", APIKeyEnv: "sk-sesame"}, "api_key_env: give the name"},
		{config.Model{Model: "m", Output: "xml"}, "output: "},
		{config.Model{Model: "m", Concurrency: -1}, "concurrency: "},
		{config.Model{Model: "gpt-5-mini", USDPerDay: math.NaN()}, "usd_per_day: must be"},
		{config.Model{Model: "gpt-5-mini", Temperature: new(0.2)}, "temperature: gpt-5-mini is a reasoning model"},
		{config.Model{Model: "gpt-5-mini", Temperature: new(0.0)}, "temperature: gpt-5-mini is a reasoning model"},
		{config.Model{Model: "gpt-6-astra", ReasoningEffort: "none"}, "reasoning_effort: "},
		{config.Model{Model: "gpt-6-sol", Output: "tool"}, "output: gpt-6-sol cannot call a tool"},
		{config.Model{Model: "home-made", USDPerDay: 5}, "usd_per_day: \"home-made\" has no known price, so its spend cannot be capped in dollars: add it under `prices`, or use tokens_per_day"},
	} {
		_, err := New("default", c.model, price.Default(), Deps{})
		if _, ok := errors.AsType[*config.FieldError](err); !ok || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got %v, want a fault that starts %q", err, c.want)
		}
		if err != nil && strings.Contains(err.Error(), "sesame") {
			t.Errorf("the error shows a secret: %v", err)
		}
	}
}
