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

func (r RateSum) step() time.Time { return r.Time }

// sharesArrivals reports whether some of a sum's scores may have arrived in a change's range.
func sharesArrivals(ch change, sum RateSum) bool {
	return !sum.LastArrival.Before(ch.first) && !sum.FirstArrival.After(ch.last)
}

// scoreSums adds up the rows of `scores` that stand for a trace.
var scoreSums = daySums{
	table: "score_sums", source: "scores", where: `target = ''`,
	with:   `ifNull(passed, false) AS pass, if(judge_model = '', '', label) AS choice, 1 / probability AS w, ifNull(value, 0) AS v`,
	lookup: lookup{"implicit", ofImplicitRun},
	keys: []string{
		"service", "agent", "environment", "app_version", "model",
		"scorer", "version", "stratum", "status", "pass", "not_applicable", "outside_rate", "choice", "implicit",
	},
	sums: []namedSum{
		{"n", `count()`}, {"weights", `sum(w)`}, {"weight_squares", `sum(w * w)`}, {"probabilities", `sum(probability)`},
		{"value_sum", `sum(v)`}, {"value_squares", `sum(v * v)`}, {"weighted_values", `sum(v * w)`},
		{"last_start", `max(start)`}, {"first_arrival", `min(arrived)`}, {"last_arrival", `max(arrived)`},
	},
}

// scoreChanges is the changesQuery of `scores`. Rows that hide others are gathered by the hour.
const scoreChanges = `
	SELECT toBool(superseded) AS hides, toUInt32(if(hides, toStartOfHour(arrived), toStartOfMinute(start))) AS minute, min(arrived), max(arrived)
	FROM scores WHERE written > {after:DateTime64(6)} GROUP BY hides, minute`

// cachedRateStep returns the step in which sums are cached that add up to a query's, so that a few serve all.
// An odd one such as 61m has none: it would take a sum for every minute of a long period.
func cachedRateStep(step time.Duration) (cached time.Duration, ok bool) {
	if step%time.Hour == 0 {
		return time.Hour, true
	}
	for _, cached := range []time.Duration{5 * time.Minute, time.Minute} {
		if step%cached == 0 && step/cached <= 6 {
			return cached, true
		}
	}
	return 0, false
}

// RateSums returns the sums from which a query's rates are estimated, in no order. Several may share a
// key, a stratum and an outcome.
func (s *Store) RateSums(ctx context.Context, q RateQuery) ([]RateSum, error) {
	step, ok := cachedRateStep(q.Step)
	if !ok || q.Implicit || !q.By.copied() {
		return s.readRateSums(ctx, q, `true`)
	}
	key := cacheKey{q.By, q.Scope, step}
	if _, ok := wholeSteps(q.Period, key.step); !ok {
		return s.readRateSums(ctx, q, `true`)
	}
	sums, err := s.rates.sums(ctx, s, key, q.Period)
	sums = slices.DeleteFunc(sums, func(sum RateSum) bool { return !q.wants(sum.Scorer, sum.Version) })
	for i := range sums {
		sums[i].Time = startOfStep(sums[i].Time, q.Step)
	}
	return sums, err
}

func (s *Store) readAllRateSums(ctx context.Context, key cacheKey, p trace.Period, where string) ([]RateSum, error) {
	return s.readRateSums(ctx, RateQuery{Period: p, Scope: key.scope, By: key.by, Step: key.step}, where)
}

// readRateSums reads from the tables those of a query's sums that also meet a condition on `start`.
func (s *Store) readRateSums(ctx context.Context, q RateQuery, where string) (sums []RateSum, err error) {
	values := params{}
	if q.Versions != nil {
		where += ` AND scorer IN {scorers:Array(String)}`
		values["scorers"] = slices.AppendSeq([]string{}, maps.Keys(q.Versions))
	}
	where += ` AND ` + inRate + scopeInScores(q.Scope, values) + andIf(q.Implicit, `implicit`)
	kept, err := s.kept(ctx, scoreSums, q.Period, q.Step)
	if err != nil {
		return nil, err
	}
	if q.By.copied() {
		sums, err = s.addUpRates(ctx, scoreSums.all(q.keys(q.By.inScores()), where, kept, values), overNarrowRows, values)
	} else {
		sums, err = s.joinedRateSums(ctx, q, kept, where, values)
	}
	return slices.DeleteFunc(sums, func(c RateSum) bool { return !q.wants(c.Scorer, c.Version) }), err
}

// keys are the columns that tell one RateSum from another.
func (q RateQuery) keys(group string) string {
	return `scorer, version, ` + group + ` AS grp, ` + stepStart(q.Step) + ` AS step, stratum, status, pass, not_applicable, choice`
}

// addUpRates reads a subquery of scoreSums that has a RateQuery's keys.
func (s *Store) addUpRates(ctx context.Context, from, settings string, values params) ([]RateSum, error) {
	return collect(ctx, s, `
		SELECT scorer, version, grp, step, stratum, status, pass, not_applicable, choice,
			toInt64(sum(n)), sum(weights), sum(weight_squares), sum(probabilities), sum(value_sum), sum(value_squares), sum(weighted_values),
			max(last_start), min(first_arrival), max(last_arrival)
		FROM `+from+` GROUP BY ALL`+settings, values,
		func(c *RateSum) []any {
			return []any{
				&c.Scorer, &c.Version, &c.Group, (*stepTime)(&c.Time), &c.Stratum, (*string)(&c.Status), &c.Passed, &c.NotApplicable, &c.Choice,
				&c.Count, &c.Weights, &c.WeightSquares, &c.Probabilities,
				&c.Values, &c.ValueSquares, &c.WeightedValues,
				&c.Latest, &c.FirstArrival, &c.LastArrival,
			}
		})
}
