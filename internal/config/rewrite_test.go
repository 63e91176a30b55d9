package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARubricIsRewrittenInPlace(t *testing.T) {
	const head, tail = "models: {default: {model: m}} # one\n", "  # two\n  - {name: other, rule: {expr: \"true\"}}\n"
	const block = head + "scorers:\n  - name: it\n    judge:\n      rubric: |\n        Old.\n\n        # no comment\n      choices: {good: 1, bad: 0} # three\n    pass: 1\n" + tail
	for name, files := range map[string][2]string{
		"a block":          {block},
		"CRLF and a BOM":   {"\ufeff" + strings.ReplaceAll(block, "\n", "\r\n")},
		"no rubric yet":    {head + "scorers:\n  - name: it\n    judge:\n      use: safety # three\n" + tail},
		"shots already":    {head + "scorers:\n  - name: it\n    judge:\n      shots:\n      - {inputs: {a: b}, reasoning: r, choice: bad}\n      rubric: Old.\n" + tail},
		"a flow judge":     {head + "scorers:\n  - judge: {use: safety}\n    name: it # three\n" + tail},
		"a flow scorer":    {head + "scorers:\n  - {name: it, judge: {rubric: Old., scale: {1: a, 2: b}}, sample: {rate: 0.1}}\n" + tail},
		"an included file": {head + "include: [it.yaml]\n", "# one\njudge:\n  rubric: Old.\n# two"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write := func(path, text string) {
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			load := func() *Config {
				c, err := Load(filepath.Join(dir, "main.yaml"))
				if err != nil {
					t.Fatal(err)
				}
				return c
			}
			write(filepath.Join(dir, "main.yaml"), files[0])
			write(filepath.Join(dir, "it.yaml"), files[1])
			const rubric = "New: \"yes\" # really\n\n  - indented\n"
			before := load()
			edit, ok := before.WithRubric("it", rubric, []Shot{{Inputs: map[string]string{"record": "user: hi\nassistant: no"}, Reasoning: "Curt: bad.", Choice: "no"}})
			if !ok {
				t.Fatal("there is no edit")
			}
			write(edit.File, edit.After)
			if j := load().Scorers[0].Judge; j.Rubric != rubric || len(j.Shots) != len(before.Scorers[0].Judge.Shots)+1 {
				t.Errorf("the file became\n%s", edit.After)
			}
			for _, comment := range []string{"# one", "# two", "# three"} {
				if strings.Contains(edit.Before, comment) != strings.Contains(edit.After, comment) {
					t.Errorf("%s was lost:\n%s", comment, edit.After)
				}
			}
		})
	}
}
