package offline

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/s2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tracegrade/tracegrade/trace"
)

// maxShown is the most bytes of one trace in ReadShown's input: what the store holds, with room for indentation.
const maxShown = 128 << 20

var (
	// shownStart knows our own order of keys, and the sorted order of jq -S.
	shownStart = regexp.MustCompile(`^\s*\[?\s*\{\s*("trace":\s*\{\s*"trace_id"|"scores":\s*\[\s*(\],\s*"trace"|\{\s*"(fault|judge|label)"))`)
	lenient    = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
)

func asText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// IsShown reports whether r starts as what `traces show --json` and `score` print. It consumes nothing.
func IsShown(r *bufio.Reader) bool {
	head, _ := r.Peek(256) // a short input has a short head
	text, _ := io.ReadAll(asText(bytes.NewReader(head)))
	return shownStart.Match(text)
}

// ReadShown adds traces that are already assembled, from such objects in a row or in a list. Their scores are ignored.
func (b *Batch) ReadShown(name string, r io.Reader) error {
	limited := &io.LimitedReader{R: asText(r), N: maxShown}
	decoder := jsontext.NewDecoder(limited, lenient)
	for n := 1; ; limited.N = maxShown {
		if kind := decoder.PeekKind(); kind == '[' || kind == ']' {
			if _, err := decoder.ReadToken(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			continue
		}
		var shown trace.Scored
		err := json.UnmarshalDecode(decoder, &shown, lenient)
		switch {
		case limited.N == 0:
			err = fmt.Errorf("it is over the limit of %d MiB", maxShown>>20)
		case errors.Is(err, io.EOF):
			return nil
		case err == nil && (shown.Trace == nil || shown.Trace.TraceID == ""):
			err = errors.New("it has no trace.trace_id")
		}
		if err != nil {
			return fmt.Errorf("%s: trace %d: %w", name, n, err)
		}
		b.addAssembled(shown.Trace)
		n++
	}
}

// addAssembled keeps a trace in place of any fragments of it.
func (b *Batch) addAssembled(t *trace.Trace) {
	id := t.TraceID
	if !b.hasSpans(id) {
		b.ids = append(b.ids, id)
	}
	text, _ := json.Marshal(t, lenient) // it was read from JSON
	b.assembled[id], b.fragments[id] = s2.Encode(nil, text), nil
}

func decodeAssembled(compressed []byte) (t *trace.Trace, err error) {
	text, err := s2.Decode(nil, compressed)
	if err == nil {
		err = json.Unmarshal(text, &t, lenient)
	}
	return t, err
}
