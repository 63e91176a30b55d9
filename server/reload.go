package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tracegrade/tracegrade/internal/compiled"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/setup"
)

const reloadPoll = 500 * time.Millisecond

// generation is one loaded config. replaced is closed when the next one is in force.
type generation struct {
	set      *scorers.Set
	replaced chan struct{}
}

// liveConfig is the config in force. A bad edit leaves it as it is.
type liveConfig struct {
	path    string
	options setup.Options
	current atomic.Pointer[generation]
	fault   atomic.Pointer[error]
	texts   map[string]string // of the files in force, by path; only load uses it
}

func (c *liveConfig) set() *scorers.Set { return c.current.Load().set }

func (c *liveConfig) compiled() *compiled.Config { return c.set().Config }

func (c *liveConfig) err() error { return *c.fault.Load() }

// load reports whether the config changed.
func (c *liveConfig) load() (bool, error) {
	old := c.current.Load()
	set, texts, err := c.read(old)
	c.fault.Store(&err)
	if err != nil {
		return false, err
	}
	if c.texts = texts; old != nil && reflect.DeepEqual(old.set.Config.File, set.Config.File) {
		return false, nil
	}
	c.current.Store(&generation{set: set, replaced: make(chan struct{})})
	if old != nil {
		close(old.replaced)
	}
	return true, nil
}

// read loads the files, and refuses what may not take the place of the config in force.
func (c *liveConfig) read(old *generation) (*scorers.Set, map[string]string, error) {
	set, err := setup.Load(c.path, c.options)
	if err != nil || c.path == "" {
		return set, nil, err
	}
	texts := readAll(set.Config.Files())
	if old == nil {
		return set, texts, nil
	}
	if err := checkWhole(c.path, c.texts, texts); err != nil {
		return nil, nil, err
	}
	if again, err := setup.Load(c.path, c.options); err != nil || !reflect.DeepEqual(again.Config.File, set.Config.File) {
		return nil, nil, fmt.Errorf("%s changed while it was read", c.path)
	}
	if loosened := set.Config.Privacy.Loosens(old.set.Config.Privacy); loosened != "" {
		return nil, nil, fmt.Errorf("%s: %s, and privacy is loosened only by a restart", c.path, loosened)
	}
	return set, texts, nil
}

// fingerprint changes when a config file does, or the list of files beside it, which an include may match.
func (c *liveConfig) fingerprint() string {
	var fingerprint strings.Builder
	for _, file := range c.set().Config.Files() {
		siblings, _ := filepath.Glob(filepath.Join(filepath.Dir(file), "*.y*ml"))
		for _, path := range append(siblings, file) {
			if info, err := os.Stat(path); err == nil {
				fmt.Fprintln(&fingerprint, path, info.Size(), info.ModTime())
			}
		}
	}
	return fingerprint.String()
}

// watchConfig reloads once the files have changed and then stayed the same for a poll.
// A config that is bad is tried again at each poll, since the mended
// file may be an include that no good config has named.
func (s *Service) watchConfig(ctx context.Context) {
	ticker := time.NewTicker(reloadPoll)
	defer ticker.Stop()
	var loaded, last string // the fingerprints at the last load and at the last poll
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		fingerprint := s.config.fingerprint()
		before := s.config.err()
		if fingerprint == last && (fingerprint != loaded || before != nil) {
			loaded = fingerprint
			changed, err := s.config.load()
			s.metrics.Reloaded(err == nil)
			if changed {
				s.log.Info("reloaded the config", "scorers", len(s.config.set().All()))
			} else if err != nil && (before == nil || before.Error() != err.Error()) {
				s.log.Error("the config is bad, so the last good one stays in force", "error", err)
			}
		}
		last = fingerprint
	}
}

// runWithEach calls run with the config in force, and again with each new one. A call's context ends when its
// config is replaced. It returns when ctx has ended and so has every call.
func (c *liveConfig) runWithEach(ctx context.Context, run func(context.Context, *scorers.Set)) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for ctx.Err() == nil {
		g := c.current.Load()
		inForce, replace := context.WithCancel(ctx)
		calls.Go(func() { run(inForce, g.set) })
		select {
		case <-g.replaced:
		case <-ctx.Done():
		}
		replace()
	}
}
