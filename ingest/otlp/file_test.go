package otlp

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tracegrade/tracegrade/trace"
)

func read(data []byte) (frags []trace.Fragment, problems []string, err error) {
	err = Read("f", bytes.NewReader(data),
		func(got []trace.Fragment) error { frags = append(frags, got...); return nil },
		func(problem error) { problems = append(problems, problem.Error()) })
	return frags, problems, err
}

func zip(data []byte) []byte {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = w.Write(data)
	_ = w.Close()
	return buf.Bytes()
}

func TestEveryFormOfAFileGivesTheSameTrace(t *testing.T) {
	for _, path := range []string{"../../testdata/captures/vercel-ai-7.1.21.json", "../../testdata/captures/otel-openai-0.22.0.logs.json"} {
		pretty := must(os.ReadFile(path))
		proto := viaPdata(pretty, isLogs(path))
		var line, flat bytes.Buffer
		_ = json.Compact(&line, pretty)
		_ = json.Indent(&flat, pretty, "", "")
		want := decodeAll(t, proto, isLogs(path))[0]

		for name, data := range map[string][]byte{
			"pretty":       pretty,
			"unindented":   flat.Bytes(),
			"one line":     line.Bytes(),
			"blank lines":  slices.Concat([]byte("\n"), pretty, []byte("\n\n")),
			"CRLF and BOM": append([]byte(bom), bytes.ReplaceAll(pretty, []byte("\n"), []byte("\r\n"))...),
			"UTF-16":       must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(pretty)),
			"in an array":  slices.Concat([]byte("[\n"), line.Bytes(), []byte("\n]")),
			"gzip":         zip(pretty),
			"protobuf":     proto,
			"protobuf.gz":  zip(proto),
			"framed":       append(binary.BigEndian.AppendUint32(nil, uint32(len(proto))), proto...),
		} {
			frags, problems, err := read(data)
			if err != nil || problems != nil {
				t.Fatalf("%s as %s: %v, %q", path, name, err, problems)
			}
			if diff := cmp.Diff(want, must(Decode(frags))); diff != "" {
				t.Errorf("%s as %s:\n%s", path, name, diff)
			}
		}
	}
}

func TestABadLineKeepsItsNeighbours(t *testing.T) {
	good := requestJSON(spanJSON(1, `,"name":"`+strings.Repeat("long ", bufferSize/4)+`"`))
	frags, problems, err := read([]byte(strings.Join([]string{
		"Exported on Monday",
		good,
		`{"resourceSpans":[{"scopeSpans":[`,
		good,
		"",
		`{"resourceMetrics":[]}`,
		requestJSON(spanJSON(0, ""), spanJSON(1, "")),
		requestJSON(spanJSON(1, ",\"name\":\"caf\xe9\"")),
		"{\n \"resourceSpans\": [\n  oops\n ]\n}",
		`  {"resourceLogs":[{"scopeLogs":[{"logRecords":[{}]}]}]}`,
		good,
		good[:60],
	}, "\n")))
	want := []string{
		"f:1: not OTLP/JSON: invalid character 'E'",
		"f:3: not OTLP/JSON: unexpected EOF",
		"f:6: not OTLP/JSON: it has neither",
		"f:7: resourceSpans[0].scopeSpans[0].spans[0]: the span id is missing",
		"f:8: the text is not UTF-8",
		"f:11: not OTLP/JSON: invalid character 'o'",
		"f:16: not OTLP/JSON: unexpected EOF",
		"f: 1 log records have no trace id",
	}
	if err != nil || len(frags) != 4 || !slices.EqualFunc(problems, want, strings.HasPrefix) {
		t.Errorf("got %d fragments, %v and\n%s", len(frags), err, strings.Join(problems, "\n"))
	}
}

func TestACutArchiveGivesWhatItHolds(t *testing.T) {
	line := []byte(requestJSON(spanJSON(1, "")) + "\n")
	second := zip(line)
	frags, _, err := read(slices.Concat(zip(bytes.Repeat(line, 3)), second[:len(second)/2]))
	if len(frags) != 3 || err == nil || !strings.Contains(err.Error(), "f: line 4: unexpected EOF") {
		t.Errorf("got %d fragments and %v", len(frags), err)
	}
}

func TestAFileWithNoTracesIsAnError(t *testing.T) {
	for _, data := range []string{"", "id,name\n1,a\n", `{"data":[]}`, "\n\x7f\x01", "\x89PNG\r\n\x1a\n\x00"} {
		if _, _, err := read([]byte(data)); err == nil || !strings.Contains(err.Error(), "expected OTLP") {
			t.Errorf("%q: got %v", data, err)
		}
	}
}

func TestReadStopsAtTheCallersError(t *testing.T) {
	stop, calls := errors.New("stop"), 0
	lines := strings.Repeat(requestJSON(spanJSON(1, ""))+"\n", 3)
	err := Read("f", strings.NewReader(lines), func([]trace.Fragment) error { calls++; return stop }, func(error) {})
	if !errors.Is(err, stop) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func FuzzRead(f *testing.F) {
	line := requestJSON(spanJSON(1, attrJSON(nested(2))))
	f.Add([]byte(line + "\n{\n" + line))
	f.Add(zip([]byte(line)))
	f.Add(must(FromJSON([]byte(line), false)))
	f.Fuzz(func(t *testing.T, data []byte) {
		frags, _, _ := read(data)
		checkAccepted(t, frags)
	})
}

func BenchmarkReadRuns(b *testing.B) {
	const path = "../../../shared/data/runs/tau2.otlp.jsonl.gz"
	if _, err := os.Stat(path); err != nil {
		b.Skip("no ../shared")
	}
	for b.Loop() {
		if err := ReadFile(path, func([]trace.Fragment) error { return nil }, func(err error) { b.Error(err) }); err != nil {
			b.Fatal(err)
		}
	}
}
