package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tracegrade/tracegrade/trace"
)

// Order is a way to sort traces other than by arrival.
type Order string

// The orders.
const (
	Newest    Order = "newest" // by start
	Oldest    Order = "oldest"
	Slowest   Order = "slowest"
	Costliest Order = "costliest"
)

// sortKeys gives each order as a whole number that falls along the list.
var sortKeys = map[Order]string{
	Newest:    `toUnixTimestamp64Micro(start)`,
	Oldest:    `-toUnixTimestamp64Micro(start)`,
	Slowest:   `toInt64(duration_ms * 1e3)`,
	Costliest: `toInt64(ifNull(cost_usd, -1) * 1e9)`,
}

// Valid reports whether o is one of the orders.
func (o Order) Valid() bool { return sortKeys[o] != "" }

// Place is a position in a sorted list. With no TraceID it lies after every trace that has the Key.
type Place struct {
	Key     int64
	TraceID string
}

// The two ends of every sorted list.
var (
	ListStart = Place{Key: math.MaxInt64}
	ListEnd   = Place{Key: math.MinInt64}
)

// SearchSorted is Search in another order. It returns the traces that come after a place, and where to go on.
func (s *Store) SearchSorted(ctx context.Context, f TraceFilter, order Order, after Place, limit int) (rows []TraceRow, next Place, err error) {
	var last Place // of the last trace that fits on the page
	for windows := newSortedWindows(f); ; {
		floor := ListEnd
		// Only `start` has an index by which a window can leave the rest unread.
		if size := windows.next(); size > 0 && (order == Newest || order == Oldest || f.Text != "") {
			if floor.Key, err = s.keyBehind(ctx, f.Period, order, after.Key, size); err != nil {
				return nil, next, err
			}
		}
		for batch, more := limit+limit/4+1, true; more; batch = min(2*batch, 2000) {
			refs, places, err := s.sortedCandidates(ctx, f, order, after, floor, batch)
			if err != nil {
				return nil, next, fmt.Errorf("search traces: %w", err)
			}
			if len(refs) == 0 {
				break
			}
			after, more = places[refs[len(refs)-1]], len(refs) == batch
			found, err := s.traceRows(ctx, slices.Compact(refs), f.Score)
			if err != nil {
				return nil, next, fmt.Errorf("list traces: %w", err)
			}
			for _, row := range found {
				if len(rows) == limit {
					return rows, last, nil
				}
				rows, last = append(rows, row), places[row.Key()]
			}
		}
		if after = floor; after == ListEnd || windows.spent() {
			return rows, after, nil
		}
	}
}

// keyBehind returns the key that lies some rows after another, or the end's if there are fewer.
func (s *Store) keyBehind(ctx context.Context, period trace.Period, order Order, key int64, rows int) (floor int64, err error) {
	p := params{"key": key, "rows": rows}
	keys := func() string {
		return `SELECT ` + sortKeys[order] + ` AS key FROM traces WHERE revision > 0 AND key < {key:Int64} AND ` + startsIn(period, p)
	}
	if direction, byStart := map[Order]string{Newest: `DESC`, Oldest: `ASC`}[order]; byStart {
		// Any that many traces reach at least as far as the key. Those that arrived at the same end of the
		// table are quick to read and seldom reach much further, so that the rest can be left unread.
		err = s.row(ctx, `SELECT min(key) FROM (`+keys()+` ORDER BY arrived `+direction+` LIMIT {rows:UInt32} + 1`+partByPart+`)
			HAVING count() > {rows:UInt32}`, p, &floor)
		period = order.narrow(period, Place{Key: key}, Place{Key: floor})
	}
	if err == nil {
		err = s.row(ctx, keys()+` ORDER BY key DESC LIMIT 1 OFFSET {rows:UInt32}`, p, &floor)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return ListEnd.Key, nil
	}
	return floor, err
}

