package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// History chooses the traces that started in [Since, Until) and had arrived by Arrived. It has later
// revisions too, or being revised would keep a trace out. A zero Until is no end.
type History struct {
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Arrived time.Time `json:"arrived"`
}

const inHistory = ` FROM traces FINAL WHERE revision > 0 AND NOT superseded AND (arrived <= {arrived:DateTime64(6)} OR revision > 1)
	AND start >= {since:DateTime64(6)} AND (start < {until:DateTime64(6)} OR {endless:Bool})`

func (h History) params() params {
	return params{"since": h.Since, "until": h.Until, "endless": h.Until.IsZero(), "arrived": h.Arrived}
}

// CountHistory counts its traces.
func (s *Store) CountHistory(ctx context.Context, h History) (count uint64, err error) {
	err = s.row(ctx, `SELECT count()`+inHistory, h.params(), &count)
	return count, err
}

// PageHistory returns up to limit of its traces that come after a ref in the store's order.
func (s *Store) PageHistory(ctx context.Context, h History, after trace.Ref, limit int) ([]trace.Ref, error) {
	p := h.params()
	p["after"], p["after_id"], p["limit"] = after.Arrived, after.TraceID, limit
	return collect(ctx, s, `SELECT trace_id, arrived`+inHistory+`
		AND arrived >= {after:DateTime64(6)} AND (arrived, trace_id) > ({after:DateTime64(6)}, {after_id:String})
		ORDER BY arrived, trace_id LIMIT {limit:UInt32}`, p, refFields)
}

// SampleHistory returns up to limit of its traces at random.
func (s *Store) SampleHistory(ctx context.Context, h History, limit int) ([]trace.Ref, error) {
	p := h.params()
	p["limit"] = limit
	return collect(ctx, s, `SELECT trace_id, arrived`+inHistory+` ORDER BY cityHash64(trace_id) LIMIT {limit:UInt32}`, p, refFields)
}
