package dialect_test

import (
	"os"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// What spans are read as is tested through package normalize, on whole runs.

func TestIsGenAI(t *testing.T) {
	for key, want := range map[string]bool{
		"gen_ai.system": true, "openinference.span.kind": true, "traceloop.span.kind": true, "ai.operationId": true,
		"langfuse.observation.type": true, "mlflow.spanType": true, "genkit:name": true, "lk.chat_ctx": true,
		"http.route": false, "session.id": false, "user.id": false, "error.type": false, "events": false, "airline": false,
	} {
		if got := dialect.IsGenAI(trace.RawSpan{Attrs: trace.Attrs{{Key: key, Value: "x"}}}); got != want {
			t.Errorf("IsGenAI with %s is %v", key, got)
		}
	}
}

func TestIsContent(t *testing.T) {
	table, err := dialect.NewTable(map[string][]string{"input": {"app.question"}, "user_id": {"app.user"}})
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]bool{
		"gen_ai.input.messages": true, "gen_ai.prompt.12.content": true, "llm.invocation_parameters": true,
		"retrieval.documents.0.document.content": true, "ai.response.reasoning": true, "langfuse.trace.output": true,
		"gen_ai.prompt.name": false, "gen_ai.usage.input_tokens": false, "ai.response.model": false,
		"app.question": true, "app.user": false, "app.other": false,
	} {
		if got := table.IsContent(key); got != want {
			t.Errorf("IsContent(%s) is %v", key, got)
		}
	}
}

func TestDocsNameEveryOverride(t *testing.T) {
	page, err := os.ReadFile("../../docs/sending-traces.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range dialect.Fields() {
		if !strings.Contains(string(page), "`"+field+"`") {
			t.Errorf("the page does not mention %s", field)
		}
	}
}
