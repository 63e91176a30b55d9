package otlp

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// tableHeader finds the header of a CSV export, under any title: a line of plain names, one of which is an
// id's. Its groups are the lines above it, and the separator after that name.
var tableHeader = regexp.MustCompile(`(?i)\A((?:[^{\[\n]*\n){0,10}?)` +
	`(?:[^{\[\n]*?[,;\t|])?? *"?(?:id|trace_?id|run_id|(?:context\.)?span_id)"? *([,;\t|])`)

// readTable reads each row of a CSV file as the JSON object that the same export would hold. head is the start of in.
func (f *file) readTable(in *bufio.Reader, head []byte) error {
	header := tableHeader.FindSubmatch(head)
	rows := csv.NewReader(in)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = rune(header[2][0]), -1, true
	rows.TrimLeadingSpace = rows.Comma != '\t'
	titleLines := bytes.Count(header[1], []byte("\n"))
	if _, err := in.Discard(len(header[1])); err != nil {
		return err
	}
	columns, err := rows.Read()
	columns = slices.Clone(columns)
	for err == nil {
		var cells []string
		if cells, err = rows.Read(); err != nil || strings.TrimSpace(strings.Join(cells, "")) == "" {
			continue
		}
		line, _ := rows.FieldPos(0)
		place := fmt.Sprintf("%s:%d", f.name, titleLines+line)
		switch {
		case len(cells) < len(columns) || strings.Join(cells[len(columns):], "") != "":
			f.Problem(fmt.Errorf("%s: the row has %d cells and the header %d", place, len(cells), len(columns)))
		case slices.ContainsFunc(cells, func(cell string) bool { return !utf8.ValidString(cell) }):
			f.Problem(fmt.Errorf("%s: the text is not UTF-8; save the file as UTF-8", place))
		default:
			err = f.deliverRecord(place, rowAsJSON(columns, cells))
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func rowAsJSON(columns, cells []string) string {
	object := []byte("{")
	for i, column := range columns {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(appendQuoted(object, strings.TrimSpace(column)), ':')
		// Langfuse writes each cell as JSON, so its text comes in quotes.
		if cell := cells[i]; cell == "null" || strings.HasPrefix(cell, `"`) && jsontext.Value(cell).IsValid() {
			object = append(object, cell...)
		} else {
			object = appendQuoted(object, cell)
		}
	}
	return string(append(object, '}'))
}
