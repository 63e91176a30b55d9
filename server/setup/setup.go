// Package setup loads a config and has every part of the product check its section, so that
// `check` accepts exactly what `serve` does.
package setup

import (
	"errors"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/compiled"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/scorers"
)

// Options is what a service adds to a config. The zero value suits a command that runs alone.
type Options struct {
	Judge judge.Deps
	// RedactionKey becomes config.Privacy.Key.
	RedactionKey string
}

// Load builds the scorers of a file, or of Builtin where path is empty. The error is config.Faults,
// with every fault, unless the file could not be read.
func Load(path string, opts Options) (*scorers.Set, error) {
	if path == "" {
		return Parse("built-in config", []byte(Builtin), opts)
	}
	l := loader{opts: opts}
	if _, err := config.Load(path, l.check); err != nil {
		return nil, err
	}
	return l.set, nil
}

// Parse is Load for the content of the file called name.
func Parse(name string, data []byte, opts Options) (*scorers.Set, error) {
	l := loader{opts: opts}
	if _, err := config.Parse(name, data, l.check); err != nil {
		return nil, err
	}
	return l.set, nil
}

type loader struct {
	opts Options
	set  *scorers.Set
}

func (l *loader) check(cfg *config.Config) (err error) {
	cfg.Privacy.Key = l.opts.RedactionKey
	l.set, err = scorers.Build(cfg, scorers.Deps{Judge: l.opts.Judge})
	shared, _ := compiled.New(cfg) // Build has named its faults
	_, samplersErr := sampler.Samplers(shared)
	_, datasetsErr := datasets.Build(cfg)
	return errors.Join(err, samplersErr, cfg.CheckAlerts(), datasetsErr)
}
