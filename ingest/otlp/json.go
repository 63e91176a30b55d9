package otlp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tracegrade/tracegrade/trace"
)

// FromJSON turns an OTLP/JSON request into the protobuf that Split takes. A span or log record that
// cannot be read is marked for Split to reject, so it costs its neighbours nothing.
func FromJSON(body []byte, logs bool) ([]byte, error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte(bom)))
	if len(body) == 0 {
		return nil, nil
	}
	var t transcoder
	t.buf = make([]byte, 0, len(body))
	doc, err := t.document(body)
	if err != nil {
		return nil, fmt.Errorf("not OTLP/JSON: %w", err)
	}
	wanted, other := doc.spans, doc.logs
	if logs {
		wanted, other = other, wanted
	}
	switch {
	case doc.size < len(body):
		return nil, fmt.Errorf("not OTLP/JSON: more follows the request, from byte %d", doc.size)
	case doc.foreign && !doc.known:
		return nil, errForeign
	case len(wanted) == 0 && len(other) > 0:
		return nil, errors.New("resourceSpans go to /v1/traces and resourceLogs to /v1/logs")
	}
	return wanted, nil
}

var errForeign = errors.New("not OTLP/JSON: it has neither resourceSpans nor resourceLogs")

const bom = "\ufeff"

// maxFailed bounds the time and memory that a document made of bad items can take.
const maxFailed = 10_000

// document is one JSON request as protobuf. It is valid until its transcoder is used again.
type document struct {
	spans, logs []byte
	known       bool // it has resourceSpans or resourceLogs, even if empty
	foreign     bool // it has some other member
	size        int  // of the JSON
}

// transcoder writes protobuf as it reads JSON, and builds nothing in between.
type transcoder struct {
	writer
	in     jsontext.Decoder
	key    []byte
	word   []byte
	failed int // items of this document
}

// shapeError is sound JSON that is not what OTLP has in that place.
type shapeError struct {
	at   jsontext.Pointer
	want string
}

func (e *shapeError) Error() string { return fmt.Sprintf("%.200s must be %s", e.at, e.want) }

func (t *transcoder) mustBe(want string) error {
	return &shapeError{cmp.Or(t.in.StackPointer(), "the request"), want}
}

