package model

import (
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
		if tier := gjson.Get(r.Sent()[1].Body, "service_tier").Str; tier != "flex" || r.model.cfg.Timeout != config.Duration(15*time.Minute) {
			t.Errorf("asked for the tier %q within %v", tier, r.model.cfg.Timeout)
		}
	}
}
