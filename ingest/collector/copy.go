package collector

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// searchMinutes is how far, in minutes, a trace's other spans are sought around its new ones. They may
	// have come, and been passed over, before any span showed that the trace is a GenAI one.
	searchMinutes = 60
	// pageTraces is how many traces one query reads.
	pageTraces = 2000
	// flushSize is how many bytes of rows are gathered before they are stored.
	flushSize = 8 << 20
)

// copy stores the rows in the minutes that belong to GenAI traces and have not been stored yet.
func (t *table) copy(ctx context.Context, rows *store.CollectorRows, minutes []store.Minute) error {
	listed, err := rows.List(ctx, minutes)
	if err != nil {
		return err
	}
	listed = slices.DeleteFunc(listed, func(l store.Listed) bool {
		digests, known := t.seen.get(l.TraceID)
		hasNewRows := slices.ContainsFunc(l.Digests, func(d uint64) bool {
			_, found := slices.BinarySearch(digests, d)
			return !found
		})
		isGenAI := known || l.GenAI
		return !isGenAI || !hasNewRows
	})
	for page := range slices.Chunk(listed, pageTraces) {
		q := store.RowQuery{From: minutes[0], To: minutes[len(minutes)-1] + 1}
		if !t.logs {
			q.From, q.To = q.From-searchMinutes, q.To+searchMinutes
		}
		for _, l := range page {
			digests, _ := t.seen.get(l.TraceID)
			q.TraceIDs, q.Except = append(q.TraceIDs, l.TraceID), append(q.Except, digests...)
			if t.logs {
				q.Only = append(q.Only, l.Digests...)
			}
		}
		if err := t.copyPage(ctx, rows, q); err != nil {
			return err
		}
	}
	return nil
}

// copyPage stores roots last, so that a slow copy cannot make half a trace look complete.
func (t *table) copyPage(ctx context.Context, rows *store.CollectorRows, q store.RowQuery) error {
	var (
		gathered, roots []store.CollectorRow
		size, rootsSize int
	)
	err := rows.Read(ctx, q, func(row store.CollectorRow) error {
		if row.Span != nil && row.Span.ParentID == "" && rootsSize < 8*flushSize {
			roots, rootsSize = append(roots, row), rootsSize+row.Size
			return nil
		}
		if gathered, size = append(gathered, row), size+row.Size; size < flushSize {
			return nil
		}
		full := gathered
		gathered, size = nil, 0
		return t.flush(ctx, full)
	})
	if err != nil {
		return err
	}
	return t.flush(ctx, append(gathered, roots...))
}

func (t *table) flush(ctx context.Context, rows []store.CollectorRow) error {
	raws, digests := map[string]trace.Raw{}, map[string][]uint64{}
	for _, row := range rows {
		raw := raws[row.TraceID]
		raw.TraceID = strings.ToLower(row.TraceID)
		if row.Span != nil {
			raw.Spans = append(raw.Spans, *row.Span)
		} else {
			raw.Records = append(raw.Records, *row.Record)
		}
		raws[row.TraceID], digests[row.TraceID] = raw, append(digests[row.TraceID], row.Digest)
	}
	var frags []trace.Fragment
	for _, id := range slices.Sorted(maps.Keys(raws)) {
		frags = append(frags, otlp.Encode(raws[id])...)
	}
	if err := t.poller.add(ctx, frags); err != nil {
		return err
	}
	for id, added := range digests {
		t.seen.add(id, added...)
	}
	t.poller.copied.Add(uint64(len(rows)))
	return nil
}

// copiedRows remembers the GenAI traces of late, each with the sorted digests of its stored rows. A trace
// stays for at least a generation after its last row. Rows of a forgotten trace are stored again if
// their minute grows, which changes nothing.
type copiedRows struct {
	young, old map[string][]uint64
	since      time.Time
}

const (
	generation       = time.Hour
	generationTraces = 100_000
)

func (s *copiedRows) get(traceID string) (digests []uint64, known bool) {
	if digests, known = s.young[traceID]; !known {
		digests, known = s.old[traceID]
	}
	return digests, known
}

func (s *copiedRows) add(traceID string, added ...uint64) {
	digests, _ := s.get(traceID)
	digests = slices.Concat(digests, added)
	slices.Sort(digests)
	if s.young == nil || len(s.young) >= generationTraces {
		s.rotate(time.Now())
	}
	s.young[strings.Clone(traceID)] = digests
}

func (s *copiedRows) rotateIfOld(now time.Time) {
	if now.Sub(s.since) > generation {
		s.rotate(now)
	}
}

func (s *copiedRows) rotate(now time.Time) {
	s.young, s.old, s.since = map[string][]uint64{}, s.young, now
}
