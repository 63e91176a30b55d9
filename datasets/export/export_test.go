package export_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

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

func dataset(set *scorers.Set, cases ...datasets.Case) export.Dataset {
	return export.Dataset{Name: "refunds", Cases: cases, Checks: export.Translate(set, set.Config.ScorerNames())}
}

func write(tb testing.TB, path string, data []byte) {
	tb.Helper()
	if err := os.WriteFile(path, data, 0o644); err != nil {
		tb.Fatal(err)
	}
}

func refunds() export.Dataset {
	return dataset(load(`
models: {default: {model: gpt-4o-mini}}
scorers:
  - {name: limit, rule: {contains: 30 days}}
  - {name: no_loop, rule: {no_retry_loop: true}}
  - {name: policy, judge: {rubric: "Does it follow the policy?", choices: {fine: 1, unclear: 0.5, wrong: 0}}, pass: 1}
`), datasets.Case{
		ID: "7f3a", Input: "能退货吗？", Expected: "Yes, within 30 days.", Scorers: []string{"limit", "policy"}, Tags: []string{"returns"}, Count: 3,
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
		file := must(export.Write(format, refunds()))
		path := filepath.Join("testdata", file.Name)
		if *update {
			write(t, path, file.Body)
		}
		if diff := cmp.Diff(string(must(os.ReadFile(path))), string(file.Body)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
		if empty := must(export.Write(format, export.Dataset{})); strings.HasSuffix(empty.Name, ".json") && !json.Valid(empty.Body) {
			t.Errorf("an empty dataset in %s is %q", format, empty.Body)
		}
	}
}

func TestWhatAFormatCannotHoldIsSaid(t *testing.T) {
	for format, want := range map[string][]string{
		"promptfoo": {"scorer no_loop has no promptfoo assertion: it reads the run", "1 of 2 cases have no assertion"},
		"ragas":     {"1 of 2 cases have earlier turns"},
		"deepeval":  {"earlier turns", "opens no file"},
		"csv":       {"formulas"},
	} {
		notes := strings.Join(must(export.Write(format, refunds())).Notes, "\n")
		for _, text := range want {
			if !strings.Contains(notes, text) {
				t.Errorf("%s: %q lacks %q", format, notes, text)
			}
		}
	}
}

func TestSpreadsheetsAndDeepEvalRunNothing(t *testing.T) {
	rows := must(csv.NewReader(bytes.NewReader(must(export.Write("csv", refunds())).Body)).ReadAll())
	if input, output := rows[2][1], rows[2][7]; !strings.HasPrefix(input, "'=cmd") || output != "' @SUM(A1)" || rows[1][1] != "能退货吗？" {
		t.Errorf("rows = %q", rows)
	}
	if body := must(export.Write("deepeval", refunds())).Body; bytes.Contains(body, []byte("[DEEPEVAL:")) {
		t.Errorf("the marker is whole: %s", body)
	}
}

// TestPythonToolsLoadTheirFormats runs for each tool that the python on the PATH can import.
func TestPythonToolsLoadTheirFormats(t *testing.T) {
	for tool, script := range map[string]string{
		"ragas":     `s = ragas.EvaluationDataset.from_jsonl(path).samples; print(len(s), s[0].user_input, s[0].reference)`,
		"langsmith": `import langsmith.schemas; s = [langsmith.schemas.ExampleCreate(**json.loads(l)) for l in open(path)]; print(len(s), s[0].inputs["input"], s[0].outputs["output"])`,
	} {
		t.Run(tool, func(t *testing.T) {
			if exec.Command("python3", "-c", "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))", tool).Run() != nil {
				t.Skipf("python3 has no %s", tool)
			}
			cmd := exec.Command("python3", "-c", "import json, sys, "+tool+"; path = sys.argv[1]; "+script, "testdata/refunds."+tool+".jsonl")
			var stderr bytes.Buffer
			cmd.Env, cmd.Stderr = append(offline(t), "RAGAS_DO_NOT_TRACK=true", "PYTHONUTF8=1"), &stderr
			if out, err := cmd.Output(); string(out) != "2 能退货吗？ Yes, within 30 days.\n" {
				t.Errorf("%s loaded %q: %v\n%s", tool, out, err, &stderr)
			}
		})
	}
}
