package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/trace"
)

// RateQuery chooses and groups scores.
type RateQuery struct {
	trace.Period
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

// Rate is the estimate for one version of a scorer in one group and step.
type Rate struct {
	Scorer, Version, Group string
	Time                   time.Time
	stats.Estimate
	Filtered int64     // traces that `when` left out
	Latest   time.Time // the start of the latest trace
	Strata   []Stratum // the likeliest to be picked first
	Spend    Spend

	cells []rateCell
}

// Stratum is one stratum's part of a Rate.
type Stratum struct {
	Name        string  `json:"name"`
	Probability float64 `json:"probability" doc:"The mean over its eligible traces."`
	stats.Estimate
}

// Spend is what a judge's current results took.
type Spend struct {
	Tokens  int64   `json:"tokens"`
	CostUSD float64 `json:"cost_usd" doc:"Leaves out calls to a model with no price."`
}

// Rates returns weighted estimates in order of scorer, version, group and time.
func (s *Store) Rates(ctx context.Context, q RateQuery) ([]Rate, error) {
	cells, err := s.rates.cells(ctx, s, q)
	if err != nil {
		return nil, err
	}
	return foldCells(cells, q.Step), nil
}

// Totals sums what Rates returned over its groups and steps.
func Totals(rates []Rate) []Rate {
	var cells []rateCell
	for _, r := range rates {
		for _, c := range r.cells {
			c.group = ""
			cells = append(cells, c)
		}
	}
	return foldCells(cells, 0)
}

// rateCell sums the scores that share a key, a stratum and an outcome.
type rateCell struct {
	rateKey
	stratum string
	status  trace.Status
	passed  bool

	weights                              stats.Weights
	probabilities                        float64
	values, valueSquares, weightedValues float64
	spend                                Spend
	latest                               time.Time
	firstArrival, lastArrival            time.Time
}

type rateKey struct {
	scorer, version, group string
	step                   uint32
}

// rateCells reads from the table those of a query's cells that also meet a condition.
func (s *Store) rateCells(ctx context.Context, q RateQuery, where string, values params) ([]rateCell, error) {
	if q.Versions != nil {
		where += ` AND scorer IN {scorers:Array(String)}`
		values["scorers"] = slices.AppendSeq([]string{}, maps.Keys(q.Versions))
	}
	group, join := q.By.inScores(q.Period, values)
	cells, err := collect(ctx, s, `
		SELECT scorer, version, `+group+` AS grp, `+bucket(q.Step)+` AS step, stratum, status, ifNull(passed, false) AS pass,
			toInt64(count()), sum(1 / probability AS w), sum(w * w), sum(probability),
			sum(ifNull(value, 0) AS v), sum(v * v), sum(v * w), sum(input_tokens + output_tokens), sum(ifNull(cost_usd, 0)),
			max(start), min(arrived), max(arrived)
		FROM scores FINAL`+join+`
		WHERE target = '' AND `+where+` AND `+startsIn(q.Period, values)+onlyImplicit(q.Implicit, q.Period, values)+`
		GROUP BY scorer, version, grp, step, stratum, status, pass`, values,
		func(c *rateCell) []any {
			return []any{
				&c.scorer, &c.version, &c.group, &c.step, &c.stratum, (*string)(&c.status), &c.passed,
				&c.weights.N, &c.weights.Sum, &c.weights.Squares, &c.probabilities,
				&c.values, &c.valueSquares, &c.weightedValues, &c.spend.Tokens, &c.spend.CostUSD,
				&c.latest, &c.firstArrival, &c.lastArrival,
			}
		})
	return slices.DeleteFunc(cells, func(c rateCell) bool { return !q.wants(c.scorer, c.version) }), err
}

// foldCells makes a Rate of each key's cells, whose own steps must divide step.
func foldCells(cells []rateCell, step time.Duration) []Rate {
	byKey := map[rateKey][]rateCell{}
	for _, c := range cells {
		key := c.rateKey
		if key.step = 0; step >= time.Second {
			key.step = c.step - c.step%uint32(step/time.Second)
		}
		byKey[key] = append(byKey[key], c)
	}
	var rates []Rate
	for _, key := range slices.SortedFunc(maps.Keys(byKey), func(a, b rateKey) int {
		return cmp.Or(cmp.Compare(a.scorer, b.scorer), cmp.Compare(a.version, b.version), cmp.Compare(a.group, b.group), cmp.Compare(a.step, b.step))
	}) {
		rate := Rate{Scorer: key.scorer, Version: key.version, Group: key.group, Time: bucketTime(key.step, step), cells: byKey[key]}
		rate.estimate()
		rates = append(rates, rate)
	}
	return rates
}

func (r *Rate) estimate() {
	tallies, probabilities := map[string]stats.Tally{}, map[string]float64{}
	for _, c := range r.cells {
		if c.latest.After(r.Latest) {
			r.Latest = c.latest
		}
		if c.status == trace.Filtered {
			r.Filtered += c.weights.N
			continue
		}
		r.Spend.Tokens += c.spend.Tokens
		r.Spend.CostUSD += c.spend.CostUSD
		t := tallies[c.stratum]
		into := t.Of(c.status, c.passed)
		*into = into.Plus(c.weights)
		t.Values += c.values
		t.ValueSquares += c.valueSquares
		t.WeightedValues += c.weightedValues
		tallies[c.stratum] = t
		probabilities[c.stratum] += c.probabilities
	}
	var all []stats.Tally
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		all = append(all, tallies[name])
		e := stats.Combine([]stats.Tally{tallies[name]})
		r.Strata = append(r.Strata, Stratum{Name: name, Probability: probabilities[name] / float64(e.Eligible), Estimate: e})
	}
	slices.SortStableFunc(r.Strata, func(a, b Stratum) int { return cmp.Compare(b.Probability, a.Probability) })
	r.Estimate = stats.Combine(all)
}
