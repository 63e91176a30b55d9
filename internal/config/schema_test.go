package config

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

var update = flag.Bool("update", false, "rewrite tracegrade.schema.json")

type object = map[string]any

// documented reads the tables of keys in the docs. A heading names a section in backquotes, and each
// row has keys in its first cell and their meaning in its last.
func documented(t *testing.T) map[string]string {
	code, link := regexp.MustCompile("`([^`]+)`"), regexp.MustCompile(`\[([^]]+)\]\([^)]+\)`)
	meanings := map[string]string{}
	for page, root := range map[string]string{"config.md": "", "rules.md": "scorers.rule"} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		section := root
		for line := range strings.Lines(string(text)) {
			if strings.HasPrefix(line, "##") && root == "" {
				section = ""
				if m := code.FindStringSubmatch(line); m != nil {
					section = m[1]
				}
			}
			if cells := strings.Split(strings.Trim(line, "| \n"), " | "); strings.HasPrefix(line, "| `") {
				for _, m := range code.FindAllStringSubmatch(cells[0], -1) {
					key, _, _ := strings.Cut(m[1], ":")
					meanings[join(section, key)] = link.ReplaceAllString(cells[len(cells)-1], "$1")
				}
			}
		}
	}
	return meanings
}

var enums = map[string][]string{
	"privacy.store": {StoreFull, StoreRedacted, StoreNone},
	"scorers.level": {"trace", "span", "session"},
}

// sameAs has the sections whose keys are documented elsewhere.
var sameAs = strings.NewReplacer("scorers.judge.examples.", "scorers.examples.")

func schemaOf(t *testing.T, typ reflect.Type, path string, meanings map[string]string) object {
	text := object{"type": []string{"string", "number", "boolean"}}
	switch typ = indirect(typ); {
	case enums[path] != nil:
		return object{"enum": enums[path]}
	case typ == reflect.TypeFor[Duration]():
		return object{"type": "string", "pattern": `^([0-9.]+(ns|us|ms|s|m|h|d))+$`}
	case typ == reflect.TypeFor[JSON]():
		return object{}
	case typ.Kind() == reflect.String:
		return text
	case typ.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case typ.Kind() == reflect.Float64:
		return object{"type": "number"}
	case typ.Kind() == reflect.Map:
		return object{"type": "object", "additionalProperties": schemaOf(t, typ.Elem(), path, meanings)}
	case typ == reflect.TypeFor[[]string]():
		return object{"type": []string{"array", "string", "number"}, "items": text}
	case typ.Kind() == reflect.Slice:
		return object{"type": "array", "items": schemaOf(t, typ.Elem(), path, meanings)}
	case typ.Kind() != reflect.Struct:
		return object{"type": "integer"}
	}
	properties, fields := object{}, keys(typ)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		at := join(path, key)
		property := schemaOf(t, fields[key].Type, at, meanings)
		if property["description"] = meanings[sameAs.Replace(at)]; property["description"] == "" {
			t.Errorf("%s has no row in docs/config.md or docs/rules.md", at)
		}
		properties[key] = property
	}
	return object{"type": "object", "properties": properties, "additionalProperties": false}
}

func TestSchema(t *testing.T) {
	schema := schemaOf(t, reflect.TypeFor[Config](), "", documented(t))
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "tracegrade config"
	want, err := json.MarshalIndent(schema, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	if want = append(want, '\n'); *update {
		if err := os.WriteFile("tracegrade.schema.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if Schema != string(want) {
		t.Error("the schema is behind the types or the docs; run: go test ./internal/config -run 'TestSchema$' -update")
	}
}

func TestSchemaAcceptsTheDocsAndRefusesATypo(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile("tracegrade.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			return err
		}
		doc, _ := jsonschema.UnmarshalJSON(strings.NewReader(string(data)))
		return schema.Validate(doc)
	}
	for _, page := range []string{"config.md", "rules.md"} {
		text, _ := os.ReadFile("../../docs/" + page)
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, block := range blocks {
			if err := validate(block[1]); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
	if validate("scorers: [{name: a, rule: {contain: x}}]") == nil {
		t.Error("a mistyped key is accepted")
	}
}
