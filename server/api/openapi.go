package api

import (
	"context"
	"encoding"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/api/params"
)

// The parts of OpenAPI 3.0 that the routes need.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Servers    []map[string]string             `json:"servers"`
		Security   []map[string][]string           `json:"security"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	components struct {
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
		Schemas         schemas                      `json:"schemas"`
	}
	operation struct {
		Summary     string             `json:"summary"`
		Description string             `json:"description"`
		Tags        []string           `json:"tags"`
		Parameters  []parameter        `json:"parameters,omitempty"`
		RequestBody *payload           `json:"requestBody,omitzero"`
		Responses   map[string]payload `json:"responses"`
	}
	parameter struct {
		Name        string `json:"name"`
		In          string `json:"in"`
		Required    bool   `json:"required,omitzero"`
		Description string `json:"description,omitzero"`
		Schema      schema `json:"schema"`
	}
	payload struct {
		Description string                       `json:"description"`
		Content     map[string]map[string]schema `json:"content"`
	}
	schema struct {
		Ref                  string            `json:"$ref,omitzero"`
		AllOf                []schema          `json:"allOf,omitempty"`
		Type                 string            `json:"type,omitzero"`
		Format               string            `json:"format,omitzero"`
		Nullable             bool              `json:"nullable,omitzero"`
		Description          string            `json:"description,omitzero"`
		Items                *schema           `json:"items,omitzero"`
		Properties           map[string]schema `json:"properties,omitempty"`
		AdditionalProperties *schema           `json:"additionalProperties,omitzero"`
	}
	schemas map[string]schema
)

func openAPIFile(context.Context, struct{}) (request.File, error) {
	doc := document{
		OpenAPI:  "3.0.3",
		Info:     map[string]string{"title": "tracegrade", "version": "1"},
		Servers:  []map[string]string{{"url": Prefix}},
		Security: []map[string][]string{{"token": {}}},
		Paths:    map[string]map[string]operation{},
		Components: components{
			SecuritySchemes: map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}},
			Schemas:         schemas{},
		},
	}
	for _, rt := range routes(&Backend{}) {
		if doc.Paths[rt.path] == nil {
			doc.Paths[rt.path] = map[string]operation{}
		}
		doc.Paths[rt.path][strings.ToLower(rt.method)] = doc.Components.Schemas.operation(rt)
	}
	body, err := json.Marshal(doc, Encoding, jsontext.WithIndent("  "))
	return request.File{Name: "openapi.json", ContentType: "application/json", Body: append(body, '\n')}, err
}

func (ss schemas) operation(rt route) operation {
	op := operation{
		Summary:     rt.summary,
		Description: fmt.Sprintf("Needs the %s right.", rt.right),
		Tags:        []string{strings.Split(rt.path, "/")[1]},
		Responses: map[string]payload{
			"200":     newPayload("The file.", "*/*", schema{Type: "string", Format: "binary"}),
			"default": newPayload("What went wrong.", "application/json", ss.of(reflect.TypeFor[ErrorBody]())),
		},
	}
	if rt.response != reflect.TypeFor[request.File]() {
		op.Responses["200"] = newPayload("The answer.", "application/json", ss.of(rt.response))
	}
	var inBody []params.Field
	for _, f := range params.Fields(rt.request) {
		switch {
		case slices.Contains(params.Wildcards(rt.path), f.Key):
			op.Parameters = append(op.Parameters, parameter{f.Key, "path", true, f.Tag.Get("doc"), ss.of(f.Type)})
		case HasBody(rt.method):
			inBody = append(inBody, f)
		default:
			op.Parameters = append(op.Parameters, parameter{f.Key, "query", false, f.Tag.Get("doc"), ss.of(f.Type)})
		}
	}
	if len(inBody) > 0 {
		op.RequestBody = new(newPayload("Unknown fields are refused.", "application/json", ss.object(inBody)))
	}
	return op
}

func newPayload(description, mediaType string, s schema) payload {
	return payload{description, map[string]map[string]schema{mediaType: {"schema": s}}}
}

// of describes a type. A named struct is added to ss once and referred to.
func (ss schemas) of(t reflect.Type) schema {
	if t.Kind() == reflect.Pointer {
		s := ss.of(t.Elem()).extensible()
		s.Nullable = true
		return s
	}
	s := schema{Type: jsonType(t)}
	switch {
	case t == reflect.TypeFor[time.Time]():
		s.Format = "date-time"
	case s.Type == "array":
		s.Items = new(ss.of(t.Elem()))
	case s.Type != "object":
	case t.Kind() == reflect.Map:
		s.AdditionalProperties = new(ss.of(t.Elem()))
	case t.Name() == "" || strings.Contains(t.Name(), "["):
		return ss.object(params.Fields(t))
	default:
		name := path.Base(t.PkgPath()) + "." + t.Name()
		if _, seen := ss[name]; !seen {
			ss[name] = s // so that a type that holds itself ends here
			ss[name] = ss.object(params.Fields(t))
		}
		return schema{Ref: "#/components/schemas/" + name}
	}
	return s
}

func (ss schemas) object(fields []params.Field) schema {
	s := schema{Type: "object", Properties: map[string]schema{}}
	for _, f := range fields {
		property := ss.of(f.Type)
		if doc := f.Tag.Get("doc"); doc != "" {
			property = property.extensible()
			property.Description = doc
		}
		s.Properties[f.Key] = property
	}
	return s
}

// extensible wraps a reference, whose siblings OpenAPI 3.0 ignores.
func (s schema) extensible() schema {
	if s.Ref != "" {
		return schema{AllOf: []schema{s}}
	}
	return s
}

// jsonType is empty for a type that can hold any JSON.
func jsonType(t reflect.Type) string {
	v := reflect.Zero(t)
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return jsonType(t.Elem())
	case kind == reflect.String || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return "string"
	case kind == reflect.Interface || t.Implements(reflect.TypeFor[json.Marshaler]()):
		return ""
	case kind == reflect.Bool:
		return "boolean"
	case v.CanInt() || v.CanUint():
		return "integer"
	case v.CanFloat():
		return "number"
	case kind == reflect.Slice || kind == reflect.Array:
		return "array"
	}
	return "object"
}
