package export

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/datasets"
)

type promptfooTest struct {
	Description string `json:"description"`
	Vars        struct {
		Input    string `json:"input"`
		Messages string `json:"messages"` // JSON, which a chat provider takes as its prompt
		Context  string `json:"context"`
		Expected string `json:"expected,omitempty"`
	} `json:"vars"`
	Assert   []Assertion `json:"assert"`
	Metadata struct {
		metadata
		NotTranslated []string `json:"not_translated,omitempty"`
	} `json:"metadata"`
}

// promptfoo writes JSON, which is also YAML, so the file may be given either name.
func promptfoo(w *Writer, c *datasets.Case) []byte {
	t := promptfooTest{Description: c.ID, Assert: assertions(c, w.checks)}
	t.Vars.Input, t.Vars.Expected = inert(c.Input), inert(c.Expected)
	t.Vars.Messages, t.Vars.Context = inert(string(datasets.Encode(chat(c)))), inert(strings.Join(c.Contexts(), "\n\n"))
	m := metadataOf(c)
	m.FailedOutput, m.Reasons, m.Tags = inert(m.FailedOutput), inertAll(m.Reasons), inertAll(m.Tags)
	m.Expect = datasets.Expect{DraftedBy: inert(c.Expect.DraftedBy)} // the sentence is an assertion, and calls cannot be checked
	t.Metadata.metadata = m
	for _, name := range c.Scorers {
		if name != datasets.ExpectedScorer && len(w.checks[name].Assertions) == 0 {
			w.notes[fmt.Sprintf("scorer %s has no promptfoo assertion: %s", name, w.checks[name].Why)] = true
			t.Metadata.NotTranslated = append(t.Metadata.NotTranslated, name)
		}
	}
	w.tallyIf(len(t.Assert) == 0, "have no assertion, and promptfoo passes them whatever the answer")
	return yamlSafe(datasets.Encode(t))
}

func assertions(c *datasets.Case, checks Checks) []Assertion {
	var all []Assertion
	for _, name := range c.Scorers {
		all = append(all, checks[name].Assertions...)
	}
	if c.Expect.Sentence != "" {
		rubric := inert(c.Expect.Sentence) + "\n\nThe conversation before the answer:\n{{messages}}"
		all = append(all, Assertion{Type: "llm-rubric", Value: rubric, Metric: datasets.SentenceCheck})
	}
	if c.Expected != "" {
		all = append(all, Assertion{Type: "icontains", Value: inert(c.Expected), Metric: datasets.ExpectedScorer})
	}
	return all
}

// inert returns a template that promptfoo renders as exactly s. promptfoo takes every value for a
// Nunjucks template that can read the environment, and opens or runs one that starts like a path.
func inert(s string) string {
	isTemplate := slices.ContainsFunc([]string{"{{", "{%", "{#", "#}"}, func(tag string) bool { return strings.Contains(s, tag) })
	if !isTemplate && !strings.HasPrefix(s, "file://") && !strings.HasPrefix(s, "package:") {
		return s
	}
	// The empty expressions at the ends hide a path, and keep a last line end from being cut.
	return "{{ '' }}" + literalBraces.Replace(s) + "{{ '' }}"
}

var literalBraces = strings.NewReplacer("{", "{{ '{' }}", "#}", "#{{ '}' }}")

func inertAll(texts []string) []string {
	var out []string
	for _, s := range texts {
		out = append(out, inert(s))
	}
	return out
}

// yamlSafe escapes the characters that JSON takes as they are and YAML does not.
func yamlSafe(json []byte) []byte {
	notYAML := func(r rune) bool {
		return r >= 0x7F && (r <= 0x9F || strings.ContainsRune("\u2028\u2029\ufeff\ufffe\uffff", r))
	}
	out := make([]byte, 0, len(json))
	for {
		i := bytes.IndexFunc(json, notYAML)
		if i < 0 {
			return append(out, json...)
		}
		r, size := utf8.DecodeRune(json[i:])
		out, json = fmt.Appendf(append(out, json[:i]...), `\u%04x`, r), json[i+size:]
	}
}
