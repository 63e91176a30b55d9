package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// A Check finds faults that this package cannot, and returns them as FieldErrors with whole paths.
// It also runs on a config that has other faults, so that all are reported at once.
type Check func(*Config) error

// Load reads a file and those that it includes. The error is Faults unless the file could not be read.
func Load(path string, checks ...Check) (*Config, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the config: %w", err)
	}
	return Parse(path, data, checks...)
}

// Parse is Load for the content of the file called name.
func Parse(name string, data []byte, checks ...Check) (*Config, error) {
	c := Default()
	c.file, c.places = name, map[string]place{}
	d := &decoder{file: name, places: c.places}
	if body := d.parse(data); body != nil {
		d.decode(body, reflect.ValueOf(c).Elem(), "")
	} else if len(d.faults) > 0 {
		return nil, d.faults
	}
	unread := slices.Concat(d.faults, c.include(), c.readSchemas())
	c.applyDefaults()

	errs := []error{c.validate()}
	for _, check := range checks {
		errs = append(errs, check(c))
	}
	found := withoutFollowOns(c.locate(Within("", errors.Join(errs...))), unread)
	if err := append(unread, found...).sorted(); err != nil {
		return nil, err
	}
	return c, nil
}

// withoutFollowOns drops the faults that may only be the result of a setting that could not be read: those at
// or under it, and those about the mapping that holds it.
func withoutFollowOns(faults, unread Faults) Faults {
	settings, parents := map[string]bool{}, map[string]bool{}
	for _, f := range unread {
		settings[f.Path], parents[parent(f.Path)] = true, true
	}
	return slices.DeleteFunc(faults, func(f Fault) bool {
		for path := f.Path; path != ""; path = parent(path) {
			if settings[path] || parents[f.Path] {
				return true
			}
		}
		return false
	})
}

// Files lists the files that the config is made of. It matches the include patterns anew, so a
// caller that watches them notices a file that was added.
func (c *Config) Files() []string {
	if c.file == "" {
		return nil
	}
	files := []string{c.file}
	for _, pattern := range c.Include {
		matches, _ := c.glob(pattern) // Load has refused bad patterns
		files = append(files, matches...)
	}
	return append(files, c.schemaFiles...)
}

// beside resolves a path that is written in file.
func beside(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

var globSyntax = regexp.MustCompile(`[*?\[]`)

func (c *Config) glob(pattern string) ([]string, error) {
	if strings.Contains(pattern, "**") {
		return nil, errors.New("** is not supported; give a pattern for each depth, such as scorers/*/*.yaml")
	}
	matches, err := filepath.Glob(beside(globSyntax.ReplaceAllString(c.file, "[$0]"), pattern))
	return slices.DeleteFunc(matches, func(path string) bool {
		// Editors keep locks and backups in hidden files.
		hidden := filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.'
		return hidden || sameFile(path, c.file)
	}), err
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (c *Config) include() (faults Faults) {
	seen := map[string]bool{}
	for i, pattern := range c.Include {
		fail := func(err error) {
			faults = append(faults, c.locate(Within(fmt.Sprintf("include[%d]", i), err))...)
		}
		matches, err := c.glob(pattern)
		if err == nil && len(matches) == 0 {
			err = fmt.Errorf("no file matches %s", beside(c.file, pattern))
		}
		fail(err)
		for _, path := range matches {
			if seen[path] {
				continue
			}
			seen[path] = true
			if data, err := readFile(path); err != nil {
				fail(err)
			} else {
				faults = append(faults, c.includeScorers(path, data)...)
			}
		}
	}
	return faults
}

// includeScorers adds a file's one scorer, which is named after the file by default, or its list of them.
func (c *Config) includeScorers(path string, data []byte) Faults {
	d := &decoder{file: path, places: c.places}
	scorers := reflect.ValueOf(&c.Scorers).Elem()
	switch body := d.parse(data).(type) {
	case nil:
	case *ast.SequenceNode:
		d.decodeList(body, scorers, "scorers")
	default:
		d.decodeItem(body, scorers, "scorers")
		if s := &c.Scorers[len(c.Scorers)-1]; s.Name == "" {
			s.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		}
	}
	return d.faults
}

// readSchemas replaces each json_schema that names a file with that file's text.
func (c *Config) readSchemas() (faults Faults) {
	for i, s := range c.Scorers {
		if s.Rule == nil || s.Rule.JSONSchema == "" || strings.Contains(string(s.Rule.JSONSchema), "{") {
			continue
		}
		at := fmt.Sprintf("scorers[%d].rule.json_schema", i)
		path := beside(c.places[at].file, string(s.Rule.JSONSchema))
		data, err := readFile(path)
		text, textErr := toText(data)
		if err = errors.Join(err, textErr); err == nil && strings.TrimSpace(text) == "" {
			err = fmt.Errorf("%s is empty", path)
		}
		faults = append(faults, c.locate(Within(at, err))...)
		s.Rule.JSONSchema, c.schemaFiles = JSON(text), append(c.schemaFiles, path)
	}
	return faults
}
