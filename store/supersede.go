package store

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// SupersedeScores hides scores for good.
func (s *Store) SupersedeScores(ctx context.Context, scores map[trace.Ref][]trace.Score) error {
	var rows []ScoreRow
	for ref, list := range scores {
		for _, score := range list {
			rows = append(rows, ScoreRow{ref, score})
		}
	}
	if len(rows) > 0 {
		defer s.OnScores()
	}
	return insert(ctx, s, "scores (scorer, arrived, trace_id, version, target, rank, superseded)", rows, func(r ScoreRow) []any {
		return []any{r.Scorer, r.Arrived, r.TraceID, r.Version, r.Target, uint64(rankSuperseded), uint8(1)}
	})
}

// SupersedeLateScores hides the scores at refs if their revisions have been replaced. A revision hides
// the scores that it finds, and cannot know of those that were still on their way.
func (s *Store) SupersedeLateScores(ctx context.Context, refs []trace.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	return s.supersedeLate(ctx, atRefs, newRefSet(refs).params())
}

// SupersedeLateScoresSince is SupersedeLateScores for all that were written at or after a time.
func (s *Store) SupersedeLateScoresSince(ctx context.Context, since time.Time) error {
	return s.supersedeLate(ctx, `written >= {since:DateTime64(6)}`, params{"since": since})
}

// supersedeLate leaves alone a conversation's score, which stands until the conversation is decided again.
func (s *Store) supersedeLate(ctx context.Context, where string, p params) error {
	replaced, err := collect(ctx, s, `
		SELECT DISTINCT trace_id, arrived FROM traces
		WHERE superseded AND arrived IN (SELECT arrived FROM scores WHERE NOT superseded AND `+where+`)`, p, refFields)
	if err != nil {
		return err
	}
	for refs := range slices.Chunk(replaced, 2000) {
		late, err := s.scoresAt(ctx, refs, ` AND level != 'session'`, params{})
		if err != nil {
			return err
		}
		if err := s.SupersedeScores(ctx, late); err != nil {
			return err
		}
	}
	return nil
}
