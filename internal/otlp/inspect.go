package otlp

import (
	"fmt"
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// inspectSpan finds a span's trace and checks the framing of everything that Decode will read.
// It looks at no text.
func inspectSpan(span []byte) (id [traceIDSize]byte, root bool, err error) {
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
			f.keep(checkAttr(f.data(), 0))
		case spanEvents:
			f.keep(checkAttrs(f.data(), eventAttrs, 0))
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

// inspectRecord is inspectSpan for a log record.
func inspectRecord(record []byte) (id [traceIDSize]byte, root bool, err error) {
	var traceID []byte
	f := fields{rest: record}
	for f.next() {
		switch f.FieldNum {
		case logTraceID:
			traceID = f.data()
		case logSpanID:
			f.data()
		case logBody:
			f.keep(checkValue(f.data(), 0))
		case logAttrs:
			f.keep(checkAttr(f.data(), 0))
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

func checkResource(resource []byte) error {
	if err := checkAttrs(resource, resourceAttrs, 0); err != nil {
		return fmt.Errorf("its resource: %w", err)
	}
	return nil
}

// checkAttrs checks the attributes that message holds under num.
func checkAttrs(message []byte, num uint32, depth int) error {
	f := fields{rest: message}
	for f.next() {
		if f.FieldNum == num {
			f.keep(checkAttr(f.data(), depth))
		}
	}
	return f.err
}

func checkAttr(attr []byte, depth int) error {
	return checkValues(attr, attrValue, depth)
}

// checkValues checks the values that message holds under num.
func checkValues(message []byte, num uint32, depth int) error {
	f := fields{rest: message}
	for f.next() {
		if f.FieldNum == num {
			f.keep(checkValue(f.data(), depth))
		}
	}
	return f.err
}

func checkValue(value []byte, depth int) error {
	f := fields{rest: value}
	for f.next() {
		switch {
		case f.FieldNum != valueArray && f.FieldNum != valueMap:
		case depth == MaxDepth:
			return errTooDeep
		case f.FieldNum == valueArray:
			f.keep(checkValues(f.data(), listValues, depth+1))
		default:
			f.keep(checkAttrs(f.data(), listValues, depth+1))
		}
	}
	return f.err
}
