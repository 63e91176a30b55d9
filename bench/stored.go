package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/store/storetest"
)

// seed fills a data folder with scored traces from the last four weeks, and leaves it as a service that had
// run for that long would have: merged, with its failures in problems and its days summed.
func (l lab) seed(ctx context.Context, dataDir string, traces int) error {
	set, err := setup.Parse("rules.yaml", []byte(rulesConfig), setup.Options{})
	if err != nil {
		return err
	}
	var scorers []storetest.SeedScorer
	for _, s := range set.All() {
		scorers = append(scorers, storetest.SeedScorer{Name: s.Name, Version: s.Version, Rate: 1})
	}
	migrated, err := l.serve(ctx, serveOptions{dataDir: dataDir, config: rulesConfig})
	if err != nil {
		return err
	}
	migrated.stop()

	engine, err := l.engine(ctx, dataDir)
	if err != nil {
		return err
	}
	defer engine.stop()
	began := time.Now()
	if err := storetest.Seed(ctx, engine.dsn, traces, 28*24*time.Hour, scorers); err != nil {
		return err
	}
	if err := storetest.SeedFailures(ctx, engine.dsn); err != nil {
		return err
	}
	for calm := 0; calm < 3; calm++ {
		merges, err := engine.count(ctx, `SELECT count() FROM system.merges`)
		if err != nil {
			return err
		}
		if merges > 0 {
			calm = 0
		}
		if err := wait.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	if err := storetest.MergeDays(ctx, engine.dsn); err != nil {
		return err
	}
	if err := storetest.SumDays(ctx, engine.dsn); err != nil {
		return err
	}
	log.Printf("  seeded in %v", time.Since(began).Round(time.Second))
	return nil
}

type storedResult struct {
	ratio           float64 // of throughput, to an empty store's
	byScoreMS, byID float64
	commands        []string // the seconds that each of timeCommands took
}

// measureStored takes turns between a full store and an empty one, so that both see the same machine.
func (l lab) measureStored(ctx context.Context, small source, opts options) (r storedResult, err error) {
	full := serveOptions{dataDir: l.path("full"), config: rulesConfig}
	if err := l.seed(ctx, full.dataDir, opts.stored); err != nil {
		return r, err
	}
	var ratios []float64
	for round := range opts.rounds {
		w := small.copies(opts.small/2, uint64(round))
		empty, err := l.measurePipeline(ctx, w)
		if err != nil {
			return r, err
		}
		s, err := l.serve(ctx, full)
		if err != nil {
			return r, err
		}
		var filled result
		if err = s.awaitCalm(ctx); err == nil {
			filled, err = s.score(ctx, "filled", w)
		}
		if err == nil && round == opts.rounds-1 {
			r.byScoreMS, r.byID, err = s.measureQueries(ctx, opts.stored)
			if err == nil {
				r.commands, err = l.timeCommands(ctx, s, full.dataDir)
			}
		}
		if s.stop(); err != nil {
			return r, err
		}
		ratios = append(ratios, filled.perSecond/empty.perSecond)
	}
	r.ratio = median(ratios)
	return r, nil
}

// awaitCalm waits for a second in which a service does next to nothing. One that has just started first
// finishes what the round before left, such as grouping its failures.
func (s *server) awaitCalm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		before, beforeErr := s.usage()
		sleepErr := wait.Sleep(ctx, time.Second)
		after, afterErr := s.usage()
		if err := errors.Join(beforeErr, sleepErr, afterErr); err != nil || after.cpu()-before.cpu() < time.Second/10 {
			return err
		}
	}
}

// measureQueries returns the median milliseconds of two API calls, each asked in many ways so that no
// answer is one that was given before.
func (s *server) measureQueries(ctx context.Context, stored int) (byScore, byID float64, err error) {
	var took [2][]float64
	for i := range 21 {
		scorer := []string{"tools_ok", "no_loop", "arguments_ok", "no_pii", "no_refusal"}[i%ruleCount]
		for which, path := range []string{
			fmt.Sprintf("/api/v1/traces?scorer=%s&below=%.2f", scorer, 0.5+float64(i)/100),
			"/api/v1/traces/" + storetest.SeedID(rand.IntN(stored)),
		} {
			began := time.Now()
			body, err := get(ctx, s.url+path)
			if err != nil {
				return 0, 0, err
			}
			took[which] = append(took[which], time.Since(began).Seconds()*1000)
			if !bytes.Contains(body, []byte(`"trace_id"`)) {
				return 0, 0, fmt.Errorf("GET %s found no trace", path)
			}
		}
	}
	log.Printf("  slowest of 21: by score %.0f ms, by id %.0f ms", quantile(took[0], 1), quantile(took[1], 1))
	return median(took[0]), median(took[1]), nil
}

// timeCommands runs each command that reads all that is stored once, on a service that has not answered it before.
func (l lab) timeCommands(ctx context.Context, s *server, dataDir string) (seconds []string, err error) {
	for _, command := range []struct {
		args  []string
		shows string
	}{
		{[]string{"status", "--url", s.url}, "traces stored"},
		{[]string{"sql", "--data-dir", dataDir, "SELECT if(count() > 0, 'some fail', '') FROM scored_traces WHERE scores['tools_ok'] < 0.5"}, "some fail"},
		{[]string{"report", "--url", s.url, "--since", "all"}, "tools_ok"},
		{[]string{"report", "--url", s.url, "--since", "all", "--by", "user_id"}, "user-"},
	} {
		cmd := exec.CommandContext(ctx, l.path("tracegrade"), command.args...)
		cmd.Dir, cmd.Env = l.dir, withoutSettings(os.Environ())
		began := time.Now()
		output, err := cmd.CombinedOutput()
		seconds = append(seconds, fmt.Sprintf("%.2f", time.Since(began).Seconds()))
		if err != nil || !bytes.Contains(output, []byte(command.shows)) {
			return nil, errors.Join(err, fmt.Errorf("tracegrade %v did not show %q:\n%.500s", command.args, command.shows, output))
		}
	}
	return seconds, nil
}
