// Package app holds the queries and commands that the API and the console share.
package app

import (
	"context"
	"log/slog"

	"github.com/tracegrade/tracegrade/internal/pipeline"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// App is safe for concurrent use.
type App struct {
	Store *store.Store
	Log   *slog.Logger
	// Pipeline reaches the queue, and the work that the sampler role does.
	Pipeline *pipeline.Pipeline
	// ConfigError says why the config file is not the one in force, and is nil while it is.
	ConfigError func() error
	// Scorers returns the set in force, which changes when the config is reloaded.
	Scorers func() *scorers.Set
	// Ingest stores fragments as if they had come by OTLP.
	Ingest func(context.Context, []trace.Fragment) error
	// Lock waits for a mutex that all processes share.
	Lock func(ctx context.Context, name string) (unlock func(), err error)
}
