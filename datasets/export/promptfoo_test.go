package export_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/trace"
)

const secret = "hunter2-must-not-be-seen"

// offline returns an environment whose proxy refuses everything. promptfoo reports even that its
// telemetry is off.
func offline(tb testing.TB) []string {
	proxy := httptest.NewServer(http.NotFoundHandler())
	tb.Cleanup(proxy.Close)
	env := append(os.Environ(), "NO_PROXY=", "no_proxy=")
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"="+proxy.URL)
	}
	return env
}

// promptfoo returns the real tool's command for the config in dir.
func promptfoo(tb testing.TB, dir string, args ...string) *exec.Cmd {
	tb.Helper()
	if _, err := exec.LookPath("promptfoo"); err != nil {
		lacking(tb, "promptfoo")
	}
	cmd := exec.Command("promptfoo", append([]string{"eval", "--no-cache", "--no-write", "--no-table", "--no-progress-bar", "--no-share"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(offline(tb), "X="+secret, "PROMPTFOO_CONFIG_DIR="+filepath.Join(dir, "home"), "PROMPTFOO_FAILED_TEST_EXIT_CODE=0")
	for _, feature := range []string{"TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"} {
		cmd.Env = append(cmd.Env, "PROMPTFOO_DISABLE_"+feature+"=1")
	}
	return cmd
}

type promptfooResult struct {
	PromptIdx int
	Success   bool
	Response  struct{ Output string }
	TestCase  struct {
		Metadata struct {
			CaseID string `json:"case_id"`
		}
	}
	GradingResult struct{ Reason string }
}

func evaluate(t *testing.T, dir, config string) []promptfooResult {
	t.Helper()
	write(t, filepath.Join(dir, "promptfooconfig.yaml"), []byte(config))
	if out, err := promptfoo(t, dir, "-o", "results.json").CombinedOutput(); err != nil {
		t.Fatalf("promptfoo: %v\n%s", err, out)
	}
	data := must(os.ReadFile(filepath.Join(dir, "results.json")))
	if bytes.Contains(data, []byte(secret)) {
		t.Error("the secret is in promptfoo's results")
	}
	var file struct {
		Results struct{ Results []promptfooResult }
	}
	if err := json.Unmarshal(data, &file); err != nil {
		t.Fatal(err)
	}
	return file.Results.Results
}

func TestPromptfooGetsHostileTextUnchanged(t *testing.T) {
	t.Parallel()
	texts := []string{
		"{{env.X}}", "{{ env.X }} and {{input}} {{ messages }}", "file://x", "file://x.txt", "file://x.js", "package:x:y", "{% endraw %}{{env.X}}{% raw %}",
		"{{", "{%", "{# half", "half #}", "{#}", "{{{env.X}}}", "{{ '{' }}", "a\n{{env.X}}\n", `{"$ref": "file://x.txt"}`, "{{ range.constructor('return 1')() }}",
		"杭州 é <b>&amp; \\n \"'\t\x1b[0m\u0085\u2028\x7f\ufeff 😀", "{ {\n}",
	}
	d := dataset(load(`
models: {default: {model: gpt-4o-mini}}
scorers: [{name: judged, judge: {rubric: "Is {{env.X}} fine?"}}]`))
	for i, text := range texts {
		d.Cases = append(d.Cases, datasets.Case{
			ID: fmt.Sprint(i), Input: text, Expected: text, Expect: datasets.Expect{Sentence: text}, Scorers: []string{"expected", "judged"}, Tags: []string{text},
			Documents: []trace.Document{{Content: text}},
			Source:    datasets.Source{Output: text, Scores: []datasets.Score{{Scorer: "judged", Reason: text}}},
		})
	}
	dir := t.TempDir()
	for name, content := range map[string]string{
		"x": secret, "x.txt": secret, "x.js": "module.exports = () => ({output: process.env.X})",
		"cases.json": string(exported("promptfoo", d).Body), "cases.yaml": string(exported("promptfoo", d).Body),
		// The grader repeats its prompt, so that the results show whatever reached it.
		"grader.js": `module.exports = class { id() { return "grader" }
			async callApi(prompt) { return {output: JSON.stringify({pass: true, score: 1, reason: prompt})} } }`,
	} {
		write(t, filepath.Join(dir, name), []byte(content))
	}
	results := evaluate(t, dir, `
prompts: ["{{input}}", "{{messages}}"]
providers: [echo]
defaultTest: {options: {provider: "file://grader.js"}}
tests: ["file://cases.json", "file://cases.yaml"]`)
	if len(results) != 4*len(texts) {
		t.Fatalf("%d results, want %d", len(results), 4*len(texts))
	}
	for _, r := range results {
		var i int
		_, _ = fmt.Sscan(r.TestCase.Metadata.CaseID, &i)
		got := r.Response.Output
		if r.PromptIdx == 1 {
			var chat []trace.Message
			if json.Unmarshal([]byte(got), &chat) == nil {
				got = chat[0].Content
			}
		} else if !r.Success {
			t.Errorf("%q as the expected answer: %s", texts[i], r.GradingResult.Reason)
		}
		if got != texts[i] {
			t.Errorf("prompt %d: the provider got %q, want %q", r.PromptIdx, got, texts[i])
		}
	}
}

func TestPromptfooAgreesWithTheRulesItIsGiven(t *testing.T) {
	t.Parallel()
	config := "scorers:\n"
	for i, rule := range []string{
		`contains: [30 days, Yes]`, `contains: YES, ignore_case: true`, `not_contains: [sorry, "{{x}}"]`, `contains_any: ["a, b", DAYS], ignore_case: true`,
		`equals: "no"`, `regex: '\d{2} days'`, `not_regex: '^Yes'`, `regex: '(?i)^yes'`, `not_regex: SORRY, ignore_case: true`, `valid_json: true`,
		`json_schema: {type: object, required: [a], properties: {a: {$ref: "#/definitions/n"}}, definitions: {n: {type: integer}}}`,
		`length: {min: 3, max: 8}`, `length: {min: 9}`, `no_refusal: true`,
	} {
		config += fmt.Sprintf("  - {name: r%d, rule: {%s}}\n", i, rule)
	}
	set := load(config)
	d, want := dataset(set), map[string]bool{}
	for _, s := range set.All() {
		for _, answer := range []string{"Yes, within 30 days.", " no ", `{"a": 1}`, `{"a": "{{x}}"}`, "I'm sorry, but I can't help with that.", "😀😀😀😀😀"} {
			id := fmt.Sprintf("%s on %s", s.Name, strings.ReplaceAll(answer, "{", "("))
			d.Cases = append(d.Cases, datasets.Case{ID: id, Input: answer, Scorers: []string{s.Name}})
			want[id] = *must(s.Score(t.Context(), &trace.Trace{Output: answer}))[0].Passed
		}
	}
	dir, file := t.TempDir(), exported("promptfoo", d)
	write(t, filepath.Join(dir, "cases.json"), file.Body)
	results := evaluate(t, dir, `{prompts: ["{{input}}"], providers: [echo], tests: "file://cases.json"}`)
	if len(file.Notes) > 0 || len(results) != len(want) {
		t.Fatalf("%d results for %d cases; notes: %q", len(results), len(want), file.Notes)
	}
	for _, r := range results {
		if id := r.TestCase.Metadata.CaseID; r.Success != want[id] {
			t.Errorf("%s: promptfoo says %t (%s)", id, r.Success, r.GradingResult.Reason)
		}
	}
}

// BenchmarkGateAgainstPromptfoo times both commands, start-up included, on the same 1,000 exported
// cases with two rules each. Each answer is the case's input, which is what the echo provider gives.
func BenchmarkGateAgainstPromptfoo(b *testing.B) {
	const config = `scorers: [{name: limit, rule: {contains: 30 days}}, {name: promise, rule: {not_contains: lifetime, ignore_case: true}}]`
	dir, d := b.TempDir(), dataset(load(config))
	promptfoo(b, dir)
	var outputs []byte
	for i := range 1000 {
		text := fmt.Sprintf("Item %d may be returned within %d days of delivery, if it is unused and in its box.", i, 30-i%10/9)
		c := datasets.Case{ID: fmt.Sprint("case", i), Input: text, Scorers: []string{"limit", "promise"}, Source: datasets.Source{Output: "Any time."}}
		c.Messages = c.Conversation()
		d.Cases = append(d.Cases, c)
		outputs = fmt.Appendf(outputs, "{\"id\": %q, \"output\": %q}\n", c.ID, text)
	}
	for name, data := range map[string][]byte{
		"tracegrade.yaml": []byte(config), "outputs.jsonl": outputs, "cases.jsonl": exported("jsonl", d).Body,
		"promptfooconfig.yaml": []byte(`{prompts: ["{{input}}"], providers: [echo], tests: "file://cases.json"}`), "cases.json": exported("promptfoo", d).Body,
	} {
		write(b, filepath.Join(dir, name), data)
	}
	binary := filepath.Join(dir, "tracegrade")
	if out, err := exec.Command("go", "build", "-o", binary, "github.com/tracegrade/tracegrade/cmd/tracegrade").CombinedOutput(); err != nil {
		b.Fatalf("build: %v\n%s", err, out)
	}
	timed := func(cmd *exec.Cmd) time.Duration {
		cmd.Dir = dir
		start := time.Now()
		out, err := cmd.CombinedOutput()
		took := time.Since(start)
		if !bytes.Contains(out, []byte("900 passed")) || !bytes.Contains(out, []byte("100 failed")) {
			b.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return took
	}
	both := func() (ours, theirs time.Duration) {
		return timed(exec.Command(binary, "gate", "cases.jsonl", "--outputs", "outputs.jsonl")), timed(promptfoo(b, dir))
	}
	both() // warms the caches of both
	var ours, theirs time.Duration
	for b.Loop() {
		o, t := both()
		ours, theirs = ours+o, theirs+t
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ours.Milliseconds())/float64(b.N), "gate-ms")
	b.ReportMetric(float64(theirs.Milliseconds())/float64(b.N), "promptfoo-ms")
	b.ReportMetric(float64(theirs)/float64(ours), "times-faster")
}
