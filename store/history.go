package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// History chooses the traces that started in [Since, Until) and had arrived by Arrived. A zero Until is no end.
type History struct {
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Arrived time.Time `json:"arrived"`
}

const (
	revisionsInHistory = ` FROM traces FINAL WHERE revision > 0 AND arrived <= {arrived:DateTime64(6)}
		AND start >= {since:DateTime64(6)} AND (start < {until:DateTime64(6)} OR {endless:Bool})`
	inHistory = revisionsInHistory + ` AND NOT superseded`
)

// Covers reports whether a trace with this start is of the period.
func (h History) Covers(start time.Time) bool {
	return !start.Before(h.Since) && (h.Until.IsZero() || start.Before(h.Until))
}

func (h History) params() params {
	return params{"since": h.Since, "until": h.Until, "endless": h.Until.IsZero(), "arrived": h.Arrived}
}

// CountHistory counts its traces.
func (s *Store) CountHistory(ctx context.Context, h History) (count uint64, err error) {
	err = s.row(ctx, `SELECT count()`+inHistory, h.params(), &count)
	return count, err
}

// PageHistory returns up to limit of its traces' revisions that come after a ref in the store's order.
// Replaced ones are among them, so a trace keeps the place where it first arrived.
func (s *Store) PageHistory(ctx context.Context, h History, after trace.Ref, limit int) ([]trace.Ref, error) {
	p := h.params()
	p["after"], p["after_id"], p["limit"] = after.Arrived, after.TraceID, limit
	return collect(ctx, s, `SELECT trace_id, arrived`+revisionsInHistory+`
		AND arrived >= {after:DateTime64(6)} AND (arrived, trace_id) > ({after:DateTime64(6)}, {after_id:String})
		ORDER BY arrived, trace_id LIMIT {limit:UInt32}`, p, refFields)
}

// SampleHistory returns up to limit of its traces at random.
func (s *Store) SampleHistory(ctx context.Context, h History, limit int) ([]trace.Ref, error) {
	p := h.params()
	p["limit"] = limit
	return collect(ctx, s, `SELECT trace_id, arrived`+inHistory+` ORDER BY cityHash64(trace_id) LIMIT {limit:UInt32}`, p, refFields)
}
