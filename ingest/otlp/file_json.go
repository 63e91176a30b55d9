package otlp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const requestKey = `"resource_?([sS]pans|[lL]ogs)"`

var (
	// requestStart matches a line that cannot be the continuation of an earlier one.
	requestStart = regexp.MustCompile(`^\{ ?` + requestKey)
	// nextRequest finds where reading can go on after an error.
	nextRequest = regexp.MustCompile(`\n(\{|[ \t]+\{\s*` + requestKey + `)`)
)

// readJSON cuts the text before each line that starts a request or a record, so that JSON Lines are streamed and
// a line that was cut short cannot swallow the next.
func (f *file) readJSON(in *bufio.Reader) error {
	var text []byte
	for first, next := 1, 1; ; {
		part, err := in.ReadSlice('\n')
		if text = append(text, part...); len(text) > maxDocument {
			return fmt.Errorf("line %d: %w", first, errLongDocument)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if next++; err == nil {
			var ahead []byte
			if ahead, err = in.Peek(32); len(ahead) > 0 && errors.Is(err, io.EOF) {
				err = nil
			}
			// Within one JSON value, a comma would stand between two objects.
			betweenObjects := bytes.HasPrefix(ahead, []byte("{")) && bytes.HasSuffix(bytes.TrimSpace(text), []byte("}"))
			if err == nil && !betweenObjects && !requestStart.Match(ahead) {
				continue
			}
		}
		if stop := f.readDocuments(text, first); stop != nil || errors.Is(err, io.EOF) {
			return stop
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", next-1, err)
		}
		text, first = text[:0], next
	}
}

// between may stand between requests: space, the brackets and commas of an array of them, the
// separator of JSON text sequences, and the marks that joining files leaves behind.
const between = " \t\r\n[],\x1e\x1a" + bom

// readDocuments reads the requests in text, which starts at the given line.
func (f *file) readDocuments(text []byte, line int) error {
	skip := func(n int) {
		line += bytes.Count(text[:n], []byte("\n"))
		text = text[n:]
	}
	for mended := false; ; {
		if skip(len(text) - len(bytes.TrimLeft(text, between))); len(text) == 0 {
			return nil
		}
		doc, err := f.json.document(text)
		if err != nil {
			at := doc.size
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				at, err = int(syntax.ByteOffset), syntax.Err
			}
			if rest := text[min(at, len(text)):]; !mended && bytes.HasPrefix(rest, []byte("NaN")) {
				text, mended = append(text[:at:at], withoutNaN(rest)...), true
				continue
			}
			at = min(at, len(bytes.TrimRight(text, between)))
			f.Problem(fmt.Errorf("%s:%d: not OTLP/JSON: %w", f.name, line+bytes.Count(text[:at], []byte("\n")), err))
			// The next request may start on the very line of the error.
			skip(max(bytes.LastIndexByte(text[:at], '\n'), 0))
			resume := nextRequest.FindIndex(text)
			if resume == nil {
				return nil
			}
			skip(resume[0] + 1)
			continue
		}
		if err := f.deliverDocument(fmt.Sprintf("%s:%d", f.name, line), doc, text[:doc.size]); err != nil {
			return err
		}
		skip(doc.size)
	}
}

var stringOrNaN = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|NaN`)

// withoutNaN puts null for the NaN that Python writes for a dataframe's empty cells.
func withoutNaN(text []byte) []byte {
	return stringOrNaN.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("null")
	})
}

func (f *file) deliverDocument(place string, doc document, source []byte) error {
	switch {
	case !utf8.Valid(source):
		f.Problem(fmt.Errorf("%s: the text is not UTF-8; save the file as UTF-8", place))
		return nil
	case !doc.known:
		return f.deliverRecord(place, string(source))
	}
	frags, rejected, err := split(doc.spans, false, maxDocument)
	if err := f.deliver(place, frags, rejected, err); err != nil {
		return err
	}
	frags, rejected, err = split(doc.logs, true, maxDocument)
	return f.deliver(place, frags, rejected, err)
}