// sortedCandidates returns up to limit refs between two places that may match, in order, and the place of each.
func (s *Store) sortedCandidates(ctx context.Context, f TraceFilter, order Order, after, floor Place, limit int) ([]trace.Ref, map[trace.Ref]Place, error) {
	f.Period = order.narrow(f.Period, after, floor)
	c := f.conditions()
	c.params["key"], c.params["id"], c.params["floor"], c.params["limit"] = after.Key, after.TraceID, floor.Key, limit
	// A set of hashes is far cheaper to build than one of refs, and traceRows weeds out what it lets through.
	scored := andIf(c.scores != "" && f.SessionID == "" && f.UserID == "",
		`cityHash64(trace_id) IN (SELECT cityHash64(trace_id) FROM (`+f.scoreCandidates(c, `true`)+`)`+overNarrowRows+`)`)
	var refs []trace.Ref
	places := map[trace.Ref]Place{}
	err := s.each(ctx, `SELECT trace_id, arrived, `+sortKeys[order]+` AS key FROM traces
		WHERE key >= {floor:Int64} AND (key < {key:Int64} OR key = {key:Int64} AND trace_id < {id:String})`+c.traces+scored+`
		ORDER BY key DESC, trace_id DESC, arrived DESC LIMIT {limit:UInt32}`, c.params, func(rows driver.Rows) error {
		var ref trace.Ref
		var key int64
		err := rows.Scan(&ref.TraceID, &ref.Arrived, &key)
		refs, places[ref.Key()] = append(refs, ref.Key()), Place{key, ref.TraceID}
		return err
	})
	return refs, places, err
}

// narrow cuts a period down to the starts that lie between two places, which lets both tables use their index.
func (o Order) narrow(p trace.Period, after, floor Place) trace.Period {
	if o != Newest && o != Oldest {
		return p
	}
	early, late, sign := floor, after, int64(1)
	if o == Oldest {
		early, late, sign = after, floor, -1
	}
	bounded := func(place Place) bool { return place != ListStart && place != ListEnd }
	if since := time.UnixMicro(sign * early.Key); bounded(early) && since.After(p.Since) {
		p.Since = since
	}
	if until := time.UnixMicro(sign * late.Key).Add(time.Second); bounded(late) && (p.Until.IsZero() || until.Before(p.Until)) {
		p.Until = until
	}
	return p
}

// CountMatches counts the traces that a search would list. It reads all that may match, however many.
func (s *Store) CountMatches(ctx context.Context, f TraceFilter) (count uint64, err error) {
	c := f.conditions()
	where := c.traces + ` AND (arrived, trace_id) NOT IN (SELECT arrived, trace_id FROM traces PREWHERE superseded)`
	if c.scores != "" {
		scores := `SELECT trace_id, arrived FROM scores FINAL WHERE true` + c.scores
		if f.Score.Version == "" && f.Score.status() == trace.OK { // only each scorer's latest verdict counts
			scores = `SELECT trace_id, arrived FROM scores FINAL WHERE target = '' AND status = 'ok'
				AND (arrived, scorer, trace_id) IN (SELECT arrived, scorer, trace_id FROM scores WHERE true` + c.scores + `)
				GROUP BY arrived, scorer, trace_id HAVING argMax(ifNull(true` + c.scores + `, false), written)`
		}
		where += ` AND (trace_id, arrived) IN (` + scores + `)`
	}
	err = s.row(ctx, `SELECT uniqExact(cityHash64(trace_id)) FROM traces WHERE true`+where, c.params, &count)
	return count, err
}

// TraceRowsStored is about how many traces are stored, or somewhat more. It costs nothing to ask.
func (s *Store) TraceRowsStored(ctx context.Context) (rows uint64, err error) {
	err = s.row(ctx, `SELECT count() FROM traces`, nil, &rows)
	return rows, err
}

// ScopeValues returns the commonest values of each field of a scope among the latest traces, by field.
func (s *Store) ScopeValues(ctx context.Context) (map[string][]string, error) {
	lists, tops, dest := make([][]string, len(trace.ScopeFields)), []string{}, []any{}
	for i, field := range trace.ScopeFields {
		tops, dest = append(tops, `topKIf(50)(toString(`+field+`), `+field+` != '')`), append(dest, &lists[i])
	}
	err := s.row(ctx, `SELECT `+strings.Join(tops, ", ")+` FROM (SELECT `+strings.Join(trace.ScopeFields, ", ")+`
		FROM traces WHERE revision > 0 ORDER BY arrived DESC LIMIT 100000)`, nil, dest...)
	values := map[string][]string{}
	for i, field := range trace.ScopeFields {
		values[field] = lists[i]
	}
	return values, err
}
