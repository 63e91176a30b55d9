package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/judge/judgetest"
)

// measureLatency spreads a workload over a time, and returns the 95th percentile of the seconds from
// the end of a trace's quiet to a query that shows its score. Polling adds up to 50 ms to each.
func (l lab) measureLatency(ctx context.Context, w workload, spread time.Duration) (float64, error) {
	return onEmptyStore(ctx, l, serveOptions{config: rulesConfig}, func(s *server) (float64, error) {
		ctx, cancel := context.WithTimeout(ctx, spread+2*time.Minute)
		defer cancel()
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return w.send(ctx, s.url, spread) })

		var delays []float64
		group.Go(func() error {
			shown := map[int64]uint64{} // traces by microsecond of arrival
			for len(delays) < w.traces {
				var counts []struct {
					Arrived time.Time `ch:"arrived"`
					Traces  uint64    `ch:"traces"`
				}
				const query = `SELECT arrived, count() AS traces FROM tracegrade.trace_scores WHERE scorer = 'no_refusal' GROUP BY arrived`
				if err := s.conn.Select(ctx, &counts, query); err != nil {
					return err
				}
				for _, c := range counts {
					for at := c.Arrived.UnixMicro(); shown[at] < c.Traces; shown[at]++ {
						delays = append(delays, (time.Since(c.Arrived) - quiet).Seconds())
					}
				}
				if err := wait.Sleep(ctx, 50*time.Millisecond); err != nil {
					return err
				}
			}
			return nil
		})
		if err := group.Wait(); err != nil {
			return 0, s.explain(err)
		}
		log.Printf("  at %.0f traces/s: median %.2f s, p95 %.2f s", float64(w.traces)/spread.Seconds(), median(delays), quantile(delays, 0.95))
		return quantile(delays, 0.95), nil
	})
}

const (
	judgeConcurrency = 256
	judgeDelay       = 500 * time.Millisecond
	judgeLimit       = float64(judgeConcurrency * time.Second / judgeDelay) // calls a second
	judgeWarmUp      = 2 * time.Second
	judgeConfig      = tracesConfig + `models:
  default: {model: gpt-4o-mini, base_url: %q, concurrency: %d, usd_per_day: 100000}
scorers:
  - name: helpful
    judge: {rubric: "Did the assistant do what the user asked?"}
    sample: {rate: 1}
`
)

// measureJudge returns the calls made in a window, as a share of what the concurrency limit allows.
func (l lab) measureJudge(ctx context.Context, small source, window time.Duration) (float64, error) {
	verdict := judgetest.Verdict("yes", "The assistant answered the question with what the tools returned.")
	verdict.Delay = judgeDelay
	provider := judgetest.Start(judgetest.Always(verdict))
	defer provider.Close()
	w := small.copies(int(judgeLimit*(judgeWarmUp+window+4*time.Second).Seconds()), 1)

	config := fmt.Sprintf(judgeConfig, provider.URL, judgeConcurrency)
	return onEmptyStore(ctx, l, serveOptions{config: config}, func(s *server) (float64, error) {
		if err := w.send(ctx, s.url, 0); err != nil {
			return 0, s.explain(err)
		}
		if err := s.await(ctx, func() bool { return provider.Calls() > 0 }); err != nil {
			return 0, err
		}
		// Calls come in waves, so the window is a whole number of calls long.
		warmUpErr := wait.Sleep(ctx, judgeWarmUp)
		before, began := provider.Calls(), time.Now()
		if err := errors.Join(warmUpErr, wait.Sleep(ctx, window.Round(judgeDelay))); err != nil {
			return 0, err
		}
		perSecond := float64(provider.Calls()-before) / time.Since(began).Seconds()
		log.Printf("  %.0f calls/s, at most %d at once", perSecond, provider.Peak())
		switch {
		case provider.Peak() > judgeConcurrency:
			return 0, errors.New("the concurrency limit was passed")
		case provider.Calls() >= w.traces:
			return 0, errors.New("the traces ran out before the window ended, since sending them was so slow")
		}
		return perSecond / judgeLimit, s.explain(s.reach(ctx, w.traces, `SELECT count() FROM tracegrade.trace_scores WHERE status = 'ok'`))
	})
}

type idleResult struct{ residentMB, cores float64 }

// measureIdle watches a service that has scored one request and has had nothing since.
func (l lab) measureIdle(ctx context.Context, small source, window time.Duration) (idleResult, error) {
	return onEmptyStore(ctx, l, serveOptions{config: rulesConfig}, func(s *server) (idleResult, error) {
		if _, err := s.score(ctx, "warm-up", small.copies(50, 1)); err != nil {
			return idleResult{}, err
		}
		settleErr := wait.Sleep(ctx, 5*time.Second)
		before, beforeErr := s.usage()
		windowErr := wait.Sleep(ctx, window)
		after, afterErr := s.usage()
		log.Printf("  CPU in %v: %v + engine %v", window, after.own-before.own, after.children-before.children)
		return idleResult{after.residentMB, (after.cpu() - before.cpu()).Seconds() / window.Seconds()}, errors.Join(settleErr, beforeErr, windowErr, afterErr)
	})
}
