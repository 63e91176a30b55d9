package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// RevisedCaseTraces returns the traces that a dataset's cases stand for and that, after a time, got a
// later revision or a score for one, or whose conversation was scored again, or that were labelled as passing one of some scorers.
func (s *Store) RevisedCaseTraces(ctx context.Context, dataset string, labels []string, after time.Time) ([]string, error) {
	return collect(ctx, s, `
		SELECT DISTINCT trace_id FROM dataset_traces WHERE dataset = {dataset:String} AND trace_id IN (
			SELECT trace_id FROM scores WHERE written > {after:DateTime64(6)} AND revision > 1
			UNION ALL SELECT trace_id FROM traces WHERE assembled > {after:DateTime64(6)} AND revision > 1
			UNION ALL SELECT trace_id FROM labels WHERE written > {after:DateTime64(6)} AND scorer IN {labels:Array(String)} AND passed
			UNION ALL SELECT trace_id FROM traces WHERE session_id IN (
				SELECT session_id FROM scores
				WHERE written > {after:DateTime64(6)} AND level = 'session' AND first_arrived > toDateTime64(0, 6)))`,
		params{"dataset": dataset, "labels": labels, "after": after}, func(id *string) []any { return []any{id} })
}

// ConversationScores returns the sessions' own scores by session, in the order that Scores gives.
func (s *Store) ConversationScores(ctx context.Context, sessionIDs []string) (map[string][]trace.Score, error) {
	conversations, err := s.turnsOf(ctx, sessionIDs)
	if err != nil {
		return nil, err
	}
	var refs []trace.Ref
	sessionOf := map[string]string{}
	for _, c := range conversations {
		for _, turn := range c.Turns {
			refs, sessionOf[turn.TraceID] = append(refs, turn.Ref), c.SessionID
		}
	}
	byRef, err := s.scoresAt(ctx, refs, ` AND level = 'session' ORDER BY scorer, written`, params{})
	scores := map[string][]trace.Score{}
	for ref, list := range byRef {
		scores[sessionOf[ref.TraceID]] = append(scores[sessionOf[ref.TraceID]], list...)
	}
	return scores, err
}
