package judge

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// expander reads the compact form as tableHelp describes it, and shares no code with what writes it.
type expander struct {
	rest    string
	earlier []any  // the results before, by span
	key     string // of the field being read
}

var bareWord = regexp.MustCompile(`^[A-Za-z][^,:(){}\[\]]*`)

const wholeResult = "\x00"

func (e *expander) take(prefix string) (ok bool) {
	e.rest, ok = strings.CutPrefix(e.rest, prefix)
	return ok
}

func (e *expander) until(end string, each func()) {
	for !e.take(end) {
		e.take(",")
		each()
	}
}

func decodeOne(text string) (v any, rest string) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&v); err != nil {
		panic(fmt.Sprint(err, " at ", text))
	}
	return v, text[d.InputOffset():]
}

func (e *expander) value() (v any) {
	object, list := map[string]any{}, []any{}
	switch {
	case e.take("(as at span "):
		var span int
		_, _ = fmt.Sscan(strings.Replace(e.rest, ")", " ", 1), &span)
		e.take(fmt.Sprint(span, ")"))
		if e.key == wholeResult {
			return e.earlier[span]
		}
		return e.earlier[span].(map[string]any)[e.key]
	case e.take("table("):
		return e.table()
	case e.take("{"):
		e.until("}", func() {
			key := e.value().(string)
			e.take(":")
			e.key = key
			object[key] = e.value()
		})
		return object
	case e.take("["):
		e.until("]", func() { list = append(list, e.value()) })
		return list
	}
	if word := bareWord.FindString(e.rest); word != "" && word != "true" && word != "false" && word != "null" {
		e.take(word)
		return word
	}
	v, e.rest = decodeOne(e.rest)
	return v
}

// header returns a function that reads one row's cells.
func (e *expander) header(end string) func() any {
	var names []string
	var readers []func() any
	e.until(end, func() {
		names = append(names, e.value().(string))
		read := func() any { e.take(","); return e.value() }
		if e.take(":{") {
			read = e.header("}")
		}
		readers = append(readers, read)
	})
	return func() any {
		row := map[string]any{}
		for i, name := range names {
			row[name] = readers[i]()
		}
		return row
	}
}

func (e *expander) table() any {
	var keyField any
	keyed := e.take("key")
	if e.take("=") {
		keyField = e.value()
	}
	readRow, object, list := e.header(")["), map[string]any{}, []any{}
	e.until("]", func() {
		e.take("\n[")
		if !keyed {
			list = append(list, readRow())
		} else {
			key, row := e.value().(string), readRow().(map[string]any)
			if object[key] = row; keyField != nil {
				row[keyField.(string)] = key
			}
		}
		e.take("]")
	})
	if keyed {
		return object
	}
	return list
}

var awkwardTexts = []string{"", "a", "id", "key", "table(", `"`, "a,b", "x\n[y]", "杭州", "1", "null", "true", "a b", "a ", "a:b", "e1", `{"a":1}`, " a ", `\`}

// randomShape returns a maker of values that mostly share their fields, as a tool's records do.
func randomShape(rng *rand.Rand, depth int) func() any {
	text := func() string { return awkwardTexts[rng.IntN(len(awkwardTexts))] }
	switch kind := rng.IntN(5); {
	case depth == 0 || kind == 0:
		return func() any {
			return []any{text(), nil, true, false, json.Number("1.50"), json.Number("12345678901234567890123"), json.Number("-0")}[rng.IntN(7)]
		}
	case kind == 1:
		item := randomShape(rng, depth-1)
		return func() any {
			list := make([]any, rng.IntN(4))
			for i := range list {
				list[i] = item()
			}
			return list
		}
	case kind == 2:
		item, withID := randomShape(rng, depth-1), rng.IntN(2) == 0
		return func() any {
			object := map[string]any{}
			for range rng.IntN(4) {
				key, v := text(), item()
				if row, ok := v.(map[string]any); ok && withID {
					row["id"] = key
				}
				object[key] = v
			}
			return object
		}
	}
	var names []string
	var fields []func() any
	for range rng.IntN(4) {
		names, fields = append(names, text()), append(fields, randomShape(rng, depth-1))
	}
	return func() any {
		object := map[string]any{}
		for i, name := range names {
			if rng.IntN(20) == 0 {
				name = text()
			}
			object[name] = fields[i]()
		}
		return object
	}
}

var nullIsAbsent = cmpopts.IgnoreMapEntries(func(_ string, v any) bool { return v == nil })

func TestTheCompactFormKeepsEveryValue(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	forms := map[string]int{`table("`: 0, "table(key,": 0, "table(key=": 0, ":(as at": 0}
	for range 500 {
		c, results := compactor{}, []any{nil}
		fields := []any{randomShape(rng, 4)(), randomShape(rng, 4)(), randomShape(rng, 4)()}
		for span := 1; span <= 8; span++ {
			var want any = []any{randomShape(rng, 4)()}
			if rng.IntN(2) == 0 {
				want = map[string]any{"a": fields[rng.IntN(3)], "b": fields[rng.IntN(3)]}
			}
			text, _ := json.MarshalIndent(want, "", " ")
			short := c.compact(string(text), span)
			e := expander{short, results, wholeResult}
			got := e.value()
			if diff := cmp.Diff(want, got, nullIsAbsent); diff != "" || e.rest != "" {
				t.Fatalf("%s\nbecame %s\n%s", text, short, diff)
			}
			results = append(results, got)
			for form := range forms {
				forms[form] += strings.Count(short, form)
			}
		}
	}
	for form, n := range forms {
		if n < 100 {
			t.Errorf("%s was written only %d times", form, n)
		}
	}
}

func TestTheCompactForm(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": null, "b": [1, 2.50]}`:                                        `{a:null,b:[1,2.50]}`,
		`[{"a": 1, "b": {"c": 2, "d": 3}}, {"b": {"c": 5, "d": 6}, "a": 4}]`: `table(a,b:{c,d})[` + "\n[1,2,3]\n[4,5,6]]",
		`{"x": {"id": "x", "n": 1}, "y": {"id": "y", "n": 2}}`:               `table(key=id,n)[` + "\n[x,1]\n[y,2]]",
		`{"a": 1, "a": 2}`:                          `{"a": 1, "a": 2}`,
		`{"a": null, "b": 0, "c": null, "d": null}`: `{b:0}`,
		`[1, 2] and more`:                           `[1, 2] and more`,
	} {
		if got := (compactor{}).compact(text, 0); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
