package export

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/datasets"
)

// maxCell is what a cell of Excel holds, in UTF-16 code units. A longer one spills into other rows.
const maxCell = 32767

func spreadsheet(d Dataset) ([]byte, []string) {
	rows := [][]string{{"id", "input", "expected", "scorers", "tags", "count", "trace_id", "failed_output", "reasons", "messages", "sentence", "calls", "no_calls"}}
	guarded, cut := false, 0
	for i := range d.Cases {
		c := &d.Cases[i]
		row := []string{
			c.ID, c.Input, c.Expected, strings.Join(c.Scorers, ", "), strings.Join(c.Tags, ", "), strconv.Itoa(c.Count),
			c.Source.TraceID, c.Source.Output, strings.Join(metadataOf(c).Reasons, "\n"), string(datasets.Encode(chat(c))),
			c.Expect.Sentence, datasets.JoinCalls(c.Expect.Calls, "\n"), datasets.JoinCalls(c.Expect.NoCalls, "\n"),
		}
		for j, cell := range row {
			if isID := strings.HasSuffix(rows[0][j], "id"); isFormula(cell) || isID && readsAsNumber.MatchString(cell) {
				cell, guarded = "'"+cell, true
			}
			if row[j] = fitCell(cell); row[j] != cell {
				cut++
			}
		}
		rows = append(rows, row)
	}
	out := bytes.NewBufferString("\ufeff") // without it, Excel reads the file in the system's own encoding
	_ = csv.NewWriter(out).WriteAll(rows)  // a buffer takes every write
	var notes []string
	if guarded {
		notes = append(notes, "cells that a spreadsheet would run as formulas, and ids that it would round as numbers, start with an added '")
	}
	if cut > 0 {
		notes = append(notes, fmt.Sprintf("cells that lost their middle to fit a spreadsheet's %d characters: %d; the jsonl format has them whole", maxCell, cut))
	}
	return out.Bytes(), notes
}

var readsAsNumber = regexp.MustCompile(`^\d+(e\d+)?$`)

// fitCell keeps the start and the end of a text that is too long, since a conversation ends with its request.
func fitCell(text string) string {
	const gap = " […] "
	if len(text) <= maxCell {
		return text
	}
	units := utf16.Encode([]rune(text))
	if len(units) <= maxCell {
		return text
	}
	half := (maxCell - len(gap)) / 2
	return string(utf16.Decode(units[:half])) + gap + string(utf16.Decode(units[len(units)-half:]))
}

func isFormula(cell string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(cell, unicode.IsSpace))
	return strings.ContainsRune("=+-@＝＋－＠", first) || strings.HasPrefix(cell, "\t") || strings.HasPrefix(cell, "\r")
}
