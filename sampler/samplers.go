package sampler

import (
	"errors"
	"fmt"

	"github.com/tracegrade/tracegrade/internal/compiled"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace/price"
)

// Samplers returns a new sampler for each scorer that has a `sample`, by the scorer's name.
// The judges of a model have equal parts of its daily cap.
func Samplers(cfg *compiled.Config) (map[string]*risk.Sampler, error) {
	judges := map[string]int64{}
	for _, s := range cfg.Scorers {
		if s.Judge != nil {
			judges[s.Judge.Model]++
		}
	}
	scope := scorers.Scope(cfg.File)
	samplers := map[string]*risk.Sampler{}
	var errs []error
	for i, s := range cfg.Scorers {
		if s.Sample == nil {
			continue
		}
		opts := risk.Options{Scope: scope}
		if s.Judge != nil {
			model, n := cfg.Models[s.Judge.Model], judges[s.Judge.Model]
			opts.USDPerDay, opts.TokensPerDay = model.USDPerDay/float64(n), (model.TokensPerDay+n-1)/n
			opts.GuessUSD, _ = cfg.Prices.Cost(model.Model, price.Usage{Input: risk.GuessInputTokens, Output: risk.GuessOutputTokens})
		}
		var err error
		samplers[s.Name], err = risk.New(s.Name, *s.Sample, opts)
		errs = append(errs, config.Within(fmt.Sprintf("scorers[%d].sample", i), err))
	}
	if err := cfg.Locate("", errors.Join(errs...)); err != nil {
		return nil, err
	}
	return samplers, nil
}
