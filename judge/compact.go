package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// tableHelp tells the model how to read what compact writes.
const tableHelp = `In tool results, JSON is shortened. Plain words have no quotes, and objects that share their fields are a table: table(a,b:{c,d})[[1,2,x]] stands for [{"a":1,"b":{"c":2,"d":"x"}}]. A first column named key holds the keys of an object of such objects, and key=a means that each key equals the field a. Null fields may be left out, and (as at span 4) stands for the same result, or the same field of it, as there.`

// minRepeat is the fewest bytes for which a pointer is shorter than the text.
const minRepeat = 80

// compactor remembers the results that it has written, and their larger fields, with the span of each.
type compactor map[string]int

// compact rewrites a result in fewer tokens, with every value kept. JSON loses its spaces, the quotes of
// plain words and its runs of unset fields, and objects that share their fields become a table.
// Unless span is 0, a result or a field that was written before becomes a pointer to it.
func (c compactor) compact(text string, span int) string {
	if pointer := c.pointer("", text, span); pointer != text {
		return pointer
	}
	start := strings.TrimSpace(text)
	if start == "" || start[0] != '{' && start[0] != '[' || !jsontext.Value(text).IsValid() {
		return text
	}
	v := readValue(jsontext.NewDecoder(strings.NewReader(text)))
	if columnsOf(v.items) == nil {
		for i, key := range v.keys {
			v.items[i] = &value{kind: v.items[i].kind, literal: c.pointer(key, v.items[i].String(), span)}
		}
	}
	return v.String()
}

// pointer returns text, or a pointer if it was written before under the same key.
func (c compactor) pointer(key, text string, span int) string {
	if span == 0 || len(text) < minRepeat {
		return text
	}
	if first, seen := c[key+":"+text]; seen {
		return fmt.Sprintf("(as at span %d)", first)
	}
	c[key+":"+text] = span
	return text
}

// value is JSON with its order and the spelling of its numbers kept.
type value struct {
	kind    jsontext.Kind
	literal string   // unless it is an object or a list
	keys    []string // an object's, as they are written
	items   []*value // a list's items, or an object's values
}

// isPlain reports whether a JSON value is a string that cannot be taken for anything else without its quotes.
func isPlain(raw jsontext.Value) bool {
	if len(raw) < 3 || raw[0] != '"' {
		return false
	}
	text := string(raw[1 : len(raw)-1])
	isLetter := func(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }
	return isLetter(rune(text[0])) && text[len(text)-1] != ' ' && !slices.Contains([]string{"true", "false", "null", "key"}, text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return !isLetter(r) && !strings.ContainsRune("0123456789 _.-", r) })
}

// readValue reads from JSON that is known to be valid.
func readValue(d *jsontext.Decoder) *value {
	v := &value{kind: d.PeekKind()}
	if v.kind != '{' && v.kind != '[' {
		raw, _ := d.ReadValue()
		if v.literal = string(raw); isPlain(raw) {
			v.literal = v.literal[1 : len(raw)-1]
		}
		return v
	}
	_, _ = d.ReadToken()
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		if v.kind == '{' {
			v.keys = append(v.keys, readValue(d).literal)
		}
		v.items = append(v.items, readValue(d))
	}
	_, _ = d.ReadToken()
	return v
}

func (v *value) String() string {
	var b strings.Builder
	v.write(&b)
	return b.String()
}

func (v *value) write(b *strings.Builder) {
	if v.literal != "" {
		b.WriteString(v.literal)
		return
	}
	if columns := columnsOf(v.items); columns != nil {
		v.writeTable(b, columns)
		return
	}
	v.dropUnset()
	b.WriteByte(byte(v.kind))
	for i, item := range v.items {
		if i > 0 {
			b.WriteByte(',')
		}
		if v.kind == '{' {
			b.WriteString(v.keys[i] + ":")
		}
		item.write(b)
	}
	if v.kind == '{' {
		b.WriteByte('}')
	} else {
		b.WriteByte(']')
	}
}

// minUnset is how many null fields show that a record lists all that it could hold. One or two, or
// nothing but nulls, may be the answer itself, as in {"booking":null}.
const minUnset = 3

func (v *value) dropUnset() {
	var keys []string
	var items []*value
	for i, key := range v.keys {
		if v.items[i].kind != 'n' {
			keys, items = append(keys, key), append(items, v.items[i])
		}
	}
	if len(keys) > 0 && len(v.keys)-len(keys) >= minUnset {
		v.keys, v.items = keys, items
	}
}

// column is one field of a table's rows. Where those are objects that share their fields too, it
// has columns of its own.
type column struct {
	name  string
	cells []*value
	inner []column
}

// columnsOf returns nil unless there are several rows, all objects with the same fields.
func columnsOf(rows []*value) []column {
	if len(rows) < 2 || len(rows[0].keys) == 0 || slices.ContainsFunc(rows, func(row *value) bool { return len(row.keys) != len(rows[0].keys) }) {
		return nil
	}
	columns, places := make([]column, len(rows[0].keys)), map[string]int{}
	for i, name := range rows[0].keys {
		columns[i].name, places[name] = name, i
	}
	for _, row := range rows {
		for i, name := range row.keys {
			place, shared := places[name]
			if !shared {
				return nil
			}
			columns[place].cells = append(columns[place].cells, row.items[i])
		}
	}
	for i := range columns {
		columns[i].inner = columnsOf(columns[i].cells)
	}
	return columns
}

func (v *value) writeTable(b *strings.Builder, columns []column) {
	b.WriteString("table(")
	if v.kind == '{' {
		b.WriteString("key")
		isKey := func(c column) bool {
			return slices.EqualFunc(c.cells, v.keys, func(cell *value, key string) bool { return cell.literal == key })
		}
		if i := slices.IndexFunc(columns, isKey); i >= 0 {
			b.WriteString("=" + columns[i].name)
			columns = slices.Delete(columns, i, i+1)
		}
		if len(columns) > 0 {
			b.WriteByte(',')
		}
	}
	cells := writeHeader(b, columns, nil)
	b.WriteString(")[")
	for row := range v.items {
		b.WriteString("\n[")
		if v.kind == '{' {
			b.WriteString(v.keys[row])
		}
		for i, column := range cells {
			if i > 0 || v.kind == '{' {
				b.WriteByte(',')
			}
			column[row].write(b)
		}
		b.WriteByte(']')
	}
	b.WriteByte(']')
}

// writeHeader names the columns, and appends the cells of the innermost ones in the same order.
func writeHeader(b *strings.Builder, columns []column, cells [][]*value) [][]*value {
	for i, c := range columns {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(c.name)
		if c.inner == nil {
			cells = append(cells, c.cells)
			continue
		}
		b.WriteString(":{")
		cells = writeHeader(b, c.inner, cells)
		b.WriteByte('}')
	}
	return cells
}

// minified returns JSON without its spaces, and any other text as it is.
func minified(text string) string {
	v := jsontext.Value(unescaped(text))
	if v.Compact() != nil {
		return text
	}
	return string(v)
}
