package datasets_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tracegrade/tracegrade/datasets"
)

func read(t *testing.T, content string) ([]datasets.Case, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cases.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return datasets.ReadFile(path)
}

func TestCasesAsPeopleSaveThem(t *testing.T) {
	const plain = `{"id": "a", "input": "杭州", "scorers": ["x"]}` + "\n" + `{"id": "b", "messages": [{"role": "user", "content": "é"}]}` + "\n"
	want, err := read(t, plain)
	if err != nil || len(want) != 2 || want[0].Messages[0].Content != "杭州" || want[1].Input != "é" {
		t.Fatalf("read %+v, %v", want, err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, content := range map[string]string{
		"BOM": "\ufeff" + plain, "UTF-16": utf16, "CRLF and empty lines": "\r\n" + strings.ReplaceAll(plain, "\n", "\r\n \r\n"),
		"indented": strings.ReplaceAll(plain, ", ", ",\n  "), "a list": "[" + strings.Replace(plain, "\n", ",\n", 1) + "]\n", "no last line end": strings.TrimSpace(plain),
	} {
		got, err := read(t, content)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestAHandWrittenCaseLosesNothing(t *testing.T) {
	cases, err := read(t, `{"id": 7, "input": "6 x 7?", "expected": 42.0, "source": {"tool_results": {"times": 42}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"id":"7"`, `"expected":"42.0"`, `"tool_results":{"times":42}`} {
		if got := string(datasets.Encode(cases[0])); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestBadCasesAreRefusedByLine(t *testing.T) {
	for line, want := range map[string]string{
		`{"id": "b", "input": "x", "expcted": "y"}`:                  `did you mean "expected"`,
		`{"id": "b", "Input": "x"}`:                                  `did you mean "input"`,
		`{"id": "b", "input": "x", "scorers": "y"}`:                  "scorers cannot be",
		`{"id": "b", "input": "x", "input": "y"}`:                    "duplicate",
		`{"id": "b", "messages": [{"role": "User", "content":"x"}]}`: `"User"`,
		`{"id": true, "input": "x"}`:                                 "id cannot be true",
		`{"tools": [{"function": {"name": "f"}}]}`:                   `a tool has no "name"`,
		`{"messages": [{"role": "assistant", "tool_calls": [{}]}]}`:  `a tool call has no "name"`,
		`{"documents": [{"text": "x"}]}`:                             `no "content"`,
		`{"id": "a", "input": "x"}`:                                  "an earlier case",
		`{"input": "x"}`:                                             `no "id"`,
		`{"id": "b"}`:                                                `no "input"`,
		`{"id": "b", "input": "cut`:                                  "not valid JSON",
		"{\"id\": \"b\", \"input\": \"caf\xe9\"}":                    "UTF-8",
		`[{"id": "b", "input": "x"}]`:                                "one JSON object",
		`{"metadata": {"a": ` + strings.Repeat("[", 1e6):             "depth",
	} {
		_, err := read(t, `{"id": "a", "input": "x"}`+"\n\n"+line)
		if err == nil || !strings.Contains(err.Error(), "cases.jsonl:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %.200v, want %q on line 3", line, err, want)
		}
	}
}
