package history_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
)

func one(t *testing.T, texts ...string) *trace.Trace {
	t.Helper()
	traces, problems := read(t, texts...)
	if len(traces) != 1 || len(problems) > 0 {
		t.Fatalf("got %d traces and %q", len(traces), problems)
	}
	return traces[0]
}

func quoted(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func TestALangfuseTraceApartFromItsObservations(t *testing.T) {
	download := gjson.Parse(file(t, "langfuse-download.json"))
	row := download.Get("trace.{id,name,timestamp,input,output,sessionId,userId,tags}").Raw
	for name, observations := range map[string]string{
		"one topmost":     download.Get("observations").Raw,
		"several topmost": download.Get(`observations.#(type!="AGENT")#`).Raw,
	} {
		t.Run(name, func(t *testing.T) {
			together := one(t, `{"trace":`+row+`,"observations":`+observations+`}`)
			if together.Partial || len(together.Flags) > 0 || together.Output != scripted().Output || together.ModelCalls != 2 {
				t.Errorf("got %+v", together)
			}
			for _, files := range [][]string{{row, observations}, {observations, row}} {
				if diff := cmp.Diff(together, one(t, files...)); diff != "" {
					t.Errorf("(-together +apart):\n%s", diff)
				}
			}
		})
	}
}

// Langfuse's UI encodes a trace's input twice, lists each observation twice, and keeps in metadata the span that it received.
func TestALangfuseDownloadOfAnotherLibrarysSpans(t *testing.T) {
	observation := func(id, parent, kind, name, rest string) string {
		return `{"id":"` + id + `","parentObservationId":"` + parent + `","type":"` + kind + `","name":"` + name +
			`","startTime":"2026-05-01T10:00:0` + id + `.000Z","endTime":"2026-05-01T10:00:09.000Z"` + rest + `}`
	}
	received := func(attributes string) string {
		return `,"metadata":` + quoted(`{"attributes":`+attributes+`,"resourceAttributes":{"service.name":"desk"},"scope":{"name":"pydantic-ai"}}`)
	}
	const arguments = `{"args":["When is the ferry?","u-1"],"kwargs":{"language":"en"}}`
	got := one(t, `{"trace":{"id":"t","timestamp":"2026-05-01T10:00:01.000Z","name":"ask","input":`+quoted(quoted(arguments))+
		`,"output":`+quoted(quoted(`{"answer":"At 23:15."}`))+`,"observations":[`+observation("3", "1", "SPAN", "running tool", "")+`]},"observations":[`+
		observation("1", "", "SPAN", "agent run", `,"input":`+arguments+received(`{"gen_ai.agent.name":"ferry"}`))+","+
		observation("2", "1", "GENERATION", "chat", `,"input":[{"role":"user","content":"When is the ferry?"}],"model":"gpt-4o"`+
			received(`{"gen_ai.usage.input_tokens":"90","gen_ai.usage.output_tokens":"9","gen_ai.usage.cache_read_tokens":"80"}`))+","+
		observation("3", "1", "SPAN", "running tool", received(`{"gen_ai.tool.name":"timetable","tool_arguments":{"port":"Holm"}}`))+`]}`)
	want := facts{
		Input: "When is the ferry?", Output: "At 23:15.", Model: "gpt-4o", ModelCalls: 1, Tokens: [2]int64{90, 9},
		Tools: []string{`timetable {"port":"Holm"} failed=false`},
	}
	if diff := cmp.Diff(want, factsOf(got)); diff != "" || got.Agent != "ferry" || got.Service != "desk" || len(got.Spans) != 3 {
		t.Errorf("agent %q of %q, %d spans (-want +got):\n%s", got.Agent, got.Service, len(got.Spans), diff)
	}
}

func TestADataframeByColumns(t *testing.T) {
	for name, want := range map[string]facts{"phoenix-table.jsonl": scripted(), "mlflow-table.jsonl": scripted(unhelpful)} {
		columns := map[string]map[int]json.RawMessage{}
		for i, line := range strings.Split(strings.TrimSpace(file(t, name)), "\n") {
			for column, cell := range gjson.Parse(line).All() {
				if columns[column.Str] == nil {
					columns[column.Str] = map[int]json.RawMessage{}
				}
				columns[column.Str][i] = json.RawMessage(cell.Raw)
			}
		}
		text, err := json.Marshal(columns)
		if err != nil {
			t.Fatal(err)
		}
		check(t, want, string(text))
	}
}

func TestLangSmithFeedbackCountsOnce(t *testing.T) {
	runs := strings.Replace(file(t, "langsmith-runs.jsonl"), `"feedback_stats":null`,
		`"feedback_stats":{"helpful":{"n":1,"avg":0},"tone":{"n":1,"avg":null,"values":{"curt":1}}}`, 1)
	got := factsOf(one(t, runs, file(t, "langsmith-feedback.jsonl"))).Feedback
	if slices.Sort(got); !slices.Equal(got, []string{unhelpful, "tone=curt "}) {
		t.Errorf("got %q", got)
	}
}

func TestATableOfSomethingElseIsRefused(t *testing.T) {
	if _, problems := read(t, "id,name,value\n1,width,3\n"); !strings.Contains(strings.Join(problems, "\n"), "LangSmith and MLflow") {
		t.Errorf("got %q", problems)
	}
}
