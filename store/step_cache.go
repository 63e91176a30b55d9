package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tracegrade/tracegrade/trace"
)

const (
	maxCachedSums = 200_000 // about 50 MB
	maxCachedKeys = 64
	// maxGaps bounds the ranges that a query names. With more, all that lies between them is read too.
	maxGaps    = 50
	removalKey = "scores/removed"
)

// stepCache keeps a table's sums for whole steps of trace time, since every page asks for them again and a
// day on which traces are arriving has no daySums. It is never stale: a use first asks which steps were written to.
type stepCache[T stepSum] struct {
	// changesQuery selects the fields of a change, for each that was made after the parameter `after`.
	changesQuery string
	// read returns the sums of a period's rows that also meet a condition on `start`.
	read func(ctx context.Context, key cacheKey, p trace.Period, where string) ([]T, error)
	// mayHide reports whether a change that hides rows may hide one of a sum's. It is nil if the table has no such changes.
	mayHide func(change, T) bool

	mu        sync.Mutex
	checked   time.Time // by the store's clock
	checkedAt time.Time // by this process's
	removal   time.Time
	by        *simplelru.LRU[cacheKey, *cachedSteps[T]]
}

// stepSum is a sum over rows that start in one step.
type stepSum interface{ step() time.Time }

type cacheKey struct {
	by    Dimension
	scope trace.Scope
	step  time.Duration // whole minutes
}

// change stands for new rows that start in one minute. A row that hides another says when that one arrived,
// but not when it started, so for those it gives a range of arrivals.
type change struct {
	hides       bool
	minute      uint32
	first, last time.Time
}

// cachedSteps has the sums of every step that it covers, except those in changed. Steps are named by their Unix time.
type cachedSteps[T stepSum] struct {
	covers  seconds
	sums    map[int64][]T
	changed map[int64]bool
}

// noteRemoval tells every process that scores or traces may have been deleted, which leaves no row to find.
// Call it even if nothing was found: an earlier try may have deleted the rows, and ended before it could tell.
func (s *Store) noteRemoval(ctx context.Context) error {
	return s.SetState(ctx, removalKey, true)
}

// sums returns those of a period: its whole steps from the cache, and its two ends from the table.
func (c *stepCache[T]) sums(ctx context.Context, s *Store, key cacheKey, p trace.Period) ([]T, error) {
	whole, ok := wholeSteps(p, key.step)
	if !ok {
		return c.read(ctx, key, p, `true`)
	}
	sums, err := c.wholeSteps(ctx, s, key, whole)
	for _, end := range []trace.Period{{Since: p.Since, Until: whole.period().Since}, {Since: whole.period().Until, Until: p.Until}} {
		if err == nil && end.Since.Before(end.Until) {
			var more []T
			more, err = c.read(ctx, key, end, `true`)
			sums = append(sums, more...)
		}
	}
	return sums, err
}

func (c *stepCache[T]) wholeSteps(ctx context.Context, s *Store, key cacheKey, wanted seconds) ([]T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.checkedAt.After(readingOf(ctx).began) {
		if err := c.findChanges(ctx, s); err != nil {
			return nil, err
		}
	}
	steps, ok := c.by.Get(key)
	if !ok || wanted.to < steps.covers.from || wanted.from > steps.covers.to {
		steps = &cachedSteps[T]{covers: seconds{wanted.from, wanted.from}, sums: map[int64][]T{}, changed: map[int64]bool{}}
		c.by.Add(key, steps)
	}
	if err := c.load(ctx, key, steps, wanted); err != nil {
		return nil, err
	}
	var sums []T
	for _, step := range slices.Sorted(maps.Keys(steps.sums)) {
		if wanted.has(step) {
			sums = append(sums, steps.sums[step]...)
		}
	}
	for c.size() > maxCachedSums {
		c.by.RemoveOldest()
	}
	return sums, nil
}

