package store

import (
	"maps"
	"slices"
	"time"
)

// Lateness bounds how long after its time stamp a successful insert becomes visible, since a slower
// one is reported as failed and made again.
const Lateness = 30 * time.Second

// SettledAt returns the time up to which, at now, every row is visible. A reader that can afford the
// delay reads no further, and so never meets a late row.
func SettledAt(now time.Time) time.Time { return now.Add(-Lateness) }

// Tally counts rows by when they are stamped: by the microsecond, the minute or the day.
type Tally[K comparable] map[K]uint64

// Total is the number of rows.
func (t Tally[K]) Total() (sum uint64) {
	for _, n := range t {
		sum += n
	}
	return sum
}

// Cursor is a reader's place among rows that the store stamps as it writes them. A row can become
// visible after one with a later stamp. So each query starts from Settled, and the cursor tells which
// instants after that have rows that were not there before.
type Cursor struct {
	// Settled is the time up to which every row has been read and no more can appear.
	Settled time.Time `json:"settled"`
	// Read counts the rows read at each later instant, by Unix microsecond.
	Read Tally[int64] `json:"read,omitempty"`
}

// HasRead reports whether an instant had that many rows when it was last read.
func (c *Cursor) HasRead(at time.Time, rows uint64) bool { return c.Read[at.UnixMicro()] == rows }

// MarkRead records that an instant's rows were read.
func (c *Cursor) MarkRead(at time.Time, rows uint64) {
	if c.Read == nil {
		c.Read = Tally[int64]{}
	}
	c.Read[at.UnixMicro()] = rows
}

// Rewind makes every row after Settled unread again.
func (c *Cursor) Rewind() { c.Read = nil }

// Advance records that a query made at now found nothing more to do up to done. It never moves back.
func (c *Cursor) Advance(done, now time.Time) {
	if settled := SettledAt(now); settled.Before(done) {
		done = settled
	}
	if done.After(c.Settled) {
		c.Settled = done
		maps.DeleteFunc(c.Read, func(micros int64, _ uint64) bool { return micros < done.UnixMicro() })
	}
}

// TakeUnread keeps the rows of instants that are new or have changed, and marks them as read. rows
// must hold whole instants. If the work on them fails, Rewind the cursor or do not store it.
func TakeUnread[T any](c *Cursor, rows []T, stamp func(T) time.Time) []T {
	found := Tally[int64]{}
	for _, row := range rows {
		found[stamp(row).UnixMicro()]++
	}
	rows = slices.DeleteFunc(rows, func(row T) bool { return c.HasRead(stamp(row), found[stamp(row).UnixMicro()]) })
	for micros, n := range found {
		c.MarkRead(time.UnixMicro(micros), n)
	}
	return rows
}
