package model

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge/judgetest"
)

func TestFlexIsHalfThePriceUnlessTheProviderSaysOtherwise(t *testing.T) {
	for served, want := range map[string]float64{"flex": 0.075, "": 0.075, "default": 0.15} {
		body := `{"service_tier":"` + served + `","usage":{"prompt_tokens":1000000},"choices":[{"message":{"content":"{\"choice\":\"compliant\"}"}}]}`
		full := judgetest.Failure(429, "resource_unavailable", "Resource unavailable.")
		r := newRig(t, judgetest.InTurn(full, judgetest.Reply{Body: body}), oneAttempt, func(m *config.Model) { m.ServiceTier = "flex" })
		res := r.ask(t, 1)
		wantAnswer(t, res)
		if cost, spent := *r.model.Cost(res.Usage), r.model.spend(res.Usage).USD; cost != want || spent != want {
			t.Errorf("served as %q it costs $%v, and $%v of the budget", served, cost, spent)
		}
		if tier := gjson.Get(r.sent()[1].Body, "service_tier").Str; tier != "flex" || r.model.cfg.Timeout != config.Duration(15*time.Minute) {
			t.Errorf("asked for the tier %q within %v", tier, r.model.cfg.Timeout)
		}
	}
}

func TestExtraHeadersAreSentAndSecretOnesNeverShown(t *testing.T) {
	t.Setenv("JUDGE_TEST_HEADERS", "x-gateway-key=Bearer%20sesame-42")
	r := newRig(t, judgetest.Always(judgetest.Failure(404, "", "No route for sesame-42")), func(m *config.Model) {
		m.Headers, m.HeadersEnv = map[string]string{"x-team": "evals"}, "JUDGE_TEST_HEADERS"
	})
	wantFailure(t, r.ask(t, 1), "No route for [key]")
	if h := r.sent()[0].HTTP.Header; h.Get("X-Team") != "evals" || h.Get("X-Gateway-Key") != "Bearer sesame-42" {
		t.Errorf("sent %v", h)
	}
	if off := mustModel(t, config.Model{Model: "m", BaseURL: r.URL, HeadersEnv: "JUDGE_TEST_UNSET"}).Off(); !strings.Contains(off, "JUDGE_TEST_UNSET is not set") {
		t.Errorf("with no variable the model is off because %q", off)
	}
}

func TestARenewedTokenIsUsedWithoutAPause(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	write := func(token string) {
		if err := os.WriteFile(file, []byte(token), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("expired")
	r := newRig(t, judgetest.InTurn(judgetest.Failure(401, "", "Expired."), compliant), func(m *config.Model) { m.APIKeyFile = file })
	write("fresh")
	wantAnswer(t, r.ask(t, 1))
	if got := r.sent()[1].HTTP.Header.Get("Authorization"); got != "Bearer fresh" {
		t.Errorf("sent %q", got)
	}
}
