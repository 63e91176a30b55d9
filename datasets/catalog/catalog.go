// Package catalog keeps datasets in the store: it promotes failures into them, and lists, edits and exports their cases.
package catalog

import (
	"context"

	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	Store   *store.Store
	Scorers func() *scorers.Set // as the config now stands
	Traces  *search.Finder
	// Lock waits for a mutex that all processes share.
	Lock func(ctx context.Context, name string) (unlock func(), err error)
}
