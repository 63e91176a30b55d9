// Package offline assembles traces in memory, for scoring files with no store.
package offline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// Batch joins fragments by trace id. No trace is complete until the last file is read, so it holds
// them all, compressed.
type Batch struct {
	normalizer *normalize.Normalizer
	fragments  map[string][]trace.Fragment
	assembled  map[string][]byte // traces that came whole, as compressed JSON
	ids        []string          // of the traces that have spans, in order of their first
	buffer     []byte
	setAside   int
}

// NewBatch returns an empty batch.
func NewBatch(n *normalize.Normalizer) *Batch {
	return &Batch{normalizer: n, fragments: map[string][]trace.Fragment{}, assembled: map[string][]byte{}}
}

// Add is not safe for concurrent use.
func (b *Batch) Add(frags []trace.Fragment) {
	for _, f := range frags {
		if !f.Logs && !b.hasSpans(f.TraceID) {
			b.ids = append(b.ids, f.TraceID)
		}
		b.buffer = s2.Encode(b.buffer[:cap(b.buffer)], f.Payload)
		f.Payload = slices.Clone(b.buffer)
		b.fragments[f.TraceID] = append(b.fragments[f.TraceID], f)
	}
}

func (b *Batch) hasSpans(id string) bool {
	return b.assembled[id] != nil || slices.ContainsFunc(b.fragments[id], func(f trace.Fragment) bool { return !f.Logs })
}

// Len is the number of traces that have spans.
func (b *Batch) Len() int { return len(b.ids) }

// WithoutSpans is the number of traces of which only log records came.
func (b *Batch) WithoutSpans() int { return len(b.fragments) - len(b.ids) }

// SetAside is the number of traces that Each has passed over because they are no AI runs.
func (b *Batch) SetAside() int { return b.setAside }

// trace returns nil for a trace that is no AI run.
func (b *Batch) trace(id string) (t *trace.Trace, err error) {
	if whole := b.assembled[id]; whole != nil {
		return decodeAssembled(whole)
	}
	frags := slices.Clone(b.fragments[id])
	for i := range frags {
		if frags[i].Payload, err = s2.Decode(nil, frags[i].Payload); err != nil {
			return nil, err
		}
	}
	if t, err = ingest.Assemble(b.normalizer, frags); errors.Is(err, ingest.ErrNotAIRun) {
		return nil, nil
	} else if t == nil {
		return nil, fmt.Errorf("trace %s: %w", id, cmp.Or(err, errors.New("it has no span that can be read")))
	}
	return t, nil
}

// Options says how Each goes through a batch.
type Options struct {
	Workers  int
	Limit    int // zero is all
	Sessions bool
}

// Each calls work on several traces at once, and emit on the results one by one in the batch's order.
// With Sessions, the last trace of each conversation comes with the conversation as one trace.
// Otherwise session is nil.
func Each[T any](ctx context.Context, b *Batch, opts Options,
	work func(ctx context.Context, t, session *trace.Trace) (T, error), emit func(T) error,
) error {
	var conversations map[string][]string
	if opts.Sessions {
		var err error
		if conversations, err = b.conversations(ctx, opts.Workers); err != nil {
			return err
		}
	}
	emitRun := func(result *T) error {
		if result == nil {
			b.setAside++
			return nil
		}
		return emit(*result)
	}
	return inOrder(ctx, b.throughRun(opts.Limit), opts.Workers, emitRun, func(ctx context.Context, id string) (*T, error) {
		t, err := b.trace(id)
		if t == nil {
			return nil, err
		}
		turns := make([]*trace.Trace, len(conversations[id]))
		for i, turn := range conversations[id] {
			if turns[i], err = b.trace(turn); err != nil {
				return nil, err
			}
		}
		result, err := work(ctx, t, normalize.Session(turns))
		return &result, err
	})
}

// throughRun returns the ids up to that of the nth AI run, or all of them for 0.
func (b *Batch) throughRun(n int) []string {
	for i := 0; n > 0 && i < len(b.ids); i++ {
		if t, err := b.trace(b.ids[i]); t != nil || err != nil {
			if n--; n == 0 {
				return b.ids[:i+1]
			}
		}
	}
	return b.ids
}

// conversations returns the trace ids of each conversation, oldest first, under the last of them.
func (b *Batch) conversations(ctx context.Context, workers int) (map[string][]string, error) {
	type turn struct {
		id, session string
		start       int64
	}
	sessions, byLast := map[string][]turn{}, map[string][]string{}
	err := inOrder(ctx, b.ids, workers, func(t turn) error {
		if t.session != "" {
			sessions[t.session] = append(sessions[t.session], t)
		}
		return nil
	}, func(_ context.Context, id string) (turn, error) {
		t, err := b.trace(id)
		if t == nil {
			return turn{}, err
		}
		return turn{id, strings.Clone(t.SessionID), t.Start.UnixNano()}, nil // a copy, which lets the payload go
	})
	for _, turns := range sessions {
		slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.start, b.start) })
		last := turns[len(turns)-1].id
		for _, t := range turns {
			byLast[last] = append(byLast[last], t.id)
		}
	}
	return byLast, err
}

// inOrder keeps workers calls under way, and no more than a few results each waiting for their turn.
func inOrder[T any](ctx context.Context, ids []string, workers int, emit func(T) error, work func(context.Context, string) (T, error)) error {
	type job struct {
		id     string
		result chan T
	}
	group, ctx := errgroup.WithContext(ctx)
	todo, waiting := make(chan job, 4*workers), make(chan job, 4*workers)
	for range workers {
		group.Go(func() error {
			for j := range todo {
				result, err := work(ctx, j.id)
				if err != nil {
					return err
				}
				j.result <- result
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(todo)
		for next, done := 0, 0; done < len(ids); done++ {
			for ; next < len(ids) && len(waiting) < cap(waiting); next++ {
				j := job{ids[next], make(chan T, 1)}
				todo <- j
				waiting <- j
			}
			select {
			case result := <-(<-waiting).result:
				if err := emit(result); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return group.Wait()
}
