package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace/price"
)

// Spend adds up charges.
type Spend struct {
	Tokens  int64    `json:"tokens"`
	CostUSD *float64 `json:"cost_usd" doc:"Null when every call went to a model with no price."`

	UnpricedTokens  int64   `json:"unpriced_tokens,omitzero" doc:"The tokens that cost_usd leaves out, as their model has no price."`
	EstimatedTokens int64   `json:"estimated_tokens,omitzero" doc:"The tokens that no provider reported. A call that is under way, timed out or was cut off counts with its worst case."`
	EstimatedUSD    float64 `json:"estimated_usd,omitzero" doc:"Their part of cost_usd."`
}

// NoSpend is the sum of no charges.
func NoSpend() Spend { return Spend{CostUSD: new(0.0)} }

// Plus returns the sum.
func (s Spend) Plus(o Spend) Spend {
	sum := Spend{
		Tokens: s.Tokens + o.Tokens, CostUSD: new(s.Amount().USD + o.Amount().USD), UnpricedTokens: s.UnpricedTokens + o.UnpricedTokens,
		EstimatedTokens: s.EstimatedTokens + o.EstimatedTokens, EstimatedUSD: s.EstimatedUSD + o.EstimatedUSD,
	}
	if sum.Tokens > 0 && sum.UnpricedTokens == sum.Tokens {
		sum.CostUSD = nil
	}
	return sum
}

// Amount is what counts against a cap.
func (s Spend) Amount() price.Spend {
	if s.CostUSD == nil {
		return price.Spend{Tokens: s.Tokens}
	}
	return price.Spend{USD: *s.CostUSD, Tokens: s.Tokens}
}

const spendColumns = `sum(input_tokens + output_tokens AS n), if(sum(n) = 0, 0, sumIf(cost_usd, n > 0)),
	sumIf(n, cost_usd IS NULL), sumIf(n, estimated), sumIf(ifNull(cost_usd, 0), estimated)`

func (s *Spend) fields() []any {
	return []any{&s.Tokens, &s.CostUSD, &s.UnpricedTokens, &s.EstimatedTokens, &s.EstimatedUSD}
}

// Charged returns what a model, by its name in the config, was asked for on a UTC day.
func (s *Store) Charged(ctx context.Context, model string, day time.Time) (total Spend, err error) {
	day = day.UTC().Truncate(24 * time.Hour)
	err = s.row(ctx, `SELECT `+spendColumns+` FROM charges FINAL
		WHERE called >= {day:DateTime64(6)} AND called < {next:DateTime64(6)} AND model_name = {model:String}`,
		params{"day": day, "next": day.Add(24 * time.Hour), "model": model}, total.fields()...)
	return total, err
}

// SettledCharges returns the final amounts of those of some charges that have them. None was called before since.
func (s *Store) SettledCharges(ctx context.Context, since time.Time, ids []uint64) (map[uint64]price.Spend, error) {
	type row struct {
		id uint64
		price.Spend
	}
	rows, err := collect(ctx, s, `SELECT id, ifNull(cost_usd, 0), input_tokens + output_tokens FROM charges
		WHERE called >= {since:DateTime64(6)} AND settled AND id IN {ids:Array(UInt64)}`,
		params{"since": since.Truncate(time.Second), "ids": ids}, func(r *row) []any { return []any{&r.id, &r.USD, &r.Tokens} })
	amounts := map[uint64]price.Spend{}
	for _, r := range rows {
		amounts[r.id] = r.Spend
	}
	return amounts, err
}

// Spends are sums of charges. Those that were not for a stored score have a key with no scorer.
type Spends map[RateKey]Spend

// Of is NoSpend for a key without charges.
func (s Spends) Of(key RateKey) Spend { return NoSpend().Plus(s[key]) }

// Spends returns the charges for the traces that a query chooses. It is nil if the query groups by a
// field that charges have no copy of.
func (s *Store) Spends(ctx context.Context, q RateQuery) (Spends, error) {
	if !q.By.copied() {
		return nil, nil
	}
	values := params{}
	type row struct {
		RateKey
		Spend
	}
	rows, err := collect(ctx, s, `
		SELECT scorer, version, `+q.By.inScores()+` AS grp, `+stepStart(q.Step)+` AS step, `+spendColumns+` FROM charges FINAL
		WHERE `+startsIn(q.Period, values)+scopeInScores(q.Scope, values)+` GROUP BY scorer, version, grp, step`, values,
		func(r *row) []any {
			return append([]any{&r.Scorer, &r.Version, &r.Group, (*stepTime)(&r.Time)}, r.fields()...)
		})
	spends := Spends{}
	for _, r := range rows {
		if q.wants(r.Scorer, r.Version) {
			spends[r.RateKey] = r.Spend
		}
	}
	return spends, err
}
