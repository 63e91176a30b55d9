package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/tracegrade/tracegrade/internal/suggest"
)

// maxValues bounds what a file may expand to through its aliases.
const maxValues = 200_000

// decoder fills structs from one YAML file. Unlike the library's, it goes on after a fault and
// notes the line of every setting.
type decoder struct {
	file    string
	places  map[string]place
	aliases map[*ast.AliasNode]ast.Node
	values  int
	faults  Faults
}

func line(n ast.Node) int {
	if m, ok := n.(*ast.MappingNode); ok && len(m.Values) > 0 {
		n = m.Values[0].Key
	}
	return n.GetToken().Position.Line
}

func (d *decoder) failf(n ast.Node, path, format string, args ...any) {
	d.faults = append(d.faults, Fault{d.file, line(n), path, fmt.Sprintf(format, args...)})
}

// resolve looks through anchors and aliases. It returns nil after a fault.
func (d *decoder) resolve(n ast.Node, path string) ast.Node {
	if d.values++; d.values > maxValues {
		if d.values == maxValues+1 {
			d.failf(n, "", "the file has more than %d values once its aliases are expanded", maxValues)
		}
		return nil
	}
	switch n := n.(type) {
	case *ast.AnchorNode:
		return d.resolve(n.Value, path)
	case *ast.AliasNode:
		if target := d.aliases[n]; target != nil {
			return d.resolve(target, path)
		}
		d.failf(n, path, "no anchor &%s ends before this alias; a text that starts with * needs quotes", n.Value)
		return nil
	case *ast.TagNode:
		d.failf(n, path, "a value that starts with ! needs quotes")
		return nil
	}
	return n
}

type entry struct {
	name       string
	key, value ast.Node
}

// entries lists a mapping with its merge keys applied.
func (d *decoder) entries(m *ast.MappingNode, path string) []entry {
	var own, merged []entry
	lines := map[string]int{}
	for _, pair := range m.Values {
		if pair.Key.IsMergeKey() {
			merged = append(merged, d.merge(pair.Value, path)...)
			continue
		}
		name, _ := scalar(d.resolve(pair.Key, path))
		if first, ok := lines[name]; ok {
			d.failf(pair.Key, join(path, name), "the key is already set on line %d", first)
			continue
		}
		lines[name] = line(pair.Key)
		own = append(own, entry{name, pair.Key, pair.Value})
	}
	for _, e := range merged {
		if _, ok := lines[e.name]; !ok {
			lines[e.name] = line(e.key)
			own = append(own, e)
		}
	}
	return own
}

func (d *decoder) merge(n ast.Node, path string) (merged []entry) {
	switch n := d.resolve(n, path).(type) {
	case nil:
	case *ast.MappingNode:
		return d.entries(n, path)
	case *ast.SequenceNode:
		for _, item := range n.Values {
			merged = append(merged, d.merge(item, path)...)
		}
	default:
		d.failf(n, path, "<< takes an alias of a mapping")
	}
	return merged
}

var lineBreak = regexp.MustCompile(`\s*\n\s*`)

// scalar returns a single value as it was written, so that 007 and 1.10 keep their zeros.
func scalar(n ast.Node) (string, bool) {
	switch n := n.(type) {
	case *ast.StringNode:
		// The library drops a tab from the middle of an unquoted text.
		if written := strings.TrimSpace(n.Token.Origin); n.Token.Type == token.StringType && strings.Contains(written, "\t") {
			return lineBreak.ReplaceAllString(written, " "), true
		}
		return n.Value, true
	case *ast.LiteralNode:
		return n.Value.Value, true
	case ast.ScalarNode:
		return n.GetToken().Value, true
	}
	return "", false
}

func (d *decoder) decode(n ast.Node, v reflect.Value, path string) {
	if n = d.resolve(n, path); n == nil {
		return
	}
	if n.Type() == ast.NullType {
		// An empty section is no section, while a condition that lost its value must not match everything.
		if k := indirect(v.Type()).Kind(); k != reflect.Struct && k != reflect.Map && k != reflect.Slice {
			d.failf(n, path, "the value is missing; a text that starts with # or is null needs quotes")
		}
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	text, isScalar := scalar(n)
	switch kind := v.Kind(); {
	case kind == reflect.Struct || kind == reflect.Map:
		d.decodeMapping(n, v, path)
	case kind == reflect.Slice:
		d.decodeList(n, v, path)
	case !isScalar && v.Type() == reflect.TypeFor[JSON]():
		encoded, _ := json.Marshal(d.plain(n, path), json.Deterministic(true)) // plain gives only what encodes
		v.SetString(string(encoded))
	case !isScalar:
		d.failf(n, path, "expected a single value; a text that starts with [ or {, or holds \": \", needs quotes")
	default:
		if err := set(v, text); err != nil {
			d.failf(n, path, "%v", err)
		}
	}
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// keys maps a struct's YAML keys to its fields.
func keys(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("yaml"), ","); name != "" && name != "-" {
			fields[name] = f
		}
	}
	return fields
}

