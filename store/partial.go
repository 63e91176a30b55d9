package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// LatestOfServices returns the last day's latest revisions that are partial, or else those that are not,
// up to limit for each service.
func (s *Store) LatestOfServices(ctx context.Context, services []string, partial bool, limit int) ([]trace.Ref, error) {
	return collect(ctx, s, `
		SELECT trace_id, arrived FROM traces
		WHERE arrived > now() - INTERVAL 1 DAY AND revision > 0 AND partial = {partial:Bool} AND service IN {services:Array(String)}
		ORDER BY arrived DESC LIMIT {limit:UInt32} BY service`, params{"services": services, "partial": partial, "limit": limit}, refFields)
}

// PartialWithFlag returns the partial revisions with a flag that were written in [from, to], even if they have been replaced.
func (s *Store) PartialWithFlag(ctx context.Context, flag string, from, to time.Time) ([]trace.Ref, error) {
	return collect(ctx, s, `
		SELECT trace_id, arrived FROM traces
		PREWHERE partial AND assembled BETWEEN {from:DateTime64(6)} AND {to:DateTime64(6)}
		WHERE has(JSONExtract(body, 'flags', 'Array(String)'), {flag:String})
		SETTINGS max_block_size = 1024`, params{"flag": flag, "from": from, "to": to}, refFields)
}
