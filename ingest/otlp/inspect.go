package otlp

import (
	"fmt"
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// inspector checks the framing of everything that Decode will read. It looks at no text.
type inspector struct {
	// values counts what Decode will allocate for, in attributes: each takes 32 bytes of memory and
	// may take only 2 of a request.
	values int
}

const eventValues = 4

// item finds the trace of a span or a log record, and whether it completes that trace.
func (in *inspector) item(item []byte, logs bool) (id [traceIDSize]byte, root bool, err error) {
	if logs {
		return in.record(item)
	}
	return in.span(item)
}

func (in *inspector) span(span []byte) (id [traceIDSize]byte, root bool, err error) {
	var traceID, ownID, parentID []byte
	f := fields{rest: span}
	for f.next() {
		switch f.FieldNum {
		case spanTraceID:
			traceID = f.data()
		case spanID:
			ownID = f.data()
		case spanParentID:
			parentID = f.data()
		case spanAttrs:
			f.keep(in.attr(f.data(), 0))
		case spanEvents:
			in.values += eventValues
			f.keep(in.attrs(f.data(), eventAttrs, 0))
		case itemProblem:
			f.err = problem(f.text())
		}
	}
	f.keep(checkID("trace id", traceID, traceIDSize))
	f.keep(checkID("span id", ownID, spanIDSize))
	if root = isZero(parentID); !root {
		f.keep(checkID("parent span id", parentID, spanIDSize))
	}
	copy(id[:], traceID)
	return id, root, f.err
}

func (in *inspector) record(record []byte) (id [traceIDSize]byte, root bool, err error) {
	var traceID []byte
	f := fields{rest: record}
	for f.next() {
		switch f.FieldNum {
		case logTraceID:
			traceID = f.data()
		case logSpanID:
			f.data()
		case logBody:
			f.keep(in.value(f.data(), 0))
		case logAttrs:
			f.keep(in.attr(f.data(), 0))
		case logEventName:
			root = f.text() == trace.EventComplete
		case itemProblem:
			f.err = problem(f.text())
		}
	}
	if isZero(traceID) {
		f.keep(ErrUntraced)
	}
	f.keep(checkID("trace id", traceID, traceIDSize))
	copy(id[:], traceID)
	return id, root, f.err
}

func problem(reason string) error { return fmt.Errorf("%.200s", reason) }

func isZero(id []byte) bool {
	return !slices.ContainsFunc(id, func(b byte) bool { return b != 0 })
}

func checkID(name string, id []byte, size int) error {
	switch {
	case isZero(id):
		return fmt.Errorf("the %s is missing or all zeros", name)
	case len(id) != size:
		return fmt.Errorf("the %s has %d bytes, not %d", name, len(id), size)
	}
	return nil
}

func (in *inspector) resource(resource []byte) error {
	if err := in.attrs(resource, resourceAttrs, 0); err != nil {
		return fmt.Errorf("its resource: %w", err)
	}
	return nil
}

// attrs checks the attributes that message holds under num.
func (in *inspector) attrs(message []byte, num uint32, depth int) error {
	f := fields{rest: message}
	for f.next() {
		if f.FieldNum == num {
			f.keep(in.attr(f.data(), depth))
		}
	}
	return f.err
}

func (in *inspector) attr(attr []byte, depth int) error {
	in.values++
	return in.each(attr, attrValue, depth)
}

// each checks the values that message holds under num.
func (in *inspector) each(message []byte, num uint32, depth int) error {
	f := fields{rest: message}
	for f.next() {
		if f.FieldNum == num {
			f.keep(in.value(f.data(), depth))
		}
	}
	return f.err
}

func (in *inspector) value(value []byte, depth int) error {
	f := fields{rest: value}
	for f.next() {
		switch {
		case f.FieldNum != valueArray && f.FieldNum != valueMap:
		case depth == MaxDepth:
			return errTooDeep
		case f.FieldNum == valueArray:
			f.keep(in.each(f.data(), listValues, depth+1))
		default:
			f.keep(in.attrs(f.data(), listValues, depth+1))
		}
	}
	return f.err
}
