package console

import (
	"maps"
	"net/url"
	"reflect"
	"slices"

	"github.com/tracegrade/tracegrade/server/api/params"
	"github.com/tracegrade/tracegrade/trace"
)

// appVersion names the scope's version on the pages of a dataset, where `version` is the dataset's.
const appVersion = "app_version"

// scopeField is one field of the form that narrows a page.
type scopeField struct{ Name, Param, Value string }

// scopeFieldsOf returns the fields of a scope, with no values, if a page's request has them.
func scopeFieldsOf(req reflect.Type) []scopeField {
	has := func(key string) bool {
		return slices.ContainsFunc(params.Fields(req), func(f params.Field) bool { return f.Key == key })
	}
	var fields []scopeField
	for _, name := range trace.ScopeFields {
		field := scopeField{Name: name, Param: name}
		if name == "version" && has(appVersion) {
			field.Param = appVersion
		}
		if !has(field.Param) {
			return nil
		}
		fields = append(fields, field)
	}
	return fields
}

// narrow reads the page's scope from its query.
func (f *frame) narrow(fields []scopeField) {
	for _, field := range fields {
		field.Value = f.Form.Get(field.Param)
		f.ScopeFields, *f.Within.Field(field.Name) = append(f.ScopeFields, field), field.Value
	}
}

// Narrowed describes the page's scope, and is empty if it covers all traces.
func (f *frame) Narrowed() string { return f.Within.Describe() }

// Widened returns the page's address without its scope.
func (f *frame) Widened() string { return f.Path + "?" + f.KeptBesideScope().Encode() }

// KeptBesideScope is Kept for the form that narrows the page.
func (f *frame) KeptBesideScope() url.Values {
	var own []string
	for _, field := range f.ScopeFields {
		own = append(own, field.Param)
	}
	return f.Kept(own...)
}

// Kept returns the part of the page's query that a form with fields of its own passes on unchanged.
// A place in a list, a message about the last action and the wait for a long comparison are left behind.
func (f *frame) Kept(own ...string) url.Values {
	kept := maps.Clone(f.Form)
	for _, name := range append(own, "cursor", "item", "answered", "retried", "wait") {
		delete(kept, name)
	}
	return kept
}

// within returns the address of a page narrowed to a scope. more holds other names and values in turn.
func within(scope trace.Scope, page string, more ...string) string {
	query := params.Encode(scope)
	for pair := range slices.Chunk(more, 2) {
		query.Set(pair[0], pair[1])
	}
	if len(query) == 0 {
		return page
	}
	return page + "?" + query.Encode()
}
