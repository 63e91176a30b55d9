package export

import (
	"bytes"
	"encoding/csv"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/datasets"
)

func spreadsheet(d Dataset) ([]byte, []string) {
	rows := [][]string{{"id", "input", "expected", "scorers", "tags", "count", "trace_id", "failed_output", "reasons", "messages"}}
	guarded := false
	for i := range d.Cases {
		c := &d.Cases[i]
		row := []string{
			c.ID, c.Input, c.Expected, strings.Join(c.Scorers, ", "), strings.Join(c.Tags, ", "), strconv.Itoa(c.Count),
			c.Source.TraceID, c.Source.Output, strings.Join(metadataOf(c).Reasons, "\n"), string(datasets.Encode(chat(c))),
		}
		for j, cell := range row {
			if isFormula(cell) {
				row[j], guarded = "'"+cell, true
			}
		}
		rows = append(rows, row)
	}
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll(rows) // a buffer takes every write
	if guarded {
		return out.Bytes(), []string{"cells that a spreadsheet would run as formulas start with an added '"}
	}
	return out.Bytes(), nil
}

func isFormula(cell string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(cell, unicode.IsSpace))
	return strings.ContainsRune("=+-@＝＋－＠", first) || strings.HasPrefix(cell, "\t") || strings.HasPrefix(cell, "\r")
}
