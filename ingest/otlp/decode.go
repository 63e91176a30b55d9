package otlp

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/VictoriaMetrics/easyproto"

	"github.com/tracegrade/tracegrade/trace"
)

// Decode reads one trace's fragments. Its strings point into the payloads, which must not change
// afterwards. Fragments from Split and Encode give no error. Should a payload be damaged, the Raw
// still holds every span and record that could be read, and the error names the first damage.
func Decode(frags []trace.Fragment) (trace.Raw, error) {
	var raw trace.Raw
	d := decoder{scratch: make(trace.Attrs, 0, usualAttrs)}
	for _, frag := range frags {
		raw.TraceID = frag.TraceID
		expected := min(frag.Count, len(frag.Payload)/32)
		if frag.Logs {
			raw.Records = slices.Grow(raw.Records, expected)
			d.keep(eachItem(frag.Payload, func(_ *origin, _ int, item []byte) error {
				raw.Records = append(raw.Records, d.record(item))
				return nil
			}))
			continue
		}
		raw.Spans = slices.Grow(raw.Spans, expected)
		d.keep(eachItem(frag.Payload, func(from *origin, index int, item []byte) error {
			if index == 0 {
				d.enter(from)
			}
			if span := d.span(item); span.SpanID != "" {
				raw.Spans = append(raw.Spans, span)
			}
			return nil
		}))
	}
	if d.err != nil {
		return raw, fmt.Errorf("decode trace %s: %w", raw.TraceID, d.err)
	}
	return raw, nil
}

// usualAttrs is how many attributes most spans stay within.
const usualAttrs = 24

type decoder struct {
	resource trace.Attrs
	scope    string
	scratch  trace.Attrs // collects attributes, so that each list is allocated once at its size
	err      error
}

func (d *decoder) keep(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) enter(from *origin) {
	d.scope, _, _ = easyproto.GetString(from.scope, scopeName)
	mark := len(d.scratch)
	f := fields{rest: from.resource}
	for f.next() {
		if f.FieldNum == resourceAttrs {
			d.attr(f.data())
		}
	}
	d.keep(f.err)
	d.resource = d.attrsSince(mark)
}

func (d *decoder) span(span []byte) trace.RawSpan {
	s := trace.RawSpan{Resource: d.resource, Scope: d.scope}
	mark := len(d.scratch)
	f := fields{rest: span}
	for f.next() {
		switch f.FieldNum {
		case spanID:
			s.SpanID = hexID(f.data())
		case spanParentID:
			s.ParentID = hexID(f.data())
		case spanFlags:
			if flags, _ := f.Fixed32(); flags&flagRemote != 0 {
				s.Parent = trace.PlaceRemote
			} else if flags&flagPlaceKnown != 0 {
				s.Parent = trace.PlaceLocal
			}
		case spanKind:
			if kind, _ := f.Enum(); s.Parent == trace.PlaceUnknown && (kind == spanKindServer || kind == spanKindConsumer) {
				s.Parent = trace.PlaceRemote
			}
		case spanName:
			s.Name = f.text()
		case spanStart:
			s.Start = f.time()
		case spanEnd:
			s.End = f.time()
		case spanAttrs:
			d.attr(f.data())
		case spanDroppedAttrs:
			dropped, _ := f.Uint32()
			s.DroppedAttrs = int(dropped)
		case spanEvents:
			s.Events = append(s.Events, d.event(f.data()))
		case spanStatus:
			status, _ := f.Bytes()
			code, _, _ := easyproto.GetEnum(status, statusCode)
			s.Failed = code == statusCodeError
			s.StatusMessage, _, _ = easyproto.GetString(status, statusMessage)
		}
	}
	d.keep(f.err)
	s.Attrs = d.attrsSince(mark)
	for i := range s.Events {
		s.Events[i].SpanID = s.SpanID
	}
	return s
}

func (d *decoder) event(event []byte) trace.Record {
	var r trace.Record
	mark := len(d.scratch)
	f := fields{rest: event}
	for f.next() {
		switch f.FieldNum {
		case eventTime:
			r.Time = f.time()
		case eventName:
			r.Name = f.text()
		case eventAttrs:
			d.attr(f.data())
		}
	}
	d.keep(f.err)
	return d.named(r, mark)
}

func (d *decoder) record(record []byte) trace.Record {
	var (
		r        trace.Record
		observed time.Time
	)
	mark := len(d.scratch)
	f := fields{rest: record}
	for f.next() {
		switch f.FieldNum {
		case logTime:
			r.Time = f.time()
		case logObserved:
			observed = f.time()
		case logSpanID:
			r.SpanID = hexID(f.data())
		case logEventName:
			r.Name = f.text()
		case logBody:
			r.Body = d.text(f.data())
		case logAttrs:
			d.attr(f.data())
		}
	}
	d.keep(f.err)
	if r.Time.IsZero() {
		r.Time = observed
	}
	return d.named(r, mark)
}

// named gives a record its attributes and, where it has no name of its own, the one among them.
func (d *decoder) named(r trace.Record, mark int) trace.Record {
	r.Attrs = d.attrsSince(mark)
	r.Name = cmp.Or(r.Name, r.Attrs.Get("event.name"))
	return r
}

func (d *decoder) attr(attr []byte) {
	key, value := d.pair(attr)
	d.scratch = append(d.scratch, trace.Attr{Key: key, Value: d.text(value)})
}

func (d *decoder) pair(attr []byte) (key string, value []byte) {
	// Encoders write the key and the value in either order.
	value, rest, valueFirst := cutField(attr, attrValue)
	name, rest, _ := cutField(rest, attrKey)
	if !valueFirst {
		value, rest, _ = cutField(rest, attrValue)
	}
	if len(rest) == 0 {
		return asText(name), value
	}
	f := fields{rest: attr}
	for f.next() {
		switch f.FieldNum {
		case attrKey:
			key = f.text()
		case attrValue:
			value = f.data()
		}
	}
	d.keep(f.err)
	return key, value
}

func (d *decoder) attrsSince(mark int) trace.Attrs {
	attrs := append(trace.Attrs(nil), d.scratch[mark:]...)
	d.scratch = d.scratch[:mark]
	return slices.Clip(attrs)
}

// time is the zero time for a timestamp that is unset or beyond the year 2262.
func (f *fields) time() time.Time {
	nanos, _ := f.Fixed64()
	if nanos == 0 || nanos > math.MaxInt64 {
		return time.Time{}
	}
	return time.Unix(0, int64(nanos)).UTC()
}

func hexID(id []byte) string {
	if len(id) != spanIDSize || isZero(id) {
		return ""
	}
	return string(hex.AppendEncode(make([]byte, 0, 2*spanIDSize), id)) // one allocation, not two
}
