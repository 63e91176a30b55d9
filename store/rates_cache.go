package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

const (
	// maxCachedCells holds the cache to about 50 MB.
	maxCachedCells = 200_000
	removalKey     = "scores/removed"
)

// rateCache keeps the cells of whole hours of trace time, since summing millions of scores is slow and
// past hours seldom change. It is never stale: every use first asks which hours were written to.
// The zero value is ready.
type rateCache struct {
	mu      sync.Mutex
	checked time.Time // by the store's clock
	removal time.Time
	by      map[Dimension]*cachedHours
}

// cachedHours has the cells of every hour from `from` on, except those in `changed`.
type cachedHours struct {
	from    time.Time
	cells   map[uint32][]rateCell
	changed map[uint32]bool
}

// noteRemoval tells every process that scores were deleted, which leaves no row to be found by.
func (s *Store) noteRemoval(ctx context.Context) error { return s.SetState(ctx, removalKey, true) }

// cells answers from the cache for the whole hours of a query, and from the table for its ends.
func (c *rateCache) cells(ctx context.Context, s *Store, q RateQuery) ([]rateCell, error) {
	whole := trace.Period{Since: q.Since.Add(time.Hour - 1).Truncate(time.Hour), Until: q.Until.Truncate(time.Hour)}
	short := time.Since(whole.Since) < time.Hour || !q.Until.IsZero() && !whole.Since.Before(whole.Until)
	if short || q.Implicit || q.Step%time.Hour != 0 || !q.By.copied() {
		return s.rateCells(ctx, q, `true`, params{})
	}
	cells, err := c.wholeHours(ctx, s, q, whole)
	for _, end := range []trace.Period{{Since: q.Since, Until: whole.Since}, {Since: whole.Until, Until: q.Until}} {
		if q.Period = end; err == nil && end.Since.Before(end.Until) {
			var more []rateCell
			more, err = s.rateCells(ctx, q, `true`, params{})
			cells = append(cells, more...)
		}
	}
	return cells, err
}

func (c *rateCache) wholeHours(ctx context.Context, s *Store, q RateQuery, whole trace.Period) ([]rateCell, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.findChanges(ctx, s); err != nil {
		return nil, err
	}
	hours := c.by[q.By]
	if hours == nil {
		hours = &cachedHours{from: time.Unix(maxUnix, 0), cells: map[uint32][]rateCell{}, changed: map[uint32]bool{}}
		c.by[q.By] = hours
	}
	if err := hours.load(ctx, s, q.By, whole.Since); err != nil {
		return nil, err
	}

	var cells []rateCell
	size := 0
	for _, hour := range slices.Sorted(maps.Keys(hours.cells)) {
		size += len(hours.cells[hour])
		if at := time.Unix(int64(hour), 0); at.Before(whole.Since) || !whole.Until.IsZero() && !at.Before(whole.Until) {
			continue
		}
		for _, cell := range hours.cells[hour] {
			if q.wants(cell.scorer, cell.version) {
				cells = append(cells, cell)
			}
		}
	}
	if size > maxCachedCells/len(c.by) {
		delete(c.by, q.By)
	}
	return cells, nil
}

// findChanges marks the hours whose scores may have changed since the last call.
func (c *rateCache) findChanges(ctx context.Context, s *Store) error {
	var now, removal time.Time
	err := s.row(ctx, `SELECT now64(6, 'UTC'), max(written) FROM state WHERE key = {key:String}`, params{"key": removalKey}, &now, &removal)
	if err != nil {
		return err
	}
	if c.by == nil || !removal.Equal(c.removal) || now.Before(c.checked) {
		c.by, c.removal, c.checked = map[Dimension]*cachedHours{}, removal, now
		return nil
	}

	// A row that supersedes another says when that one arrived, but not when it started.
	type change struct {
		supersedes  bool
		hour        uint32
		first, last time.Time
	}
	changes, err := collect(ctx, s, `
		SELECT toBool(superseded) AS supersedes, toUInt32(intDiv(if(supersedes, toUInt32(arrived), toUInt32(start)), 3600) * 3600) AS hour,
			min(arrived), max(arrived)
		FROM scores WHERE written > {after:DateTime64(6)} GROUP BY supersedes, hour`,
		params{"after": c.checked.Add(-Lateness)},
		func(ch *change) []any { return []any{&ch.supersedes, &ch.hour, &ch.first, &ch.last} })
	if err != nil {
		return err
	}
	for _, hours := range c.by {
		for _, ch := range changes {
			if !ch.supersedes {
				hours.changed[ch.hour] = true
				continue
			}
			for hour, cells := range hours.cells {
				if slices.ContainsFunc(cells, func(cell rateCell) bool {
					return !cell.lastArrival.Before(ch.first) && !cell.firstArrival.After(ch.last)
				}) {
					hours.changed[hour] = true
				}
			}
		}
	}
	c.checked = now
	return nil
}

// load reads the hours from since on that are missing or changed.
func (h *cachedHours) load(ctx context.Context, s *Store, by Dimension, since time.Time) error {
	changed := []uint32{}
	for hour := range h.changed {
		if int64(hour) >= since.Unix() {
			changed = append(changed, hour)
		}
	}
	if len(changed) == 0 && !since.Before(h.from) {
		return nil
	}
	cells, err := s.rateCells(ctx, RateQuery{Period: trace.Period{Since: since}, By: by, Step: time.Hour},
		`(start < toDateTime({from:UInt32}) OR toStartOfHour(start) IN CAST({changed:Array(UInt32)}, 'Array(DateTime)'))`,
		params{"from": max(0, h.from.Unix()), "changed": changed})
	if err != nil {
		return err
	}
	for _, hour := range changed {
		delete(h.cells, hour)
		delete(h.changed, hour)
	}
	for _, cell := range cells {
		h.cells[cell.step] = append(h.cells[cell.step], cell)
	}
	if since.Before(h.from) {
		h.from = since
	}
	return nil
}
