package otlp

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// text spells an AnyValue as a Collector's table does, so that a trace reads the same by either way
// in: strings as they are, bytes as base64, arrays and maps as JSON with sorted keys.
func (d *decoder) text(value []byte) string {
	if text, rest, ok := cutField(value, valueString); ok && len(rest) == 0 {
		return asText(text)
	}
	switch v := d.choice(value); v.FieldNum {
	case valueArray, valueMap:
		return asText(d.appendJSON(make([]byte, 0, len(value)+8), value, 0))
	default:
		s, _ := v.scalar()
		return s
	}
}

// choice returns the member that an AnyValue holds, with field number 0 for an empty one.
func (d *decoder) choice(value []byte) fields {
	var chosen fields
	f := fields{rest: value}
	for f.next() {
		if f.FieldNum <= valueBytes {
			chosen.FieldContext = f.FieldContext
		}
	}
	d.keep(f.err)
	return chosen
}

// scalar also says whether JSON needs the text quoted.
func (f *fields) scalar() (text string, quoted bool) {
	switch f.FieldNum {
	case valueString:
		return f.text(), true
	case valueBool:
		b, _ := f.Bool()
		return strconv.FormatBool(b), false
	case valueInt:
		n, _ := f.Int64()
		return strconv.FormatInt(n, 10), false
	case valueDouble:
		x, _ := f.Double()
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return jsontext.Float(x).String(), true
		}
		return string(jsontext.AppendFloat(make([]byte, 0, 32), x, 64)), false
	case valueBytes:
		b, _ := f.Bytes()
		return base64.StdEncoding.EncodeToString(b), true
	}
	return "", false
}

func (d *decoder) appendJSON(dst, value []byte, depth int) []byte {
	v := d.choice(value)
	switch {
	case v.FieldNum == 0:
		return append(dst, "null"...)
	case v.FieldNum != valueArray && v.FieldNum != valueMap:
		s, quoted := v.scalar()
		if quoted {
			return appendQuoted(dst, s)
		}
		return append(dst, s...)
	case depth == MaxDepth:
		d.keep(errTooDeep)
		return append(dst, "null"...)
	case v.FieldNum == valueArray:
		return d.appendArray(dst, v.data(), depth+1)
	default:
		return d.appendMap(dst, v.data(), depth+1)
	}
}

func (d *decoder) appendArray(dst, list []byte, depth int) []byte {
	dst = append(dst, '[')
	empty := len(dst)
	f := fields{rest: list}
	for f.next() {
		if f.FieldNum != listValues {
			continue
		}
		if len(dst) > empty {
			dst = append(dst, ',')
		}
		dst = d.appendJSON(dst, f.data(), depth)
	}
	d.keep(f.err)
	return append(dst, ']')
}

func (d *decoder) appendMap(dst, list []byte, depth int) []byte {
	type member struct {
		key   string
		value []byte
	}
	var members []member
	f := fields{rest: list}
	for f.next() {
		if f.FieldNum == listValues {
			key, value := d.pair(f.data())
			members = append(members, member{key, value})
		}
	}
	d.keep(f.err)
	slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	members = slices.CompactFunc(members, func(a, b member) bool { return a.key == b.key })

	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = d.appendJSON(append(appendQuoted(dst, m.key), ':'), m.value, depth)
	}
	return append(dst, '}')
}

func appendQuoted(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // its one error is invalid UTF-8, which it has replaced
	return dst
}
