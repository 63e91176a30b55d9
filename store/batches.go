package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json"
	"golang.org/x/sync/semaphore"

	"github.com/tracegrade/tracegrade/trace"
)

// One trace may be a thousand times the size of the next, so a count bounds nothing. Whole traces are
// read either one at a time, or in batches that were weighed first.

// Batch is revisions whose JSON is within Store.ReadBytes together, or a single one.
type Batch struct {
	Refs  []trace.Ref
	Bytes int
}

// Batches divides refs and keeps their order. No trace is read for it.
func (s *Store) Batches(ctx context.Context, refs []trace.Ref) ([]Batch, error) {
	sizes, err := s.traceSizes(ctx, refs)
	if err != nil {
		return nil, err
	}
	var batches []Batch
	for len(refs) > 0 {
		n, bytes := fitting(refs, s.ReadBytes, sizes.of)
		batches, refs = append(batches, Batch{Refs: refs[:n:n], Bytes: bytes}), refs[n:]
	}
	return batches, nil
}

// fitting returns how many of the first items are within limit together, and their size. The first that
// has a size is always taken.
func fitting[T any](items []T, limit int, sizeOf func(T) int) (n, size int) {
	for _, item := range items {
		more := sizeOf(item)
		if size > 0 && size+more > limit {
			break
		}
		n, size = n+1, size+more
	}
	return n, size
}

// refSizes holds the length of revisions' JSON, by Ref.Key.
type refSizes map[trace.Ref]int

func (sizes refSizes) of(ref trace.Ref) int { return sizes[ref.Key()] }

// traceSizes is cheap, since the server keeps the lengths of strings apart from their text.
func (s *Store) traceSizes(ctx context.Context, refs []trace.Ref) (refSizes, error) {
	recent, rest := s.recall(refs)
	sizes := refSizes{}
	if len(rest) > 0 {
		var err error
		if sizes, err = s.sizes(ctx, `traces PREWHERE revision > 0 AND `+atRefs+byKeyOnly, newRefSet(rest).params()); err != nil {
			return nil, err
		}
	}
	for ref, t := range recent {
		sizes[ref] = t.jsonSize
	}
	return sizes, nil
}

// sizes weighs the rows of a table that holds traces. from is the query after FROM.
func (s *Store) sizes(ctx context.Context, from string, p params) (refSizes, error) {
	sizes := refSizes{}
	return sizes, s.each(ctx, `SELECT trace_id, arrived, length(body) FROM `+from, p, func(rows driver.Rows) error {
		var ref trace.Ref
		var size uint64
		err := rows.Scan(&ref.TraceID, &ref.Arrived, &size)
		sizes[ref.Key()] = int(size)
		return err
	})
}

// Allowance bounds what readers that work at the same time hold between them, to two batches' worth.
type Allowance struct {
	free  *semaphore.Weighted
	limit int
}

// NewAllowance returns one of which nothing is taken.
func (s *Store) NewAllowance() *Allowance {
	limit := 2 * s.ReadBytes
	return &Allowance{semaphore.NewWeighted(int64(limit)), limit}
}

// Hold waits until there is room for so many bytes, and keeps it while use runs.
func (a *Allowance) Hold(ctx context.Context, bytes int, use func() error) error {
	held := int64(min(bytes, a.limit))
	if err := a.free.Acquire(ctx, held); err != nil {
		return err
	}
	defer a.free.Release(held)
	return use()
}

// EachTrace reads the revisions at refs one at a time, in no order. Those that are not stored are left
// out, and so are those that Reclaim has emptied. Other readers may be given the same trace, so clone
// one before changing it.
func (s *Store) EachTrace(ctx context.Context, refs []trace.Ref, visit func(*trace.Trace)) error {
	recent, rest := s.recall(refs)
	for _, t := range recent {
		visit(t.Trace)
	}
	if len(rest) == 0 {
		return nil
	}
	at := newRefSet(rest)
	query := `SELECT trace_id, arrived, revision, body FROM traces PREWHERE revision > 0 AND ` + atRefs + byKeyOnly
	return s.each(ctx, query, at.params(), func(rows driver.Rows) error {
		var ref trace.Ref
		var revision uint32
		var body []byte
		if err := rows.Scan(&ref.TraceID, &ref.Arrived, &revision, &body); err != nil || !at.has(ref) || len(body) == 0 {
			return err
		}
		t := new(trace.Trace)
		if err := json.Unmarshal(body, t, bodyFormat); err != nil {
			return fmt.Errorf("read trace %s: %w", ref.TraceID, err)
		}
		t.Revision, t.Arrived = int(revision), ref.Arrived.UTC()
		visit(t)
		return nil
	})
}

// Traces returns what EachTrace finds of a batch, by Ref.Key.
func (s *Store) Traces(ctx context.Context, b Batch) (map[trace.Ref]*trace.Trace, error) {
	traces := make(map[trace.Ref]*trace.Trace, len(b.Refs))
	return traces, s.EachTrace(ctx, b.Refs, func(t *trace.Trace) { traces[t.Ref().Key()] = t })
}

// Scored returns copies of the Traces of a batch in its order, each with all its decisions and results.
func (s *Store) Scored(ctx context.Context, b Batch) ([]trace.Scored, error) {
	traces, err := s.Traces(ctx, b)
	if err != nil {
		return nil, err
	}
	scores, err := s.Scores(ctx, b.Refs)
	if err != nil {
		return nil, err
	}
	scored := make([]trace.Scored, 0, len(traces))
	for _, ref := range b.Refs {
		if t := traces[ref.Key()]; t != nil {
			scored = append(scored, trace.Scored{Trace: t.Clone(), Scores: append([]trace.Score{}, scores[ref.Key()]...)})
		}
	}
	return scored, nil
}

// refsPerQuery keeps a query's list of keys, and the scores that it finds, short.
const refsPerQuery = 500

// EachScored hands use the revisions at refs in that order, a batch at a time.
func (s *Store) EachScored(ctx context.Context, refs []trace.Ref, use func([]trace.Scored) error) error {
	for some := range slices.Chunk(refs, refsPerQuery) {
		batches, err := s.Batches(ctx, some)
		if err != nil {
			return err
		}
		for _, b := range batches {
			scored, err := s.Scored(ctx, b)
			if err != nil {
				return err
			}
			if err := use(scored); err != nil {
				return err
			}
		}
	}
	return nil
}
