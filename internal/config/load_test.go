package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaults(t *testing.T) {
	c := mustParse(t, `
traces: {retention: 1d12h}
models:
  default: {model: m}
  capped: {model: m, usd_per_day: 5}
scorers:
  - {name: rule, rule: {contains: [007, a	b]}}
  - {name: bare, judge: {rubric: r}}
  - {name: by, judge: {rubric: r}, sample: {by: trace.agent}}
  - {name: capped, judge: {rubric: r, model: capped}, sample: {by: trace.agent}}
`)
	if c.Traces.Quiet != Duration(10*time.Second) || c.Traces.Retention != Duration(36*time.Hour) || !*c.Privacy.Redact {
		t.Errorf("got %+v and %+v", c.Traces, c.Privacy)
	}
	if s := c.Scorers[0]; s.Sample != nil || *s.Pass != 0.5 || s.Level != "trace" || fmt.Sprint(s.Rule.Contains) != "[007 a\tb]" {
		t.Errorf("the rule is %+v", s)
	}
	for i, want := range []float64{DefaultPerHour, DefaultPerHour, 0} {
		if s := c.Scorers[i+1]; s.Sample.PerHour != want {
			t.Errorf("%s: per_hour is %v, want %v", s.Name, s.Sample.PerHour, want)
		}
	}
}

func TestEveryFaultIsReportedOnce(t *testing.T) {
	_, err := Parse("c.yaml", []byte(`traces: {quiet: 10}
privacy: {store: redact}
models:
  main: {model: m, usd_per_day: 0}
scorers:
  - name: a
    rul: {expr: "true"}
  - name: a
    when:
    judge: {model: mian, rubric: r}
    sample: {rate: 10%}
  - name: c
    when: [a]
    rule: {contains: a, b}
    pass: 1
    pass: 1
`), func(*Config) error { return Within("scorers[1].judge", Fieldf("inputs.x", "from a check")) })
	want := `c.yaml:1: traces.quiet: "10" is not a duration; write it like 500ms, 10s, 5m, 2h or 30d
c.yaml:2: privacy.store: unknown value "redact"; did you mean "redacted"?
c.yaml:4: models.main.usd_per_day: must be above zero; leave it out for no cap
c.yaml:7: scorers[0].rul: unknown key; did you mean "rule"?
c.yaml:8: scorers[1].name: "a" is already the name of the scorer at c.yaml:6
c.yaml:9: scorers[1].when: the value is missing; a text that starts with # or is null needs quotes
c.yaml:10: scorers[1].judge.model: there is no model "mian" under models; did you mean "main"?
c.yaml:10: scorers[1].judge.inputs.x: from a check
c.yaml:11: scorers[1].sample.rate: "10%" is not a number; write it like 0.1 or 20000, with no unit, % or comma
c.yaml:13: scorers[2].when: expected a single value; a text that starts with [ or {, or holds ": ", needs quotes
c.yaml:14: scorers[2].rule.b: unknown key; between braces, a colon needs a space after it and a text with a comma needs quotes
c.yaml:16: scorers[2].pass: the key is already set on line 15`
	if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" {
		t.Error(diff)
	}
}

func TestRefusedFiles(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for text, want := range map[string]string{
		"scorers:\n\t- name: a":                             "c.yaml:2: not valid YAML",
		"traces: {}\n---\nscorers: []":                      "c.yaml:3: a second YAML document",
		"scorers:\n- when: !trace.error\n  name: a":         "c.yaml:2: scorers[0].when: a value that starts with ! needs quotes",
		"scorers:\n  name: a":                               "expected a list",
		"scorers: [{name: a, rule: no_refusl}]":             `did you mean "no_refusal"?`,
		"scorers: &s [{name: a, examples: *s}]":             "no anchor &s",
		"\n# caf\xe9":                                       "line 2 is not UTF-8",
		"include: [none/*.yaml]":                            "c.yaml:1: include[0]: no file matches",
		"include: " + strings.Repeat("[", 100_000):          "nested more than 64",
		strings.Repeat("- ", 100_000):                       "nested more than 64",
		strings.Repeat("#", 2<<20):                          "larger than 1 MiB",
		bomb + "scorers: [{rule: {json_schema: *a11}}]":     "more than 200000 values",
		"scorers: [{name: a, rule: {json_schema: x.json}}]": "x.json: no such file",
	} {
		_, err := Parse("c.yaml", []byte(text))
		if _, ok := errors.AsType[Faults](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %.300v, want %s", text, err, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	text := "models:\n  a: &m {model: m, concurrency: 2}\n  default:\n    <<: *m\n    concurrency: 3\n" +
		"scorers:\n  - name: a\n    judge:\n      rubric: >\n        杭州\n        é\n"
	want := mustParse(t, text)
	if m := want.Models["default"]; m.Model != "m" || m.Concurrency != 3 || want.Scorers[0].Judge.Rubric != "杭州 é\n" {
		t.Fatalf("got %+v and %q", m, want.Scorers[0].Judge.Rubric)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{"\uFEFF" + text, utf16, strings.ReplaceAll(text, "\n", "\r\n"), "# title\n---\n" + text} {
		if diff := cmp.Diff(want, mustParse(t, saved), cmpopts.IgnoreUnexported(Config{})); diff != "" {
			t.Errorf("%.20q: %s", saved, diff)
		}
	}
}

func TestInclude(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "[work]")
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	main := write("main.yaml", `include: ["*.yaml", scorers/*.yaml]`)
	write("more.yaml", "- {name: a, rule: {json_schema: {type: object, required: [id]}}}")
	write("scorers/shape.yaml", "rule: {json_schema: shape.json}")
	write("scorers/shape.json", `{"type": "array"}`)
	c, err := Load(main)
	if err != nil {
		t.Fatal(err)
	}
	if s := c.Scorers; len(s) != 2 || s[0].Rule.JSONSchema != `{"required":["id"],"type":"object"}` ||
		s[1].Name != "shape" || s[1].Rule.JSONSchema != `{"type": "array"}` {
		t.Errorf("got %+v", s)
	}
	added := write("scorers/new.yaml", "\nrule: {nope: 1}")
	if files := c.Files(); len(files) != 5 {
		t.Errorf("the files are %v", files)
	}
	if _, err := Load(main); err == nil || !strings.HasPrefix(err.Error(), added+":2: ") {
		t.Errorf("a fault in an included file: %v", err)
	}
}

func TestDuration(t *testing.T) {
	for _, text := range []string{"30d", "10m", "2h", "1m30s", "500ms", "0s"} {
		if d, err := ParseDuration(text); err != nil || Duration(d).String() != text {
			t.Errorf("%s reads as %v, %v", text, Duration(d), err)
		}
	}
	for _, text := range []string{"", "d", "10", "-1d", "-5s", "1d-1h", "30 days", "NaNd", "999999d"} {
		if d, err := ParseDuration(text); err == nil {
			t.Errorf("%q reads as %v", text, d)
		}
	}
}