func (d *decoder) decodeMapping(n ast.Node, v reflect.Value, path string) {
	var fields map[string]reflect.StructField
	if v.Kind() == reflect.Struct {
		fields = keys(v.Type())
	} else {
		v.Set(reflect.MakeMap(v.Type()))
	}
	known := slices.Sorted(maps.Keys(fields))
	m, ok := n.(*ast.MappingNode)
	if !ok {
		hint := ""
		if text, _ := scalar(n); fields != nil {
			hint = suggest.Hint(text, known)
		}
		d.failf(n, path, "expected `key: value` pairs%s", hint)
		return
	}
	for _, e := range d.entries(m, path) {
		at := join(path, e.name)
		d.places[at] = place{d.file, line(e.key)}
		switch f, ok := fields[e.name]; {
		case ok:
			d.decode(e.value, v.FieldByIndex(f.Index), at)
		case fields == nil:
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			if err := set(key, e.name); err != nil {
				d.failf(e.key, at, "%v", err)
			}
			d.decode(e.value, value, at)
			v.SetMapIndex(key, value)
		case m.IsFlowStyle && e.value.Type() == ast.NullType:
			d.failf(e.key, at, "unknown key; between braces, a colon needs a space after it and a text with a comma needs quotes")
		default:
			d.failf(e.key, at, "unknown key%s", suggest.Hint(e.name, known))
		}
	}
}

// decodeList appends to v. A single text stands for a list of one.
func (d *decoder) decodeList(n ast.Node, v reflect.Value, path string) {
	items := []ast.Node{n}
	if list, ok := n.(*ast.SequenceNode); ok {
		items = list.Values
	} else if v.Type().Elem().Kind() != reflect.String {
		d.failf(n, path, "expected a list; start each item with \"- \"")
		return
	}
	for _, item := range items {
		d.decodeItem(item, v, path)
	}
}

func (d *decoder) decodeItem(n ast.Node, list reflect.Value, path string) {
	at := fmt.Sprintf("%s[%d]", path, list.Len())
	d.places[at] = place{d.file, line(n)}
	list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
	d.decode(n, list.Index(list.Len()-1), at)
}

// plain returns YAML of any shape as JSON values.
func (d *decoder) plain(n ast.Node, path string) any {
	switch n := d.resolve(n, path).(type) {
	case nil, *ast.NullNode:
		return nil
	case *ast.MappingNode:
		members := map[string]any{}
		for _, e := range d.entries(n, path) {
			members[e.name] = d.plain(e.value, path)
		}
		return members
	case *ast.SequenceNode:
		items := make([]any, len(n.Values))
		for i, item := range n.Values {
			items[i] = d.plain(item, path)
		}
		return items
	case *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode:
		return n.(ast.ScalarNode).GetValue()
	default:
		text, _ := scalar(n)
		return text
	}
}

func set(v reflect.Value, text string) error {
	if v.Type() == reflect.TypeFor[Duration]() {
		d, err := ParseDuration(text)
		v.SetInt(int64(d))
		return err
	}
	switch v.Kind() {
	case reflect.String:
		if strings.TrimSpace(text) == "" && v.Type() != reflect.TypeFor[JSON]() {
			return errors.New("the text is empty; give it a value or leave the key out")
		}
		v.SetString(text)
	case reflect.Bool:
		i := slices.Index([]string{"true", "yes", "on", "false", "no", "off"}, strings.ToLower(text))
		if i < 0 {
			return fmt.Errorf("%q is not true or false", text)
		}
		v.SetBool(i < 3)
	default:
		n, err := strconv.ParseFloat(text, 64)
		switch {
		case err != nil || math.IsNaN(n) || math.Abs(n) > 1<<53:
			return fmt.Errorf("%q is not a number; write it like 0.1 or 20000, with no unit, %% or comma", text)
		case v.CanFloat():
			v.SetFloat(n)
		case n != math.Trunc(n):
			return fmt.Errorf("%s is not a whole number", text)
		default:
			v.SetInt(int64(n))
		}
	}
	return nil
}
