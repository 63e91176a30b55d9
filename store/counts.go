package store

import (
	"context"

	"github.com/tracegrade/tracegrade/trace"
)

// CountTraces counts all that are stored, and those among them that had no root.
func (s *Store) CountTraces(ctx context.Context) (all, partial uint64, err error) {
	err = s.row(ctx, `SELECT count(), countIf(partial) FROM scored_traces`, nil, &all, &partial)
	return all, partial, err
}

// ScoreCount is how many traces have a status for a scorer, in any of its versions.
type ScoreCount struct {
	Scorer string
	Status trace.Status
	Count  uint64
	Failed uint64
}

// CountScores counts all that are stored.
func (s *Store) CountScores(ctx context.Context) ([]ScoreCount, error) {
	return collect(ctx, s, `SELECT scorer, status, count(), countIf(NOT passed) FROM scores FINAL WHERE target = '' GROUP BY ALL`, nil,
		func(c *ScoreCount) []any { return []any{&c.Scorer, (*string)(&c.Status), &c.Count, &c.Failed} })
}
