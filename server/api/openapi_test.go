package api

import (
	"bytes"
	"flag"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/tracegrade/tracegrade/server/api/params"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json from the routes")

func TestOpenAPIFileMatchesRoutes(t *testing.T) {
	const committed = "../../docs/openapi.json"
	file, err := openAPIFile(t.Context(), struct{}{})
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(file.Body) // it is in memory
	if *update {
		if err := os.WriteFile(committed, body, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(committed)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(got, body) {
		t.Error("docs/openapi.json differs from the routes: run `go test ./server/api -run OpenAPI -update`")
	}
}

func TestEveryWildcardFillsAField(t *testing.T) {
	for _, rt := range routes(&Backend{}) {
		for _, name := range params.Wildcards(rt.path) {
			if !slices.ContainsFunc(params.Fields(rt.request), func(f params.Field) bool { return f.Key == name }) {
				t.Errorf("%s %s: %s has no field with the JSON name %q", rt.method, rt.path, rt.request, name)
			}
		}
	}
}
