package api

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/api/params"
)

const schemaPrefix = "#/components/schemas/"

// openAPIFile describes the routes in OpenAPI 3.0, with the schemas that huma derives from their types.
func openAPIFile(context.Context, struct{}) (request.File, error) {
	schemas := newRegistry()
	doc := huma.OpenAPI{
		OpenAPI:  "3.1.0",
		Info:     &huma.Info{Title: "tracegrade", Version: "1"},
		Servers:  []*huma.Server{{URL: Prefix}},
		Security: []map[string][]string{{"token": {}}},
		Components: &huma.Components{
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
			Schemas:         schemas,
		},
	}
	for _, rt := range routes(&Backend{}) {
		doc.AddOperation(operation(schemas, rt))
	}
	for name, object := range schemas.Map() {
		matchEncoding(schemas, object, schemas.TypeFromRef(schemaPrefix+name))
	}
	body, err := doc.Downgrade()
	if err == nil {
		err = (*jsontext.Value)(&body).Indent(jsontext.WithIndent("  "))
	}
	body = append(body, '\n')
	return request.File{Name: "openapi.json", ContentType: "application/json", Body: bytes.NewReader(body), Size: int64(len(body))}, err
}

// newRegistry names each schema with its package, as in quality.Report.
func newRegistry() huma.Registry {
	return huma.NewMapRegistry(schemaPrefix, func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		return strings.TrimLeft(path.Base(t.PkgPath())+"."+huma.DefaultSchemaNamer(t, hint), ".")
	})
}

func operation(schemas huma.Registry, rt route) *huma.Operation {
	asJSON := func(s *huma.Schema) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{"application/json": {Schema: s}}
	}
	op := &huma.Operation{
		Method: rt.method, Path: rt.path, Summary: rt.summary,
		Description: fmt.Sprintf("Needs the %s right.", rt.right),
		Tags:        []string{strings.Split(rt.path, "/")[1]},
		Responses: map[string]*huma.Response{
			"200":     {Description: "The file.", Content: map[string]*huma.MediaType{"*/*": {Schema: &huma.Schema{Type: "string", Format: "binary"}}}},
			"default": {Description: "What went wrong.", Content: asJSON(schemas.Schema(reflect.TypeFor[ErrorBody](), true, ""))},
		},
	}
	if rt.response != reflect.TypeFor[request.File]() {
		op.Responses["200"] = &huma.Response{Description: "The answer.", Content: asJSON(schemas.Schema(rt.response, true, "Answer"))}
	}
	body := map[string]*huma.Schema{}
	for _, f := range params.Fields(rt.request) {
		switch s := schemas.Schema(f.Type, true, f.Name); {
		case slices.Contains(params.Wildcards(rt.path), f.Key):
			op.Parameters = append(op.Parameters, &huma.Param{Name: f.Key, In: "path", Required: true, Description: f.Tag.Get("doc"), Schema: s})
		case HasBody(rt.method):
			s.Description, body[f.Key] = f.Tag.Get("doc"), s
		default:
			op.Parameters = append(op.Parameters, &huma.Param{Name: f.Key, In: "query", Description: f.Tag.Get("doc"), Schema: s})
		}
	}
	if len(body) > 0 {
		op.RequestBody = &huma.RequestBody{Description: "Unknown fields are refused.", Content: asJSON(&huma.Schema{Type: "object", Properties: body})}
	}
	return op
}

// matchEncoding corrects what huma assumes of a struct. Here a nil pointer to an object is sent as null,
// and a later release may add fields.
func matchEncoding(schemas huma.Registry, object *huma.Schema, t reflect.Type) {
	object.Properties, object.Required, object.AdditionalProperties = map[string]*huma.Schema{}, nil, nil
	for _, f := range params.Fields(t) {
		s := schemas.Schema(f.Type, true, t.Name()+f.Name)
		if s.Ref != "" { // OpenAPI 3.0 ignores whatever stands beside a reference
			s = &huma.Schema{Type: "object", AllOf: []*huma.Schema{s}}
		}
		s.Description, s.Nullable = f.Tag.Get("doc"), f.Type.Kind() == reflect.Pointer
		object.Properties[f.Key] = s
	}
}
