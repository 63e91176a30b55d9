package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

type place struct {
	file string
	line int
}

// Fault is one thing wrong with a config. Line is zero where it concerns a whole file.
type Fault struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Path    string `json:"path"`
	Message string `json:"message"`
}

func (f Fault) String() string {
	where := f.File
	if f.Line > 0 {
		where = fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	return strings.Join(slices.DeleteFunc([]string{where, f.Path, f.Message}, func(s string) bool { return s == "" }), ": ")
}

// Faults is the error for a config that was read and is wrong. It has a line for each fault.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

func (fs Faults) sorted() error {
	if len(fs) == 0 {
		return nil
	}
	slices.SortStableFunc(fs, func(a, b Fault) int { return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line) })
	return slices.Compact(fs)
}

// Locate turns the FieldErrors in err, whose paths start at prefix, into Faults with file and line.
func (c *Config) Locate(prefix string, err error) error {
	return c.locate(Within(prefix, err)).sorted()
}

func (c *Config) locate(err error) Faults {
	switch e := err.(type) { //nolint:errorlint // Within leaves nothing else
	case Faults:
		return e
	case *FieldError:
		at := place{file: c.file}
		for path := e.Path; path != ""; path = parent(path) {
			if p, ok := c.places[path]; ok {
				at = p
				break
			}
		}
		return Faults{{at.file, at.line, e.Path, e.Err.Error()}}
	case interface{ Unwrap() []error }:
		var all Faults
		for _, branch := range e.Unwrap() {
			all = append(all, c.locate(branch)...)
		}
		return all
	}
	return nil
}

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }
