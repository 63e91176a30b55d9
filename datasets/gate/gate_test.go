package gate_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/cli"
	"github.com/tracegrade/tracegrade/datasets/gate"
	"github.com/tracegrade/tracegrade/judge/judgetest"
)

const rules = `
scorers:
  - {name: polite, rule: {contains: please}}
  - {name: brief, rule: {length: {max: 12}}}
  - {name: tools_ok, when: trace.agent == "shop", rule: {expr: trace.tool_errors == 0}}
`

// project makes a folder with the files the working directory.
func project(t *testing.T, config string, cases ...string) {
	t.Chdir(t.TempDir())
	put(t, "tracegrade.yaml", config)
	put(t, "cases.jsonl", cases...)
}

func put(t *testing.T, name string, lines ...string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func testCase(id string, scorers ...string) string {
	line, _ := json.Marshal(map[string]any{"id": id, "input": "question " + id, "scorers": scorers})
	return string(line)
}

// answers writes the outputs file from pairs of id and answer.
func answers(t *testing.T, pairs ...string) string {
	var lines []string
	for i := 0; i < len(pairs); i += 2 {
		line, _ := json.Marshal(map[string]string{"id": pairs[i], "output": pairs[i+1]})
		lines = append(lines, string(line))
	}
	put(t, "outputs.jsonl", lines...)
	return "--outputs=outputs.jsonl"
}

// expect runs the gate, and holds it to an exit status and to a text in what it prints.
func expect(t *testing.T, status int, text string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	got := cli.Run(t.Context(), append([]string{"gate", "cases.jsonl"}, args...), nil, &stdout, &stderr)
	if all := stdout.String() + stderr.String(); got != status || !strings.Contains(all, text) {
		t.Errorf("gate %q: exit %d, want %d and %q in:\n%.3000s", args, got, status, text, all)
	}
	return stdout.String()
}

func TestExitStatus(t *testing.T) {
	project(t, rules, testCase("a", "polite"), testCase("b", "polite", "brief"))
	expect(t, 0, "2 passed", answers(t, "a", "yes please, and more", "b", "please"))
	expect(t, 1, "brief failed: the output has 20 characters", answers(t, "a", "please", "b", "yes please, and more"))
	expect(t, 0, "1 passed", "--outputs=outputs.jsonl", "--case=a")
	expect(t, 0, "2 passed", "--outputs=outputs.jsonl", "--scorer=polite")
	expect(t, 2, "no output was given", answers(t, "a", "please"))
	expect(t, 0, "1 passed, 1 not run", "--outputs=outputs.jsonl", "--allow-not-run")
	expect(t, 2, "nothing was scored", answers(t, "z", "please"), "--allow-not-run")
	put(t, "cases.jsonl")
	expect(t, 2, "has no cases", "--exec=echo please")
}

func TestAScorerThatLacksWhatItNeedsNeverPasses(t *testing.T) {
	project(t, rules, testCase("a", "tools_ok"))
	expect(t, 2, "tools_ok not run: it reads the run", "--exec=echo please")
	put(t, "cases.jsonl", testCase("a", "polite", "tools_ok"))
	expect(t, 2, "0 passed, 1 not run", "--exec=echo please")
	expect(t, 1, "polite failed", "--exec=echo no")
	put(t, "cases.jsonl", testCase("a", "polite", "Brief"))
	expect(t, 2, `no such scorer; did you mean "brief"`, "--exec=echo please", "--allow-not-run")
}

func TestACaseWithoutScorersGetsThoseThatApplyAndItsExpectedAnswer(t *testing.T) {
	project(t, rules, `{"id": "a", "input": "x", "expected": "Go  Please"}`)
	expect(t, 0, "1 passed", "--exec=echo go please")
	expect(t, 1, "does not contain the expected one", "--exec=echo no please")
	put(t, "cases.jsonl", `{"id": "a", "input": "x", "expected": "4", "scorers": ["expected"]}`)
	for answer, status := range map[string]int{"4": 0, "It is 4.": 0, "是4个": 0, "14": 1, "4.5": 1, "0.4": 1} {
		expect(t, status, "", answers(t, "a", answer))
	}

	project(t, `scorers: [{name: same, rule: {expr: 'trace.output == trace.attributes["tracegrade.expected"]'}}]`,
		`{"id": "a", "input": "x", "expected": "y", "scorers": ["same"]}`)
	expect(t, 0, "1 passed", "--exec=echo y")
	expect(t, 1, "same failed", "--exec=echo yy")
}

func TestBaseline(t *testing.T) {
	const baseline, update = "--baseline=base.json", "--update-baseline"
	project(t, rules, testCase("good", "polite"), testCase("bad", "polite"))
	outputs := answers(t, "good", "please, at length", "bad", "no", "new", "no")
	expect(t, 2, "add --update-baseline to make it", outputs, baseline)
	expect(t, 0, "1 new and failing", outputs, baseline, update)

	// Promotion brings a new case, and a new scorer to an old one.
	put(t, "cases.jsonl", testCase("good", "polite", "brief"), testCase("bad", "polite"), testCase("new", "polite"), testCase("blind", "tools_ok"))
	expect(t, 0, "1 still failing, 2 new and failing", outputs, baseline)
	put(t, "cases.jsonl", testCase("good", "brief"))
	expect(t, 1, "1 regressed", outputs, baseline)

	put(t, "cases.jsonl", testCase("good", "polite"), testCase("bad", "polite"))
	expect(t, 0, "1 fixed", answers(t, "good", "please", "bad", "please"), baseline, update)
	recorded := contents(t, "base.json")
	expect(t, 1, "REGRESSED      bad", answers(t, "good", "please", "bad", "no"), baseline, update)
	expect(t, 1, "exit status 3", "--exec=grep -q good || exit 3; echo please", baseline)
	expect(t, 2, "could not be checked", answers(t, "good", "please"), baseline, update)
	if now := contents(t, "base.json"); now != recorded {
		t.Errorf("a regression changed the baseline:\n%s", now)
	}
	expect(t, 0, "1 regressed", answers(t, "good", "please", "bad", "no"), baseline, update, "--accept-regressions")
	expect(t, 0, "1 still failing", outputs, baseline)

	for _, other := range []string{"", "{}", testCase("a"), `{"cases": {"good": {"status": "ok"}}}`} {
		put(t, "base.json", other)
		expect(t, 2, "base.json", outputs, baseline, update)
	}
}

func TestRepeats(t *testing.T) {
	project(t, rules, testCase("a", "polite"))
	outputs := answers(t, "a", "please", "a", "no", "a", "please", "a", "please", "a", "please")
	expect(t, 2, "outputs.jsonl:2: a has more outputs", outputs)
	expect(t, 1, "4 of 5 attempts passed", outputs, "--repeat=5")
	expect(t, 0, "4 of 5 attempts passed", outputs, "--repeat=5", "--min-pass-rate=0.8")
	expect(t, 2, "such as 0.8", outputs, "--repeat=5", "--min-pass-rate=80")
}

func TestCommands(t *testing.T) {
	project(t, rules, `{"id": "a", "input": "$(touch ran); please", "scorers": ["polite"], "metadata": {"plan": "gold"}}`)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://production.invalid")
	expect(t, 0, "1 passed", `--exec=env > env; tee stdin`)
	if _, err := os.Stat("ran"); err == nil || !strings.Contains(contents(t, "stdin"), `"metadata":{"plan":"gold"}`) {
		t.Errorf("the command ran the case's text, or did not get the case: %s", contents(t, "stdin"))
	}
	if env := contents(t, "env"); !strings.Contains(env, "TRACEPARENT=00-") || strings.Contains(env, "production.invalid") {
		t.Error("the command's spans would not come to the gate")
	}
	expect(t, 2, "not available: exit status 127", "--exec=no-such-command-here")
	expect(t, 2, "exit status 1: cannot reach [EMAIL_", "--exec=echo cannot reach bob@corp.example >&2; exit 1")
	expect(t, 2, "no answer within 100ms", "--exec=sleep 600 & sleep 600", "--timeout=100ms")
	expect(t, 2, "over the limit of 16 MiB", "--exec=yes")

	// Each of two commands ends only when it has seen the other.
	put(t, "cases.jsonl", testCase("a", "polite"), testCase("b", "polite"))
	expect(t, 0, "2 passed", `--exec=touch $TRACEGRADE_CASE_ID; until [ -e a -a -e b ]; do sleep 0.01; done; echo please`)
}

func TestJudges(t *testing.T) {
	var reply atomic.Pointer[judgetest.Reply]
	reply.Store(new(judgetest.Verdict("no", "it is rude")))
	provider := judgetest.New(t, func(judgetest.Request) judgetest.Reply { return *reply.Load() })
	project(t, fmt.Sprintf(`
models: {default: {model: gpt-4o-mini, base_url: %q, api_key_env: GATE_KEY, attempts: 1}}
scorers: [{name: kind, judge: {rubric: "Is it kind?"}}, {name: polite, rule: {contains: please}}]`, provider.URL), testCase("a", "kind"), testCase("b", "polite"))
	put(t, "base.json", `{"cases": {}}`)
	expect(t, 2, "GATE_KEY", "--exec=echo please", "--baseline=base.json")
	t.Setenv("GATE_KEY", "k")
	expect(t, 1, "kind failed: it is rude", "--exec=echo please")
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusUnauthorized} {
		reply.Store(new(judgetest.Failure(status, "", "down")))
		expect(t, 2, "1 of 2 cases ended in an error", "--exec=echo please", "--baseline=base.json", "--allow-not-run")
	}
}

