package main

import (
	"context"
	"errors"
	"log"
	"strings"
	"time"
)

const (
	tricklePerSecond = 5
	trickleWarmUp    = 15 * time.Second // longer than the default `quiet`
)

type trickleResult struct{ cores, kBPerTrace float64 }

// measureTrickle watches a service with the default timings while traces come one at a time.
func (l lab) measureTrickle(ctx context.Context, small source, window time.Duration) (trickleResult, error) {
	traffic := func(over time.Duration, firstSeed int) (w workload) {
		for w.traces < int(tricklePerSecond*over.Seconds()) {
			w.requests = append(w.requests, small.copies(1, uint64(firstSeed+w.traces)).requests...)
			w.traces++
		}
		return w
	}
	warmUp := traffic(trickleWarmUp, 0)
	w := traffic(window, warmUp.traces)
	return onEmptyStore(ctx, l, serveOptions{config: strings.TrimPrefix(rulesConfig, tracesConfig)}, func(s *server) (trickleResult, error) {
		warmUpErr := warmUp.send(ctx, s.url, trickleWarmUp)
		before, beforeErr := s.usage()
		sendErr := w.send(ctx, s.url, window)
		after, afterErr := s.usage()
		log.Printf("  CPU in %v: %v + engine %v", window, after.own-before.own, after.children-before.children)
		r := trickleResult{(after.cpu() - before.cpu()).Seconds() / window.Seconds(), (after.writtenBytes - before.writtenBytes) / 1000 / float64(w.traces)}
		scoredErr := s.reach(ctx, ruleCount*(warmUp.traces+w.traces), `SELECT count() FROM tracegrade.trace_scores`)
		return r, s.explain(errors.Join(warmUpErr, beforeErr, sendErr, afterErr, scoredErr))
	})
}
