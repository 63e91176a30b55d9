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

// PartialOfNames returns the latest partial revisions since the same weekday of last week, up to limit for each service and name.
func (s *Store) PartialOfNames(ctx context.Context, services, names []string, limit int) ([]trace.Ref, error) {
	return collect(ctx, s, `
		SELECT trace_id, arrived FROM traces PREWHERE partial
		WHERE arrived > now() - INTERVAL 8 DAY AND service IN {services:Array(String)} AND name IN {names:Array(String)}
		ORDER BY arrived DESC LIMIT {limit:UInt32} BY service, name`, params{"services": services, "names": names, "limit": limit}, refFields)
}

const hasFlag = `has(JSONExtract(body, 'flags', 'Array(String)'), {flag:String})`

// PartialWithFlag returns the partial revisions with a flag that were written in [from, to], even if they have been replaced.
func (s *Store) PartialWithFlag(ctx context.Context, flag string, from, to time.Time) ([]trace.Ref, error) {
	return collect(ctx, s, `
		SELECT trace_id, arrived FROM traces
		PREWHERE partial AND assembled BETWEEN {from:DateTime64(6)} AND {to:DateTime64(6)}
		WHERE `+hasFlag+`
		SETTINGS max_block_size = 1024`, params{"flag": flag, "from": from, "to": to}, refFields)
}

// LatestPartialWithFlag is PartialWithFlag from a time on, but reads only the latest partial revisions, up to limit.
func (s *Store) LatestPartialWithFlag(ctx context.Context, flag string, from time.Time, limit int) ([]trace.Ref, error) {
	return collect(ctx, s, `
		SELECT trace_id, arrived FROM traces
		PREWHERE (arrived, trace_id) IN (
			SELECT arrived, trace_id FROM traces WHERE partial AND assembled >= {from:DateTime64(6)} ORDER BY arrived DESC LIMIT {limit:UInt32})
		WHERE `+hasFlag+`
		SETTINGS max_block_size = 1024`, params{"flag": flag, "from": from, "limit": limit}, refFields)
}
