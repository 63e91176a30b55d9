// Package otlp reads and writes OTLP. It cuts requests into a fragment for each trace, decodes
// fragments into a trace.Raw, and reads OTLP/JSON and files. It works on the protobuf wire format
// directly, so that ingest builds no objects and assembly copies no text.
package otlp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"github.com/VictoriaMetrics/easyproto"
	"google.golang.org/protobuf/encoding/protowire"
)

// Limits on input.
const (
	// MaxRequest is the largest request, in bytes after decompression.
	MaxRequest = 64 << 20
	// MaxDepth is how deep arrays and maps may nest in an attribute or a log body.
	MaxDepth = 32
)

// ErrTooLarge is wrapped by the errors for input past a size limit.
var ErrTooLarge = errors.New("too large")

var errTooDeep = fmt.Errorf("a value nests arrays and maps more than %d deep", MaxDepth)

// Field numbers, from opentelemetry-proto. Traces and logs share the envelope:
// request { resources { resource, scopes { scope, items } } }.
const (
	requestResources = 1
	groupHeader      = 1 // the resource or the scope
	groupMembers     = 2 // its scopes or its items
	resourceAttrs    = 1
	scopeName        = 1

	spanTraceID      = 1
	spanID           = 2
	spanParentID     = 4
	spanName         = 5
	spanKind         = 6
	spanStart        = 7
	spanEnd          = 8
	spanAttrs        = 9
	spanDroppedAttrs = 10
	spanEvents       = 11
	spanStatus       = 15
	spanFlags        = 16

	eventTime  = 1
	eventName  = 2
	eventAttrs = 3

	statusMessage = 2
	statusCode    = 3

	logTime      = 1
	logSeverity  = 2
	logBody      = 5
	logAttrs     = 6
	logTraceID   = 9
	logSpanID    = 10
	logObserved  = 11
	logEventName = 12

	attrKey   = 1
	attrValue = 2

	valueString = 1
	valueBool   = 2
	valueInt    = 3
	valueDouble = 4
	valueArray  = 5
	valueMap    = 6
	valueBytes  = 7
	listValues  = 1 // of an array or a map

	// itemProblem is not part of OTLP. FromJSON leaves it in place of an item that it could not
	// read, and Split rejects that item with it.
	itemProblem = 1 << 20
)

const (
	statusCodeError = 2
	severityInfo    = 9
	traceIDSize     = 16
	spanIDSize      = 8

	// Bits of a span's flags: whether it is known where the parent is, and whether that is another process.
	flagPlaceKnown = 0x100
	flagRemote     = 0x200

	spanKindServer   = 2
	spanKindConsumer = 5
)

// fields steps through a message. Nothing is copied.
type fields struct {
	easyproto.FieldContext
	rest []byte
	err  error
}

func (f *fields) next() bool {
	if len(f.rest) == 0 || f.err != nil {
		return false
	}
	if f.rest, f.err = f.NextField(f.rest); f.err == nil && f.FieldNum == 0 {
		f.err = errors.New("field number 0")
	}
	return f.err == nil
}

// data is the current field as a message or bytes. Any other wire type ends the walk with an error.
func (f *fields) data() []byte {
	b, ok := f.Bytes()
	if !ok {
		f.err = fmt.Errorf("field %d has the wrong wire type", f.FieldNum)
	}
	return b
}

func (f *fields) text() string {
	s, _ := f.String()
	return s
}

// cutField parts a message that starts with the given field of bytes. It is the short way through the
// attributes that make up most of a request, and reports false for whatever needs the long one.
func cutField(message []byte, field byte) (data, rest []byte, ok bool) {
	if len(message) < 2 || message[0] != field<<3|byte(protowire.BytesType) {
		return nil, message, false
	}
	size, n := binary.Uvarint(message[1:])
	if n <= 0 || size > uint64(len(message)-1-n) {
		return nil, message, false
	}
	data = message[1+n:]
	return data[:size], data[size:], true
}

// asText returns bytes that never change as a string, without a copy.
func asText(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// keep records the first error.
func (f *fields) keep(err error) {
	if f.err == nil {
		f.err = err
	}
}

// origin is the resource and scope that items share, and where they stand in the request.
type origin struct {
	resource, scope           []byte
	resourceIndex, scopeIndex int
}

// eachItem visits the spans or log records of a request in order. It stops at a broken envelope or
// at visit's first error.
func eachItem(request []byte, visit func(from *origin, index int, item []byte) error) error {
	top := fields{rest: request}
	for r := 0; top.next(); {
		if top.FieldNum != requestResources {
			continue
		}
		top.keep(eachMember(top.data(), func(resource []byte, s int, scopes []byte) error {
			var from *origin
			return eachMember(scopes, func(scope []byte, i int, item []byte) error {
				if from == nil {
					from = &origin{resource, scope, r, s}
				}
				return visit(from, i, item)
			})
		}))
		r++
	}
	return top.err
}

func eachMember(group []byte, visit func(header []byte, index int, member []byte) error) error {
	header, _, err := easyproto.GetMessageData(group, groupHeader) // it may follow the members
	f := fields{rest: group, err: err}
	for i := 0; f.next(); {
		if f.FieldNum == groupMembers {
			if member := f.data(); f.err == nil {
				f.err = visit(header, i, member)
			}
			i++
		}
	}
	return f.err
}

// writer appends protobuf in one pass, with no need to know a message's length beforehand.
type writer struct{ buf []byte }

// lengthRoom is what begin leaves for a length.
const lengthRoom = binary.MaxVarintLen32

// begin opens a nested message or a string. Pass its result to end.
func (w *writer) begin(num protowire.Number) int {
	w.buf = protowire.AppendTag(w.buf, num, protowire.BytesType)
	w.buf = append(w.buf, make([]byte, lengthRoom)...)
	return len(w.buf)
}

// end closes what begin opened. Short content moves up to its length. Long content stays where it
// is behind a padded length, which protobuf allows, so that nesting never multiplies the copying.
func (w *writer) end(start int) {
	size, room := len(w.buf)-start, w.buf[start-lengthRoom:start]
	if size < 1<<14 {
		used := binary.PutUvarint(room, uint64(size))
		w.buf = append(w.buf[:start-lengthRoom+used], w.buf[start:]...)
		return
	}
	for i := range room {
		room[i] = byte(size>>(7*i)) | 0x80
	}
	room[lengthRoom-1] &^= 0x80
}

func (w *writer) bytes(num protowire.Number, b []byte) {
	w.buf = protowire.AppendBytes(protowire.AppendTag(w.buf, num, protowire.BytesType), b)
}

func (w *writer) text(num protowire.Number, s string) {
	w.buf = protowire.AppendString(protowire.AppendTag(w.buf, num, protowire.BytesType), s)
}

func (w *writer) varint(num protowire.Number, v uint64) {
	w.buf = protowire.AppendVarint(protowire.AppendTag(w.buf, num, protowire.VarintType), v)
}

func (w *writer) fixed64(num protowire.Number, v uint64) {
	w.buf = protowire.AppendFixed64(protowire.AppendTag(w.buf, num, protowire.Fixed64Type), v)
}

func (w *writer) fixed32(num protowire.Number, v uint32) {
	w.buf = protowire.AppendFixed32(protowire.AppendTag(w.buf, num, protowire.Fixed32Type), v)
}
