package otlp

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// Rejected is what Split left out of a request whose other items it kept.
type Rejected struct {
	// Count is the number of bad spans or log records.
	Count int
	// Reasons has the place and cause of the first few. It never holds trace text.
	Reasons []string
	// Untraced is the number of log records that are sound but belong to no trace.
	Untraced int
	// DeletedTraces are the ids of traces that have been deleted, and Deleted counts their items.
	DeletedTraces []string
	Deleted       int
}

const maxReasons = 10

// Message describes everything that was left out. It is empty when nothing was.
func (r Rejected) Message() string {
	parts := slices.Clone(r.Reasons)
	if more := r.Count - len(r.Reasons); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	if r.Untraced > 0 {
		parts = append(parts, fmt.Sprintf("%d log records have no trace id and were left out", r.Untraced))
	}
	if r.Deleted > 0 {
		parts = append(parts, fmt.Sprintf("%d items belong to traces that were deleted, such as %s, and were left out", r.Deleted, r.DeletedTraces[0]))
	}
	return strings.Join(parts, "; ")
}

// Split cuts a protobuf traces or logs request into a fragment for each trace, in order of first
// appearance. The fragments do not share memory with body, and Decode reads them without error.
// A bad item is rejected alone; the error is for a request that cannot be read at all.
func Split(body []byte, logs bool) ([]trace.Fragment, Rejected, error) {
	return split(body, logs, MaxRequest)
}

// part is one trace's share of a request.
type part struct {
	id    [traceIDSize]byte
	root  bool
	count int
	runs  []run
}

// run is consecutive items from one origin.
type run struct {
	from  *origin
	items [][]byte
}

// framing is at least what a tag and a length take.
const framing = 1 + lengthRoom

// split bounds its own memory and Decode's by limit, even when items or attributes are tiny, or when
// a large resource would be repeated for each of many traces.
func split(body []byte, logs bool, limit int) ([]trace.Fragment, Rejected, error) {
	s := splitter{logs: logs, limit: limit, byID: map[[traceIDSize]byte]*part{}, resourceIndex: -1}
	switch err := eachItem(body, s.add); {
	case errors.Is(err, ErrTooLarge):
		return nil, Rejected{}, err
	case err != nil:
		return nil, Rejected{}, fmt.Errorf("not OTLP protobuf: %w", err)
	}
	return fragments(s.parts, logs, s.size), s.rejected, nil
}

type splitter struct {
	logs  bool
	limit int

	parts       []*part
	byID        map[[traceIDSize]byte]*part
	rejected    Rejected
	inspector   inspector
	items, size int

	// The latest resource, as inspected.
	resourceIndex, resourceValues int
	resourceErr                   error
}

func (s *splitter) add(from *origin, index int, item []byte) error {
	if s.resourceIndex != from.resourceIndex {
		var in inspector
		s.resourceErr = in.resource(from.resource)
		s.resourceIndex, s.resourceValues = from.resourceIndex, in.values
	}
	s.items++
	id, root, err := s.inspector.item(item, s.logs)
	if err = cmp.Or(err, s.resourceErr); err != nil {
		s.reject(from, index, err)
		return s.checkLimits()
	}

	p := s.byID[id]
	if p == nil {
		p = &part{id: id}
		s.byID[id], s.parts = p, append(s.parts, p)
	}
	runs := len(p.runs)
	s.size += p.add(from, item, root)
	s.inspector.values += (len(p.runs) - runs) * s.resourceValues
	return s.checkLimits()
}

func (s *splitter) reject(from *origin, index int, err error) {
	if errors.Is(err, ErrUntraced) {
		s.rejected.Untraced++
		return
	}
	place := "resourceSpans[%d].scopeSpans[%d].spans[%d]: %v"
	if s.logs {
		place = "resourceLogs[%d].scopeLogs[%d].logRecords[%d]: %v"
	}
	if s.rejected.Count++; s.rejected.Count <= maxReasons {
		s.rejected.Reasons = append(s.rejected.Reasons, fmt.Sprintf(place, from.resourceIndex, from.scopeIndex, index, err))
	}
}

func (s *splitter) checkLimits() error {
	switch maxItems, maxValues, maxSize := s.limit/256, s.limit/16, 2*s.limit; {
	case s.items > maxItems:
		return fmt.Errorf("%w: more than %d spans or log records", ErrTooLarge, maxItems)
	case s.inspector.values > maxValues:
		return fmt.Errorf("%w: more than %d attributes", ErrTooLarge, maxValues)
	case s.size > maxSize:
		return fmt.Errorf("%w: more than %d MiB once each trace has its own copy of the resource", ErrTooLarge, maxSize>>20)
	}
	return nil
}

// fragments writes all payloads into one buffer of the given size.
func fragments(parts []*part, logs bool, size int) []trace.Fragment {
	w := writer{buf: make([]byte, 0, size)}
	frags := make([]trace.Fragment, len(parts))
	for i, p := range parts {
		start := len(w.buf)
		p.write(&w)
		frags[i] = trace.Fragment{
			TraceID: hex.EncodeToString(p.id[:]),
			Logs:    logs,
			Root:    p.root,
			Count:   p.count,
			Payload: slices.Clip(w.buf[start:]),
		}
	}
	return frags
}

// add returns by how many bytes, at most, the item lengthens the payload.
func (p *part) add(from *origin, item []byte, root bool) int {
	size := len(item) + framing
	if len(p.runs) == 0 || p.runs[len(p.runs)-1].from != from {
		p.runs = append(p.runs, run{from: from})
		size += len(from.resource) + len(from.scope) + 4*framing
	}
	last := &p.runs[len(p.runs)-1]
	last.items = append(last.items, item)
	p.root = p.root || root
	p.count++
	return size
}

func (p *part) write(w *writer) {
	for _, r := range p.runs {
		resources := w.begin(requestResources)
		w.bytes(groupHeader, r.from.resource)
		scopes := w.begin(groupMembers)
		w.bytes(groupHeader, r.from.scope)
		for _, item := range r.items {
			w.bytes(groupMembers, item)
		}
		w.end(scopes)
		w.end(resources)
	}
}

// Cut divides a fragment into pieces of about size bytes, or of one item where that is larger.
// Roots come last, so that a trace does not look complete before the other pieces have been sent.
func Cut(frag trace.Fragment, size int) []trace.Fragment {
	if len(frag.Payload) <= size {
		return []trace.Fragment{frag}
	}
	var (
		in     inspector
		parts  []*part
		filled int
	)
	for _, roots := range []bool{false, true} {
		_ = eachItem(frag.Payload, func(from *origin, _ int, item []byte) error { // Split has checked it
			if id, root, _ := in.item(item, frag.Logs); root == roots {
				if len(parts) == 0 || filled+len(item) > size {
					parts, filled = append(parts, &part{id: id}), 0
				}
				filled += parts[len(parts)-1].add(from, item, root)
			}
			return nil
		})
	}
	return fragments(parts, frag.Logs, len(frag.Payload))
}
