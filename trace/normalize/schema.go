package normalize

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// Limits on checking arguments. Schemas arrive in traces, so none is trusted to be cheap.
const (
	maxSchemas     = 1024     // compiled schemas kept
	maxSchemaBytes = 64 << 10 // of one schema
	maxJSONDepth   = 64       // of a schema and of arguments
	// schemaSteps is how many subschemas one trace may evaluate. References can make a short
	// schema take exponential time.
	schemaSteps = 100_000
)

const notJSON = "the arguments are not valid JSON"

// schemas keeps tools' schemas compiled, since an application sends the same few in every trace.
type schemas struct {
	mu       sync.Mutex
	compiled map[string]*schema
}

// schema is nil inside if its text is not a usable JSON Schema.
type schema struct {
	once  sync.Once
	mu    sync.Mutex // held while budget is in use
	inner *jsonschema.Schema
	// budget is what is left of the steps of the trace that is being checked.
	budget *int
}

// check returns how arguments break a schema, or nothing. It reports false where it cannot tell.
func (c *schemas) check(text, arguments string, budget *int) (fault string, checked bool) {
	// Compiling is paid for whether or not it is needed, so that the cache never changes a result.
	if *budget -= len(text) / 64; len(text) > maxSchemaBytes || *budget < 0 {
		return "", false
	}
	s := c.get(text)
	if s.inner == nil {
		return "", false
	}
	var v any
	if err := json.Unmarshal([]byte(arguments), &v); err != nil {
		return notJSON, true
	}
	if tooDeep(v, maxJSONDepth) {
		return "", false
	}
	return s.validate(v, budget)
}

func (c *schemas) get(text string) *schema {
	c.mu.Lock()
	s, ok := c.compiled[text]
	if !ok {
		if c.compiled == nil || len(c.compiled) >= maxSchemas {
			c.compiled = map[string]*schema{}
		}
		s = new(schema)
		c.compiled[strings.Clone(text)] = s
	}
	c.mu.Unlock()
	s.once.Do(func() { s.inner = s.compile(text) })
	return s
}

// upperCaseType is how Gemini's declarations spell a type.
var upperCaseType = regexp.MustCompile(`"type":\s*"[A-Z]+"`)

func (s *schema) compile(text string) *jsonschema.Schema {
	text = upperCaseType.ReplaceAllStringFunc(text, strings.ToLower)
	var doc any
	if err := json.Unmarshal([]byte(text), &doc); err != nil || tooDeep(doc, maxJSONDepth) {
		return nil
	}
	toJSONSchema(doc)
	const name = "urn:tracegrade:tool"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // no scheme is loaded, so a $ref reaches no file or host
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL:     "urn:tracegrade:budget",
		Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) { return s, nil },
	})
	if compiler.AddResource(name, doc) != nil {
		return nil
	}
	compiled, err := compiler.Compile(name)
	if err != nil {
		return nil
	}
	return compiled
}

// toJSONSchema rewrites what libraries spell in their own way: nullable, the type any, and null for a keyword
// that is not set.
func toJSONSchema(v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			toJSONSchema(item)
		}
	case map[string]any:
		maps.DeleteFunc(v, func(keyword string, member any) bool { return member == nil && keyword != "const" })
		for _, member := range v {
			toJSONSchema(member)
		}
		if v["type"] == "any" {
			delete(v, "type")
		}
		if v["nullable"] == true {
			delete(v, "nullable")
			strict := maps.Clone(v)
			clear(v)
			v["if"], v["else"] = map[string]any{"type": "null"}, strict
		}
	}
}

type outOfSteps struct{}

// Validate is called for every subschema that is evaluated. The library has no other way out of a
// validation than a panic.
func (s *schema) Validate(*jsonschema.ValidatorContext, any) {
	if *s.budget--; *s.budget < 0 {
		panic(outOfSteps{})
	}
}

func (s *schema) validate(v any, budget *int) (fault string, checked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if p := recover(); p != nil && p != (outOfSteps{}) {
			panic(p)
		}
	}()
	s.budget = budget
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](s.inner.Validate(v)); ok {
		return firstFault(invalid), true
	}
	return "", true
}

// firstFault picks one of the faults, which the library finds in no fixed order.
func firstFault(e *jsonschema.ValidationError) string {
	if len(e.Causes) == 0 {
		if extra, ok := e.ErrorKind.(*kind.AdditionalProperties); ok {
			slices.Sort(extra.Properties)
		}
		return strings.TrimPrefix(e.Error(), "at '': ")
	}
	faults := make([]string, len(e.Causes))
	for i, cause := range e.Causes {
		faults[i] = firstFault(cause)
	}
	return slices.Min(faults)
}

func tooDeep(v any, depth int) bool {
	switch v := v.(type) {
	case []any:
		return depth == 0 || slices.ContainsFunc(v, func(item any) bool { return tooDeep(item, depth-1) })
	case map[string]any:
		for _, member := range v {
			if depth == 0 || tooDeep(member, depth-1) {
				return true
			}
		}
	}
	return false
}
