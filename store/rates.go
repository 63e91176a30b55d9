package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// RateQuery chooses and groups scores.
type RateQuery struct {
	trace.Period
	Scope trace.Scope
	// Versions maps the scorers to read to a version, or to "" for all of theirs. Nil reads every scorer.
	Versions map[string]string
	By       Dimension
	Step     time.Duration // a group for each step of trace time; zero for none
	// Implicit keeps only the runs that ended with no error and no feedback.
	Implicit bool
}

func (q RateQuery) wants(scorer, version string) bool {
	want, ok := q.Versions[scorer]
	return q.Versions == nil || ok && (want == "" || want == version)
}

// inRate is the condition that every weighted sum over `scores` needs. See trace.Score.OutsideRate.
const inRate = `NOT outside_rate`

// RateKey names one version of a scorer in one group and step.
type RateKey struct {
	Scorer, Version, Group string
	Time                   time.Time // the start of the step; zero without steps
}

// RateSum adds up the scores that share a key, a stratum and an outcome. A score's weight is 1/probability.
type RateSum struct {
	RateKey
	Stratum       string
	Status        trace.Status
	Passed        bool
	NotApplicable bool
	Choice        string // of a judge that has choices

	Count                                 int64
	Weights, WeightSquares, Probabilities float64
	Values, ValueSquares, WeightedValues  float64
	Latest                                time.Time // the start of the latest trace
	FirstArrival, LastArrival             time.Time
}

// readRateSums reads from the table those of a query's sums that also meet a condition.
func (s *Store) readRateSums(ctx context.Context, q RateQuery, where string, values params) ([]RateSum, error) {
	if q.Versions != nil {
		where += ` AND scorer IN {scorers:Array(String)}`
		values["scorers"] = slices.AppendSeq([]string{}, maps.Keys(q.Versions))
	}
	group, join := q.By.inScores(q.Period, q.Scope, values)
	sums, err := collect(ctx, s, `
		SELECT scorer, version, `+group+` AS grp, `+stepStart(q.Step)+` AS step, stratum, status, ifNull(passed, false) AS pass, not_applicable,
			if(judge_model = '', '', label) AS choice,
			toInt64(count()), sum(1 / probability AS w), sum(w * w), sum(probability),
			sum(ifNull(value, 0) AS v), sum(v * v), sum(v * w),
			max(start), min(arrived), max(arrived)
		FROM scores FINAL`+join+`
		WHERE target = '' AND `+inRate+` AND `+where+` AND `+startsIn(q.Period, values)+scopeInScores(q.Scope, values)+onlyImplicit(q.Implicit, q.Period, values)+`
		GROUP BY scorer, version, grp, step, stratum, status, pass, not_applicable, choice`, values,
		func(c *RateSum) []any {
			return []any{
				&c.Scorer, &c.Version, &c.Group, (*stepTime)(&c.Time), &c.Stratum, (*string)(&c.Status), &c.Passed, &c.NotApplicable, &c.Choice,
				&c.Count, &c.Weights, &c.WeightSquares, &c.Probabilities,
				&c.Values, &c.ValueSquares, &c.WeightedValues,
				&c.Latest, &c.FirstArrival, &c.LastArrival,
			}
		})
	return slices.DeleteFunc(sums, func(c RateSum) bool { return !q.wants(c.Scorer, c.Version) }), err
}
