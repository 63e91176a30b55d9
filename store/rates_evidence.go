package store

import (
	"context"
	"maps"
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// evidenceRows bounds how many of the latest scores are searched for verdicts, so that the cost
// stays the same however long the history is.
const evidenceRows = 5_000_000

// keyed is a row with the name to group it under.
type keyed[T any] struct {
	key  string
	item T
}

func grouped[T any](rows []keyed[T]) map[string][]T {
	items := map[string][]T{}
	for _, row := range rows {
		items[row.key] = append(items[row.key], row.item)
	}
	return items
}

// Outcomes returns, by scorer, up to limit of the latest verdicts of the given version of each. It reads
// without FINAL: a verdict that was replaced and not yet merged away teaches a sampler as well as any.
func (s *Store) Outcomes(ctx context.Context, versions map[string]string, limit int) (map[string][]trace.Outcome, error) {
	var wanted []string
	for scorer, version := range versions {
		wanted = append(wanted, scorer+"@"+version)
	}
	rows, err := collect(ctx, s, `
		SELECT scorer, written, signals, NOT ifNull(passed, false), ifNull(cost_usd, 0), input_tokens + output_tokens
		FROM scores
		WHERE scorer IN {scorers:Array(String)} AND status = 'ok' AND target = '' AND concat(scorer, '@', version) IN {wanted:Array(String)}
			AND arrived >= (SELECT min(arrived) FROM (SELECT arrived FROM scores ORDER BY arrived DESC LIMIT {rows:UInt32}))
		ORDER BY arrived DESC LIMIT {limit:UInt32} BY scorer LIMIT {all:UInt32}`,
		params{"scorers": slices.Collect(maps.Keys(versions)), "wanted": wanted, "rows": evidenceRows, "limit": limit, "all": limit * len(versions)},
		func(r *keyed[trace.Outcome]) []any {
			return []any{&r.key, &r.item.At, &r.item.Signals, &r.item.Failed, &r.item.USD, &r.item.Tokens}
		})
	return grouped(rows), err
}

// Decisions returns the scorers' last day of decisions, oldest first. A trace that was judged again counts twice.
func (s *Store) Decisions(ctx context.Context, scorers []string) (map[string][]trace.PickCount, error) {
	rows, err := collect(ctx, s, `
		SELECT scorer, toStartOfMinute(arrived) AS minute, toInt64(count()), toInt64(sumIf(1 + rejudged, status != 'unsampled'))
		FROM scores FINAL
		WHERE scorer IN {scorers:Array(String)} AND arrived > now() - INTERVAL 1 DAY AND target = '' AND status != 'filtered'
			AND NOT undecided AND reason != {edited:String}
		GROUP BY scorer, minute ORDER BY minute`,
		params{"scorers": scorers, "edited": editedReason},
		func(r *keyed[trace.PickCount]) []any {
			return []any{&r.key, &r.item.At, &r.item.Eligible, &r.item.Picked}
		})
	return grouped(rows), err
}
