package store

import (
	"context"
	"fmt"

	"github.com/tracegrade/tracegrade/trace"
)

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
	// Disputed means that people disagree, and that the label is only the first of theirs. It is still a
	// fair draw for correcting a rate, where leaving the hard traces out would not be.
	Disputed bool `json:"-"`
}

// VerdictQuery chooses the verdicts of one version of a scorer.
type VerdictQuery struct {
	trace.Period
	Scope           trace.Scope
	Scorer, Version string
	By              Dimension
	Implicit        bool // for Pairs; see RateQuery
}

func (q VerdictQuery) where(values params) string {
	values["scorer"], values["version"] = q.Scorer, q.Version
	return ` WHERE scorer = {scorer:String} AND version = {version:String} AND target = '' AND status = 'ok' AND ` +
		startsIn(q.Period, values) + scopeInScores(q.Scope, values)
}

// Pairs returns the verdicts that have a label, the latest labels first. Reason is set where they disagree.
func (s *Store) Pairs(ctx context.Context, q VerdictQuery) ([]Pair, error) {
	// Finding the groups reads every trace of the period.
	if counts, err := s.LabelCounts(ctx); err != nil || counts[q.Scorer] == 0 {
		return nil, err
	}
	groups, err := s.groupingBy(ctx, q.By, q.Period, q.Scope)
	if err != nil {
		return nil, err
	}
	values := params{}
	const labelled = `trace_id IN (SELECT trace_id FROM labels WHERE scorer = {scorer:String})`
	group, join := groups.inScores(labelled, values)
	return collect(ctx, s, `
		SELECT trace_id, scorer_passed, if(scorer_passed = label_passed, '', reason), label_passed, label_comment, label_random, probability, grp, disputed
		FROM (
			SELECT trace_id, ifNull(passed, false) AS scorer_passed, reason, probability, `+group+` AS grp
			FROM scores FINAL`+join+q.where(values)+` AND `+labelled+andIf(q.Implicit, fmt.Sprintf(ofImplicitRun, labelled))+`
		) AS verdicts
		INNER JOIN (`+traceLabels(`scorer = {scorer:String}`)+`) AS labelled_traces USING (trace_id)
		ORDER BY labelled DESC, trace_id`, values,
		func(p *Pair) []any {
			return []any{&p.TraceID, &p.ScorerPassed, &p.Reason, &p.LabelPassed, &p.Comment, &p.Random, &p.Probability, &p.Group, &p.Disputed}
		})
}

// ReviewSample returns the next scored traces for the random sample. The order is a hash that has
// nothing to do with the verdict or the sampler's draw. A trace that someone chose to label is not
// passed over, as that would thin the sample of what people find worth labelling.
func (s *Store) ReviewSample(ctx context.Context, q VerdictQuery, limit int) ([]trace.Ref, error) {
	return s.inReviewOrder(ctx, q, `NOT IN (SELECT trace_id FROM labels WHERE scorer = {scorer:String} AND random) AND `+inRate, params{"limit": limit})
}

// Unlabelled returns scored traces that nobody has labelled, in the order of ReviewSample.
func (s *Store) Unlabelled(ctx context.Context, q VerdictQuery, limit int) ([]trace.Ref, error) {
	return s.inReviewOrder(ctx, q, `NOT IN (SELECT trace_id FROM labels WHERE scorer = {scorer:String})`, params{"limit": limit})
}

// LabelledByOneOther returns scored traces that have one person's label, other than the author's, in the order of ReviewSample.
func (s *Store) LabelledByOneOther(ctx context.Context, q VerdictQuery, author string, limit int) ([]trace.Ref, error) {
	return s.inReviewOrder(ctx, q, `IN (SELECT trace_id FROM (`+ownLabels(`scorer = {scorer:String}`)+`)
		GROUP BY trace_id HAVING count() = 1 AND any(person) != {author:String})`, params{"limit": limit, "author": author})
}

func (s *Store) inReviewOrder(ctx context.Context, q VerdictQuery, idIs string, values params) ([]trace.Ref, error) {
	// Left to itself, the engine tests the ids of every scorer's rows first.
	return collect(ctx, s, `SELECT trace_id, arrived FROM scores FINAL PREWHERE scorer = {scorer:String}`+q.where(values)+` AND trace_id `+idIs+`
		ORDER BY cityHash64(trace_id) LIMIT {limit:UInt32}`+overNarrowRows, values, refFields)
}

// Overlap counts the traces that two people have both labelled for a scorer, by what each said.
type Overlap struct {
	First, Second                                       string
	BothPass, BothFail, OnlyFirstFails, OnlySecondFails int64
}

// Overlaps returns one for each two people who have labelled the same trace. Settlements are no part of it.
func (s *Store) Overlaps(ctx context.Context, scorer string) ([]Overlap, error) {
	own := `(` + ownLabels(`scorer = {scorer:String} AND NOT settles`) + `)`
	return collect(ctx, s, `SELECT a.person, b.person,
			toInt64(countIf(a.own_passed AND b.own_passed)), toInt64(countIf(NOT a.own_passed AND NOT b.own_passed)),
			toInt64(countIf(NOT a.own_passed AND b.own_passed)), toInt64(countIf(a.own_passed AND NOT b.own_passed))
		FROM `+own+` AS a INNER JOIN `+own+` AS b USING (trace_id)
		WHERE a.person < b.person GROUP BY a.person, b.person ORDER BY a.person, b.person`, params{"scorer": scorer},
		func(o *Overlap) []any {
			return []any{&o.First, &o.Second, &o.BothPass, &o.BothFail, &o.OnlyFirstFails, &o.OnlySecondFails}
		})
}

// CountDisputed counts the traces on which people disagree about a scorer's question, and that nobody has settled.
func (s *Store) CountDisputed(ctx context.Context, scorer string) (count int64, err error) {
	err = s.row(ctx, `SELECT toInt64(countIf(disputed)) FROM (`+traceLabels(`scorer = {scorer:String}`)+`)`, params{"scorer": scorer}, &count)
	return count, err
}