func (c *stepCache[T]) size() (size int) {
	for _, steps := range c.by.Values() {
		for _, sums := range steps.sums {
			size += len(sums)
		}
	}
	return size
}

// findChanges marks the steps whose rows may have changed since the last call.
func (c *stepCache[T]) findChanges(ctx context.Context, s *Store) error {
	var now, removal time.Time
	began := time.Now()
	err := s.row(ctx, `SELECT now64(6, 'UTC'), max(written) FROM state WHERE key = {key:String}`, params{"key": removalKey}, &now, &removal)
	if err != nil {
		return err
	}
	if c.by == nil || !removal.Equal(c.removal) || now.Before(c.checked) {
		c.by, err = simplelru.NewLRU[cacheKey, *cachedSteps[T]](maxCachedKeys, nil)
		c.removal, c.checked, c.checkedAt = removal, now, began
		return err
	}
	changes, err := collect(ctx, s, c.changesQuery, params{"after": c.checked.Add(-Lateness)},
		func(ch *change) []any { return []any{&ch.hides, &ch.minute, &ch.first, &ch.last} })
	if err != nil {
		return err
	}
	for _, key := range c.by.Keys() {
		steps, _ := c.by.Peek(key)
		steps.mark(changes, int64(key.step/time.Second), c.mayHide)
	}
	c.checked, c.checkedAt = now, began
	return nil
}

func (c *cachedSteps[T]) mark(changes []change, stepSeconds int64, mayHide func(change, T) bool) {
	for _, ch := range changes {
		if !ch.hides {
			if start := int64(ch.minute); c.covers.has(start) {
				c.changed[start-start%stepSeconds] = true
			}
			continue
		}
		for step, sums := range c.sums {
			if slices.ContainsFunc(sums, func(sum T) bool { return mayHide(ch, sum) }) {
				c.changed[step] = true
			}
		}
	}
}

// gaps returns, in order, the wanted steps that are missing or changed.
func (c *cachedSteps[T]) gaps(wanted seconds, stepSeconds int64) (gaps []seconds) {
	add := func(from, to int64) {
		switch last := len(gaps) - 1; {
		case from >= to:
		case last >= 0 && gaps[last].to == from:
			gaps[last].to = to
		default:
			gaps = append(gaps, seconds{from, to})
		}
	}
	add(wanted.from, c.covers.from)
	for _, step := range slices.Sorted(maps.Keys(c.changed)) {
		if wanted.has(step) {
			add(step, step+stepSeconds)
		}
	}
	add(c.covers.to, wanted.to)
	if len(gaps) > maxGaps {
		return []seconds{{gaps[0].from, gaps[len(gaps)-1].to}}
	}
	return gaps
}

// load fills the gaps among the wanted steps, which must reach those that are covered.
func (c *stepCache[T]) load(ctx context.Context, key cacheKey, steps *cachedSteps[T], wanted seconds) error {
	gaps := steps.gaps(wanted, int64(key.step/time.Second))
	if len(gaps) == 0 {
		return nil
	}
	var inGaps []string
	for _, gap := range gaps {
		inGaps = append(inGaps, gap.condition())
	}
	sums, err := c.read(ctx, key, seconds{gaps[0].from, gaps[len(gaps)-1].to}.period(), `(`+strings.Join(inGaps, ` OR `)+`)`)
	if err != nil {
		return err
	}
	wasRead := func(step int64) bool {
		return slices.ContainsFunc(gaps, func(gap seconds) bool { return gap.has(step) })
	}
	maps.DeleteFunc(steps.sums, func(step int64, _ []T) bool { return wasRead(step) })
	maps.DeleteFunc(steps.changed, func(step int64, _ bool) bool { return wasRead(step) })
	for _, sum := range sums {
		step := sum.step().Unix()
		steps.sums[step] = append(steps.sums[step], sum)
	}
	steps.covers = seconds{min(steps.covers.from, wanted.from), max(steps.covers.to, wanted.to)}
	return nil
}
