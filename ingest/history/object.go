package history

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// object is a JSON object whose members are found by their names in snake case, however the file spells
// them. Null and empty members count as absent.
type object struct {
	source  gjson.Result
	members map[string]gjson.Result
}

func objectOf(v gjson.Result) object {
	o := object{source: unpacked(v), members: map[string]gjson.Result{}}
	if o.source.IsObject() {
		for key, value := range o.source.All() {
			if value.Type != gjson.Null && value.Raw != `""` {
				o.members[snakeCase(key.Str)] = value
			}
		}
	}
	return o
}

// unpacked opens an object or a list that a table's cell holds as text, in JSON or as Python prints it.
func unpacked(v gjson.Result) gjson.Result {
	if text := v.Str; strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		if text = dialect.FromPython(text); gjson.Valid(text) {
			return gjson.Parse(text)
		}
	}
	return v
}

func snakeCase(key string) string {
	var b strings.Builder
	var last rune
	for _, c := range strings.TrimSpace(key) {
		if unicode.IsUpper(c) && unicode.IsLower(last) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(c))
		last = c
	}
	return b.String()
}

// has reports whether all of keys are present.
func (o object) has(keys ...string) bool {
	for _, key := range keys {
		if !o.members[key].Exists() {
			return false
		}
	}
	return true
}

// get returns the first of keys that is present. So do text, object and list.
func (o object) get(keys ...string) gjson.Result {
	for _, key := range keys {
		if v := o.members[key]; v.Exists() {
			return v
		}
	}
	return gjson.Result{}
}

func (o object) text(keys ...string) string   { return textOf(o.get(keys...)) }
func (o object) object(keys ...string) object { return objectOf(o.get(keys...)) }

func (o object) list(keys ...string) (items []object) {
	if v := unpacked(o.get(keys...)); v.IsArray() {
		for _, item := range v.Array() {
			items = append(items, objectOf(item))
		}
	}
	return items
}

// attrs returns every member under its own name behind a prefix.
func (o object) attrs(prefix string) (attrs trace.Attrs) {
	if o.source.IsObject() {
		for key, value := range o.source.All() {
			attrs = append(attrs, trace.Attr{Key: prefix + key.Str, Value: textOf(value)})
		}
	}
	return present(attrs)
}

// present leaves out the attributes that have no value.
func present(attrs trace.Attrs) (kept trace.Attrs) {
	for _, a := range attrs {
		if a.Value != "" {
			kept = append(kept, a)
		}
	}
	return kept
}

// textOf spells a value as a trace.Attr does.
func textOf(v gjson.Result) string {
	if v.Type == gjson.String || v.Type == gjson.Null {
		return v.Str
	}
	// Indentation and \u escapes belong to the file, and not to the value.
	if plain, err := jsontext.AppendFormat(nil, v.Raw, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err == nil {
		return string(plain)
	}
	return v.Raw
}

// numberOf takes true as 1, and is nil for what is no number.
func numberOf(v gjson.Result) *float64 {
	text := strings.ToLower(textOf(v))
	if number, ok := map[string]string{"true": "1", "false": "0"}[text]; ok {
		text = number
	}
	if x, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(x) && !math.IsInf(x, 0) {
		return &x
	}
	return nil
}

// timeOf reads a date and time, which is in UTC unless it says otherwise, or a count since 1970 whose unit
// shows in its size. It is the zero time for anything else.
func timeOf(v gjson.Result) time.Time {
	text := textOf(v)
	whole, _, _ := strings.Cut(text, ".")
	if count, err := strconv.ParseInt(whole, 10, 64); err == nil && count > 1e9 {
		for count < 9e17 {
			count *= 10
		}
		return time.Unix(0, count).UTC()
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05 UTC", "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}

// traceID keeps an id that has 16 bytes in any usual spelling, such as a UUID, so that the trace can be
// found by it here too. Any other text is hashed, as Langfuse's create_trace_id(seed=…) does.
func traceID(id string) string {
	return hexID(trace.CanonicalID(strings.TrimPrefix(id, "tr-")), id, 16)
}

// spanID is traceID for the 8 bytes of a span's id.
func spanID(id string) string { return hexID(strings.ToLower(id), id, 8) }

func hexID(lower, given string, size int) string {
	if strings.Trim(lower, "0x") == "" {
		return ""
	}
	id, err := hex.DecodeString(strings.TrimPrefix(lower, "0x"))
	if err != nil && strings.HasSuffix(given, "=") {
		id, err = base64.StdEncoding.DecodeString(given)
	}
	if err != nil || len(id) != size {
		sum := sha256.Sum256([]byte(given))
		id = sum[:size]
	}
	return hex.EncodeToString(id)
}
