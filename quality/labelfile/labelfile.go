// Package labelfile reads people's labels from CSV and JSON Lines.
package labelfile

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tracegrade/tracegrade/trace"
)

// MaxSize is the most text that one file may hold.
const MaxSize = 256 << 20

// headerWithin is how many lines from the top the header is looked for.
const headerWithin = 20

// Column names, in lower case and with no punctuation. Those for the trace id and the comment are tried in order.
var (
	idColumns      = []string{"traceid", "trace", "id"}
	passColumns    = []string{"passed", "pass", "success", "correct", "label", "reference", "verdict", "value", "score"}
	failColumns    = []string{"failed", "fail", "failure"}
	commentColumns = []string{"comment", "note", "notes", "reason"}
	authorColumns  = []string{"author", "reviewer", "annotator", "labeller", "labeler"}
)

var (
	// These answer the column's question, so they are reversed under a heading such as "failed".
	answers  = map[string]bool{"true": true, "yes": true, "y": true, "false": false, "no": false, "n": false}
	verdicts = map[string]bool{
		"pass": true, "passed": true, "success": true, "good": true, "correct": true,
		"fail": false, "failed": false, "failure": false, "bad": false, "incorrect": false,
	}
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// Options fill in what a file does not say.
type Options struct {
	Scorer string // for rows that name none
	Column string // the column that holds the label, where its name is not a usual one
}

// Label is one row.
type Label struct {
	Line       int
	TraceID    string
	Scorer     string
	Author     string // empty is whoever imports the file
	Passed     bool
	Choice     string
	OnlyChoice bool // the row says nothing of Passed
	Comment    string
}

// File is what was read.
type File struct {
	Labels []Label
	Blank  int // rows with a trace id and no label yet
}

// Read reads a whole file or none of it. An error names the line.
func Read(r io.Reader, opts Options) (File, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxSize+1))
	if err != nil {
		return File{}, err
	}
	if len(data) > MaxSize {
		return File{}, fmt.Errorf("the file is over the limit of %d MiB: split it", MaxSize>>20)
	}
	text := lineEnds.Replace(string(data))
	p := parser{opts: opts, seen: map[[3]string]Label{}}
	if first := strings.TrimSpace(text); strings.HasPrefix(first, "{") {
		err = p.jsonLines(text)
	} else if strings.HasPrefix(first, "[") && gjson.Valid(first) {
		err = errors.New("the file is a JSON array: write one object a line, as `jq -c '.[]'` does")
	} else {
		err = p.csv(text)
	}
	if err == nil && len(p.file.Labels) == 0 {
		err = errors.New("the file holds no label")
	}
	if err != nil {
		return File{}, err
	}
	return p.file, nil
}

type parser struct {
	opts Options
	file File
	seen map[[3]string]Label
}

