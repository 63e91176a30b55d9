package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/judge/judgetest"
)

// runLocally runs a command that needs no server, and fails the test on another exit status.
func runLocally(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, log bytes.Buffer
	if got := Run(t.Context(), args, strings.NewReader(""), &out, &log); got != status {
		t.Fatalf("%v: exit %d, want %d\n%.500s\n%s", args, got, status, &out, &log)
	}
	return out.String(), log.String()
}

func tempFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func expectText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("%q is not in:\n%s", text, got)
		}
	}
}

func judgeConfig(t *testing.T, p *judgetest.Provider, scorers string) string {
	return tempFile(t, "c.yaml", fmt.Sprintf("models: {default: {model: gpt-4o-mini, base_url: %q, attempts: 1}}\nscorers: [%s]", p.URL, scorers))
}

func TestInitThenCheckWithoutAKey(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("OPENAI_API_KEY", "")
	t.Setenv("TRACEGRADE_CONFIG", "")
	_, log := runLocally(t, 2, "check")
	expectText(t, log, "tracegrade init")
	runLocally(t, 0, "init")
	out, _ := runLocally(t, 0, "check")
	expectText(t, out, "2 of 2 met", "task_done is off", "OPENAI_API_KEY", "tracegrade.yaml is valid")
	_, log = runLocally(t, 2, "init")
	expectText(t, log, "already exists")
}

func TestCheckReportsFaults(t *testing.T) {
	path := tempFile(t, "c.yaml", "scorers:\n  - name: a\n    rule: {expr: trace.tool_eror == 0}\n    wen: x")
	out, log := runLocally(t, 1, "check", "--json", "--config", path)
	expectText(t, log, path+`:3: scorers[0].rule.expr: unknown field "tool_eror"`, path+`:4: scorers[0].wen: unknown key; did you mean "when"?`)
	expectText(t, out, `"ok":false`, `"line":4`)
	runLocally(t, 2, "check", path+".missing")
}

func TestCheckRunsExamples(t *testing.T) {
	const scorer = "{name: j, judge: {rubric: Good, examples: [{name: polite, input: Hi, output: Hello, expect: pass}]}}"
	check := func(reply judgetest.Reply, status int, flags ...string) string {
		path := judgeConfig(t, judgetest.New(t, judgetest.Always(reply)), scorer)
		out, log := runLocally(t, status, append([]string{"check", path}, flags...)...)
		return out + log
	}
	expectText(t, check(judgetest.Verdict("yes", "fine"), 0), "1 of 1 met", "100 traces an hour")
	expectText(t, check(judgetest.Verdict("no", "curt"), 1), "FAIL j, polite: expected pass, got fail (no): curt")
	expectText(t, check(judgetest.Verdict("no", "curt"), 0, "--offline"), "1 not run")
	expectText(t, check(judgetest.Reply{Status: 500}, 2), "j, polite: ", "500")

	out, _ := runLocally(t, 1, "check", tempFile(t, "c.yaml", `scorers:
  - name: r
    rule: {no_tool_errors: true}
    examples:
      - {tool_calls: [{name: a, error: true}], expect: fail}
      - {expect: pass}`))
	expectText(t, out, "1 of 2 met", "FAIL r, example 2: expected pass, got skipped")
}
