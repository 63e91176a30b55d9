package store

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// Of the rows for one score the highest rank wins: its class, then the time. So a verdict is never
// lost to a replayed decision, and a slow judge cannot bring back a superseded revision.
const (
	rankOK         = 1 << 60
	rankSuperseded = 2 << 60
)

// rankNow is the time in the rank of rows that are about to be written. It comes from the store's
// clock, so that a process whose own is behind can still replace what another wrote.
func (s *Store) rankNow(ctx context.Context, rows int) (uint64, error) {
	if rows == 0 {
		return 0, nil
	}
	now, err := s.Now(ctx)
	return uint64(now.UnixMicro()), err
}

// A column cannot hold the zero time, and has 1970 in its place.
func zeroAsEpoch(t time.Time) time.Time { return time.UnixMicro(max(t.UnixMicro(), 0)) }

func epochAsZero(t time.Time) time.Time {
	if t.UnixMicro() == 0 {
		return time.Time{}
	}
	return t
}

// ScoreRow is a score with the revision that it is for.
type ScoreRow struct {
	trace.Ref
	trace.Score
}

// WriteScores stores decisions and results, each in place of the one before for its scorer, version
// and target.
func (s *Store) WriteScores(ctx context.Context, scored []trace.Scored) error {
	type row struct {
		t *trace.Trace
		s *trace.Score
	}
	var rows []row
	for _, item := range scored {
		for i := range item.Scores {
			rows = append(rows, row{item.Trace, &item.Scores[i]})
		}
	}
	now, err := s.rankNow(ctx, len(rows))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(rows, func(r row) bool { return r.s.Status.IsResult() }) {
		defer s.OnScores()
	}
	return insert(ctx, s, `scores (scorer, arrived, trace_id, version, target, rank, revision, level, start, session_id,
		service, agent, environment, app_version, model, stratum, probability, signals, status, value, passed, label,
		reason, fault, span_id, judge_model, input_tokens, output_tokens, cost_usd, judge,
		not_applicable, outside_rate, undecided, rejudged, due, first_arrived)`,
		rows, func(r row) []any {
			t, score, rank := r.t, r.s, now
			if score.Status == trace.OK {
				rank += rankOK
			} else if score.Undecided {
				rank = 0
			}
			var call trace.JudgeCall
			var callJSON []byte
			if score.Judge != nil {
				call = *score.Judge
				callJSON, _ = json.Marshal(call) // strings and finite numbers
			}
			return []any{
				score.Scorer, t.Arrived, t.TraceID, score.Version, score.Target, rank, uint32(t.Revision), string(score.Level), startColumn(t), t.SessionID,
				t.Service, t.Agent, t.Environment, t.Version, t.Model, score.Stratum, score.Probability, score.Signals, string(score.Status), score.Value, score.Passed, score.Label,
				score.Reason, score.Fault, score.SpanID, call.Model, call.InputTokens, call.OutputTokens, call.CostUSD, callJSON,
				score.NotApplicable, score.OutsideRate, score.Undecided, score.Rejudged, zeroAsEpoch(score.Due), zeroAsEpoch(score.FirstArrived),
			}
		})
}

// Values are scorers' values for one revision. NaN takes a value back.
type Values struct {
	trace.Ref
	ByScorer map[string]float64
}

// WriteValues makes values fields of their traces. Call it before WriteScores: once the scores are
// stored the job counts as done, so a crash in between would leave the fields unwritten.
func (s *Store) WriteValues(ctx context.Context, values []Values) error {
	now, err := s.rankNow(ctx, len(values))
	if err != nil {
		return err
	}
	return insert(ctx, s, "traces (arrived, trace_id, latest)", values, func(v Values) []any {
		latest := make(map[string][]any, len(v.ByScorer))
		for scorer, value := range v.ByScorer {
			latest[scorer] = []any{now, value}
		}
		return []any{v.Arrived, v.TraceID, latest}
	})
}

// Scores returns every decision and result for the revisions at refs, by Ref.Key, in order of scorer
// and then of time, with a trace's own score before its spans'.
func (s *Store) Scores(ctx context.Context, refs []trace.Ref) (map[trace.Ref][]trace.Score, error) {
	return s.scoresAt(ctx, refs, ` ORDER BY scorer, written, target`, params{})
}

// ScoresOfKind is Scores for the session-level scores alone, or for all the others.
func (s *Store) ScoresOfKind(ctx context.Context, refs []trace.Ref, sessions bool) (map[trace.Ref][]trace.Score, error) {
	return s.scoresAt(ctx, refs, ` AND (level = 'session') = {sessions:Bool}`, params{"sessions": sessions})
}

