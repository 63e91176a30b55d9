package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// Backlog is what waits for a decision or a result from one version of a scorer.
type Backlog struct {
	Scorer, Version string
	Count           uint64
	Undecided       uint64
	Arrived         time.Time // of the oldest trace
	Written         time.Time // of the oldest decision
	Ready           time.Time // the same, but of a pick that is held back it is when that is due
}

// Backlogs looks among the scores written at or after since.
func (s *Store) Backlogs(ctx context.Context, since time.Time) ([]Backlog, error) {
	return collect(ctx, s, `
		SELECT scorer, version, count(), countIf(undecided), min(arrived), min(written), min(greatest(written, due)) FROM scores FINAL
		WHERE written >= {since:DateTime64(6)} AND status = 'pending' GROUP BY scorer, version ORDER BY scorer, version`,
		params{"since": since}, func(b *Backlog) []any {
			return []any{&b.Scorer, &b.Version, &b.Count, &b.Undecided, &b.Arrived, &b.Written, &b.Ready}
		})
}

// Waiting returns up to limit of the revisions, oldest first, for which a version of a scorer has a pick
// that is due and was written in [from, before).
func (s *Store) Waiting(ctx context.Context, scorer, version string, from, before time.Time, limit int) ([]trace.Ref, error) {
	return collect(ctx, s, `
		SELECT trace_id, arrived FROM scores FINAL
		WHERE scorer = {scorer:String} AND version = {version:String} AND written >= {from:DateTime64(6)} AND written < {before:DateTime64(6)}
			AND status = 'pending' AND NOT undecided AND due <= now64(6)
		ORDER BY arrived LIMIT {limit:UInt32}`,
		params{"scorer": scorer, "version": version, "from": from, "before": before, "limit": limit}, refFields)
}

// MarkQueued writes a scorer's pending decisions again, to record when they were last published.
// Their rank stays, so a result that has just been written still wins.
func (s *Store) MarkQueued(ctx context.Context, scorer, version string, refs []trace.Ref) error {
	p := newRefSet(refs).params()
	p["scorer"], p["version"] = scorer, version
	return s.exec(ctx, `
		INSERT INTO scores SELECT * REPLACE (now64(6) AS written) FROM scores FINAL
		WHERE scorer = {scorer:String} AND version = {version:String} AND status = 'pending' AND `+atRefs, p)
}

// skipPending lacks its last condition and a closing parenthesis.
const skipPending = `
	INSERT INTO scores SELECT * REPLACE (now64(6) AS written, rank + 1 AS rank, 'skipped' AS status, {reason:String} AS reason, false AS undecided)
	FROM (SELECT * FROM scores FINAL WHERE status = 'pending' AND `

// SkipPending gives every pending decision of a scorer, written before a time, the result "skipped".
func (s *Store) SkipPending(ctx context.Context, scorer string, before time.Time, reason string) error {
	return s.exec(ctx, skipPending+`scorer = {scorer:String} AND written < {before:DateTime64(6)})`,
		params{"scorer": scorer, "before": before, "reason": reason})
}

// ErrorQuery chooses among the scores that ended in an error. Empty fields match all.
type ErrorQuery struct {
	Scorer  string
	TraceID string
	Skipped bool // those that were skipped, instead
}

const matchingErrors = `WHERE status = {status:String} AND target = ''
	AND ({scorer:String} = '' OR scorer = {scorer:String}) AND ({trace_id:String} = '' OR trace_id = {trace_id:String})`

func (q ErrorQuery) params() params {
	status := trace.Errored
	if q.Skipped {
		status = trace.Skipped
	}
	return params{"status": string(status), "scorer": q.Scorer, "trace_id": q.TraceID}
}

// Errors returns a page of the matching scores, newest trace first.
func (s *Store) Errors(ctx context.Context, q ErrorQuery, offset, limit int) ([]ScoreRow, error) {
	p := q.params()
	p["offset"], p["limit"] = offset, limit
	// The inner query keeps FINAL to the few granules that hold an error.
	return s.scoreRows(ctx, matchingErrors+`
		AND (scorer, arrived) IN (SELECT scorer, arrived FROM scores `+matchingErrors+`)
		ORDER BY arrived DESC, trace_id, scorer, version LIMIT {limit:UInt32} OFFSET {offset:UInt64}`, p)
}

// RetryErrors makes the matching scores pending again, and returns the revisions that they are for, by version.
func (s *Store) RetryErrors(ctx context.Context, q ErrorQuery) (map[string][]trace.Ref, error) {
	rows, err := collect(ctx, s, `SELECT DISTINCT version, trace_id, arrived FROM scores FINAL `+matchingErrors, q.params(),
		func(r *keyed[trace.Ref]) []any { return []any{&r.key, &r.item.TraceID, &r.item.Arrived} })
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return grouped(rows), s.exec(ctx, `
		INSERT INTO scores SELECT * REPLACE (now64(6) AS written, rank + 1 AS rank, 'pending' AS status, '' AS reason, '' AS judge, false AS not_applicable)
		FROM (SELECT * FROM scores FINAL `+matchingErrors+`)`, q.params())
}

// Pause is why a lane's workers last stopped, and when they were to try again.
type Pause struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

const pausePrefix = "pause/"

// SetPause lets other processes see why a lane is not moving.
func (s *Store) SetPause(ctx context.Context, lane string, pause Pause) error {
	return s.SetState(ctx, pausePrefix+lane, pause)
}

// Pause returns a lane's latest pause, which may be over.
func (s *Store) Pause(ctx context.Context, lane string) (pause Pause, err error) {
	err = s.State(ctx, pausePrefix+lane, &pause)
	return pause, err
}
