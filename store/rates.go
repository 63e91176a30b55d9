package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/trace"
)

// RateQuery chooses and groups scores.
type RateQuery struct {
	Period
	// Versions maps the scorers to read to a version, or to "" for all of theirs. Nil reads every scorer.
	Versions map[string]string
	By       Dimension
	Step     time.Duration // a group for each step of trace time; zero for none
	// Implicit keeps only the runs that ended with no error and no feedback.
	Implicit bool
}

// Rate is the estimate for one version of a scorer in one group and step.
type Rate struct {
	Scorer, Version, Group string
	Time                   time.Time
	sampler.Estimate
	Filtered int64     // traces that `when` left out
	Latest   time.Time // the start of the latest trace
	Strata   []Stratum

	sums *rateSums
}

// Stratum is one stratum's part of a Rate.
type Stratum struct {
	Name        string  `json:"name"`
	Probability float64 `json:"probability" doc:"The mean over its eligible traces."`
	sampler.Estimate
}

type rateKey struct {
	scorer, version, group string
	step                   uint32
}

type rateSums struct {
	key      rateKey
	filtered int64
	latest   time.Time
	strata   map[string]stratumSums
}

type stratumSums struct {
	sampler.Tally
	probabilities float64
}

// Rates returns weighted estimates in order of scorer, version, group and time.
func (s *Store) Rates(ctx context.Context, q RateQuery) ([]Rate, error) {
	values := params{}
	group, join := q.By.inScores(q.Period, values)
	query := `
		SELECT scorer, version, ` + group + ` AS grp, ` + bucket(q.Step) + ` AS step, stratum, status, ifNull(passed, false) AS pass,
			toInt64(count()), sum(1 / probability AS w), sum(w * w), sum(probability),
			sum(ifNull(value, 0) AS v), sum(v * v), sum(v * w), max(start)
		FROM scores FINAL` + join + `
		WHERE target = '' AND ` + ofVersions(q.Versions, values) + ` AND ` + q.where(values) + onlyImplicit(q.Implicit, q.Period, values) + `
		GROUP BY scorer, version, grp, step, stratum, status, pass
		ORDER BY scorer, version, grp, step`

	var all []*rateSums
	err := s.each(ctx, query, values, func(rows driver.Rows) error {
		var (
			key             rateKey
			stratum, status string
			passed          bool
			weights         sampler.Weights
			part            stratumSums
			latest          time.Time
		)
		err := rows.Scan(&key.scorer, &key.version, &key.group, &key.step, &stratum, &status, &passed, &weights.N, &weights.Sum, &weights.Squares,
			&part.probabilities, &part.Values, &part.ValueSquares, &part.WeightedValues, &latest)
		if err != nil {
			return err
		}
		if len(all) == 0 || all[len(all)-1].key != key {
			all = append(all, &rateSums{key: key, strata: map[string]stratumSums{}})
		}
		if trace.Status(status) == trace.Filtered {
			all[len(all)-1].note(weights.N, latest)
		} else {
			*part.Of(trace.Status(status), passed) = weights
			all[len(all)-1].note(0, latest)
			all[len(all)-1].add(stratum, part)
		}
		return nil
	})
	return estimates(all, q.Step), err
}

// Totals sums what Rates returned over its groups and steps.
func Totals(rates []Rate) []Rate {
	var all []*rateSums
	for _, r := range rates {
		if key := (rateKey{scorer: r.Scorer, version: r.Version}); len(all) == 0 || all[len(all)-1].key != key {
			all = append(all, &rateSums{key: key, strata: map[string]stratumSums{}})
		}
		total := all[len(all)-1]
		total.note(r.Filtered, r.Latest)
		for name, part := range r.sums.strata {
			total.add(name, part)
		}
	}
	return estimates(all, 0)
}

func estimates(all []*rateSums, step time.Duration) []Rate {
	rates := make([]Rate, len(all))
	for i, sums := range all {
		rates[i] = sums.rate(step)
	}
	return rates
}

func (r *rateSums) note(filtered int64, latest time.Time) {
	r.filtered += filtered
	if latest.After(r.latest) {
		r.latest = latest
	}
}

func (r *rateSums) add(stratum string, part stratumSums) {
	sums := r.strata[stratum]
	r.strata[stratum] = stratumSums{Tally: sums.Plus(part.Tally), probabilities: sums.probabilities + part.probabilities}
}

func (r *rateSums) rate(step time.Duration) Rate {
	rate := Rate{
		Scorer: r.key.scorer, Version: r.key.version, Group: r.key.group, Time: bucketTime(r.key.step, step),
		Filtered: r.filtered, Latest: r.latest, sums: r,
	}
	var tallies []sampler.Tally
	for _, name := range slices.Sorted(maps.Keys(r.strata)) {
		sums := r.strata[name]
		tallies = append(tallies, sums.Tally)
		e := sampler.Combine([]sampler.Tally{sums.Tally})
		rate.Strata = append(rate.Strata, Stratum{Name: name, Probability: sums.probabilities / float64(e.Eligible), Estimate: e})
	}
	rate.Estimate = sampler.Combine(tallies)
	return rate
}

// ofVersions returns the condition for RateQuery.Versions.
func ofVersions(versions map[string]string, values params) string {
	if versions == nil {
		return `true`
	}
	where := `false`
	for i, scorer := range slices.Sorted(maps.Keys(versions)) {
		values[fmt.Sprint("scorer", i)] = scorer
		where += fmt.Sprintf(` OR scorer = {scorer%d:String}`, i)
		if version := versions[scorer]; version != "" {
			values[fmt.Sprint("version", i)] = version
			where += fmt.Sprintf(` AND version = {version%d:String}`, i)
		}
	}
	return `(` + where + `)`
}

// Spend is what the stored verdicts of one version of a judge took.
type Spend struct {
	Scorer       string   `json:"-"`
	Version      string   `json:"-"`
	Model        string   `json:"model"`
	InputTokens  int64    `json:"input_tokens"`
	OutputTokens int64    `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd" doc:"Null for a model with no price."`
}

// JudgeSpend returns a row for each version of the scorers that called a model for a period's traces.
func (s *Store) JudgeSpend(ctx context.Context, p Period, scorers []string) ([]Spend, error) {
	if len(scorers) == 0 {
		return nil, nil
	}
	values := params{"scorers": scorers}
	return collect(ctx, s, `
		SELECT scorer, version, max(judge_model), sum(input_tokens), sum(output_tokens), sum(cost_usd)
		FROM scores FINAL
		WHERE scorer IN {scorers:Array(String)} AND judge_model != '' AND `+p.where(values)+`
		GROUP BY scorer, version`, values,
		func(r *Spend) []any {
			return []any{&r.Scorer, &r.Version, &r.Model, &r.InputTokens, &r.OutputTokens, &r.CostUSD}
		})
}
