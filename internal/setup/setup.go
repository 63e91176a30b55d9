// Package setup loads a config and has every part of the product check its section, so that
// `check` accepts exactly what `serve` does.
package setup

import (
	"errors"
	"fmt"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace/price"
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
	_, samplersErr := Samplers(cfg)
	_, datasetsErr := datasets.Build(cfg)
	return errors.Join(err, samplersErr, cfg.CheckAlerts(), datasetsErr)
}

// Samplers returns a new sampler for each scorer that has a `sample`, by the scorer's name.
// The judges of a model have equal parts of its daily cap.
func Samplers(cfg *config.Config) (map[string]*sampler.Sampler, error) {
	judges := map[string]int64{}
	for _, s := range cfg.Scorers {
		if s.Judge != nil {
			judges[s.Judge.Model]++
		}
	}
	prices, scope := scorers.Prices(cfg), scorers.Scope(cfg)
	samplers := map[string]*sampler.Sampler{}
	var errs []error
	for i, s := range cfg.Scorers {
		if s.Sample == nil {
			continue
		}
		opts := sampler.Options{Scope: scope}
		if s.Judge != nil {
			model, n := cfg.Models[s.Judge.Model], judges[s.Judge.Model]
			opts.USDPerDay, opts.TokensPerDay = model.USDPerDay/float64(n), (model.TokensPerDay+n-1)/n
			opts.GuessUSD, _ = prices.Cost(model.Model, price.Usage{Input: sampler.GuessInputTokens, Output: sampler.GuessOutputTokens})
		}
		var err error
		samplers[s.Name], err = sampler.New(s.Name, *s.Sample, opts)
		errs = append(errs, config.Within(fmt.Sprintf("scorers[%d].sample", i), err))
	}
	if err := cfg.Locate("", errors.Join(errs...)); err != nil {
		return nil, err
	}
	return samplers, nil
}
