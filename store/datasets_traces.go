package store

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// Watch names the writes after which a trace may have to be promoted.
type Watch struct {
	Failed   []string // a failure of one of these scorers
	Scored   []string // any verdict of one of these
	Feedback []string // a revision with feedback under one of these names
	Labels   []string // a failing label for one of these scorers, or a revision that has one
	Any      bool     // every revision
}

// Trigger is a revision that something was written about, and when.
type Trigger struct {
	trace.Ref
	Written time.Time
}

// Triggers returns those written in (after, until], in the order they were written. It passes limit only
// to finish the rows of one instant.
func (s *Store) Triggers(ctx context.Context, t Watch, after, until time.Time, limit int) ([]Trigger, error) {
	from := func(table, written string) string {
		return `SELECT trace_id, arrived, CAST(` + written + `, 'DateTime64(6)') AS at FROM ` + table + ` FINAL
			WHERE ` + written + ` > {after:DateTime64(6)} AND ` + written + ` <= {until:DateTime64(6)}`
	}
	query := from("scores", "written") + ` AND scorer IN {watched:Array(String)} AND target = '' AND status = 'ok'
		AND (NOT passed OR scorer IN {scored:Array(String)})`
	// What was left out of a problem may have room once it is grouped, split or no longer muted.
	const inWindow = ` FINAL WHERE written > {after:DateTime64(6)} AND written <= {until:DateTime64(6)}`
	query += ` UNION ALL (SELECT trace_id, arrived, CAST(written, 'DateTime64(6)') AS at
		FROM failures FINAL INNER JOIN (SELECT form, written FROM problem_forms` + inWindow + `) AS placed USING (form)
		WHERE scorer IN {watched:Array(String)} AND (SELECT count() FROM problem_forms` + inWindow + `) > 0
		ORDER BY arrived DESC LIMIT 200 BY form)`
	if revisions := ` UNION ALL ` + from("traces", "assembled") + ` AND revision > 0 AND NOT superseded`; t.Any {
		query += revisions
	} else if len(t.Feedback) > 0 {
		query += revisions + ` AND hasAny(mapKeys(feedback), {feedback:Array(String)})`
	}
	if len(t.Labels) > 0 {
		const failing = `FROM labels WHERE scorer IN {labels:Array(String)} AND NOT passed`
		query += ` UNION ALL ` + from("traces", "assembled") + ` AND revision > 0 AND NOT superseded AND trace_id IN (SELECT trace_id ` + failing + `)
			UNION ALL SELECT trace_id, arrived, CAST(written, 'DateTime64(6)') AS at
			FROM (SELECT trace_id, max(arrived) AS arrived FROM revisions
				WHERE id_hash IN (SELECT xxh3(trace_id) ` + failing + ` AND written > {after:DateTime64(6)}) AND revision > 0 GROUP BY trace_id) AS latest
			INNER JOIN (SELECT trace_id, written ` + failing + ` AND written > {after:DateTime64(6)} AND written <= {until:DateTime64(6)}) AS labelled USING (trace_id)`
	}
	p := params{
		"after": after, "until": until, "watched": slices.Concat(t.Failed, t.Scored), "scored": t.Scored, "feedback": t.Feedback, "labels": t.Labels, "limit": limit,
	}
	return collect(ctx, s, `SELECT trace_id, arrived, at FROM (`+query+`) ORDER BY at LIMIT {limit:UInt32} WITH TIES`, p,
		func(t *Trigger) []any { return []any{&t.TraceID, &t.Arrived, &t.Written} })
}

// FailingLabels returns the labels that count and say fail, for some scorers and traces. They have no Author.
func (s *Store) FailingLabels(ctx context.Context, scorers, traceIDs []string) ([]Label, error) {
	labels := currentLabels(`scorer IN {scorers:Array(String)} AND trace_id IN {ids:Array(String)}`)
	return collect(ctx, s, `SELECT trace_id, scorer, label_comment, labelled FROM (`+labels+`) WHERE NOT label_passed ORDER BY scorer`,
		params{"scorers": scorers, "ids": traceIDs}, func(l *Label) []any { return []any{&l.TraceID, &l.Scorer, &l.Comment, &l.Time} })
}

