package store

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// Label is a person's answer to a scorer's question about a trace.
type Label struct {
	TraceID string    `json:"trace_id"`
	Scorer  string    `json:"scorer"`
	Passed  bool      `json:"passed"`
	Random  bool      `json:"random" doc:"The trace was chosen at random from those that the scorer scored."`
	Comment string    `json:"comment"`
	Time    time.Time `json:"time"`
}

// WriteLabels stores labels, each in place of any earlier one for its scorer and trace. It sets their time.
func (s *Store) WriteLabels(ctx context.Context, labels []Label) error {
	return insert(ctx, s, "labels (scorer, trace_id, random, passed, comment)", labels, func(l Label) []any {
		return []any{l.Scorer, l.TraceID, l.Random, l.Passed, l.Comment}
	})
}

// currentLabels selects the labels that count among those that match a condition.
func currentLabels(where string) string {
	return `SELECT trace_id, scorer, argMax(passed, written) AS label_passed, max(random) AS label_random,
		argMax(comment, written) AS label_comment, max(written) AS labelled
		FROM labels WHERE ` + where + ` GROUP BY scorer, trace_id`
}

// Labels returns a trace's labels in order of scorer.
func (s *Store) Labels(ctx context.Context, traceID string) ([]Label, error) {
	return collect(ctx, s, currentLabels(`trace_id = {id:String}`)+` ORDER BY scorer`, params{"id": traceID},
		func(l *Label) []any { return []any{&l.TraceID, &l.Scorer, &l.Passed, &l.Random, &l.Comment, &l.Time} })
}

// LabelCounts returns how many traces have a label, by scorer.
func (s *Store) LabelCounts(ctx context.Context) (map[string]int64, error) {
	var counts map[string]int64
	err := s.row(ctx, `SELECT CAST(sumMap(map(toString(scorer), 1)), 'Map(String, Int64)') FROM (SELECT DISTINCT scorer, trace_id FROM labels)`, nil, &counts)
	return counts, err
}

// UnknownTraces counts the ids under which no trace is stored.
func (s *Store) UnknownTraces(ctx context.Context, traceIDs []string) (int, error) {
	unknown := len(traceIDs)
	for ids := range slices.Chunk(traceIDs, labelIDsPerQuery) {
		var known uint64
		err := s.row(ctx, `SELECT uniqExact(trace_id) FROM revisions `+ofTraceIDs+` AND revision > 0`, traceIDParams(ids), &known)
		if err != nil {
			return 0, err
		}
		unknown -= int(known)
	}
	return unknown, nil
}

const labelIDsPerQuery = 2000

// ForgetLabels deletes the labels of traces, with their comments.
func (s *Store) ForgetLabels(ctx context.Context, traceIDs []string) error {
	for ids := range slices.Chunk(traceIDs, labelIDsPerQuery) {
		err := s.exec(ctx, `ALTER TABLE labels DELETE WHERE trace_id IN {ids:Array(String)} SETTINGS mutations_sync = 2`, params{"ids": ids})
		if err != nil {
			return err
		}
	}
	return nil
}

// Pair is a scorer's verdict beside a person's label for the same trace.
type Pair struct {
	TraceID      string  `json:"trace_id"`
	ScorerPassed bool    `json:"scorer_passed"`
	Reason       string  `json:"reason"`
	LabelPassed  bool    `json:"label_passed"`
	Comment      string  `json:"comment"`
	Random       bool    `json:"random"`
	Probability  float64 `json:"probability"`
	Group        string  `json:"-"`
}

// VerdictQuery chooses the verdicts of one version of a scorer.
type VerdictQuery struct {
	trace.Period
	Scope           trace.Scope
	Scorer, Version string
	By              Dimension
	Implicit        bool // see RateQuery
}

func (q VerdictQuery) where(values params) string {
	values["scorer"], values["version"] = q.Scorer, q.Version
	return ` WHERE scorer = {scorer:String} AND version = {version:String} AND target = '' AND status = 'ok' AND ` +
		startsIn(q.Period, values) + scopeInScores(q.Scope, values) + onlyImplicit(q.Implicit, q.Period, values)
}

// Pairs returns the verdicts that have a label, the latest labels first. Reason is set where they disagree.
func (s *Store) Pairs(ctx context.Context, q VerdictQuery) ([]Pair, error) {
	values := params{}
	group, join := q.By.inScores(q.Period, q.Scope, values)
	return collect(ctx, s, `
		SELECT trace_id, scorer_passed, if(scorer_passed = label_passed, '', reason), label_passed, label_comment, label_random, probability, grp
		FROM (
			SELECT trace_id, ifNull(passed, false) AS scorer_passed, reason, probability, `+group+` AS grp
			FROM scores FINAL`+join+q.where(values)+` AND trace_id IN (SELECT trace_id FROM labels WHERE scorer = {scorer:String})
		) AS verdicts
		INNER JOIN (`+currentLabels(`scorer = {scorer:String}`)+`) AS labelled_traces USING (trace_id)
		ORDER BY labelled DESC, trace_id`, values,
		func(p *Pair) []any {
			return []any{&p.TraceID, &p.ScorerPassed, &p.Reason, &p.LabelPassed, &p.Comment, &p.Random, &p.Probability, &p.Group}
		})
}

// ReviewSample returns the next scored traces for the random sample. The order is a hash that has
// nothing to do with the verdict or the sampler's draw. A trace that someone chose to label is not
// passed over, as that would thin the sample of what people find worth labelling.
func (s *Store) ReviewSample(ctx context.Context, q VerdictQuery, limit int) ([]trace.Ref, error) {
	values := params{"limit": limit}
	return collect(ctx, s, `SELECT trace_id, arrived FROM scores FINAL`+q.where(values)+`
		AND trace_id NOT IN (SELECT trace_id FROM labels WHERE scorer = {scorer:String} AND random)
		ORDER BY cityHash64(trace_id) LIMIT {limit:UInt32}`, values,
		func(r *trace.Ref) []any { return []any{&r.TraceID, &r.Arrived} })
}
