package store

import (
	"context"

	"github.com/tracegrade/tracegrade/trace"
)

// RootSpans returns the id of the topmost span of each revision at refs, by Ref.Key.
func (s *Store) RootSpans(ctx context.Context, refs []trace.Ref) (map[trace.Ref]string, error) {
	roots := make(map[trace.Ref]string, len(refs))
	if len(refs) == 0 {
		return roots, nil
	}
	type root struct {
		trace.Ref
		spanID string
	}
	// Quotes inside a JSON string are escaped, so only the trace's own list of spans can match.
	values := newRefSet(refs).params()
	values["first_span"] = `"spans":\[\{"span_id":"([0-9a-f]{16})"`
	found, err := collect(ctx, s, `SELECT trace_id, arrived, extract(body, {first_span:String}) FROM traces PREWHERE revision > 0 AND `+atRefs+byKeyOnly,
		values, func(r *root) []any { return []any{&r.TraceID, &r.Arrived, &r.spanID} })
	for _, r := range found {
		roots[r.Key()] = r.spanID
	}
	return roots, err
}
