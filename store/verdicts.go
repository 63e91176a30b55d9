package store

import (
	"context"
	"time"
)

// Verdict is a judge's cached answer.
type Verdict struct {
	Key     string
	TraceID string
	Value   []byte
}

// WriteVerdicts adds to the cache.
func (s *Store) WriteVerdicts(ctx context.Context, verdicts []Verdict) error {
	return insert(ctx, s, "verdicts (key, trace_id, verdict)", verdicts, func(v Verdict) []any {
		return []any{v.Key, v.TraceID, v.Value}
	})
}

// Verdicts returns those that are cached under keys.
func (s *Store) Verdicts(ctx context.Context, keys []string) ([]Verdict, error) {
	return collect(ctx, s, `SELECT key, trace_id, verdict FROM verdicts WHERE key IN {keys:Array(String)}`,
		params{"keys": keys}, func(v *Verdict) []any { return []any{&v.Key, &v.TraceID, &v.Value} })
}

// Charge is money and tokens spent on a model, by its name in the config.
type Charge struct {
	Model  string
	USD    float64
	Tokens int64
}

// WriteCharges adds to today's spend.
func (s *Store) WriteCharges(ctx context.Context, charges []Charge) error {
	return insert(ctx, s, "spend (model, usd, tokens)", charges, func(c Charge) []any {
		return []any{c.Model, c.USD, c.Tokens}
	})
}

// Charged returns what a model has cost on a UTC day.
func (s *Store) Charged(ctx context.Context, model string, day time.Time) (Charge, error) {
	total := Charge{Model: model}
	err := s.row(ctx, `SELECT sum(usd), sum(tokens) FROM spend WHERE day = {day:Date} AND model = {model:String}`,
		params{"day": day.UTC().Format(time.DateOnly), "model": model}, &total.USD, &total.Tokens)
	return total, err
}
