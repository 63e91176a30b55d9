// Package export writes a dataset in the formats of other evaluation tools. The same dataset always
// gives the same bytes, a case to a line, and trace text stays text in each of them.
package export

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/suggest"
)

// File is a dataset in one format.
type File struct {
	Name        string
	ContentType string
	Body        io.Reader
	Size        int64
	// Notes say what the format could not hold.
	Notes []string
}

// Native is the format that the gate reads.
const Native = "jsonl"

type format struct {
	name, suffix string
	layout
	record func(*Writer, *datasets.Case) []byte
}

// layout is what stands around a file's records.
type layout struct {
	contentType string
	// head starts the file and tail ends it. A record is followed by between, or by last if no other comes.
	head, between, last, tail string
}

var (
	jsonLines = layout{contentType: "application/jsonl", between: "\n", last: "\n"}
	jsonList  = layout{contentType: "application/json", head: "[\n", between: ",\n", tail: "\n]\n"}
)

var formats = []format{
	{Native, ".jsonl", jsonLines, native},
	{"promptfoo", ".promptfoo.json", jsonList, promptfoo},
	{"deepeval", ".deepeval.json", jsonList, deepeval},
	{"inspect", ".inspect.jsonl", jsonLines, inspect},
	{"ragas", ".ragas.jsonl", jsonLines, ragas},
	{"langfuse", ".langfuse.jsonl", jsonLines, langfuse},
	{"langsmith", ".langsmith.jsonl", jsonLines, langsmith},
	{"braintrust", ".braintrust.jsonl", jsonLines, braintrust},
	{"csv", ".csv", csvRows, spreadsheet},
}

// Formats returns the names that NewWriter takes.
func Formats() []string {
	var names []string
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

// Writer makes a file of cases that come one at a time, in any order. A file's notes are sent ahead of
// it and depend on every case, so the records have to wait for the last. They wait compressed.
type Writer struct {
	format
	dataset string
	checks  Checks
	records map[string]packed // by case

	notes    map[string]bool
	tallies  map[string]int // how many cases each of these notes is true of
	cutCells int
}

// NewWriter starts a dataset's file in the named format.
func NewWriter(name, dataset string, checks Checks) (*Writer, error) {
	i := slices.Index(Formats(), name)
	if i < 0 {
		return nil, fmt.Errorf("there is no format %q%s", name, suggest.Hint(name, Formats()))
	}
	return &Writer{
		format: formats[i], dataset: dataset, checks: checks,
		records: map[string]packed{}, notes: map[string]bool{}, tallies: map[string]int{},
	}, nil
}

// Add takes a case, and keeps no part of it.
func (w *Writer) Add(c *datasets.Case) {
	w.records[c.ID] = pack(w.record(w, c))
	w.tallyIf(w.name != Native && len(c.Expect.Calls)+len(c.Expect.NoCalls) > 0, "expect or forbid tool calls, which only the gate checks")
}

// Cases is how many have been added.
func (w *Writer) Cases() int { return len(w.records) }

// File returns the cases in order of id.
func (w *Writer) File() File {
	pieces, between := []packed{pack([]byte(w.head))}, pack([]byte(w.between))
	for _, id := range slices.Sorted(maps.Keys(w.records)) {
		pieces = append(pieces, w.records[id], between)
	}
	if len(w.records) > 0 {
		pieces[len(pieces)-1] = pack([]byte(w.last))
	}
	file := File{Name: w.dataset + w.suffix, ContentType: w.contentType, Notes: slices.Sorted(maps.Keys(w.notes))}
	file.Body, file.Size = unpack(append(pieces, pack([]byte(w.tail))))
	if w.cutCells > 0 {
		file.Notes = append(file.Notes, fmt.Sprintf("cells that lost their middle to fit a spreadsheet's %d characters: %d; the jsonl format has them whole", maxCell, w.cutCells))
	}
	for _, text := range slices.Sorted(maps.Keys(w.tallies)) {
		file.Notes = append(file.Notes, fmt.Sprintf("%d of %d cases %s", w.tallies[text], len(w.records), text))
	}
	return file
}

// tallyIf counts the case towards a note that starts with how many cases it is true of.
func (w *Writer) tallyIf(applies bool, text string) {
	if applies {
		w.tallies[text]++
	}
}

func native(_ *Writer, c *datasets.Case) []byte { return datasets.Encode(c) }
