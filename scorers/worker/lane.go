package worker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

const (
	// fetchGap lets free slots gather, so that one read of the store serves many jobs.
	fetchGap   = 50 * time.Millisecond
	retryAfter = time.Second
)

// lane works through one queue with one config.
type lane struct {
	*Worker
	name  string
	set   *scorers.Set
	limit func() int // this process's share of the calls allowed at once

	// What the jobs in hand have read. A job waits for its conversation while it holds its trace, so
	// the two cannot share an allowance.
	traces, conversations *store.Allowance

	held        atomic.Int64 // jobs fetched and not yet handed to the writer
	freed       chan struct{}
	slots       chan struct{}
	results     chan result
	pausedUntil atomic.Int64 // Unix nanoseconds
}

// run fetches until ctx ends. Jobs in hand go on until working does.
func (l *lane) run(ctx, working context.Context) {
	defer l.Metrics.Forget(l.name)
	l.freed, l.slots, l.results = make(chan struct{}, 1), make(chan struct{}, l.Slots), make(chan result, l.room())
	l.traces, l.conversations = l.Store.NewAllowance(), l.Store.NewAllowance()
	var writer, jobs sync.WaitGroup
	writer.Go(func() { l.write(working) })

	l.clearPause(ctx)
	source := l.Queue.Lane(l.name)
	for wait.Sleep(ctx, time.Until(time.Unix(0, l.pausedUntil.Load()))) == nil {
		free := l.room() - int(l.held.Load())
		if free <= 0 {
			select {
			case <-l.freed:
			case <-ctx.Done():
			}
			continue
		}
		deliveries, err := source.Fetch(ctx, free)
		if err != nil {
			break
		}
		l.held.Add(int64(len(deliveries)))
		jobs.Go(func() { l.work(working, deliveries) })
		_ = wait.Sleep(ctx, fetchGap)
	}
	jobs.Wait()
	close(l.results)
	writer.Wait()
}

// room is how many jobs the lane holds: those it may run, and half as many again, read and ready to
// start, so that a model is not left idle while the store is.
func (l *lane) room() int {
	running := min(l.limit(), l.Slots)
	return running + (running+1)/2
}

// work reads what the deliveries need in one go, and then scores each on its own.
func (l *lane) work(ctx context.Context, deliveries []queue.Delivery) {
	done := l.Metrics.Begin(l.name)
	b, err := l.plan(ctx, deliveries)
	if done(err); err == nil {
		err = l.traces.Hold(ctx, b.Bytes, func() error { return l.readAndScore(ctx, b, deliveries) })
	}
	if err == nil {
		return
	}
	if ctx.Err() == nil {
		l.Log.Warn("will try again", "lane", l.name, "error", err)
		l.pause(retryAfter)
	}
	for _, d := range deliveries {
		d.Retry(retryAfter)
		l.release()
	}
}

// readAndScore fails only if it has begun no job.
func (l *lane) readAndScore(ctx context.Context, b *batch, deliveries []queue.Delivery) (err error) {
	done := l.Metrics.Begin(l.name)
	b.traces, err = l.Store.Traces(ctx, b.Batch)
	if done(err); err != nil {
		return err
	}
	var jobs sync.WaitGroup
	for _, d := range deliveries {
		jobs.Go(func() {
			defer l.release()
			l.results <- l.finish(ctx, b, d)
		})
	}
	jobs.Wait()
	return nil
}

func (l *lane) finish(ctx context.Context, b *batch, d queue.Delivery) result {
	defer l.Metrics.Begin(l.name)(nil)
	l.slots <- struct{}{}
	defer func() { <-l.slots }()

	began := time.Now()
	r := result{delivery: d}
	err := l.score(ctx, &r, b)
	l.Metrics.Worked(l.name, time.Since(began))
	r.unfinished = r.unfinished || err != nil
	if postponed, ok := errors.AsType[*model.Postponed](err); ok {
		if l.pause(postponed.For) {
			l.Log.Warn("paused; the work is kept", "lane", l.name, "for", postponed.For.Round(time.Second), "reason", postponed.Reason)
			l.showPause(ctx, store.Pause{Until: time.Now().Add(postponed.For), Reason: postponed.Reason})
		}
		l.Metrics.Failed(l.name)
	} else if err != nil && ctx.Err() == nil {
		l.Log.Warn("will try again", "lane", l.name, "error", err)
		l.pause(retryAfter)
	}
	return r
}

// pause stops fetching for a while, and reports whether the lane was running.
func (l *lane) pause(d time.Duration) bool {
	now := time.Now()
	return l.pausedUntil.Swap(now.Add(d).UnixNano()) < now.UnixNano()
}

// clearPause keeps the status from showing a pause that a restart or a new config may have mended.
func (l *lane) clearPause(ctx context.Context) {
	if pause, err := l.Store.Pause(ctx, l.name); err == nil && time.Now().Before(pause.Until) {
		l.showPause(ctx, store.Pause{})
	}
}

func (l *lane) showPause(ctx context.Context, pause store.Pause) {
	if err := l.Store.SetPause(ctx, l.name, pause); err != nil {
		l.Log.Warn("the status will not show whether the lane is paused", "lane", l.name, "error", err)
	}
}

func (l *lane) release() {
	l.held.Add(-1)
	select {
	case l.freed <- struct{}{}:
	default:
	}
}
