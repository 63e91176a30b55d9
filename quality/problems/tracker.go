// Package problems groups failed scores into problems, and says how common each truly is.
//
// A failure is first reduced to its form: the scorer, the blamed tool and the message with its values
// masked. A form is a problem of its own until a person, or a judge's model, puts it with others.
package problems

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// Scores are read at most once in interval. idlePoll finds those whose wake-up was lost.
	interval  = time.Second
	idlePoll  = 20 * time.Second
	cursorKey = "problems/cursor"
	// The cursor is saved after this long or this many failures, which bounds what a restart does again.
	saveEvery = 15 * time.Second
	saveAfter = 200

	// A read takes this many writes of scores, or fewer once they hold rowsPerRead.
	writesPerRead    = 2000
	rowsPerRead      = 500_000
	failuresPerWrite = 1000
	// traceDelay is how long a score waits for its trace, which is written after it. It is less than
	// store.Lateness, so that the cursor has not passed the score by then.
	traceDelay = store.Lateness * 2 / 3
)

// Tracker keeps the problems up to date, and answers for them. It is safe for concurrent use, and several
// processes may have one.
type Tracker struct {
	store   *store.Store
	scorers func() *scorers.Set // as the config now stands

	newFaults   atomic.Bool // a judge's fault may be waiting to be grouped
	awaitsTrace atomic.Bool // a failure was left, since its trace was not stored yet
	editing     sync.Mutex  // held while placements or notes are read and written back

	catchingUp *semaphore.Weighted // guards the fields below
	cursor     store.Cursor
	caughtUp   time.Time
	saved      time.Time
	unsaved    int // failures read since then
}

// New returns a tracker. Problems follow the scores only while some process calls Run.
func New(db *store.Store, set func() *scorers.Set) *Tracker {
	return &Tracker{store: db, scorers: set, catchingUp: semaphore.NewWeighted(1)}
}

// Run gives each new failure its form, and has judges' faults grouped, until ctx ends. One process runs it at
// a time. scored is ready when scores have been written.
func (t *Tracker) Run(ctx context.Context, runner loop.Runner, scored <-chan struct{}) {
	var running sync.WaitGroup
	running.Go(func() { runner.Repeat(ctx, "problems", scored, t.step) })
	var looked time.Time // faults that are due again, or that another process found, are looked for less often
	runner.Repeat(ctx, "grouping", nil, func(ctx context.Context) (loop.Pace, error) {
		if !t.newFaults.Swap(false) && time.Since(looked) < time.Minute {
			return loop.Every(groupingInterval), nil
		}
		looked = time.Now()
		return loop.Every(groupingInterval), t.groupFaults(ctx, batchQuiet)
	})
	running.Wait()
}

// step catches up, and then rests until more is scored. A trace that is stored after its score wakes nobody.
func (t *Tracker) step(ctx context.Context) (loop.Pace, error) {
	err := t.CatchUp(ctx)
	if t.awaitsTrace.Swap(false) {
		return loop.Every(interval), err
	}
	return loop.Pace{Soonest: interval, Latest: idlePoll}, err
}

// CatchUp returns once every failure that is stored has its form. All of its work can be done twice.
func (t *Tracker) CatchUp(ctx context.Context) error {
	if err := t.catchingUp.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.catchingUp.Release(1)
	if time.Since(t.caughtUp) > store.Lateness { // another process has been doing the work, if any has
		t.cursor = store.Cursor{}
		if err := t.store.State(ctx, cursorKey, &t.cursor); err != nil {
			return err
		}
	}
	now, err := t.store.Now(ctx)
	if err != nil {
		return err
	}
	for from := t.cursor.Settled; ; {
		writes, err := t.store.ScoreWrites(ctx, from, writesPerRead)
		if err != nil {
			return err
		}
		first := firstWrites(writes)
		last, done := len(writes) < writesPerRead && len(first) == len(writes), now
		if writes = first; !last {
			done = writes[len(writes)-1].At
		}
		if err := t.read(ctx, writes, done, now); err != nil {
			return fmt.Errorf("group failures: %w", err)
		}
		if t.caughtUp, from = time.Now(), done; last {
			return nil
		}
	}
}

// firstWrites keeps at least two, since a read starts with the write that ended the one before.
func firstWrites(writes []store.ScoreWrite) []store.ScoreWrite {
	var rows uint64
	for i, w := range writes {
		if rows += w.Rows; rows > rowsPerRead && i >= 2 {
			return writes[:i]
		}
	}
	return writes
}

// read takes in the writes that are new, and moves the cursor on to done.
func (t *Tracker) read(ctx context.Context, writes []store.ScoreWrite, done, now time.Time) (err error) {
	writes = slices.DeleteFunc(writes, func(w store.ScoreWrite) bool { return t.cursor.HasRead(w.At, w.Rows) })
	var keys []store.ScoreKey
	if len(writes) > 0 {
		if keys, err = t.store.ChangedFailures(ctx, writes); err != nil {
			return err
		}
	}
	forms, complete := newFormReader(t.scorers()), true
	for chunk := range slices.Chunk(keys, failuresPerWrite) {
		waiting, err := t.record(ctx, forms, chunk)
		if err != nil {
			return err
		}
		complete = complete && !waiting
	}
	if complete {
		for _, w := range writes {
			t.cursor.MarkRead(w.At, w.Rows)
		}
	} else {
		t.awaitsTrace.Store(true)
	}
	t.cursor.Advance(done, now)
	t.unsaved += len(keys)
	if len(writes) == 0 || time.Since(t.saved) < saveEvery && t.unsaved < saveAfter { // a quiet service does not write
		return nil
	}
	t.saved, t.unsaved = time.Now(), 0
	return t.store.SetState(ctx, cursorKey, t.cursor)
}

// record stores what has become of some scores. It reports whether any of them still waits for its trace.
func (t *Tracker) record(ctx context.Context, forms *formReader, keys []store.ScoreKey) (waiting bool, err error) {
	readAt, err := t.store.Now(ctx)
	if err != nil {
		return false, err
	}
	failing, err := t.store.FailingScores(ctx, keys)
	if err != nil {
		return false, err
	}
	var refs []trace.Ref
	byTrace := map[trace.Ref][]*store.Failure{}
	for key, f := range failing {
		refs, byTrace[key.Ref] = append(refs, key.Ref), append(byTrace[key.Ref], f)
	}
	var formErr error
	giveForm := func(run *trace.Trace, f *store.Failure) {
		if formErr == nil {
			f.Form, formErr = forms.read(ctx, run, f.Score)
		}
	}
	err = t.store.EachTrace(ctx, refs, func(run *trace.Trace) {
		for _, f := range byTrace[run.Ref().Key()] {
			giveForm(run, f)
		}
	})
	for key, f := range failing {
		if f.Form.ID == "" && readAt.Sub(f.Score.ScoredAt) < traceDelay {
			waiting = true
			delete(failing, key)
		} else if f.Form.ID == "" {
			giveForm(&trace.Trace{TraceID: f.TraceID}, f)
		}
	}
	if err != nil || formErr != nil {
		return false, errors.Join(err, formErr)
	}
	err = t.store.WriteFailures(ctx, keys, failing, readAt)
	for _, f := range failing {
		if f.Form.FromJudge {
			t.newFaults.Store(true)
		}
	}
	return waiting, err
}
