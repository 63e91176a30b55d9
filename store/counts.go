package store

import (
	"context"

	"github.com/tracegrade/tracegrade/trace"
)

// CountTraces counts all that are stored, and those among them that had no root.
func (s *Store) CountTraces(ctx context.Context) (all, partial uint64, err error) {
	kept, err := s.kept(ctx, runSums, trace.Period{}, 0)
	if err == nil {
		err = s.row(ctx, `SELECT sum(n), sumIf(n, partial) FROM `+runSums.only("n").all(`partial`, `true`, kept, params{}), nil, &all, &partial)
	}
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
	kept, err := s.kept(ctx, scoreSums, trace.Period{}, 0)
	if err != nil {
		return nil, err
	}
	return collect(ctx, s, `SELECT scorer, status, sum(n), sumIf(n, status = 'ok' AND NOT pass)
		FROM `+scoreSums.only("n").all(`scorer, status, pass`, `true`, kept, params{})+` GROUP BY ALL`, nil,
		func(c *ScoreCount) []any { return []any{&c.Scorer, (*string)(&c.Status), &c.Count, &c.Failed} })
}
