// Package export writes a dataset in the formats of other evaluation tools. The same dataset always
// gives the same bytes, a case to a line, and trace text stays text in each of them.
package export

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/suggest"
)

// Dataset is one version of a dataset, with its cases in order of id.
type Dataset struct {
	Name   string
	Cases  []datasets.Case
	Checks Checks
}

// File is a dataset in one format.
type File struct {
	Name        string
	ContentType string
	Body        []byte
	// Notes say what the format could not hold.
	Notes []string
}

// Native is the format that the gate reads.
const Native = "jsonl"

type format struct {
	name, suffix, contentType string
	write                     func(Dataset) (body []byte, notes []string)
}

const (
	typeLines = "application/jsonl"
	typeJSON  = "application/json"
)

var formats = []format{
	{Native, ".jsonl", typeLines, native},
	{"promptfoo", ".promptfoo.json", typeJSON, promptfoo},
	{"deepeval", ".deepeval.json", typeJSON, deepeval},
	{"inspect", ".inspect.jsonl", typeLines, inspect},
	{"ragas", ".ragas.jsonl", typeLines, ragas},
	{"langfuse", ".langfuse.jsonl", typeLines, langfuse},
	{"langsmith", ".langsmith.jsonl", typeLines, langsmith},
	{"braintrust", ".braintrust.jsonl", typeLines, braintrust},
	{"csv", ".csv", "text/csv; charset=utf-8", spreadsheet},
}

// Formats returns the names that Write takes.
func Formats() []string {
	var names []string
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

// Write returns the dataset in the named format.
func Write(name string, d Dataset) (File, error) {
	i := slices.Index(Formats(), name)
	if i < 0 {
		return File{}, fmt.Errorf("there is no format %q%s", name, suggest.Hint(name, Formats()))
	}
	body, notes := formats[i].write(d)
	if name != Native {
		notes = append(notes, noteIf(d, func(c *datasets.Case) bool { return len(c.Expect.Calls)+len(c.Expect.NoCalls) > 0 },
			"expect or forbid tool calls, which only the gate checks")...)
	}
	return File{Name: d.Name + formats[i].suffix, ContentType: formats[i].contentType, Body: body, Notes: notes}, nil
}

func native(d Dataset) ([]byte, []string) {
	return lines(d, func(c *datasets.Case) *datasets.Case { return c }), nil
}

// lines writes JSON Lines, a record for each case.
func lines[T any](d Dataset, record func(*datasets.Case) T) []byte {
	var out []byte
	for i := range d.Cases {
		out = append(append(out, datasets.Encode(record(&d.Cases[i]))...), '\n')
	}
	return out
}

// list writes a JSON array that still has a record to a line.
func list[T any](d Dataset, record func(*datasets.Case) T) []byte {
	records := bytes.ReplaceAll(bytes.TrimSuffix(lines(d, record), []byte("\n")), []byte("\n"), []byte(",\n"))
	return slices.Concat([]byte("[\n"), records, []byte("\n]\n"))
}

// noteIf returns a note that starts with how many cases it is true of, or none.
func noteIf(d Dataset, applies func(*datasets.Case) bool, text string) []string {
	n := 0
	for i := range d.Cases {
		if applies(&d.Cases[i]) {
			n++
		}
	}
	if n == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of %d cases %s", n, len(d.Cases), text)}
}
