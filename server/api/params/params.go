// Package params moves a request struct to and from URL parameters. A field goes by its JSON name, so
// one type describes a call for the API, its client, the console and the OpenAPI document.
package params

import (
	"encoding"
	"fmt"
	"maps"
	"math"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Field is a struct field that appears in JSON.
type Field struct {
	reflect.StructField
	Key string
}

// knownFields holds the Fields of each type, since a page of charts writes hundreds of addresses.
var knownFields sync.Map

// Fields lists the JSON fields of a struct type in order, with those of embedded structs in their place.
// The list is shared, and must not be changed.
func Fields(t reflect.Type) []Field {
	if fields, ok := knownFields.Load(t); ok {
		return fields.([]Field)
	}
	var fields []Field
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case f.Anonymous && key == "" && inner.Kind() == reflect.Struct:
			for _, sub := range Fields(inner) {
				sub.Index = slices.Concat(f.Index, sub.Index)
				fields = append(fields, sub)
			}
		case !f.IsExported() || key == "-" || options == "embed":
		case key == "":
			fields = append(fields, Field{f, f.Name})
		default:
			fields = append(fields, Field{f, key})
		}
	}
	knownFields.Store(t, fields)
	return fields
}

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

// Wildcards returns the names in braces in a route's pattern.
func Wildcards(pattern string) []string {
	var names []string
	for _, m := range wildcard.FindAllStringSubmatch(pattern, -1) {
		names = append(names, m[1])
	}
	return names
}

// Decode sets the fields of the struct that into points to. An empty value, which is how a form sends
// a blank field, sets nothing. An unknown name is an error, so that a mistyped filter never matches everything.
func Decode(values url.Values, into any) error {
	v := reflect.ValueOf(into).Elem()
	fields := Fields(v.Type())
	for _, key := range slices.Sorted(maps.Keys(values)) {
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key })
		if i < 0 {
			return unknown(key, fields)
		}
		field := v.FieldByIndex(fields[i].Index)
		if len(values[key]) > 1 && field.Kind() != reflect.Slice {
			return fmt.Errorf("parameter %s is given more than once", key)
		}
		for _, text := range values[key] {
			if text == "" {
				continue
			}
			if err := parse(text, field); err != nil {
				return fmt.Errorf("parameter %s: %w", key, err)
			}
		}
	}
	return nil
}

func unknown(key string, fields []Field) error {
	if len(fields) == 0 {
		return fmt.Errorf("unknown parameter %q: this call takes none", key)
	}
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.Key
	}
	return fmt.Errorf("unknown parameter %q: the parameters are %s", key, strings.Join(keys, ", "))
}

func parse(text string, v reflect.Value) error {
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(text))
	}
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return parse(text, v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		return parse(text, v.Index(v.Len()-1))
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		v.SetBool(b)
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		v.SetInt(n)
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("%q is not a whole number from 0 up", text)
		}
		v.SetUint(n)
	case v.CanFloat():
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Errorf("%q is not a number", text)
		}
		v.SetFloat(f)
	default:
		return fmt.Errorf("a %s cannot be given in a URL", v.Type())
	}
	return nil
}

// Encode returns the fields of a struct that are not zero, in the form that Decode reads.
func Encode(from any) url.Values {
	v := reflect.Indirect(reflect.ValueOf(from))
	values := url.Values{}
	for _, f := range Fields(v.Type()) {
		if field := v.FieldByIndex(f.Index); !field.IsZero() {
			values[f.Key] = format(field)
		}
	}
	return values
}

func format(v reflect.Value) []string {
	v = reflect.Indirect(v)
	if m, ok := v.Interface().(encoding.TextMarshaler); ok {
		text, _ := m.MarshalText() // fails only for values that the server would refuse as well
		return []string{string(text)}
	}
	if v.Kind() != reflect.Slice {
		return []string{fmt.Sprint(v.Interface())}
	}
	var texts []string
	for _, item := range v.Seq2() {
		texts = append(texts, format(item)...)
	}
	return texts
}

// Path fills the wildcards of a route's path from a struct's fields of the same names,
// and returns its other fields.
func Path(pattern string, from any) (path string, rest url.Values, err error) {
	v := reflect.Indirect(reflect.ValueOf(from))
	path, rest = pattern, Encode(from)
	for _, f := range Fields(v.Type()) {
		if !strings.Contains(pattern, "{"+f.Key+"}") {
			continue
		}
		text := format(v.FieldByIndex(f.Index))[0]
		if text == "" || text == "." || text == ".." {
			return "", nil, fmt.Errorf("%s cannot be %q", f.Key, text)
		}
		path = strings.Replace(path, "{"+f.Key+"}", url.PathEscape(text), 1)
		delete(rest, f.Key)
	}
	return path, rest, nil
}