// CaseTrace says that a case stands for a trace.
type CaseTrace struct {
	Dataset string `json:"dataset"`
	CaseID  string `json:"case_id"`
	TraceID string `json:"trace_id"`
}

// CaseOrigin is a CaseTrace with whose trace it is.
type CaseOrigin struct {
	CaseTrace
	SessionID, UserID string
	Withdrawn         bool // its failure was revised away, and it no longer counts
}

// WriteCaseTraces records which cases traces belong to. Writing one again changes no count.
func (s *Store) WriteCaseTraces(ctx context.Context, links []CaseOrigin) error {
	return insert(ctx, s, "dataset_traces (dataset, case_id, trace_id, session, user, withdrawn)", links, func(l CaseOrigin) []any {
		session, user := sha256.Sum256([]byte(l.TraceID+l.SessionID)), sha256.Sum256([]byte(l.TraceID+l.UserID))
		return []any{l.Dataset, l.CaseID, l.TraceID, session[:], user[:], l.Withdrawn}
	})
}

// PromotedTraceIDs returns the traces of a session or a user that cases stand for, even expired ones.
func (s *Store) PromotedTraceIDs(ctx context.Context, sessionID, userID string) ([]string, error) {
	return collect(ctx, s, `SELECT DISTINCT trace_id FROM dataset_traces
		WHERE ({session:String} != '' AND session = SHA256(concat(trace_id, {session:String})))
			OR ({user:String} != '' AND user = SHA256(concat(trace_id, {user:String})))`,
		params{"session": sessionID, "user": userID}, func(id *string) []any { return []any{id} })
}

// CaseIDs returns the case that each trace belongs to in a dataset, by trace.
func (s *Store) CaseIDs(ctx context.Context, dataset string, traceIDs []string) (map[string]string, error) {
	return lookUp[string](ctx, s, `SELECT trace_id, min(case_id) FROM dataset_traces
		WHERE dataset = {dataset:String} AND trace_id IN {ids:Array(String)} GROUP BY trace_id`, params{"dataset": dataset}, traceIDs)
}

// CaseCounts returns how many distinct traces each case stands for, by case.
func (s *Store) CaseCounts(ctx context.Context, dataset string, caseIDs []string) (map[string]int64, error) {
	return lookUp[int64](ctx, s, `SELECT case_id, toInt64(count()) FROM dataset_traces FINAL
		WHERE dataset = {dataset:String} AND case_id IN {ids:Array(String)} AND NOT withdrawn GROUP BY case_id`, params{"dataset": dataset}, caseIDs)
}

// TracesOfCase returns up to limit of a case's traces whose ids come after one, by id.
func (s *Store) TracesOfCase(ctx context.Context, dataset, caseID, after string, limit int) ([]CaseTrace, error) {
	return s.caseTraces(ctx, `dataset = {dataset:String} AND case_id = {id:String} AND trace_id > {after:String} ORDER BY trace_id LIMIT {limit:UInt32}`,
		params{"dataset": dataset, "id": caseID, "after": after, "limit": limit})
}

// CasesOfTrace returns a trace's case in each dataset that took it, whatever became of the case.
func (s *Store) CasesOfTrace(ctx context.Context, traceID string) ([]CaseTrace, error) {
	return s.caseTraces(ctx, `trace_id = {id:String} ORDER BY dataset`, params{"id": traceID})
}

func (s *Store) caseTraces(ctx context.Context, where string, p params) ([]CaseTrace, error) {
	return collect(ctx, s, `SELECT DISTINCT dataset, case_id, trace_id FROM dataset_traces FINAL WHERE NOT withdrawn AND `+where, p,
		func(l *CaseTrace) []any { return []any{&l.Dataset, &l.CaseID, &l.TraceID} })
}
