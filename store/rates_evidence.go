package store

import (
	"context"

	"github.com/tracegrade/tracegrade/trace"
)

// evidenceRows bounds how many of the latest scores are searched for verdicts, so that the cost
// stays the same however long the history is.
const evidenceRows = 5_000_000

// Outcomes returns a scorer's latest verdicts for its sampler to learn from. It reads without FINAL:
// a verdict that was replaced and not yet merged away teaches as well as any.
func (s *Store) Outcomes(ctx context.Context, scorer, version string, limit int) ([]trace.Outcome, error) {
	return collect(ctx, s, `
		SELECT written, signals, NOT ifNull(passed, false), ifNull(cost_usd, 0), input_tokens + output_tokens
		FROM scores
		WHERE scorer = {scorer:String} AND version = {version:String} AND status = 'ok' AND target = ''
			AND arrived >= (SELECT min(arrived) FROM (SELECT arrived FROM scores ORDER BY arrived DESC LIMIT {rows:UInt32}))
		ORDER BY arrived DESC LIMIT {limit:UInt32}`,
		params{"scorer": scorer, "version": version, "rows": evidenceRows, "limit": limit},
		func(v *trace.Outcome) []any { return []any{&v.At, &v.Signals, &v.Failed, &v.USD, &v.Tokens} })
}

// Decisions returns a scorer's last day of decisions.
func (s *Store) Decisions(ctx context.Context, scorer string) ([]trace.PickCount, error) {
	return collect(ctx, s, `
		SELECT toStartOfMinute(arrived) AS minute, toInt64(count()), toInt64(countIf(status != 'unsampled'))
		FROM scores FINAL
		WHERE scorer = {scorer:String} AND arrived > now() - INTERVAL 1 DAY AND target = '' AND status != 'filtered' AND NOT undecided
		GROUP BY minute ORDER BY minute`,
		params{"scorer": scorer},
		func(m *trace.PickCount) []any { return []any{&m.At, &m.Eligible, &m.Picked} })
}
