package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
)

const (
	quiet        = time.Second
	tracesConfig = "traces: {quiet: 1s}\n"
	ruleCount    = 5
	rulesConfig  = tracesConfig + `scorers:
  - {name: tools_ok, rule: {expr: trace.tool_errors == 0}}
  - {name: no_loop, rule: {no_retry_loop: true}}
  - {name: arguments_ok, rule: {valid_tool_arguments: true}}
  - {name: no_pii, rule: {no_pii: true}}
  - {name: no_refusal, rule: {no_refusal: true}}
`
)

// result is one contender's run on one workload.
type result struct {
	perSecond float64 // traces
	peakMB    float64
}

// timed runs work and logs what the processes spent on it. idle is waiting that is not counted.
func timed(name string, w workload, idle time.Duration, work func() error, processes ...*process) (result, error) {
	total := func() (sum usage, err error) {
		for i, p := range processes {
			u, usageErr := p.usage()
			if i > 0 { // an engine that is not the first one's child
				u.own, u.children = 0, u.cpu()
			}
			sum.own, sum.children, sum.peakMB, err = sum.own+u.own, sum.children+u.children, sum.peakMB+u.peakMB, errors.Join(err, usageErr)
		}
		return sum, err
	}
	before, beforeErr := total()
	began := time.Now()
	if err := work(); err != nil {
		return result{}, processes[0].explain(err)
	}
	r := result{perSecond: float64(w.traces) / (time.Since(began) - idle).Seconds()}
	after, afterErr := total()
	r.peakMB = after.peakMB
	each := func(d time.Duration) int64 { return d.Microseconds() / int64(w.traces) }
	log.Printf("  %-9s %6.0f traces/s; CPU a trace %d µs + engine %d µs; peak %.0f MB",
		name, r.perSecond, each(after.own-before.own), each(after.children-before.children), r.peakMB)
	return r, errors.Join(beforeErr, afterErr)
}

// onEmptyStore calls measure with a new service, and removes its data afterwards.
func onEmptyStore[T any](ctx context.Context, l lab, opts serveOptions, measure func(*server) (T, error)) (measured T, err error) {
	opts.dataDir = l.path("empty")
	defer os.RemoveAll(opts.dataDir)
	s, err := l.serve(ctx, opts)
	if err != nil {
		return measured, err
	}
	defer s.stop()
	return measure(s)
}

func (l lab) measureCollector(ctx context.Context, w workload) (result, error) {
	defer os.RemoveAll(l.path("empty"))
	engine, err := l.engine(ctx, l.path("empty"))
	if err != nil {
		return result{}, err
	}
	defer engine.stop()
	collector, url, err := l.collector(ctx, engine.database, false)
	if err != nil {
		return result{}, err
	}
	defer collector.stop()
	r, err := timed("Collector", w, 0, func() error { return w.send(ctx, url, 0) }, collector, engine.process)
	if err != nil {
		return r, err
	}
	return r, engine.expect(ctx, w.spans, `SELECT count() FROM otel.otel_traces`)
}

func (l lab) measureIngest(ctx context.Context, w workload) (result, error) {
	return onEmptyStore(ctx, l, serveOptions{config: rulesConfig, roles: "ingest"}, func(s *server) (result, error) {
		r, err := timed("ingest", w, 0, func() error { return w.send(ctx, s.url, 0) }, s.process)
		if err != nil {
			return r, err
		}
		return r, s.expect(ctx, w.traces, `SELECT uniqExact(trace_id) FROM tracegrade.fragments`)
	})
}

func (l lab) measurePipeline(ctx context.Context, w workload) (result, error) {
	return onEmptyStore(ctx, l, serveOptions{config: rulesConfig}, func(s *server) (result, error) { return s.score(ctx, "pipeline", w) })
}

// score times a workload from its first request until both public views show all its scores.
func (s *server) score(ctx context.Context, name string, w workload) (result, error) {
	ours := arrivedSince(time.Now())
	r, err := timed(name, w, quiet, func() error {
		if err := w.send(ctx, s.url, 0); err != nil {
			return err
		}
		if err := s.reach(ctx, w.traces*ruleCount, `SELECT count() FROM tracegrade.trace_scores WHERE `+ours); err != nil {
			return err
		}
		return s.reach(ctx, w.traces, `SELECT countIf(notEmpty(scores)) FROM tracegrade.scored_traces WHERE `+ours)
	}, s.process)
	if err != nil {
		return r, err
	}
	return r, s.expect(ctx, 0, `SELECT count() FROM tracegrade.trace_scores WHERE status = 'error' AND `+ours)
}

func arrivedSince(t time.Time) string {
	return fmt.Sprintf("arrived >= fromUnixTimestamp64Micro(%d)", t.UnixMicro())
}

func (d database) expect(ctx context.Context, want int, query string) error {
	got, err := d.count(ctx, query)
	if err == nil && got != uint64(want) {
		err = fmt.Errorf("%s gives %d, not %d", query, got, want)
	}
	return err
}

// reach waits for a count. It asks seldom while the count is far off, since asking takes CPU too.
func (d database) reach(ctx context.Context, want int, query string) error {
	const shortest, longest = 50 * time.Millisecond, time.Second
	var last uint64
	began := time.Now()
	for moved := began; ; {
		got, err := d.count(ctx, query)
		switch {
		case err != nil || got == uint64(want):
			return err
		case got > uint64(want) || time.Since(moved) > 2*time.Minute:
			return fmt.Errorf("%s gives %d, not %d", query, got, want)
		case got != last:
			last, moved = got, time.Now()
		}
		// At the pace so far, which errs on the fast side, half of what is left takes this long.
		pause := time.Duration(float64(time.Since(began)) * float64(uint64(want)-got) / float64(2*got+1))
		if err := wait.Sleep(ctx, min(max(pause, shortest), longest)); err != nil {
			return err
		}
	}
}
