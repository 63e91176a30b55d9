package status

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

// ScorerInfo describes a configured scorer.
type ScorerInfo struct {
	Name        string      `json:"name"`
	Version     string      `json:"version"`
	Kind        string      `json:"kind" doc:"rule, judge or webhook."`
	Level       trace.Level `json:"level"`
	Description string      `json:"description"`
	Definition  string      `json:"definition" doc:"A judge's rubric, a rule's YAML or a webhook's host."`
	When        string      `json:"when"`
	Pass        float64     `json:"pass" doc:"The lowest passing value."`
	Budget      string      `json:"budget"`
	Sampled     bool        `json:"sampled" doc:"It sees only some of the eligible traces."`
	Model       string      `json:"model,omitzero"`
	Off         string      `json:"off,omitzero" doc:"Why it cannot run."`
}

// ListScorers lists the scorers in the config's order.
func (r *Reader) ListScorers(_ context.Context, req request.Paging) (request.Page[ScorerInfo], error) {
	var all []ScorerInfo
	for _, s := range r.Scorers().All() {
		info := ScorerInfo{
			Name: s.Name, Version: s.Version, Kind: s.Kind(), Level: s.Level, Description: s.Config.Description,
			When: s.Config.When, Pass: *s.Config.Pass, Budget: s.Budget(), Sampled: s.Config.Sample != nil, Off: s.Off(),
		}
		var err error
		if info.Definition, err = definition(s); err != nil {
			return request.Page[ScorerInfo]{}, err
		}
		if s.Model != nil {
			info.Model = s.Model.Config().Model
		}
		all = append(all, info)
	}
	return request.PageOf(all, req)
}

func definition(s *scorers.Scorer) (string, error) {
	switch {
	case s.Judge != nil:
		return s.Judge.Rubric(), nil
	case s.Config.Webhook != nil:
		u, err := url.Parse(s.Config.Webhook.URL)
		if err != nil {
			return "", err
		}
		return "A webhook at " + u.Host, nil // the rest of the URL may be a secret
	}
	text, err := yaml.MarshalWithOptions(s.Config.Rule, yaml.OmitZero(), yaml.UseLiteralStyleIfMultiline(true))
	return strings.TrimSpace(string(text)), err
}

// ModelSpend is what a judge model has used this UTC day, against its caps.
type ModelSpend struct {
	Name            string   `json:"name"`
	USD             *float64 `json:"usd" doc:"Null for a model with no price."`
	Tokens          int64    `json:"tokens"`
	USDPerDay       float64  `json:"usd_per_day,omitzero"`
	TokensPerDay    int64    `json:"tokens_per_day,omitzero"`
	EstimatedTokens int64    `json:"estimated_tokens,omitzero" doc:"The tokens that the provider did not report, such as the worst case of a call that timed out."`
	EstimatedUSD    float64  `json:"estimated_usd,omitzero"`
}

// Spend lists the judge models by name.
func (r *Reader) Spend(ctx context.Context, req request.Paging) (request.Page[ModelSpend], error) {
	var all []ModelSpend
	for _, m := range r.Scorers().Models() {
		charged, err := r.Store.Charged(ctx, m.Name(), time.Now())
		if err != nil {
			return request.Page[ModelSpend]{}, err
		}
		if charged.Tokens == 0 {
			charged.CostUSD = m.Cost(price.Usage{})
		}
		all = append(all, ModelSpend{
			Name: m.Name(), USD: charged.CostUSD, Tokens: charged.Tokens, USDPerDay: m.Config().USDPerDay, TokensPerDay: m.Config().TokensPerDay,
			EstimatedTokens: charged.EstimatedTokens, EstimatedUSD: charged.EstimatedUSD,
		})
	}
	return request.PageOf(all, req)
}