func (p *parser) jsonLines(text string) error {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if strings.TrimSpace(line) == "" {
			continue
		}
		object := gjson.Parse(line)
		if !object.IsObject() || !gjson.Valid(line) {
			return fmt.Errorf("line %d: not a whole JSON object; write one object a line", number)
		}
		var names, cells []string
		for name, value := range object.ForEach {
			names, cells = append(names, name.Str), append(cells, value.String())
		}
		cols, err := p.columns(names)
		if err == nil {
			err = p.row(number, cols, cells)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

func (p *parser) csv(text string) error {
	reader, above, header := findHeader(text)
	if reader == nil {
		return errors.New("found no header row with a trace_id column: the file must be CSV, such as `trace_id,passed`, or JSON Lines")
	}
	cols, err := p.columns(header)
	if err != nil {
		return fmt.Errorf("line %d: %w", above+1, err)
	}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if parseErr, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d: %w", above+parseErr.StartLine, parseErr.Err)
		}
		line, _ := reader.FieldPos(0)
		line += above
		if strings.TrimSpace(strings.Join(cells, "")) == "" || slices.Equal(cells, header) {
			continue
		}
		if len(cells) > len(header) && strings.TrimSpace(strings.Join(cells[len(header):], "")) != "" {
			return fmt.Errorf("line %d: %d cells under a header of %d; quote a cell that holds %q", line, len(cells), len(header), reader.Comma)
		}
		if err := p.row(line, cols, cells); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

// findHeader returns a reader of the rows under the first line that has a trace id column, whatever
// separates its cells, and the number of lines above that one.
func findHeader(text string) (reader *csv.Reader, above int, header []string) {
	for ; above < headerWithin && len(text) > 0; above++ {
		line, rest, _ := strings.Cut(text, "\n")
		for _, comma := range ",;\t|" {
			if !strings.ContainsRune(line, comma) {
				continue
			}
			reader = csv.NewReader(strings.NewReader(text))
			reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = comma, -1, comma != '\t'
			if header, err := reader.Read(); err == nil && find(header, idColumns) >= 0 {
				return reader, above, header
			}
		}
		text = rest
	}
	return nil, 0, nil
}

// columns are indexes into a row, or -1.
type columns struct {
	id, label, choice, scorer, author, comment int
	reversed                                   bool
}

func (p *parser) columns(names []string) (columns, error) {
	cols := columns{
		id: find(names, idColumns), label: -1, choice: find(names, []string{"choice"}), scorer: find(names, []string{"scorer"}),
		author: find(names, authorColumns), comment: find(names, commentColumns),
	}
	if cols.id < 0 {
		return cols, errors.New("there is no trace_id")
	}
	wanted := slices.Concat(passColumns, failColumns)
	if p.opts.Column != "" {
		wanted = []string{simplify(p.opts.Column)}
	}
	var found []string
	for i, name := range names {
		if slices.Contains(wanted, simplify(name)) {
			cols.label, cols.reversed, found = i, slices.Contains(failColumns, simplify(name)), append(found, name)
		}
	}
	switch {
	case len(found) == 0 && (cols.choice < 0 || p.opts.Column != ""):
		return cols, fmt.Errorf("none of %q is called %q: name the label's column with --column", names, cmp.Or(p.opts.Column, "passed"))
	case len(found) <= 1:
		return cols, nil
	}
	return cols, fmt.Errorf("any of %q could be the label: keep one, or name it with --column", found)
}

func (p *parser) row(line int, cols columns, cells []string) error {
	cell := func(i int) string {
		if i < 0 || i >= len(cells) {
			return ""
		}
		return strings.TrimSpace(cells[i])
	}
	label := Label{Line: line, Scorer: cmp.Or(cell(cols.scorer), p.opts.Scorer), Author: cell(cols.author), Choice: cell(cols.choice), Comment: cell(cols.comment)}
	label.TraceID = trace.CanonicalID(cell(cols.id))
	if !trace.IsID(label.TraceID) {
		return fmt.Errorf("%.60q is not a trace id of 32 hexadecimal digits", cell(cols.id))
	}
	if label.Scorer == "" {
		return errors.New("no scorer is named: add --scorer, or a scorer column")
	}
	if p.opts.Scorer != "" && label.Scorer != p.opts.Scorer {
		return fmt.Errorf("the row is for %.60q but --scorer says %q: drop one of the two", label.Scorer, p.opts.Scorer)
	}

	word := strings.ToLower(cell(cols.label))
	answer, isAnswer := answers[word]
	verdict, isVerdict := verdicts[word]
	number, notNumber := strconv.ParseFloat(strings.Replace(word, ",", ".", 1), 64)
	switch {
	case word == "" && label.Choice != "":
		label.OnlyChoice = true
	case word == "":
		p.file.Blank++
		return nil
	case isVerdict:
		label.Passed = verdict
	case isAnswer:
		label.Passed = answer != cols.reversed
	case notNumber == nil && (number == 0 || number == 1):
		label.Passed = (number == 1) != cols.reversed
	default:
		return fmt.Errorf("%.60q is not a label: write pass or fail, 1 or 0, true or false, yes or no", cell(cols.label))
	}

	key := [3]string{label.Scorer, label.TraceID, strings.ToLower(label.Author)}
	if earlier, ok := p.seen[key]; !ok {
		p.seen[key] = label
		p.file.Labels = append(p.file.Labels, label)
	} else if !strings.EqualFold(earlier.Choice, label.Choice) {
		return fmt.Errorf("trace %s has another choice on line %d", label.TraceID, earlier.Line)
	} else if earlier.Passed != label.Passed {
		return fmt.Errorf("trace %s has the opposite label on line %d", label.TraceID, earlier.Line)
	}
	return nil
}

func find(names, wanted []string) int {
	for _, want := range wanted {
		if i := slices.IndexFunc(names, func(name string) bool { return simplify(name) == want }); i >= 0 {
			return i
		}
	}
	return -1
}

var punctuation = strings.NewReplacer("_", "", "-", "", " ", "", "?", "")

func simplify(name string) string {
	return punctuation.Replace(strings.ToLower(strings.TrimSpace(name)))
}
