package export

import (
	"bytes"
	"encoding/csv"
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

var columns = []string{"id", "input", "expected", "scorers", "tags", "count", "trace_id", "failed_output", "reasons", "messages", "sentence", "calls", "no_calls"}

// Without a byte order mark, Excel reads the file in the system's own encoding.
var csvRows = layout{contentType: "text/csv; charset=utf-8", head: "\ufeff" + strings.Join(columns, ",") + "\n"}

func spreadsheet(w *Writer, c *datasets.Case) []byte {
	row := []string{
		c.ID, c.Input, c.Expected, strings.Join(c.Scorers, ", "), strings.Join(c.Tags, ", "), strconv.Itoa(c.Count),
		c.Source.TraceID, c.Source.Output, strings.Join(metadataOf(c).Reasons, "\n"), string(datasets.Encode(chat(c))),
		c.Expect.Sentence, datasets.JoinCalls(c.Expect.Calls, "\n"), datasets.JoinCalls(c.Expect.NoCalls, "\n"),
	}
	for i, cell := range row {
		if isID := strings.HasSuffix(columns[i], "id"); isFormula(cell) || isID && readsAsNumber.MatchString(cell) {
			cell = "'" + cell
			w.notes["cells that a spreadsheet would run as formulas, and ids that it would round as numbers, start with an added '"] = true
		}
		if row[i] = fitCell(cell); row[i] != cell {
			w.cutCells++
		}
	}
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll([][]string{row}) // a buffer takes every write
	return out.Bytes()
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
