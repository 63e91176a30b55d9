package store

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// reading is what the queries of one request share.
type reading struct {
	began time.Time

	mu     sync.Mutex
	starts map[trace.Period][2]time.Time // the first and the last
}

type readingKey struct{}

// AsOfNow returns a context for a request that only reads. Its answers hold all that was written before this
// call, and need not hold more. So however many figures it asks for, the store looks for changes once.
func AsOfNow(ctx context.Context) context.Context {
	return context.WithValue(ctx, readingKey{}, readingOf(ctx))
}

// readingOf returns a new one unless ctx comes from AsOfNow.
func readingOf(ctx context.Context) *reading {
	if r, ok := ctx.Value(readingKey{}).(*reading); ok {
		return r
	}
	return &reading{began: time.Now(), starts: map[trace.Period][2]time.Time{}}
}

// Starts returns when the first and the last trace of a period started, or zero times if it has none.
func (s *Store) Starts(ctx context.Context, p trace.Period) (first, last time.Time, err error) {
	r := readingOf(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if known, ok := r.starts[p]; ok {
		return known[0], known[1], nil
	}
	// Only a trace's own row has a start. The server finds the first row of an order from the column's
	// index, and does so best with no condition.
	values := params{}
	var earliest, latest sql.Null[time.Time]
	err = s.row(ctx, `SELECT (SELECT start FROM traces WHERE start > 0 AND `+startsIn(p, values)+` ORDER BY start LIMIT 1),
		(SELECT start FROM traces WHERE `+startsIn(trace.Period{Until: p.Until}, values)+` ORDER BY start DESC LIMIT 1)`, values, &earliest, &latest)
	if err != nil || !earliest.Valid {
		return time.Time{}, time.Time{}, err
	}
	r.starts[p] = [2]time.Time{earliest.V, latest.V}
	return earliest.V, latest.V, nil
}
