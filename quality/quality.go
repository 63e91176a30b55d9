// Package quality says what scores add up to: failure rates, run metrics, and how far people's labels bear them out.
package quality

import (
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// Reporter is safe for concurrent use.
type Reporter struct {
	Store   *store.Store
	Scorers func() *scorers.Set // as the config now stands
}
