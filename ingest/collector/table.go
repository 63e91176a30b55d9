package collector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

const (
	// recountWindow is how far back each minute is counted whenever rows have come. Rows that are later
	// than this cost a count of their whole day.
	recountWindow = 90 * time.Minute
	// chunkRows and chunkMinutes bound what is listed at once, but for a single minute that has more.
	chunkRows    = 100_000
	chunkMinutes = 60
	// recentMinutes is how many minutes are listed again after a restart.
	recentMinutes = 120
)

// progress is what has been copied. Each day's counts by minute are kept apart, under dayKey.
type progress struct {
	Days store.Tally[store.Day] `json:"days"` // nil until the table has been seen
	// Recent are the minutes that grew last. Their traces may still be under way.
	Recent []store.Minute `json:"recent"`
}

type minuteCounts = store.Tally[store.Minute]

// table finds the minutes of one table that have new rows.
type table struct {
	poller *Poller
	source store.CollectorTable
	logs   bool

	progress     *progress // nil until loaded
	seen         copiedRows
	countingTook time.Duration
}

func (t *table) key() string { return "collector/" + t.source.String() }

func (t *table) dayKey(day store.Day) string { return fmt.Sprintf("%s/%d", t.key(), day) }

func (t *table) save(ctx context.Context) error {
	return t.poller.own.SetState(ctx, t.key(), t.progress)
}

func (t *table) poll(ctx context.Context) error {
	if t.progress == nil {
		if err := t.start(ctx); err != nil {
			return err
		}
	}
	began := time.Now()
	counts, err := t.source.CountDays(ctx)
	t.countingTook = time.Since(began)
	if err != nil || maps.Equal(counts.Days, t.progress.Days) {
		return err
	}

	recountFrom := store.MinuteOf(began.Add(-recountWindow))
	if counts, err = t.source.CountSince(ctx, recountFrom); err != nil {
		return err
	}
	rows, err := t.rows(ctx)
	if err != nil {
		return err
	}
	days := slices.AppendSeq(slices.Collect(maps.Keys(counts.Days)), maps.Keys(t.progress.Days))
	slices.Sort(days)
	for _, day := range slices.Compact(days) {
		if counts.Days[day] == t.progress.Days[day] {
			continue
		}
		if err := t.catchUp(ctx, rows, day, counts, recountFrom); err != nil {
			return err
		}
	}
	t.seen.rotateIfOld(time.Now())
	return t.save(ctx)
}

func (t *table) rows(ctx context.Context) (*store.CollectorRows, error) {
	return t.source.Rows(ctx, func(key string) bool {
		return dialect.IsGenAI(trace.RawSpan{Attrs: trace.Attrs{{Key: key, Value: "any"}}})
	})
}

// catchUp copies the new rows of a day.
func (t *table) catchUp(ctx context.Context, rows *store.CollectorRows, day store.Day, counts store.RowCounts, recountFrom store.Minute) error {
	copied := minuteCounts{}
	if err := t.poller.own.State(ctx, t.dayKey(day), &copied); err != nil {
		return err
	}
	current := maps.Clone(copied)
	maps.DeleteFunc(current, func(m store.Minute, _ uint64) bool { return m >= recountFrom })
	maps.Copy(current, counts.Minutes[day])
	if current.Total() != counts.Days[day] {
		var err error
		if current, err = t.source.CountMinutes(ctx, day); err != nil {
			return err
		}
	}

	grown := slices.DeleteFunc(slices.Sorted(maps.Keys(current)), func(m store.Minute) bool { return current[m] <= copied[m] })
	for chunk, rest := nextChunk(grown, current); len(chunk) > 0; chunk, rest = nextChunk(rest, current) {
		if err := t.copy(ctx, rows, chunk); err != nil {
			return err
		}
		if err := t.addRecent(ctx, chunk); err != nil {
			return err
		}
		for _, m := range chunk {
			copied[m] = current[m]
		}
		if len(rest) > 0 {
			if err := t.poller.own.SetState(ctx, t.dayKey(day), copied); err != nil {
				return err
			}
		}
	}
	return t.markCopied(ctx, day, current)
}

// addRecent adds to the recent minutes. It is stored before they count as copied.
func (t *table) addRecent(ctx context.Context, minutes []store.Minute) error {
	recent := slices.Clone(t.progress.Recent)
	for _, m := range minutes {
		if !slices.Contains(recent, m) {
			recent = append(recent, m)
		}
	}
	if t.logs || len(recent) == len(t.progress.Recent) {
		return nil
	}
	t.progress.Recent = recent[max(0, len(recent)-recentMinutes):]
	return t.save(ctx)
}

// markCopied records that a day needs nothing more until its counts change.
func (t *table) markCopied(ctx context.Context, day store.Day, counts minuteCounts) error {
	if counts == nil {
		counts = minuteCounts{}
	}
	if err := t.poller.own.SetState(ctx, t.dayKey(day), counts); err != nil {
		return err
	}
	if t.progress.Days[day] = counts.Total(); len(counts) == 0 {
		delete(t.progress.Days, day)
	}
	return nil
}

// start loads the progress, or makes the first.
func (t *table) start(ctx context.Context) (err error) {
	t.progress = &progress{}
	defer func() {
		if err != nil {
			t.progress = nil
		}
	}()
	if err := t.poller.own.State(ctx, t.key(), t.progress); err != nil {
		return err
	}
	if t.progress.Days == nil {
		return t.skipHistory(ctx)
	}
	if len(t.progress.Recent) == 0 {
		return nil
	}

	// A root with no GenAI attributes of its own must still find its trace.
	rows, err := t.rows(ctx)
	if err != nil {
		return err
	}
	for _, m := range t.progress.Recent {
		listed, err := rows.List(ctx, []store.Minute{m})
		if err != nil {
			return err
		}
		for _, l := range listed {
			if l.GenAI {
				t.seen.add(l.TraceID)
			}
		}
	}
	return nil
}

// skipHistory takes the rows from before Options.Since as copied. It reads their time stamps once,
// so that a row that lands among them later can be found.
func (t *table) skipHistory(ctx context.Context) error {
	counts, err := t.source.CountDays(ctx)
	if err != nil && !errors.Is(err, store.ErrNoTable) {
		return err
	}
	since := store.MinuteOf(time.Now().Add(-t.poller.opts.Since))
	t.progress.Days = store.Tally[store.Day]{}
	for day := range counts.Days {
		old, err := t.source.CountMinutes(ctx, day)
		if err != nil {
			return err
		}
		maps.DeleteFunc(old, func(m store.Minute, _ uint64) bool { return m >= since })
		if err := t.markCopied(ctx, day, old); err != nil {
			return err
		}
	}
	return t.save(ctx)
}

// nextChunk splits off as many minutes as may be listed at once.
func nextChunk(minutes []store.Minute, counts minuteCounts) (chunk, rest []store.Minute) {
	var rows uint64
	for i, m := range minutes {
		if rows += counts[m]; i > 0 && (rows > chunkRows || m-minutes[0] >= chunkMinutes) {
			return minutes[:i], minutes[i:]
		}
	}
	return minutes, nil
}
