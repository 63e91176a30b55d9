package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// ScoreWrite is one insert into `scores`: the rows that share a time stamp.
type ScoreWrite struct {
	At                        time.Time
	Rows                      uint64
	firstArrival, lastArrival time.Time
}

// ScoreWrites returns the first writes from a time on, in order.
func (s *Store) ScoreWrites(ctx context.Context, from time.Time, limit int) ([]ScoreWrite, error) {
	return collect(ctx, s, `
		SELECT written, count(), min(arrived), max(arrived) FROM scores WHERE written >= {from:DateTime64(6)}
		GROUP BY written ORDER BY written LIMIT {limit:UInt32}`,
		params{"from": from, "limit": limit},
		func(w *ScoreWrite) []any { return []any{&w.At, &w.Rows, &w.firstArrival, &w.lastArrival} })
}

// ScoreKey names one version of a scorer on one revision of a trace.
type ScoreKey struct {
	trace.Ref
	Scorer, Version string
}

// ChangedFailures returns the scores that some writes made fail, or that failed before and were written
// again, in the order of storage. writes must be in order, and not empty.
func (s *Store) ChangedFailures(ctx context.Context, writes []ScoreWrite) ([]ScoreKey, error) {
	var stamps []time.Time
	first, last := writes[0].firstArrival, writes[0].lastArrival
	for _, w := range writes {
		stamps = append(stamps, w.At)
		if w.firstArrival.Before(first) {
			first = w.firstArrival
		}
		if w.lastArrival.After(last) {
			last = w.lastArrival
		}
	}
	const arrivedThen = `arrived BETWEEN {first:DateTime64(6)} AND {last:DateTime64(6)}`
	keys, err := collect(ctx, s, `
		SELECT DISTINCT arrived, trace_id, scorer, version FROM scores
		WHERE `+arrivedThen+` AND written IN {stamps:Array(DateTime64(6))} AND target = '' AND (NOT ifNull(passed, true)
			OR (arrived, trace_id, scorer) IN (SELECT arrived, trace_id, scorer FROM failures WHERE `+arrivedThen+`))
		ORDER BY arrived, trace_id`,
		params{"stamps": stamps, "first": first, "last": last},
		func(k *ScoreKey) []any { return []any{&k.Arrived, &k.TraceID, &k.Scorer, &k.Version} })
	for i := range keys {
		keys[i].Ref = keys[i].Key()
	}
	return keys, err
}

// Form is what is left of a failure once its particulars are taken out. Failures of one form are one problem.
type Form struct {
	ID, Message, Tool string
	FromJudge         bool
}

// Failure is a score that did not pass.
type Failure struct {
	trace.Ref
	Score trace.Score
	Form  Form

	scope               trace.Scope
	start, firstArrived time.Time
	outsideRate         bool
}

// FailingScores returns those of some scores that now fail, with no Form yet.
func (s *Store) FailingScores(ctx context.Context, keys []ScoreKey) (map[ScoreKey]*Failure, error) {
	refs, wanted := make([]trace.Ref, len(keys)), make(map[ScoreKey]bool, len(keys))
	for i, key := range keys {
		refs[i], wanted[key] = key.Ref, true
	}
	rows, err := collect(ctx, s, `
		SELECT trace_id, arrived, scorer, version, level, label, reason, fault, span_id, stratum, probability, written,
			service, environment, agent, model, app_version, start, if(first_arrived > 0, first_arrived, arrived), outside_rate
		FROM scores FINAL WHERE `+atRefs+` AND target = '' AND status = 'ok' AND NOT passed`+byKeyOnly, newRefSet(refs).params(),
		func(f *Failure) []any {
			score, scope := &f.Score, &f.scope
			return []any{
				&f.TraceID, &f.Arrived, &score.Scorer, &score.Version, (*string)(&score.Level), &score.Label, &score.Reason, &score.Fault,
				&score.SpanID, &score.Stratum, &score.Probability, &score.ScoredAt,
				&scope.Service, &scope.Environment, &scope.Agent, &scope.Model, &scope.Version, &f.start, &f.firstArrived, &f.outsideRate,
			}
		})
	failing := make(map[ScoreKey]*Failure, len(rows))
	for i, f := range rows {
		if key := (ScoreKey{f.Key(), f.Score.Scorer, f.Score.Version}); wanted[key] {
			failing[key] = &rows[i]
		}
	}
	return failing, err
}

// WriteFailures records, for each key, its failure or that it has none. readAt is the store's time before
// the scores were read, so that of two processes at the same work the one that saw more wins.
func (s *Store) WriteFailures(ctx context.Context, keys []ScoreKey, failing map[ScoreKey]*Failure, readAt time.Time) error {
	return insert(ctx, s, `failures (arrived, trace_id, scorer, version, read_at, gone, form, message, from_judge, tool, span_id, level,
		first_arrived, start, service, environment, agent, model, app_version, stratum, probability, outside_rate)`,
		keys, func(key ScoreKey) []any {
			f, gone := failing[key], uint8(0)
			if f == nil {
				f, gone = &Failure{start: key.Arrived, firstArrived: key.Arrived}, 1
			}
			return []any{
				key.Arrived, key.TraceID, key.Scorer, key.Version, readAt, gone, f.Form.ID, f.Form.Message, f.Form.FromJudge, f.Form.Tool,
				f.Score.SpanID, string(f.Score.Level), f.firstArrived, f.start,
				f.scope.Service, f.scope.Environment, f.scope.Agent, f.scope.Model, f.scope.Version, f.Score.Stratum, f.Score.Probability, f.outsideRate,
			}
		})
}
