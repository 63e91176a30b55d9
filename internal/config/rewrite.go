package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
)

// Rewrite is a config file before and after an edit.
type Rewrite struct {
	File, Before, After string
}

// WithRubric edits the file that defines a judge, giving it a rubric and adding shots. It writes nothing.
// It changes as few lines as the file's style allows, and returns false if no edit reads back as meant.
func (c *Config) WithRubric(scorer, rubric string, shots []Shot) (Rewrite, bool) {
	at := fmt.Sprintf("scorers[%d]", slices.IndexFunc(c.Scorers, func(s Scorer) bool { return s.Name == scorer }))
	file := c.places[at].file
	data, err := readFile(file)
	want := c.scorersIn(file, data)
	i := slices.IndexFunc(want, func(s Scorer) bool { return s.Name == scorer && s.Judge != nil })
	if err != nil || i < 0 {
		return Rewrite{}, false
	}
	j := *want[i].Judge
	j.Rubric, j.Shots = rubric, slices.Concat(j.Shots, shots)
	want[i].Judge = &j

	line := func(path string) int { return c.places[at+path].line }
	keys := []blockEdit{{line(".judge.rubric"), line(".judge"), Judge{Rubric: rubric}}}
	if len(shots) > 0 {
		keys = append(keys, blockEdit{line(".judge.shots"), line(".judge"), Judge{Shots: j.Shots}})
	}
	for _, edits := range [][]blockEdit{keys, {{line: line(".judge"), value: Scorer{Judge: &j}}}, {{line: line(""), value: want[i : i+1]}}} {
		if after := applyEdits(string(data), edits); reflect.DeepEqual(c.scorersIn(file, []byte(after)), want) {
			return Rewrite{file, string(data), after}, true
		}
	}
	return Rewrite{}, false
}

// scorersIn returns the scorers that one of the config's files holds, as written, or nil if it has a fault.
func (c *Config) scorersIn(file string, data []byte) []Scorer {
	read := &Config{places: map[string]place{}}
	d := &decoder{file: file, places: read.places}
	if file != c.file {
		d.faults = read.includeScorers(file, data)
	} else if body := d.parse(data); body != nil {
		d.decode(body, reflect.ValueOf(read).Elem(), "")
	}
	if len(d.faults) > 0 {
		return nil
	}
	return read.Scorers
}

// blockEdit puts value's YAML in place of the entry that starts on a line, counted from 1. With no such
// line, it goes at the end of the entry that starts on the line parent.
type blockEdit struct {
	line, parent int
	value        any
}

// Block writes settings as YAML, leaving out those that are not set.
func Block(value any) string {
	text, _ := yaml.MarshalWithOptions(value, yaml.OmitZero(), yaml.IndentSequence(true), yaml.UseLiteralStyleIfMultiline(true)) // settings always encode
	return string(text)
}

// lead is what stands before a key on its line.
var lead = regexp.MustCompile(`^\x{feff}? *(- +)?`)

func applyEdits(text string, edits []blockEdit) string {
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	lines := strings.Split(text, newline)
	edited := make([][]string, len(lines)) // what each line becomes
	for i, line := range lines {
		edited[i] = []string{line}
	}
	for _, e := range edits {
		first := max(e.line, 0) - 1
		if e.line == 0 {
			first = e.parent - 1
		}
		if first < 0 || first+1 > len(lines) {
			return ""
		}
		block := strings.Split(strings.TrimRight(Block(e.value), "\n"), "\n")
		prefix := lead.FindString(lines[first])
		if reflect.TypeOf(e.value).Kind() == reflect.Slice { // an item, which brings its own dash
			prefix = prefix[:indentOf(lines[first])]
			for i := range block {
				block[i] = strings.TrimPrefix(block[i], "  ")
			}
		}
		indent := len(strings.TrimPrefix(prefix, "\ufeff"))
		last := entryEnd(lines, first, indent, !strings.HasPrefix(block[0], "- "))
		if e.line == 0 {
			inner := slices.IndexFunc(lines[first+1:last+1], func(line string) bool { return !isFiller(line) })
			if inner < 0 {
				return ""
			}
			indent = indentOf(lines[first+1+inner])
			edited[last] = append(edited[last], indented(block, strings.Repeat(" ", indent), indent)...)
			continue
		}
		for i := first; i <= last; i++ {
			edited[i] = edited[i][1:]
		}
		edited[first] = append(indented(block, prefix, indent), edited[first]...)
	}
	return strings.Join(slices.Concat(edited...), newline)
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isFiller(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// entryEnd returns the last line of the entry that starts on a line. A key's list may be indented no further than it.
func entryEnd(lines []string, first, indent int, isKey bool) (last int) {
	last = first
	for i := first + 1; i < len(lines); i++ {
		switch line := lines[i]; {
		case strings.TrimSpace(line) != "" && indentOf(line) > indent, isKey && indentOf(line) == indent && strings.HasPrefix(line[indent:], "- "):
			last = i
		case !isFiller(line):
			return last
		}
	}
	return last
}

func indented(block []string, firstPrefix string, indent int) []string {
	for i, line := range block {
		switch {
		case i == 0:
			block[i] = firstPrefix + line
		case strings.TrimSpace(line) == "":
			block[i] = ""
		default:
			block[i] = strings.Repeat(" ", indent) + line
		}
	}
	return block
}
