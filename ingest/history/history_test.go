package history_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

func file(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// read gives the traces that have spans, and all that was reported.
func read(t *testing.T, texts ...string) (traces []*trace.Trace, problems []string) {
	t.Helper()
	byTrace := map[string][]trace.Fragment{}
	report := func(err error) {
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	files := otlp.Files{Problem: report, Each: func(frags []trace.Fragment) error {
		for _, f := range frags {
			// The service checks them as it does any request.
			if _, rejected, err := otlp.Split(f.Payload, f.Logs); err != nil || rejected.Message() != "" {
				t.Errorf("the service would refuse a fragment: %v %s", err, rejected.Message())
			}
			byTrace[f.TraceID] = append(byTrace[f.TraceID], f)
		}
		return nil
	}}
	for _, text := range texts {
		report(files.Read("f", strings.NewReader(text)))
	}
	report(files.Finish())
	normalizer, err := normalize.New(normalize.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, frags := range byTrace {
		raw, err := otlp.Decode(frags)
		if report(err); len(raw.Spans) > 0 {
			traces = append(traces, normalizer.Trace(raw))
		}
	}
	return traces, problems
}

type facts struct {
	Input, Output, Session, User, Model string
	ModelCalls                          int
	Tokens                              [2]int64
	Tools, Feedback                     []string
	Partial, Error                      bool
}

func factsOf(t *trace.Trace) facts {
	f := facts{Input: t.Input, Output: t.Output, Session: t.SessionID, User: t.UserID, Model: t.Model, ModelCalls: t.ModelCalls, Partial: t.Partial, Error: t.Error}
	if t.InputTokens != nil && t.OutputTokens != nil {
		f.Tokens = [2]int64{*t.InputTokens, *t.OutputTokens}
	}
	for _, call := range t.ToolCalls {
		f.Tools = append(f.Tools, fmt.Sprintf("%s %s failed=%v", call.Name, strings.ReplaceAll(call.Arguments, " ", ""), call.Error))
	}
	for _, fb := range t.Feedback {
		value := fb.Label
		if fb.Value != nil {
			value = fmt.Sprint(*fb.Value)
		}
		f.Feedback = append(f.Feedback, fb.Name+"="+value+" "+fb.Comment)
	}
	return f
}

// scripted is what the agent in testdata/make.py does.
func scripted(feedback ...string) facts {
	return facts{
		Input: "What is the weather in Oslo and Bergen?", Output: "It is 4 °C in Oslo. Bergen did not answer.",
		Session: "s-1", User: "u-1", Model: "gpt-4o-mini", ModelCalls: 2, Tokens: [2]int64{200, 40}, Feedback: feedback,
		Tools: []string{`weather {"city":"Oslo"} failed=false`, `weather {"city":"Bergen"} failed=true`},
	}
}

const unhelpful = "helpful=0 Half an answer"

func check(t *testing.T, want facts, texts ...string) {
	t.Helper()
	traces, problems := read(t, texts...)
	if len(traces) != 1 || len(problems) > 0 {
		t.Fatalf("got %d traces and %q", len(traces), problems)
	}
	if diff := cmp.Diff(want, factsOf(traces[0])); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryExportGivesTheRunAsItHappened(t *testing.T) {
	for names, want := range map[string]facts{
		"sdk-console.txt":     scripted(),
		"jaeger.json":         scripted(),
		"jaeger-v3.json":      scripted(),
		"phoenix-otlp.json":   scripted(),
		"phoenix-table.jsonl": scripted(),
		"phoenix-spans.json phoenix-annotations.json": scripted(unhelpful),
		"phoenix-annotations.csv phoenix-table.csv":   scripted(unhelpful),
		"mlflow.json":        scripted(unhelpful),
		"mlflow-table.jsonl": scripted(unhelpful),
		"mlflow-table.csv":   scripted(unhelpful),
		"langsmith-feedback.jsonl langsmith-runs.jsonl": scripted(unhelpful),
		"langfuse-download.json":                        scripted(unhelpful, "tone=curt "),
		"langfuse-blob.jsonl":                           scripted(unhelpful, "tone=curt "),
	} {
		t.Run(names, func(t *testing.T) {
			var texts []string
			for name := range strings.FieldsSeq(names) {
				texts = append(texts, file(t, name))
			}
			check(t, want, texts...)
			check(t, want, slices.Concat(texts, texts)...)
		})
	}
}

func TestTempoWrapsOTLP(t *testing.T) {
	request := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(file(t, "jaeger-v3.json")), `{"result":`), "}")
	check(t, scripted(), strings.Replace(request, "resourceSpans", "batches", 1))
	check(t, scripted(), `{"trace":`+request+`,"metrics":{}}`)
}

func TestATableAsASpreadsheetSavesIt(t *testing.T) {
	rows, err := csv.NewReader(strings.NewReader(file(t, "phoenix-table.csv"))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for i, column := range rows[0] {
		rows[0][i] = strings.ToUpper(column)
	}
	for _, separator := range ",;\t" {
		text := bytes.NewBufferString("\ufeffSpans of Monday\r\n\r\n")
		w := csv.NewWriter(text)
		w.Comma, w.UseCRLF = separator, true
		if err := w.WriteAll(slices.Insert(slices.Clone(rows), 2, make([]string, len(rows[0])))); err != nil {
			t.Fatal(err)
		}
		check(t, scripted(), text.String())
	}
}

func TestJSONAsPythonWritesIt(t *testing.T) {
	check(t, scripted(), strings.ReplaceAll(file(t, "phoenix-table.jsonl"), `":null,"attributes.`, `": NaN,"attributes.`))
	check(t, scripted(), strings.NewReplacer(`Z"`, `+0000"`, `"Oslo"`, `"\u004fslo"`).Replace(file(t, "langsmith-runs.jsonl")))
}

func TestLangSmithRunsInsideTheirParent(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(file(t, "langsmith-runs.jsonl")), "\n")
	root := strings.Replace(lines[0], `"child_runs":null`, `"child_runs":[`+strings.Join(lines[1:], ",")+`]`, 1)
	root = strings.Replace(root, `"feedback_stats":null`, `"feedback_stats":{"helpful":{"n":1,"avg":0,"comments":["Half an answer"]}}`, 1)
	check(t, scripted(unhelpful), `{"runs":[`+root+`]}`)
}

func TestALangfuseTraceWithNoObservations(t *testing.T) {
	traces, problems := read(t, `{"id":"order-17","timestamp":"2026-05-01T10:00:00.000Z","name":"chat","input":"Hi","output":"Hello","observations":["a"],"latency":1.5}`)
	if len(traces) != 1 || problems != nil {
		t.Fatalf("got %d traces and %q", len(traces), problems)
	}
	if got := traces[0]; got.Input != "Hi" || got.Output != "Hello" || got.DurationMS != 1500 || !trace.IsID(got.TraceID) {
		t.Errorf("got %+v", got)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	runs := file(t, "langsmith-runs.jsonl")
	for want, text := range map[string]string{
		"LangSmith and MLflow":                     `{"question":"Hi","answer":"Hello"}`,
		"Parquet, which is not read":               "PAR1\x15\x04",
		`f:1: span "forecaster": its start "01/02`: strings.Replace(runs, `"start_time":"`, `"start_time":"01/02/`, 1),
		"1 annotations are about spans":            file(t, "phoenix-annotations.json"),
		"1 scores or records have no trace id":     file(t, "langfuse-scores.json"),
		"f:2: the row has 2 cells":                 "id,run_type,name\n1,llm\n",
		"1 of the 2 items":                         `{"runs":[{"a":1},` + strings.Split(runs, "\n")[0] + `]}`,
	} {
		if _, problems := read(t, text); !strings.Contains(strings.Join(problems, "\n"), want) {
			t.Errorf("want %q among %q", want, problems)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"langfuse-scores.json", "phoenix-annotations.csv", "langfuse-blob.jsonl", "jaeger.json"} {
		text, _ := os.ReadFile("testdata/" + name)
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) { read(t, text) })
}
