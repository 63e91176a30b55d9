package store

import (
	"context"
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