// toolRun is a run of one tool call as OTLP/JSON, under the given parent.
func toolRun(traceID, parentID string, failed bool) []byte {
	return fmt.Appendf(nil, `{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": %q, "spanId": "00000000000000aa", "parentSpanId": %q,
		"name": "execute_tool find", "startTimeUnixNano": "1", "endTimeUnixNano": "2", "status": {"code": %d}, "attributes": [
		{"key": "gen_ai.operation.name", "value": {"stringValue": "execute_tool"}}, {"key": "gen_ai.tool.name", "value": {"stringValue": "find"}}]}]}]}]}`,
		traceID, parentID, map[bool]int{true: 2}[failed])
}

func TestServersAndTheirSpans(t *testing.T) {
	project(t, rules, testCase("a", "polite", "tools_ok"))
	// The gate may close its endpoint before it has answered, so only its verdicts show what arrived.
	post := func(endpoint string, spans []byte) {
		if resp, err := http.Post(endpoint+"/v1/traces", "application/json", bytes.NewReader(spans)); err == nil {
			resp.Body.Close()
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Header.Get("X-Key") != "k" || !bytes.Contains(body, []byte("question a")) {
			http.Error(w, "who are you", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", "20")
		fmt.Fprint(w, `{"output": "please"}`)
		_ = http.NewResponseController(w).Flush() // the spans follow the answer
		parent, endpoint := strings.Split(r.Header.Get("Traceparent"), "-"), r.Header.Get(gate.EndpointHeader)
		root := strings.TrimSuffix(endpoint, "/"+parent[1])
		switch r.URL.Path {
		case "/fine":
			post(root, toolRun(parent[1], parent[2], false))
		case "/own-trace":
			post(endpoint, toolRun(strings.Repeat("b", 32), "", true))
		case "/half":
			post(endpoint, toolRun(parent[1], "00000000000000bb", false))
		case "/grpc":
			conn, _ := grpc.NewClient(strings.TrimPrefix(root, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
			defer conn.Close()
			spans, _ := new(ptrace.JSONUnmarshaler).UnmarshalTraces(toolRun(parent[1], parent[2], true))
			_, _ = ptraceotlp.NewGRPCClient(conn).Export(t.Context(), ptraceotlp.NewExportRequestFromTraces(spans))
		}
	}))
	defer server.Close()
	url, key, patient := "--url="+server.URL, "--header=X-Key: k", "--trace-wait=1m"
	expect(t, 0, "1 passed", url+"/fine", key, patient)
	expect(t, 1, "tools_ok failed", url+"/own-trace", key, patient)
	expect(t, 1, "tools_ok failed", url+"/grpc", key, patient)
	expect(t, 2, "no whole trace", url+"/half", key, "--trace-wait=1s")
	expect(t, 2, "401 Unauthorized: who are you", url)

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	expect(t, 2, "listen for the candidate's spans", url, "--otlp-listen="+taken.Addr().String())
}

func TestRulesSeeStandInsForRedactedValues(t *testing.T) {
	for _, kind := range []string{"EMAIL", "PHONE", "CARD", "IBAN", "NATIONAL_ID", "SECRET", "STAFF"} {
		var cases, outputs []string
		for i := range 50 {
			placeholder := fmt.Sprintf("[%s_%06x]", kind, i)
			cases = append(cases, fmt.Sprintf(`{"id": "%d", "input": "Who?", "documents": [{"content": "It is %s."}]}`, i, placeholder))
			outputs = append(outputs, fmt.Sprint(i), "It is "+placeholder+".")
		}
		project(t, fmt.Sprintf(`
privacy: {patterns: {staff: 'EMP-\d{6}(-[A-Z]+)?'}}
scorers: [{name: no_leak, rule: {no_pii: true, kinds: [%s]}}, {name: plain, rule: {not_contains: "["}}]`, kind), cases...)
		expect(t, 1, "0 passed, 50 failed", answers(t, outputs...), "--scorer=no_leak")
		expect(t, 0, "50 passed", "--outputs=outputs.jsonl", "--scorer=plain")
	}

	project(t, `
scorers:
  - {name: no_mail, rule: {not_regex: '\w+@\w+\.\w+'}}
  - {name: not_boss, rule: {not_contains: boss@corp.example}}`, `{"id": "a", "input": "Who is [EMAIL_3fa9c2]?"}`)
	expect(t, 1, "no_mail failed", "--exec=cat", "--scorer=no_mail")
	expect(t, 2, "may be the one redacted as [EMAIL_3fa9c2]", "--exec=cat", "--scorer=not_boss")
	expect(t, 0, "1 passed", "--exec=echo nobody")
}

func TestReportsKeepTextAsText(t *testing.T) {
	project(t, rules, `{"id": "a", "input": "]]> <img src=x> | `+"`"+` \u001b[2J\n# ![x](y) bob@corp.example", "scorers": ["polite"]}`,
		testCase("b", "polite"), testCase("c", "polite"), testCase("d", "tools_ok"))
	put(t, "base.json", `{"cases": {"a": {"status": "passed"}}}`)
	put(t, "summary.md", "earlier\n")
	args := []string{answers(t, "a", "\x00 bob@corp.example", "b", "please", "c", "no", "d", "x"), "--baseline=base.json"}
	terminal := expect(t, 1, "Gate failed: 1 of 4 cases regressed.", append(args, "--junit=out/junit.xml", "--markdown=summary.md")...)
	asJSON := expect(t, 1, "", append(args, "--json")...)

	var junit struct {
		Suite struct {
			Failures int `xml:"failures,attr"`
			Skipped  int `xml:"skipped,attr"`
			Cases    []struct {
				Failure string `xml:"failure"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	err := xml.Unmarshal([]byte(contents(t, "out/junit.xml")), &junit)
	if s := junit.Suite; err != nil || len(s.Cases) != 4 || s.Failures != 1 || s.Skipped != 2 || !strings.Contains(s.Cases[0].Failure, "]]> <img") {
		t.Errorf("JUnit: %+v, %v", junit, err)
	}
	var report gate.Report
	if err := json.Unmarshal([]byte(asJSON), &report); err != nil || report.Failed != 2 || report.Cases[0].Change != gate.Regressed {
		t.Errorf("JSON: %s, %v", asJSON, err)
	}
	markdown := contents(t, "summary.md")
	if !strings.HasPrefix(markdown, "earlier\n### Gate failed") || !strings.Contains(markdown, "| **regressed** | `a` | `]]> <img src=x> ¦ ' [2J # ![x](y) [EMAIL_") {
		t.Errorf("Markdown:\n%s", markdown)
	}
	if all := terminal + asJSON + markdown + contents(t, "out/junit.xml"); strings.Contains(all, "bob@") || strings.Contains(all, "\x1b") {
		t.Errorf("an address or a control character is in the reports:\n%s", all)
	}
}
