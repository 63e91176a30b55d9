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
	// maxCachedSums holds the cache to about 50 MB.
	maxCachedSums = 200_000
	maxCachedKeys = 64
	removalKey    = "scores/removed"
)

// rateCache keeps the sums of whole hours of trace time, since a page asks for them several times and
// score_sums has nothing of a day on which traces are arriving.
// It is never stale: every use first asks which hours were written to.
// The zero value is ready.
type rateCache struct {
	mu      sync.Mutex
	checked time.Time // by the store's clock
	removal time.Time
	by      map[cacheKey]*cachedHours
}

type cacheKey struct {
	by    Dimension
	scope trace.Scope
}

// cachedHours has the sums of every hour from `from` on, except those in `changed`.
type cachedHours struct {
	from    time.Time
	sums    map[uint32][]RateSum
	changed map[uint32]bool
}

// noteRemoval tells every process that scores were deleted, which leaves no row to be found by.
func (s *Store) noteRemoval(ctx context.Context) error { return s.SetState(ctx, removalKey, true) }

// RateSums returns the sums from which a query's rates are estimated, in no order. Several may share a
// key, a stratum and an outcome, since whole hours come from the cache and the period's ends from the table.
func (s *Store) RateSums(ctx context.Context, q RateQuery) ([]RateSum, error) {
	whole, ok := wholeHours(q.Period)
	if !ok || q.Implicit || q.Step%time.Hour != 0 || !q.By.copied() {
		return s.readRateSums(ctx, q, `true`, params{})
	}
	sums, err := s.rates.wholeHours(ctx, s, q, whole)
	for _, end := range []trace.Period{{Since: q.Since, Until: whole.Since}, {Since: whole.Until, Until: q.Until}} {
		if q.Period = end; err == nil && end.Since.Before(end.Until) {
			var more []RateSum
			more, err = s.readRateSums(ctx, q, `true`, params{})
			sums = append(sums, more...)
		}
	}
	return sums, err
}

func (c *rateCache) wholeHours(ctx context.Context, s *Store, q RateQuery, whole trace.Period) ([]RateSum, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.findChanges(ctx, s); err != nil {
		return nil, err
	}
	key := cacheKey{q.By, q.Scope}
	hours := c.by[key]
	if hours == nil {
		if len(c.by) >= maxCachedKeys {
			clear(c.by)
		}
		hours = &cachedHours{from: time.Unix(maxUnix, 0), sums: map[uint32][]RateSum{}, changed: map[uint32]bool{}}
		c.by[key] = hours
	}
	if err := hours.load(ctx, s, key, whole.Since); err != nil {
		return nil, err
	}

	var sums []RateSum
	size := 0
	for _, hour := range slices.Sorted(maps.Keys(hours.sums)) {
		size += len(hours.sums[hour])
		if at := time.Unix(int64(hour), 0); at.Before(whole.Since) || !whole.Until.IsZero() && !at.Before(whole.Until) {
			continue
		}
		for _, sum := range hours.sums[hour] {
			if q.wants(sum.Scorer, sum.Version) {
				if sum.Time = (time.Time{}); q.Step > 0 {
					sum.Time = time.Unix(int64(hour-hour%uint32(q.Step/time.Second)), 0).UTC()
				}
				sums = append(sums, sum)
			}
		}
	}
	if size > maxCachedSums/len(c.by) {
		delete(c.by, key)
	}
	return sums, nil
}

// findChanges marks the hours whose scores may have changed since the last call.
func (c *rateCache) findChanges(ctx context.Context, s *Store) error {
	var now, removal time.Time
	err := s.row(ctx, `SELECT now64(6, 'UTC'), max(written) FROM state WHERE key = {key:String}`, params{"key": removalKey}, &now, &removal)
	if err != nil {
		return err
	}
	if c.by == nil || !removal.Equal(c.removal) || now.Before(c.checked) {
		c.by, c.removal, c.checked = map[cacheKey]*cachedHours{}, removal, now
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
			for hour, sums := range hours.sums {
				if slices.ContainsFunc(sums, func(sum RateSum) bool {
					return !sum.LastArrival.Before(ch.first) && !sum.FirstArrival.After(ch.last)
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
func (h *cachedHours) load(ctx context.Context, s *Store, key cacheKey, since time.Time) error {
	changed := []uint32{}
	for hour := range h.changed {
		if int64(hour) >= since.Unix() {
			changed = append(changed, hour)
		}
	}
	if !since.Before(h.from) {
		if len(changed) == 0 {
			return nil
		}
		since = time.Unix(int64(slices.Min(changed)), 0)
	}
	sums, err := s.readRateSums(ctx, RateQuery{Period: trace.Period{Since: since}, By: key.by, Scope: key.scope, Step: time.Hour},
		`(start < toDateTime({from:UInt32}) OR toStartOfHour(start) IN CAST({changed:Array(UInt32)}, 'Array(DateTime)'))`,
		params{"from": max(0, h.from.Unix()), "changed": changed})
	if err != nil {
		return err
	}
	for _, hour := range changed {
		delete(h.sums, hour)
		delete(h.changed, hour)
	}
	for _, sum := range sums {
		hour := uint32(sum.Time.Unix())
		h.sums[hour] = append(h.sums[hour], sum)
	}
	if since.Before(h.from) {
		h.from = since
	}
	return nil
}
