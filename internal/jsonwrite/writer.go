// Package jsonwrite writes JSON without reflection, for the one value that is encoded for every trace.
// Its spelling is that of json.Marshal with sorted maps and with invalid UTF-8 replaced.
package jsonwrite

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Writer builds one JSON value. Its zero value is ready to use.
type Writer struct {
	buf     []byte
	invalid bool // a number or a time had no spelling in JSON
}

// Reset empties the writer and keeps its memory.
func (w *Writer) Reset() { *w = Writer{buf: w.buf[:0]} }

// Bytes returns what was written, until the next Reset. It reports false if that is not JSON.
func (w *Writer) Bytes() ([]byte, bool) { return w.buf, !w.invalid }

// Object writes v as an object, whose members are up to the function.
func Object[T any](w *Writer, v *T, members func(*Writer, *T)) {
	w.buf = append(w.buf, '{')
	members(w, v)
	w.buf = append(w.buf, '}')
}

// Objects writes a list of objects.
func Objects[T any](w *Writer, list []T, members func(*Writer, *T)) {
	w.buf = append(w.buf, '[')
	for i := range list {
		w.comma()
		Object(w, &list[i], members)
	}
	w.buf = append(w.buf, ']')
}

// comma parts what comes next from the member or element before it, if there is one.
func (w *Writer) comma() {
	if last := w.buf[len(w.buf)-1]; last != '{' && last != '[' {
		w.buf = append(w.buf, ',')
	}
}

// Key starts a member. Its name must need no escape.
func (w *Writer) Key(name string) *Writer {
	w.comma()
	w.buf = append(w.buf, '"')
	w.buf = append(w.buf, name...)
	w.buf = append(w.buf, '"', ':')
	return w
}

// IfText writes a member, unless its text is empty.
func (w *Writer) IfText(name, text string) {
	if text != "" {
		w.Key(name).Text(text)
	}
}

// IfTrue writes a member, unless it is false.
func (w *Writer) IfTrue(name string, v bool) {
	if v {
		w.Key(name).Bool(v)
	}
}

// Text writes a string.
func (w *Writer) Text(text string) { w.buf = appendQuoted(w.buf, text) }

// Texts writes a list of strings.
func (w *Writer) Texts(texts []string) {
	w.buf = append(w.buf, '[')
	for _, text := range texts {
		w.comma()
		w.Text(text)
	}
	w.buf = append(w.buf, ']')
}

// Map writes an object with its keys in order.
func (w *Writer) Map(m map[string]string) {
	keys := make([]string, 0, 32) // on the stack
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	w.buf = append(w.buf, '{')
	for _, key := range keys {
		w.comma()
		w.Text(key)
		w.buf = append(w.buf, ':')
		w.Text(m[key])
	}
	w.buf = append(w.buf, '}')
}

// Bool writes true or false.
func (w *Writer) Bool(v bool) { w.buf = strconv.AppendBool(w.buf, v) }

// Int writes a whole number.
func (w *Writer) Int(n int) { w.buf = strconv.AppendInt(w.buf, int64(n), 10) }

// IntOrNull writes a whole number that may be absent.
func (w *Writer) IntOrNull(n *int64) {
	if n == nil {
		w.buf = append(w.buf, "null"...)
	} else {
		w.buf = strconv.AppendInt(w.buf, *n, 10)
	}
}

// Float writes a finite number.
func (w *Writer) Float(x float64) {
	w.invalid = w.invalid || math.IsNaN(x) || math.IsInf(x, 0)
	w.buf = jsontext.AppendFloat(w.buf, x, 64)
}

// FloatOrNull writes a finite number that may be absent.
func (w *Writer) FloatOrNull(x *float64) {
	if x == nil {
		w.buf = append(w.buf, "null"...)
	} else {
		w.Float(*x)
	}
}

// Time writes a time as in RFC 3339.
func (w *Writer) Time(t time.Time) {
	if buf, err := t.AppendText(append(w.buf, '"')); err != nil {
		w.invalid = true
	} else {
		w.buf = append(buf, '"')
	}
}
