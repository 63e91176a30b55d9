package datasets

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/trace"
)

// MaxFileSize bounds a file of cases, outputs or baseline results.
const MaxFileSize = 1 << 30

var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// Encode returns a case, or a record made from one, as a line of JSON without its line end.
// The same value always gives the same bytes.
func Encode(v any) []byte {
	data, err := json.Marshal(v, encoding)
	if err != nil {
		panic(err) // cases come from JSON and from traces that were stored as JSON
	}
	return data
}

// Decode reads what Encode wrote for a case.
func Decode(data []byte) (Case, error) {
	var c Case
	err := json.Unmarshal(data, &c)
	return c, err
}

var caseKeys, expectKeys, callKeys = keysOf[Case](), keysOf[Expect](), keysOf[CallPattern]()

// keysOf returns the JSON keys of a struct.
func keysOf[T any]() (keys []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

// ReadFile reads cases in the native format. Each needs an id of its own, and an input or messages.
func ReadFile(path string) ([]Case, error) {
	var cases []Case
	seen := map[string]bool{}
	err := ReadRecords(path, func(record []byte, c Case) error {
		if err := cmp.Or(checkKeys(gjson.ParseBytes(record)), c.checkShapes()); err != nil {
			return err
		}
		if turn := lastRequest(c.Messages); c.Input == "" && turn >= 0 {
			c.Input = c.Messages[turn].Content
		}
		switch c.ID = strings.TrimSpace(c.ID); {
		case c.ID == "":
			return errors.New(`the case has no "id"`)
		case seen[c.ID]:
			return fmt.Errorf("an earlier case also has the id %q", c.ID)
		case strings.TrimSpace(c.Input) == "":
			return fmt.Errorf(`case %s has no "input"`, c.ID)
		}
		seen[c.ID] = true
		c.Scorers, c.Messages = names(c.Scorers, nil), c.Conversation()
		cases = append(cases, c)
		return nil
	})
	return cases, err
}

// checkKeys refuses a mistyped key, with which a case would check less than its author meant.
func checkKeys(record gjson.Result) error {
	only := func(what string, object gjson.Result, known []string) error {
		for key := range object.Keys() {
			if object.IsObject() && !slices.Contains(known, key.Str) {
				return fmt.Errorf("%s has no key %q%s", what, key.Str, suggest.Hint(key.Str, known))
			}
		}
		return nil
	}
	expect := record.Get("expect")
	err := cmp.Or(only("a case", record, caseKeys), only(`"expect"`, expect, expectKeys))
	for _, call := range append(expect.Get("calls").Array(), expect.Get("no_calls").Array()...) {
		err = cmp.Or(err, only("an expected call", call, callKeys))
	}
	return err
}

// checkShapes refuses what was written in another tool's shape, and so would be read as empty.
func (c *Case) checkShapes() error {
	for _, m := range c.Messages {
		if m.Role != strings.ToLower(m.Role) || m.Role == "" {
			return fmt.Errorf("a message has the role %q, where system, user, assistant or tool is meant", m.Role)
		}
		if slices.ContainsFunc(m.ToolCalls, func(call trace.ToolRequest) bool { return call.Name == "" }) {
			return errors.New(`a tool call has no "name": write it as {"id": …, "name": …, "arguments": …}`)
		}
	}
	if slices.ContainsFunc(c.Tools, func(tool trace.Tool) bool { return tool.Name == "" }) {
		return errors.New(`a tool has no "name": write it as {"name": …, "description": …, "parameters": …}`)
	}
	if slices.Contains(c.Documents, trace.Document{}) {
		return errors.New(`a document has no "content"`)
	}
	return checkCalls(slices.Concat(c.Expect.Calls, c.Expect.NoCalls))
}

// valuesAsText reads "id": 7 and "expected": 42 as they are written, and so a tool's arguments,
// parameters or result, which a case holds as JSON text.
var valuesAsText = json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, text *string) error {
	kind := d.PeekKind()
	isJSON := (kind == '{' || kind == '[') && slices.Contains([]string{"arguments", "parameters", "result"}, d.StackPointer().LastToken())
	if kind != '0' && !isJSON {
		return errors.ErrUnsupported
	}
	value, err := d.ReadValue()
	if err == nil {
		value = value.Clone()
		err = value.Compact()
	}
	*text = string(value)
	return err
}))

// ReadRecords calls each for every object of a JSON Lines file or a JSON list, with its text and its decoded value.
// Errors name the file and the line.
func ReadRecords[T any](path string, each func(record []byte, value T) error) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	inList := decoder.PeekKind() == '['
	if inList {
		_, _ = decoder.ReadToken() // the bracket that was just seen
	}
	for {
		rest := bytes.TrimLeft(text[decoder.InputOffset():], ", \t\r\n")
		if !inList && len(rest) == 0 || inList && string(bytes.TrimSpace(rest)) == "]" {
			return nil
		}
		start := len(text) - len(rest)
		var value T
		if len(rest) == 0 {
			err = errors.New("the list is not closed")
		} else if rest[0] != '{' {
			err = errors.New("each line must be one JSON object (JSON Lines)")
		} else if err = explain(json.UnmarshalDecode(decoder, &value, valuesAsText)); err == nil {
			err = each(text[start:decoder.InputOffset()], value)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, 1+bytes.Count(text[:start], []byte("\n")), err)
		}
	}
}

// ReadText returns a file as UTF-8, without any byte order mark.
func ReadText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	tooLarge := fmt.Errorf("%s is over the limit of %d MiB", path, MaxFileSize>>20)
	if info, err := f.Stat(); err == nil && info.Size() > MaxFileSize {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, tooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// explain words a decoding error in terms of the JSON, where the library would name Go types.
func explain(err error) error {
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		kinds := map[jsontext.Kind]string{'"': "a string", '0': cmp.Or(string(e.JSONValue), "a number"), 't': "true", 'f': "false", '{': "an object", '[': "a list"}
		return fmt.Errorf("%s cannot be %s", strings.TrimPrefix(string(e.JSONPointer), "/"), kinds[e.JSONKind])
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not valid JSON: %w", e.Err)
	}
	return err
}
