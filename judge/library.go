package judge

import (
	"embed"
	"fmt"
	"maps"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/suggest"
)

//go:embed library/*.yaml
var library embed.FS

// Library lists the rubrics that `use` can name.
func Library() []string {
	files, _ := library.ReadDir("library") // embedded, so it is there
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = strings.TrimSuffix(f.Name(), ".yaml")
	}
	return names
}

// withLibrary lays a judge's settings over the rubric that it uses. Its rubric is added to the
// library's, and its inputs replace those of the same name.
func withLibrary(cfg config.Judge) (config.Judge, error) {
	if cfg.Use == "" {
		return cfg, nil
	}
	data, err := library.ReadFile("library/" + cfg.Use + ".yaml")
	if err != nil {
		return cfg, config.Fieldf("use", "the library has no rubric %q%s", cfg.Use, suggest.Hint(cfg.Use, Library()))
	}
	if cfg.Choices != nil || cfg.Scale != nil || cfg.Criteria != nil {
		return cfg, config.Fieldf("use", "a library rubric brings its own choices; leave out choices, scale and criteria, or write a rubric of your own")
	}
	var base config.Judge
	if err := yaml.UnmarshalWithOptions(data, &base, yaml.Strict()); err != nil {
		return cfg, fmt.Errorf("read the library rubric %s: %w", cfg.Use, err)
	}

	// The library's examples say nothing about a rubric that was changed.
	if cfg.Examples != nil || cfg.Rubric != "" || cfg.Inputs != nil {
		base.Examples = cfg.Examples
	}
	if cfg.Rubric != "" {
		base.Rubric += "\nFor this application:\n" + cfg.Rubric
	}
	for key := range cfg.Inputs {
		name := strings.TrimSuffix(key, "?")
		delete(base.Inputs, name)
		delete(base.Inputs, name+"?")
	}
	maps.Copy(base.Inputs, cfg.Inputs)
	base.Model, base.Shots = cfg.Model, cfg.Shots
	return base, nil
}