// document reads the JSON value that data starts with.
func (t *transcoder) document(data []byte) (doc document, err error) {
	// SDKs that cut long text leave half a surrogate pair, which must not cost the span.
	t.in.Reset(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	doc.spans, t.failed = t.buf[:0], 0
	var member func(key []byte) error
	member = func(key []byte) error {
		switch string(key) {
		case "trace", "result": // Tempo's and Jaeger's APIs wrap the request
			if doc.foreign = true; t.in.PeekKind() == '{' && t.in.StackDepth() == 1 {
				return t.object(member)
			}
		case "resourcespans", "batches": // the second is Tempo's name
			doc.known = true
			return t.into(&doc.spans, resourceSpans)
		case "resourcelogs":
			doc.known = true
			return t.into(&doc.logs, resourceLogs)
		}
		doc.foreign = true
		return t.in.SkipValue()
	}
	err = t.object(member)
	t.buf, doc.size = doc.spans, int(t.in.InputOffset())
	return doc, err
}

func (t *transcoder) into(buf *[]byte, f field) error {
	t.buf = *buf
	err := t.field(f)
	*buf = t.buf
	return err
}

// open reads the token that opens an object or an array.
func (t *transcoder) open(kind jsontext.Kind, want string) error {
	token, err := t.in.ReadToken()
	switch {
	case err != nil:
		return err
	case token.Kind() != kind:
		return t.mustBe(want)
	case t.in.StackDepth() > 4*MaxDepth+16: // a map takes four levels of JSON
		return errTooDeep
	}
	return nil
}

func (t *transcoder) object(member func(key []byte) error) error {
	if err := t.open('{', "an object"); err != nil {
		return err
	}
	for t.in.PeekKind() == '"' {
		key, err := t.in.ReadValue()
		if err != nil {
			return err
		}
		t.key = foldKey(t.key[:0], key)
		if err := member(t.key); err != nil {
			return err
		}
	}
	_, err := t.in.ReadToken()
	return err
}

func (t *transcoder) message(f field) error {
	start := t.begin(f.num)
	err := t.object(func(key []byte) error {
		if member, ok := f.of[string(key)]; ok {
			return t.field(member)
		}
		return t.in.SkipValue()
	})
	t.end(start)
	return err
}

// item is message for a span or a log record. Only broken JSON makes it fail.
func (t *transcoder) item(f field) error {
	mark, depth := len(t.buf), t.in.StackDepth()
	err := t.message(f)
	if shape, ok := errors.AsType[*shapeError](err); ok {
		err = fmt.Errorf("%.40s must be %s", shape.at.LastToken(), shape.want)
	} else if !errors.Is(err, errTooDeep) {
		return err
	}
	for t.in.StackDepth() > depth {
		if _, err := t.in.ReadToken(); err != nil {
			return err
		}
	}
	t.buf = t.buf[:mark]
	start := t.begin(f.num)
	t.text(itemProblem, err.Error())
	t.end(start)
	if t.failed++; t.failed > maxFailed {
		return fmt.Errorf("more than %d bad spans or log records, such as: %w", maxFailed, err)
	}
	return nil
}

func (t *transcoder) field(f field) error {
	if t.in.PeekKind() == 'n' {
		return t.in.SkipValue()
	}
	switch f.kind {
	case kindMessage:
		return t.message(f)
	case kindList:
		return t.list(f, t.message)
	case kindItems:
		return t.list(f, t.item)
	}
	return t.scalar(f)
}

func (t *transcoder) list(f field, element func(field) error) error {
	if err := t.open('[', "an array"); err != nil {
		return err
	}
	for t.in.PeekKind() != ']' {
		if err := element(f); err != nil {
			return err
		}
	}
	_, err := t.in.ReadToken()
	return err
}

// scalar takes numbers and booleans quoted or bare.
func (t *transcoder) scalar(f field) error {
	value, err := t.in.ReadValue()
	if err != nil {
		return err
	}
	if kind := value.Kind(); kind == '{' || kind == '[' {
		return t.mustBe("a single value, not an object or an array")
	}
	if f.kind == kindString {
		start := t.begin(f.num)
		t.buf = appendBare(t.buf, value)
		t.end(start)
		return nil
	}

	t.word = appendBare(t.word[:0], value)
	switch word := t.word; f.kind {
	case kindID:
		start := t.begin(f.num)
		if bytes.HasSuffix(word, []byte("=")) { // as stock protobuf printers write ids, which are always padded
			t.buf, err = base64.StdEncoding.AppendDecode(t.buf, word)
		} else {
			t.buf, err = hex.AppendDecode(t.buf, word)
		}
		t.end(start)
		return t.unless(err, "hex, two digits a byte, or base64")
	case kindBytes:
		start := t.begin(f.num)
		t.buf, err = base64.StdEncoding.AppendDecode(t.buf, word)
		t.end(start)
		return t.unless(err, "base64")
	case kindBool:
		b, err := strconv.ParseBool(string(word))
		t.varint(f.num, protowire.EncodeBool(b))
		return t.unless(err, "true or false")
	case kindDouble:
		x, err := strconv.ParseFloat(string(word), 64)
		t.fixed64(f.num, math.Float64bits(x))
		return t.unless(err, "a number")
	case kindTime:
		n, err := parseInt(word)
		t.fixed64(f.num, uint64(n))
		return t.unless(err, "whole nanoseconds since 1970")
	case kindFlags:
		n, _ := parseInt(word) // only a hint, and not worth losing the span for
		t.fixed32(f.num, uint32(n))
		return nil
	case kindSpanKind: // likewise
		n, err := parseInt(word)
		if err != nil && trace.PlaceByKind(string(word)) == trace.PlaceRemote {
			n = spanKindServer // Decode does not tell a consumer from a server
		}
		t.varint(f.num, uint64(n))
		return nil
	case kindStatusCode:
		if code := slices.Index(statusNames, string(word)); code >= 0 {
			t.varint(f.num, uint64(code))
			return nil
		}
	}
	n, err := parseInt(t.word)
	t.varint(f.num, uint64(n))
	return t.unless(err, "a whole number")
}

var statusNames = []string{"STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR"}

func (t *transcoder) unless(err error, want string) error {
	if err != nil {
		return t.mustBe(want)
	}
	return nil
}

func appendBare(dst []byte, value jsontext.Value) []byte {
	if value.Kind() != '"' {
		return append(dst, value...)
	}
	dst, _ = jsontext.AppendUnquote(dst, value) // the decoder let only invalid UTF-8 pass, which this replaces
	return dst
}

// parseInt also takes the 1.7e18 and 3.0 that protobuf's JSON allows.
func parseInt(word []byte) (int64, error) {
	n, err := strconv.ParseInt(string(word), 10, 64)
	if err == nil {
		return n, nil
	}
	if x, floatErr := strconv.ParseFloat(string(word), 64); floatErr == nil && x == math.Trunc(x) && math.Abs(x) < 1<<63 {
		return int64(x), nil
	}
	return 0, err
}