// Pending returns the scorers' decisions for refs that still wait for a result, by Ref.Key.
func (s *Store) Pending(ctx context.Context, scorers []string, refs []trace.Ref) (map[trace.Ref][]trace.Score, error) {
	return s.scoresAt(ctx, refs, ` AND scorer IN {scorers:Array(String)} AND status = 'pending' AND NOT undecided`, params{"scorers": scorers})
}

// Undecided returns the undecided rows, written at or after since, of the shards' oldest revisions that
// have any, by Ref.Key.
func (s *Store) Undecided(ctx context.Context, shards []int, since time.Time, revisions int) (map[trace.Ref][]trace.Score, error) {
	refs, err := collect(ctx, s, `
		SELECT DISTINCT trace_id, arrived FROM scores FINAL
		WHERE written >= {since:DateTime64(6)} AND undecided AND status = 'pending' AND xxh3(trace_id) % {all:UInt8} IN {shards:Array(UInt8)}
		ORDER BY arrived, trace_id LIMIT {limit:UInt32}`,
		params{"since": since, "all": Shards, "shards": shards, "limit": revisions}, refFields)
	if err != nil {
		return nil, err
	}
	return s.scoresAt(ctx, refs, ` AND undecided AND status = 'pending'`, params{})
}

func (s *Store) scoresAt(ctx context.Context, refs []trace.Ref, rest string, p params) (map[trace.Ref][]trace.Score, error) {
	scores := make(map[trace.Ref][]trace.Score, len(refs))
	if len(refs) == 0 {
		return scores, nil
	}
	at := newRefSet(refs)
	for name, value := range at.params() {
		p[name] = value
	}
	rows, err := s.scoreRows(ctx, `WHERE `+atRefs+rest+byKeyOnly, p)
	for _, row := range rows {
		if at.has(row.Ref) {
			scores[row.Key()] = append(scores[row.Key()], row.Score)
		}
	}
	return scores, err
}

// ScoreQuery chooses results by when they were written.
type ScoreQuery struct {
	Scorers []string  // none means all
	Failed  bool      // only traces' own scores that did not pass
	After   time.Time // exclusive
	Until   time.Time // inclusive
	Limit   int       // passed only to finish the rows of one instant
}

// ScoresSince returns results in the order they were written, so that the last one's ScoredAt is the
// next After. More may yet appear among those of the last Lateness.
func (s *Store) ScoresSince(ctx context.Context, q ScoreQuery) ([]ScoreRow, error) {
	where := `WHERE written > {after:DateTime64(6)} AND written <= {until:DateTime64(6)} AND status IN ('ok', 'skipped', 'error')`
	if len(q.Scorers) > 0 {
		where += ` AND scorer IN {scorers:Array(String)}`
	}
	if q.Failed {
		where += ` AND target = '' AND NOT passed`
	}
	return s.scoreRows(ctx, where+` ORDER BY written LIMIT {limit:UInt32} WITH TIES`,
		params{"after": q.After, "until": q.Until, "scorers": q.Scorers, "limit": q.Limit})
}

// scoreRows reads whole current scores. rest is the query from WHERE on.
func (s *Store) scoreRows(ctx context.Context, rest string, p params) ([]ScoreRow, error) {
	type scanned struct {
		ScoreRow
		judge string
	}
	found, err := collect(ctx, s, `
		SELECT trace_id, arrived, scorer, version, level, target, status, value, passed, label, reason, fault, span_id,
			stratum, probability, signals, written, judge, not_applicable, outside_rate, undecided, rejudged, due, first_arrived
		FROM scores FINAL `+rest, p,
		func(r *scanned) []any {
			return []any{
				&r.TraceID, &r.Arrived, &r.Scorer, &r.Version, (*string)(&r.Level), &r.Target, (*string)(&r.Status), &r.Value, &r.Passed, &r.Label, &r.Reason, &r.Fault, &r.SpanID,
				&r.Stratum, &r.Probability, &r.Signals, &r.ScoredAt, &r.judge,
				&r.NotApplicable, &r.OutsideRate, &r.Undecided, &r.Rejudged, &r.Due, &r.FirstArrived,
			}
		})
	if err != nil {
		return nil, err
	}
	rows := make([]ScoreRow, len(found))
	for i, r := range found {
		if r.judge != "" {
			if err := json.Unmarshal([]byte(r.judge), &r.Judge); err != nil {
				return nil, err
			}
		}
		r.Due, r.FirstArrived = epochAsZero(r.Due), epochAsZero(r.FirstArrived)
		rows[i] = r.ScoreRow
	}
	return rows, nil
}
