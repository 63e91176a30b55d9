// Package collector copies GenAI traces from the tables that an OpenTelemetry Collector writes.
//
// Those tables do not say when a row arrived, and a row's time stamp may be any time at all: a long
// run's root comes long after its start, and clocks are wrong. So no time is ever settled, as it
// is for a store.Cursor. Its tally is kept for every minute, and a minute is read again when it grows.
package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"

	"github.com/tracegrade/tracegrade/internal/wait"
)

// Options say which tables are read. Each is a variable such as TRACEGRADE_COLLECTOR_TRACES_TABLE.
type Options struct {
	// DSN is the Collector's ClickHouse. With none, Database is on the store's own server.
	DSN      string
	Database string
	// TracesTable and LogsTable default to otel_traces and otel_logs. LogsTable may be "none".
	TracesTable string `split_words:"true"`
	LogsTable   string `split_words:"true"`
	// Since is how much of what a table already holds is read when it is first seen. The default is a day.
	Since time.Duration
	// Interval is the pause between polls. The default is two seconds.
	Interval time.Duration
}

// Enabled reports whether a Collector's tables were named.
func (o Options) Enabled() bool { return o.DSN != "" || o.Database != "" }

// Poller reads one Collector database.
type Poller struct {
	opts   Options
	source *store.Collector
	own    *store.Store
	add    func(context.Context, []trace.Fragment) error
	log    *slog.Logger
	copied atomic.Uint64

	mu     sync.Mutex
	status Status
}

// Status says how polling goes.
type Status struct {
	// Copied is the spans and log records passed on since the Poller was made.
	Copied uint64 `json:"copied"`
	// CaughtUp is when the last poll that had no error began.
	CaughtUp time.Time `json:"caught_up,omitzero"`
	// Error is the last poll's.
	Error string `json:"error,omitempty"`
}

// New makes no call. Progress is kept in own, and add must store fragments durably.
func New(opts Options, own *store.Store, add func(context.Context, []trace.Fragment) error, log *slog.Logger) (*Poller, error) {
	if opts.Since < 0 || opts.Interval < 0 {
		return nil, errors.New("TRACEGRADE_COLLECTOR_SINCE and TRACEGRADE_COLLECTOR_INTERVAL cannot be negative")
	}
	opts.TracesTable, opts.LogsTable = cmp.Or(opts.TracesTable, "otel_traces"), cmp.Or(opts.LogsTable, "otel_logs")
	opts.Since, opts.Interval = cmp.Or(opts.Since, 24*time.Hour), cmp.Or(opts.Interval, 2*time.Second)
	source, err := own.OpenCollector(opts.DSN, opts.Database)
	if err != nil {
		return nil, fmt.Errorf("TRACEGRADE_COLLECTOR_DSN: %w", err)
	}
	return &Poller{opts: opts, source: source, own: own, add: add, log: log}, nil
}

// Close ends the connection to the Collector's ClickHouse.
func (p *Poller) Close() error { return p.source.Close() }

// Status is safe to call while Run runs.
func (p *Poller) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.status
	status.Copied = p.copied.Load()
	return status
}

// Run polls until ctx ends, from where any earlier Run on the same store stopped. It logs errors and
// tries again. One process should run it at a time; two would only copy rows twice, which is harmless.
func (p *Poller) Run(ctx context.Context) {
	tables := p.tables()
	for {
		began := time.Now()
		err := poll(ctx, tables)
		if ctx.Err() != nil {
			return
		}
		p.report(began, err)

		// A table that is slow to count, such as one partitioned otherwise, is not kept busy.
		pause := p.opts.Interval
		for _, t := range tables {
			pause = max(pause, 10*t.countingTook)
		}
		if wait.Sleep(ctx, min(pause, max(p.opts.Interval, time.Minute))) != nil {
			return
		}
	}
}

// tables puts logs first, so that a trace's content is there by the time its root is.
func (p *Poller) tables() []*table {
	var tables []*table
	if p.opts.LogsTable != "none" {
		tables = append(tables, &table{poller: p, source: p.source.Table(p.opts.LogsTable, true), logs: true})
	}
	return append(tables, &table{poller: p, source: p.source.Table(p.opts.TracesTable, false)})
}

func poll(ctx context.Context, tables []*table) error {
	var errs []error
	for _, t := range tables {
		// A Collector with no logs pipeline makes no table for them.
		if err := t.poll(ctx); err != nil && (!t.logs || !errors.Is(err, store.ErrNoTable)) {
			errs = append(errs, fmt.Errorf("read %s: %w", t.source, err))
		}
	}
	return errors.Join(errs...)
}

func (p *Poller) report(began time.Time, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		if p.status.CaughtUp.IsZero() || p.status.Error != "" {
			p.log.Info("following the Collector's tables", "copied", p.copied.Load())
		}
		p.status = Status{CaughtUp: began}
	case err.Error() != p.status.Error:
		p.status.Error = err.Error()
		p.log.Error("cannot follow the Collector's tables; trying again", "error", err)
	}
}
