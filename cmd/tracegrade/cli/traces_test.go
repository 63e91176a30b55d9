package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store"
)

func TestTraces(t *testing.T) {
	s := servertest.New(t, `
traces: {quiet: 100ms}
scorers:
  - {name: tools_ok, rule: {no_tool_errors: true}}
  - {name: other_agent, when: trace.agent == "billing", rule: {expr: "true"}}`)
	t.Setenv("TRACEGRADE_URL", s.URL)
	capture, err := os.ReadFile("../../../testdata/captures/vercel-ai-7.1.21.json")
	if err != nil {
		t.Fatal(err)
	}
	hostile := tempFile(t, "hostile.json", strings.ReplaceAll(string(capture), "Which train", `\\u001b[2JWhich train`))
	runLocally(t, 0, "import", "--wait", hostile, "../../../testdata/captures/otel-openai-0.22.0.json")

	list := func(args ...string) (rows []store.TraceRow) {
		t.Helper()
		out, _ := runLocally(t, 0, append([]string{"traces", "list", "--json"}, args...)...)
		if err := json.Unmarshal([]byte(out), &rows); err != nil {
			t.Fatal(err)
		}
		return rows
	}
	// The other trace has no content, so its score is absent rather than zero.
	failing := list("--scorer", "tools_ok", "--below", "0.5")
	if len(failing) != 1 || len(list()) != 2 || len(list("--limit", "1")) != 1 || len(list("--below", "0")) != 0 {
		t.Fatalf("failing traces are %+v, of %d", failing, len(list()))
	}
	id := failing[0].TraceID

	table, _ := runLocally(t, 0, "traces", "list", "--failed")
	expectText(t, table, id, "tools_ok", "我周六想从上海去杭州")
	shown, _ := runLocally(t, 0, "traces", "show", id[:8])
	expectText(t, shown, "630 in 125 out", "\n    execute_tool search_trains", "blamed by tools_ok", "FAIL 0", s.URL+"/traces/"+id)
	conversation, _ := runLocally(t, 0, "traces", "show", id, "--messages")
	expectText(t, conversation, `get_weather {"city":"杭州"}`, "[2JWhich train")
	if strings.Contains(table+shown+conversation, "\x1b") {
		t.Error("an escape sequence in a trace reached the terminal")
	}
	why, _ := runLocally(t, 0, "traces", "why", id)
	expectText(t, why, "other_agent", "not eligible", `trace.agent == "billing"`)

	for want, args := range map[string][]string{
		"no trace":             {"show", strings.Repeat("0", 32)},
		"give one of":          {"delete", id, "--user", "user-42"},
		"not a whole trace id": {"delete", id[:8]},
	} {
		_, stderr := runLocally(t, 2, append([]string{"traces"}, args...)...)
		expectText(t, stderr, want)
	}
	for _, args := range [][]string{{id}, {"--session", "sess-hz-001"}} {
		out, _ := runLocally(t, 0, append([]string{"traces", "delete"}, args...)...)
		expectText(t, out, "Traces deleted: 1.")
	}
	if left := list(); len(left) != 0 {
		t.Errorf("left after deleting: %+v", left)
	}
}
