package otlp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tracegrade/tracegrade/ingest/history"
	"github.com/tracegrade/tracegrade/trace"
)

// maxDocument is the most that is held of a file at once: one JSON line, or all of a file that
// cannot be read piece by piece.
const maxDocument = 512 << 20

// ErrUntraced is wrapped by the problem that tells of log records with no trace id. Nothing is wrong
// with them, but they belong to no trace.
var ErrUntraced = errors.New("no trace id")

// ReadFile is Read on the file at path.
func ReadFile(path string, each func([]trace.Fragment) error, problem func(error)) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return Read(path, f, each, problem)
}

// Read is Files.Read for a file that is read alone.
func Read(name string, r io.Reader, each func([]trace.Fragment) error, problem func(error)) error {
	files := Files{Each: each, Problem: problem}
	if err := files.Read(name, r); err != nil {
		return err
	}
	return files.Finish()
}

// Files reads the files of one command.
type Files struct {
	// Each gets the fragments of every request or record, and may keep them.
	Each func([]trace.Fragment) error
	// Problem gets each bad line or span with its place, and reading goes on.
	Problem func(error)

	history history.Reader
}

const formats = "expected OTLP as JSON, JSON Lines or protobuf, Tempo's or " + history.Formats

// Read reads traces or logs as OTLP, or what package history reads, gzipped or not. The error is Each's,
// or says that the rest of the file cannot be read, or that nothing in it could.
func (fs *Files) Read(name string, r io.Reader) error {
	f := &file{Files: fs, name: name}
	err := f.read(r)
	if f.untraced > 0 {
		f.Problem(fmt.Errorf("%s: %d log records have %w and were left out", name, f.untraced, ErrUntraced))
	}
	if f.unattached > 0 {
		f.Problem(fmt.Errorf("%s: %d scores or records have %w and were left out", name, f.unattached, ErrUntraced))
	}
	switch {
	case f.stopped != nil:
		return f.stopped
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case !f.found && f.untraced == 0:
		return fmt.Errorf("%s: no span or log record could be read; %s", name, formats)
	}
	return nil
}

// Finish hands on the scores that had to wait for the spans of all files. Its error is Each's.
func (fs *Files) Finish() error {
	raws, err := fs.history.Finish()
	if err != nil {
		fs.Problem(err)
	}
	return fs.handOn(raws)
}

func (fs *Files) handOn(raws []trace.Raw) error {
	var frags []trace.Fragment
	for _, raw := range raws {
		frags = append(frags, Encode(raw)...)
	}
	if len(frags) == 0 {
		return nil
	}
	return fs.Each(frags)
}

type file struct {
	*Files
	name string

	json       transcoder
	found      bool
	untraced   int   // log records
	unattached int   // other tools' records
	stopped    error // by Each
}

const bufferSize = 256 << 10

func (f *file) read(r io.Reader) error {
	in := bufio.NewReaderSize(r, bufferSize)
	if magic, _ := in.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		in = bufio.NewReaderSize(unzipped, bufferSize)
	}
	in = bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), bufferSize)

	// A request's first tag is also a newline, but only protobuf goes on with other control bytes.
	head, _ := in.Peek(4096)
	isBinary := slices.ContainsFunc(head, func(c byte) bool { return c < ' ' && !bytes.ContainsRune([]byte(between), rune(c)) })
	switch {
	case isBinary && head[0] == '\n':
		return f.readProtobuf(in, f.name, maxDocument+1)
	case isBinary && len(head) > 4 && head[4] == '\n':
		return f.readFrames(in)
	case bytes.HasPrefix(head, []byte("PAR1")):
		return errors.New(`it is Parquet, which is not read; convert it with pandas.read_parquet(…).to_json("runs.jsonl", orient="records", lines=True, date_format="iso", date_unit="us")`)
	case !isBinary && tableHeader.Match(head):
		return f.readTable(in, head)
	}
	return f.readJSON(in)
}

// readFrames reads what a Collector's file exporter writes: requests, each behind its length.
func (f *file) readFrames(in io.Reader) error {
	for n := 1; ; n++ {
		var size uint32
		if err := binary.Read(in, binary.BigEndian, &size); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := f.readProtobuf(in, fmt.Sprintf("%s: request %d", f.name, n), min(int64(size), maxDocument+1)); err != nil {
			return err
		}
	}
}

func (f *file) readProtobuf(in io.Reader, place string, size int64) error {
	body, err := io.ReadAll(io.LimitReader(in, size))
	if err != nil {
		return err
	}
	if len(body) > maxDocument {
		return errLongDocument
	}
	// Nothing in the bytes names the signal, but no span has the shape of a log record.
	frags, rejected, err := split(body, false, maxDocument)
	if err == nil && len(frags) == 0 {
		if records, r, _ := split(body, true, maxDocument); len(records) > 0 || r.Untraced > 0 {
			frags, rejected = records, r
		}
	}
	return f.deliver(place, frags, rejected, err)
}

var errLongDocument = fmt.Errorf("%w: more than %d MiB in one piece; write it as JSON Lines, a request a line", ErrTooLarge, maxDocument>>20)

// deliverRecord reads a JSON object that is not OTLP.
func (f *file) deliverRecord(place, record string) error {
	raws, errs := f.history.Read(record)
	for _, err := range errs {
		switch {
		case errors.Is(err, history.ErrUnknown):
			f.Problem(fmt.Errorf("%s: %w, and is %w", place, errForeign, err))
			return nil
		case errors.Is(err, history.ErrNoTrace):
			f.unattached++
		default:
			f.Problem(fmt.Errorf("%s: %w", place, err))
		}
	}
	f.found, f.stopped = true, f.handOn(raws)
	return f.stopped
}

// deliver hands on the result of split. Its error is each's.
func (f *file) deliver(place string, frags []trace.Fragment, rejected Rejected, err error) error {
	if err != nil {
		f.Problem(fmt.Errorf("%s: %w", place, err))
	}
	for _, reason := range rejected.Reasons {
		f.Problem(fmt.Errorf("%s: %s", place, reason))
	}
	if more := rejected.Count - len(rejected.Reasons); more > 0 {
		f.Problem(fmt.Errorf("%s: and %d more bad spans or log records", place, more))
	}
	f.untraced += rejected.Untraced
	if len(frags) > 0 {
		f.found, f.stopped = true, f.Each(frags)
	}
	return f.stopped
}
