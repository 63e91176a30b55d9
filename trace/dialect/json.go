package dialect

import (
	"iter"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// value is an attribute's text or a piece of the JSON in it, not yet parsed. Reading one never
// fails: JSON that was cut short gives what it has.
type value string

func (v value) isString() bool { return len(v) > 0 && v[0] == '"' }
func (v value) isArray() bool  { return len(v) > 0 && v[0] == '[' }
func (v value) isObject() bool { return len(v) > 0 && v[0] == '{' }

// isLines reports whether v is JSON Lines, of which a parser would read only the first.
func (v value) isLines() bool {
	if !v.isObject() {
		return false
	}
	first, rest, _ := strings.Cut(string(v[:min(len(v), 1024)]), "\n")
	return value(rest).isObject() && strings.HasSuffix(strings.TrimSuffix(first, "\r"), "}")
}

// empty reports whether v is missing or is JSON for nothing.
func (v value) empty() bool {
	return v == "" || v == "null" || v == `""` || v == "{}" || v == "[]"
}

// text returns the content of a JSON string, nothing for null, and anything else as it stands.
func (v value) text() string {
	if v == "null" {
		return ""
	}
	if len(v) < 2 || !v.isString() || v[len(v)-1] != '"' {
		return string(v)
	}
	inner := string(v[1 : len(v)-1])
	if strings.IndexByte(inner, '\\') < 0 && strings.IndexByte(inner, '"') < 0 && strings.IndexByte(inner, '\n') < 0 {
		return inner // most have nothing to decode, and these searches are many times faster than parsing
	}
	if text, err := jsontext.AppendUnquote(nil, v); err == nil {
		return unsafe.String(unsafe.SliceData(text), len(text)) // nothing else holds these bytes
	}
	// Prose may also start and end with a quotation mark.
	if s := gjson.Parse(string(v)); len(s.Raw) == len(v) && !strings.Contains(s.Raw, "\n") {
		return s.Str
	}
	return string(v)
}

// decoded returns the JSON that a library wrote inside a JSON string, or else v.
func (v value) decoded() value { return value(v.text()) }

func (v value) number() *float64 {
	if n, ok := v.float(); ok {
		return new(n)
	}
	return nil
}

func (v value) float() (float64, bool) {
	if v.empty() || v.isObject() || v.isArray() { // a failure to parse is slow
		return 0, false
	}
	n, err := strconv.ParseFloat(v.text(), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

func (v value) isTrue() bool { return strings.EqualFold(string(v), "true") }

// get follows a gjson path.
func (v value) get(path string) value {
	if !v.isObject() && !v.isArray() {
		return ""
	}
	return value(gjson.Get(string(v), path).Raw)
}

// first returns what the first of several paths holds that is not empty.
func (v value) first(paths ...string) value {
	for _, path := range paths {
		if found := v.get(path); !found.empty() {
			return found
		}
	}
	return ""
}

// all yields the members of an object or, with empty keys, the elements of an array.
func (v value) all() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if v.isObject() || v.isArray() {
			gjson.Result{Type: gjson.JSON, Raw: string(v)}.ForEachRaw(func(key, raw string) bool {
				return yield(key, value(raw))
			})
		}
	}
}

// closesAfter reports whether the object or array v ends properly after last, its last member.
func (v value) closesAfter(last value) bool {
	rest, closed := strings.CutSuffix(strings.TrimSpace(string(v)), "}")
	if v.isArray() {
		rest, closed = strings.CutSuffix(strings.TrimSpace(string(v)), "]")
	}
	return closed && strings.HasSuffix(strings.TrimSpace(rest), string(last))
}

// or returns v unless it is empty.
func (v value) or(other value) value {
	if v.empty() {
		return other
	}
	return v
}

// Holds reports whether text is one of the strings inside a JSON document.
func Holds(document, text string) bool { return text != "" && value(document).holds(text, maxNesting) }

func (v value) holds(text string, depth int) bool {
	for _, member := range v.all() {
		if (member.isString() && member.text() == text) || (depth > 0 && member.holds(text, depth-1)) {
			return true
		}
	}
	return false
}
