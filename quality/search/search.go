// Package search finds traces by their facts and scores, and explains what each scorer made of them.
package search

import (
	"context"

	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// Finder is safe for concurrent use.
type Finder struct {
	Store   *store.Store
	Scorers func() *scorers.Set // as the config now stands
	Sampler *sampler.Stage
}

// checkScorer refuses a mistyped name in a filter, which would read as "nothing failed". A scorer
// that was taken out of the config is known for as long as it has scores.
func (f *Finder) checkScorer(ctx context.Context, name string) error {
	_, unknown := f.Scorers().Named(name)
	if name == "" || unknown == nil {
		return nil
	}
	if stored, err := f.Store.HasScores(ctx, name); stored || err != nil {
		return err
	}
	return unknown
}
