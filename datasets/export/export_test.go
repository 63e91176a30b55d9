package export_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/export"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/trace"
)

var update = flag.Bool("update", false, "rewrite testdata")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(config string) *scorers.Set {
	return must(setup.Parse("test.yaml", []byte(config), setup.Options{}))
}

// version is a dataset as it is exported.
type version struct {
	Name   string
	Cases  []datasets.Case
	Checks export.Checks
}

// wholeFile is an export whose body has been read.
type wholeFile struct {
	export.File
	Body []byte
}

// exported adds the cases last first, since their order must not matter.
func exported(format string, d version) wholeFile {
	w := must(export.NewWriter(format, d.Name, d.Checks))
	for _, c := range slices.Backward(d.Cases) {
		w.Add(&c)
	}
	file := w.File()
	return wholeFile{file, must(io.ReadAll(file.Body))}
}

func dataset(set *scorers.Set, cases ...datasets.Case) version {
	return version{Name: "refunds", Cases: cases, Checks: export.Translate(set, set.Config.ScorerNames())}
}

func write(tb testing.TB, path string, data []byte) {
	tb.Helper()
	if err := os.WriteFile(path, data, 0o644); err != nil {
		tb.Fatal(err)
	}
}

func refunds() version {
	return dataset(load(`
models: {default: {model: gpt-4o-mini}}
scorers:
  - {name: limit, rule: {contains: 30 days}}
  - {name: no_loop, rule: {no_retry_loop: true}}
  - {name: policy, judge: {rubric: "Does it follow the policy?", choices: {fine: 1, unclear: 0.5, wrong: 0}}, pass: 1}
`), datasets.Case{
		ID: "7f3a", Input: "能退货吗？", Expected: "Yes, within 30 days.", Scorers: []string{"limit", "policy"}, Tags: []string{"returns"}, Count: 3,
		Expect: datasets.Expect{Calls: []datasets.CallPattern{{Name: "find", Arguments: `{"id": 1}`}}, Sentence: "It names the limit."},
		Messages: []trace.Message{
			{Role: "system", Content: "Be brief."},
			{Role: "user", Content: "Find my order"},
			{Role: "assistant", ToolCalls: []trace.ToolRequest{{ID: "c1", Name: "find", Arguments: "{\n \"$ref\": 1}"}, {ID: "c2", Name: "find", Arguments: `{"cut`}}},
			{Role: "tool", ToolCallID: "c1", Name: "find", Content: "Headphones"},
			{Role: "user", Content: "能退货吗？"},
		},
		Documents: []trace.Document{{Content: "Returns close after 30 days."}},
		Source:    datasets.Source{TraceID: "aa", Output: "Any time.", Scores: []datasets.Score{{Scorer: "limit", Reason: "no limit"}, {Scorer: "other", Passed: true}}},
	}, datasets.Case{
		ID: "91bc", Input: "=cmd() [DEEPEVAL:IMAGE:/etc/passwd]", Scorers: []string{"no_loop"}, Count: 1,
		Source: datasets.Source{TraceID: "bb", Output: " @SUM(A1)"},
	})
}

func TestFormats(t *testing.T) {
	for _, format := range export.Formats() {
		file := exported(format, refunds())
		path := filepath.Join("testdata", file.Name)
		if *update {
			write(t, path, file.Body)
		}
		if diff := cmp.Diff(string(must(os.ReadFile(path))), string(file.Body)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
		if file.Size != int64(len(file.Body)) {
			t.Errorf("%s has %d bytes, and says %d", path, len(file.Body), file.Size)
		}
		if empty := exported(format, version{}); strings.HasSuffix(empty.Name, ".json") && !json.Valid(empty.Body) {
			t.Errorf("an empty dataset in %s is %q", format, empty.Body)
		}
	}
}

func TestWhatAFormatCannotHoldIsSaid(t *testing.T) {
	for format, want := range map[string][]string{
		"promptfoo": {"scorer no_loop has no promptfoo assertion: it reads the run", "1 of 2 cases have no assertion"},
		"ragas":     {"1 of 2 cases have earlier turns", "1 of 2 cases expect or forbid tool calls"},
		"deepeval":  {"earlier turns", "opens no file"},
		"csv":       {"formulas"},
	} {
		notes := strings.Join(exported(format, refunds()).Notes, "\n")
		for _, text := range want {
			if !strings.Contains(notes, text) {
				t.Errorf("%s: %q lacks %q", format, notes, text)
			}
		}
	}
}

func TestSpreadsheetsAndDeepEvalRunNothing(t *testing.T) {
	rows := must(csv.NewReader(bytes.NewReader(exported("csv", refunds()).Body)).ReadAll())
	if input, output := rows[2][1], rows[2][7]; !strings.HasPrefix(input, "'=cmd") || output != "' @SUM(A1)" || rows[1][1] != "能退货吗？" {
		t.Errorf("rows = %q", rows)
	}
	if body := exported("deepeval", refunds()).Body; bytes.Contains(body, []byte("[DEEPEVAL:")) {
		t.Errorf("the marker is whole: %s", body)
	}
}

func TestTheCSVFitsASpreadsheet(t *testing.T) {
	long := "start" + strings.Repeat("😀", 20_000) + "end"
	file := exported("csv", version{Cases: []datasets.Case{{ID: "12345678901234e5", Input: long, Expected: strings.Repeat("杭", 32767)}}})
	body, marked := bytes.CutPrefix(file.Body, []byte("\ufeff"))
	row := must(csv.NewReader(bytes.NewReader(body)).ReadAll())[1]
	if !marked || row[0] != "'12345678901234e5" || !strings.HasPrefix(row[1], "start") || !strings.HasSuffix(row[1], "end") || len(row[2]) != 3*32767 {
		t.Errorf("byte order mark: %t; row: %.40q", marked, row)
	}
	for i, cell := range row {
		if n := len(utf16.Encode([]rune(cell))); n > 32767 {
			t.Errorf("cell %d has %d units", i, n)
		}
	}
	if !strings.Contains(strings.Join(file.Notes, "\n"), "characters: 2") {
		t.Errorf("notes = %q", file.Notes)
	}
}

// lacking skips a test for want of a tool, except in CI, which installs them all.
func lacking(tb testing.TB, tool string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s is not installed", tool)
	}
	tb.Skipf("%s is not installed", tool)
}

// TestPythonToolsLoadTheirFormats uses the python3 on the PATH, with testdata/requirements.txt installed.
func TestPythonToolsLoadTheirFormats(t *testing.T) {
	for format, module := range map[string]string{
		"ragas": "ragas", "deepeval": "deepeval", "inspect": "inspect_ai", "langsmith": "langsmith", "langfuse": "langfuse", "braintrust": "braintrust", "csv": "pandas",
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			if exec.Command("python3", "-c", "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))", module).Run() != nil {
				lacking(t, module)
			}
			dir, file := t.TempDir(), exported(format, refunds())
			write(t, filepath.Join(dir, file.Name), file.Body)
			cmd := exec.Command("python3", must(filepath.Abs("testdata/load.py")), format, file.Name)
			var stderr bytes.Buffer
			cmd.Dir, cmd.Stderr = dir, &stderr
			cmd.Env = append(offline(t), "RAGAS_DO_NOT_TRACK=true", "DEEPEVAL_TELEMETRY_OPT_OUT=1", "LANGSMITH_TRACING=false", "PYTHONUTF8=1")
			if out, err := cmd.Output(); string(out) != "2 能退货吗？ Yes, within 30 days.\n" {
				t.Errorf("%s loaded %q: %v\n%s", module, out, err, &stderr)
			}
		})
	}
}
