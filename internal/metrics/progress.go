package metrics

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// stuckAfter is how long a stage may hold work and finish none of it.
	stuckAfter = 5 * time.Minute
	// failingAfter is how long a stage may do nothing but fail.
	failingAfter = 30 * time.Second
)

type stage struct {
	busy    int
	moved   time.Time // when it last finished something, or took work while idle
	failing time.Time // since when; zero after a success
}

// progress follows each stage's work, so that a process that is alive and stuck is not ready.
type progress struct {
	failed func(stage string)

	mu     sync.Mutex
	stages map[string]*stage
}

// Begin records that a stage took a piece of work. Call done with its outcome.
func (p *progress) Begin(name string) (done func(error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.stages[name]
	if s == nil {
		s = &stage{}
		p.stages[name] = s
	}
	if s.busy++; s.busy == 1 {
		s.moved = time.Now()
	}
	return func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		s.busy--
		s.moved = time.Now()
		if err == nil {
			s.failing = time.Time{}
			return
		}
		p.failed(name)
		if s.failing.IsZero() {
			s.failing = s.moved
		}
	}
}

// Forget drops a stage that this process no longer runs.
func (p *progress) Forget(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.stages, name)
}

// Stalled names the stages that are stuck or keep failing, and is nil when there is none.
func (p *progress) Stalled() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var stalls []error
	for _, name := range slices.Sorted(maps.Keys(p.stages)) {
		switch s := p.stages[name]; {
		case s.busy > 0 && time.Since(s.moved) > stuckAfter:
			stalls = append(stalls, fmt.Errorf("%s has finished nothing for %s", name, time.Since(s.moved).Round(time.Second)))
		case !s.failing.IsZero() && time.Since(s.failing) > failingAfter && time.Since(s.moved) < failingAfter:
			stalls = append(stalls, fmt.Errorf("%s has been failing for %s", name, time.Since(s.failing).Round(time.Second)))
		}
	}
	return errors.Join(stalls...)
}
