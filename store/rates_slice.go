package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// startsIn returns the condition on a table's `start`, in the whole seconds that `scores` keeps.
func startsIn(p trace.Period, values params) string {
	where := `true`
	if p.Since.Unix() > 0 {
		where += ` AND start >= toDateTime({since:UInt32}, 'UTC')`
		values["since"] = min(p.Since.Unix(), maxUnix)
	}
	if !p.Until.IsZero() {
		where += ` AND start < toDateTime({until:UInt32}, 'UTC')`
		values["until"] = max(0, min(p.Until.Add(time.Second-1).Unix(), maxUnix))
	}
	return where
}

// copiedDimensions maps a trace's field to its column in `scores`.
var copiedDimensions = map[string]string{
	"service": "service", "agent": "agent", "environment": "environment", "version": "app_version", "model": "model",
}

var otherDimensions = map[string]string{
	"name":          `name`,
	"user_id":       `user_id`,
	"session_id":    `session_id`,
	"error":         `toString(error)`,
	"timed_out":     `toString(timed_out)`,
	"partial":       `toString(partial)`,
	"finish_reason": `JSONExtractString(body, 'finish_reason')`,
	"tags":          `arrayStringConcat(arraySort(JSONExtract(body, 'tags', 'Array(String)')), ',')`,
}

// scopeInScores returns the conditions, each after an AND, that keep the rows of `scores` within a scope.
func scopeInScores(scope trace.Scope, values params) string {
	return inScope(scope, values, func(field string) string { return copiedDimensions[field] })
}

// scopeInTraces is scopeInScores for `traces`.
func scopeInTraces(scope trace.Scope, values params) string {
	return inScope(scope, values, func(field string) string { return field })
}

func inScope(scope trace.Scope, values params, column func(field string) string) (where string) {
	for _, field := range trace.ScopeFields {
		if value := *scope.Field(field); value != "" {
			values["scope_"+field] = storedValue(value)
			where += ` AND ` + column(field) + ` = {scope_` + field + `:String}`
		}
	}
	return where
}

func storedValue(value string) string {
	if value == trace.NoValue {
		return ""
	}
	return value
}

// GroupSeparator joins the values of two fields in the name of a group.
const GroupSeparator = " / "

// Dimension is one or two fields to group traces by. The zero value makes one group.
type Dimension struct{ first, second groupField }

// groupField is a trace's field or one of its attributes.
type groupField struct{ name, attribute string }

// ParseDimension reads a field's name or attributes.KEY, also in the spelling that CEL uses, or two of
// them with a comma between.
func ParseDimension(text string) (d Dimension, err error) {
	first, second, _ := strings.Cut(text, ",")
	if d.second, err = parseGroupField(second); err != nil {
		if d.first, _ = parseGroupField(text); d.first.attribute != "" && !strings.Contains(second, ",") {
			return d, nil // the comma is a part of the attribute's key
		}
	}
	if strings.Contains(second, ",") {
		return d, fmt.Errorf("cannot group by %q: give one field or two", text)
	}
	if err == nil {
		d.first, err = parseGroupField(first)
	}
	return d, err
}

func parseGroupField(text string) (groupField, error) {
	name := strings.TrimPrefix(strings.TrimSpace(text), "trace.")
	if key, ok := strings.CutPrefix(name, "attributes."); ok && key != "" {
		return groupField{attribute: key}, nil
	}
	if key, ok := strings.CutPrefix(name, "attributes["); ok && len(key) > 3 {
		return groupField{attribute: strings.Trim(strings.TrimSuffix(key, "]"), `"'`)}, nil
	}
	if text == "" || copiedDimensions[name] != "" || otherDimensions[name] != "" {
		return groupField{name: name}, nil
	}
	names := slices.Concat(slices.Sorted(maps.Keys(copiedDimensions)), slices.Sorted(maps.Keys(otherDimensions)))
	return groupField{}, fmt.Errorf("cannot group by %q: use %s or attributes.KEY", text, strings.Join(names, ", "))
}

// Field is the name of the one field of a trace that d groups by. It is empty for an attribute, or for two fields.
func (d Dimension) Field() string {
	if d.IsPair() {
		return ""
	}
	return d.first.name
}

// IsPair reports whether d has two fields.
func (d Dimension) IsPair() bool { return d.second != groupField{} }

// copied reports whether `scores` alone can be grouped by d.
func (d Dimension) copied() bool {
	copied := func(f groupField) bool { return f == groupField{} || copiedDimensions[f.name] != "" }
	return copied(d.first) && copied(d.second)
}

// joined returns d's value, given that of each field.
func (d Dimension) joined(value func(f groupField, param string) string) string {
	first := value(d.first, "first_attribute")
	if !d.IsPair() {
		return first
	}
	return fmt.Sprintf(`concat(if(%s = '', '%[3]s', %[1]s), '%[4]s', if(%[2]s = '', '%[3]s', %[2]s))`,
		first, value(d.second, "second_attribute"), trace.NoValue, GroupSeparator)
}

// traceValue returns d's value as an expression over `traces`.
func (d Dimension) traceValue(values params) string {
	return d.joined(func(f groupField, param string) string {
		if f.attribute == "" {
			return cmp.Or(otherDimensions[f.name], f.name, `''`)
		}
		values[param] = f.attribute
		return `JSONExtractString(body, 'attributes', {` + param + `:String})`
	})
}

// currentTraces is the FROM and WHERE of the traces of a period and scope.
func currentTraces(p trace.Period, scope trace.Scope, values params) string {
	return ` FROM traces FINAL WHERE revision > 0 AND NOT superseded AND ` + startsIn(p, values) + scopeInTraces(scope, values)
}

// inScores returns the value of a copied Dimension as an expression over `scores`, or a table with the same copies.
func (d Dimension) inScores() string {
	return d.joined(func(f groupField, _ string) string { return cmp.Or(copiedDimensions[f.name], `''`) })
}
