package scorers

import (
	"github.com/go-json-experiment/json"

	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/trace"
)

// Definition is what a version of a scorer was. A webhook's address is left out, since it may be a secret.
type Definition struct {
	Kind           string            `json:"kind"`
	Level          trace.Level       `json:"level"`
	Spans          string            `json:"spans,omitzero"`
	Pass           float64           `json:"pass"`
	Judge          *judge.Definition `json:"judge,omitzero"`
	Rule           string            `json:"rule,omitzero" doc:"Its settings, as JSON."`
	WebhookVersion string            `json:"webhook_version,omitzero"`
}

// Definition describes this version.
func (s *Scorer) Definition() Definition {
	d := Definition{Kind: s.Kind(), Level: s.Level, Spans: s.Config.Spans, Pass: *s.Config.Pass}
	switch {
	case s.Judge != nil:
		d.Judge = new(s.Judge.Definition())
	case s.Config.Rule != nil:
		settings, _ := json.Marshal(ruleSettings(*s.Config.Rule), json.Deterministic(true)) // plain settings always encode
		d.Rule = string(settings)
	default:
		d.WebhookVersion = s.Config.Webhook.Version
	}
	return d
}
