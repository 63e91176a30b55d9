package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
)

func TestImport(t *testing.T) {
	s := servertest.New(t, "traces: {quiet: 200ms}\nscorers: [{name: tools_ok, rule: {expr: trace.tool_errors == 0}}]")
	run := func(stdin string, args ...string) (status int, stdout, stderr string) {
		var out, log bytes.Buffer
		status = Run(t.Context(), append([]string{"import", "--url", s.URL}, args...), strings.NewReader(stdin), &out, &log)
		return status, out.String(), log.String()
	}
	expect := func(want ...string) {
		t.Helper()
		got := storetest.SQL(t, s.Store, `SELECT revision, partial, input != '', mapContains(scores, 'tools_ok') FROM scored_traces ORDER BY partial`)
		if !slices.Equal(got, want) {
			t.Errorf("stored %q, want %q", got, want)
		}
	}

	const capture = "../../../testdata/captures/vercel-ai-7.1.21.json"
	if status, _, stderr := run("", capture, "missing.json"); status != 2 || !strings.Contains(stderr, "missing.json") {
		t.Errorf("a mistyped name: %d, %s", status, stderr)
	}
	expect()

	const rootless = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"00000000000000a2",` +
		`"parentSpanId":"00000000000000a1","attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"execute_tool"}}]}]}]}]}`
	for range 2 {
		status, stdout, stderr := run(rootless, "--wait", "--json", capture, "-")
		if status != 0 || stdout != `{"traces":2,"spans":11,"log_records":0,"problems":0,"deleted":0}`+"\n" {
			t.Errorf("%d, %s, %s", status, stdout, stderr)
		}
		expect("1 false 1 1", "1 true 0 1")
	}

	damaged := filepath.Join(t.TempDir(), "damaged.jsonl")
	if err := os.WriteFile(damaged, []byte(rootless[:50]+"\n"+rootless), 0o600); err != nil {
		t.Fatal(err)
	}
	if status, stdout, stderr := run("", damaged); status != 2 || !strings.Contains(stdout, "1 spans") || !strings.Contains(stderr, "damaged.jsonl:1: ") {
		t.Errorf("a bad line: %d, %s, %s", status, stdout, stderr)
	}
}
