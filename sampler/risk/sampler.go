// Package risk gives each trace its probability of being scored: higher where failure is likelier, and
// within the scorer's budget.
package risk

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/trace"
)

// The strata that the sampler makes itself. Those of the config keep their own names.
const (
	StratumAll    = "all" // nothing to tell apart: the rate is 1, or the sample is uniform
	StratumHigh   = "high_risk"
	StratumMedium = "medium_risk"
	StratumLow    = "low_risk"
	StratumRare   = "rare" // raised to the minimum for a rare combination of `by` values
)

// The size that a judge call is taken to have until real ones have been seen.
const (
	GuessInputTokens  = 5000
	GuessOutputTokens = 500
)

const (
	// restFloor is the share of the rate that other traces keep when fixed strata use up the budget.
	restFloor = 0.1
	// mixMemory is how many traces back the mix of the traffic is averaged.
	mixMemory = 1000
	// fullSteer is how many picks behind the budget double the odds, which is the most they are changed.
	fullSteer = 10
	// maxDebt is how many picks ahead or behind are made up for. A sudden change in the traffic can cost
	// that many, since its traces all rank at one end until they fill the window.
	maxDebt = 300
)

// Options is what a sampler needs to know beyond its `sample` section.
type Options struct {
	Scope expr.Scope
	// USDPerDay and TokensPerDay are this scorer's part of its model's caps. Zero is no cap.
	USDPerDay    float64
	TokensPerDay int64
	// GuessUSD is the model's price for GuessInputTokens and GuessOutputTokens.
	GuessUSD float64
}

// Decision is what the sampler made of one eligible trace.
type Decision struct {
	Stratum     string
	Probability float64  // above zero
	Signals     []string // to be stored with a pick and handed back in its Outcome; nil otherwise
	Picked      bool     // Draw is below Probability
	// Wait is how long a repeated call must wait for room in the budget.
	Wait time.Duration
}

// Chance is what a sampler is told of a trace beside its content.
type Chance struct {
	DrawID string // what its draw comes from
	// Earlier is the probability that an earlier revision had, or zero.
	Earlier float64
	// Repeat says that it has had a call already, and a pick costs another.
	Repeat bool
}

// Sampler decides for one scorer. It is safe for concurrent use.
type Sampler struct {
	scorer  string
	uniform bool
	strata  []stratum
	by      []dimension

	mu     sync.Mutex
	budget budget
	model  *model
	recent window
	seen   float64 // traces decided, up to mixMemory
	fixed  float64 // the share of traces that fall in a fixed stratum
	spent  float64 // the picks a trace that fixed strata take
	debt   float64 // picks that the budget allowed and the draws did not make
}

type stratum struct {
	name string
	when *expr.Program
	rate float64
}

// New checks a scorer's `sample` section. Its errors are config.FieldErrors with paths inside that section.
func New(scorer string, cfg config.Sample, opts Options) (*Sampler, error) {
	s := &Sampler{scorer: scorer, uniform: cfg.Uniform, model: fit(time.Time{}, nil)}
	var budgetErr, strataErr, byErr error
	s.budget, budgetErr = newBudget(cfg, opts)
	s.strata, strataErr = compileStrata(cfg.Strata, opts.Scope)
	s.by, byErr = compileDimensions(cfg.By, opts.Scope)
	if cfg.Uniform && len(cfg.By) > 0 {
		byErr = config.Fieldf("by", "has no effect on a uniform sample: remove one of the two")
	}
	if err := errors.Join(budgetErr, strataErr, byErr); err != nil {
		return nil, err
	}
	return s, nil
}

func compileStrata(cfgs []config.Stratum, scope expr.Scope) ([]stratum, error) {
	var strata []stratum
	var errs []error
	taken := []string{StratumAll, StratumHigh, StratumMedium, StratumLow, StratumRare}
	for i, c := range cfgs {
		fail := func(field, format string, args ...any) {
			errs = append(errs, config.Fieldf(fmt.Sprintf("strata[%d].%s", i, field), format, args...))
		}
		if c.Name == "" {
			fail("name", "is required")
		} else if slices.Contains(taken, c.Name) {
			fail("name", "%q is the name of another stratum", c.Name)
		}
		taken = append(taken, c.Name)
		if !(c.Rate > 0 && c.Rate <= 1) {
			fail("rate", "must be above 0 and at most 1; to leave traces out altogether, use the scorer's `when`")
		}
		when, err := expr.CompileBool(c.When, scope)
		if err != nil {
			fail("when", "%w", err)
		}
		strata = append(strata, stratum{name: c.Name, when: when, rate: c.Rate})
	}
	return strata, errors.Join(errs...)
}

// Draw returns the number in [0, 1) that a trace's probability is held against. It is the same in
// every process and for every revision, and independent between scorers.
func Draw(scorer, traceID string) float64 {
	return float64(xxh3.HashStringSeed(traceID, xxh3.HashString(scorer))>>11) / (1 << 53)
}

// Picked reports whether a scorer picks a trace that has this probability.
func Picked(scorer, traceID string, probability float64) bool {
	return Draw(scorer, traceID) < probability
}

// Decide is DecideOn for a trace that comes for the first time.
func (s *Sampler) Decide(now time.Time, vars expr.Vars) Decision {
	return s.DecideOn(now, vars, Chance{DrawID: vars.Trace.TraceID})
}

// DecideOn gives an eligible trace its probability, which depends on the trace's content and on
// earlier traces, and only then looks at the draw. A revision earns the budget nothing, since its
// trace has been counted, and spends what it adds: a first pick, or a repeated call.
func (s *Sampler) DecideOn(now time.Time, vars expr.Vars, c Chance) Decision {
	isNew := c.Earlier == 0
	var d Decision
	for _, st := range s.strata {
		// A condition on a fact that the trace lacks does not match.
		if ok, err := st.when.Bool(vars); ok && err == nil {
			d.Stratum, d.Probability = st.name, st.rate
			break
		}
	}
	fixed := d.Stratum != ""
	var run run
	if !s.uniform {
		run = observe(vars, s.by)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	rate := s.budget.arrive(now, isNew)
	rest := s.restRate(rate, d.Probability)
	steered := false
	switch {
	case fixed:
	case s.uniform:
		d.Stratum, d.Probability = StratumAll, rest
	case rest == 1:
		s.recent.add(run, s.model)
		d.Stratum, d.Probability = StratumAll, 1
	default:
		d.Stratum, d.Probability = s.recent.add(run, s.model).allot(steer(rest, s.debt))
		steered = true
	}

	d.Picked = Picked(s.scorer, c.DrawID, d.Probability)
	if steered && isNew {
		s.debt += rest
	}
	if d.Picked {
		d.Signals = run.encode()
	}
	switch pickedBefore := Picked(s.scorer, c.DrawID, c.Earlier); {
	case pickedBefore && c.Repeat:
		d.Wait = s.budget.repeat()
	case d.Picked && !pickedBefore:
		s.budget.pick()
		if steered {
			s.debt--
		}
	}
	s.debt = max(-maxDebt, min(s.debt, maxDebt))
	return d
}

// restRate returns the rate for traces outside the fixed strata that brings the whole to rate.
// fixedRate is that of the trace at hand, or zero if it is in no fixed stratum.
func (s *Sampler) restRate(rate, fixedRate float64) float64 {
	s.seen = min(s.seen+1, mixMemory)
	s.fixed += (math.Ceil(fixedRate) - s.fixed) / s.seen
	s.spent += (fixedRate - s.spent) / s.seen
	if rate == 1 || s.fixed == 1 {
		return rate
	}
	return max(restFloor*rate, min(1, (rate-s.spent)/(1-s.fixed)))
}

// steer raises or lowers the odds of a pick to make up for the luck of earlier draws.
func steer(rate, debt float64) float64 {
	return scaleOdds(rate, math.Exp2(max(-1, min(debt/fullSteer, 1))))
}

func scaleOdds(p, by float64) float64 { return p * by / (p*by + 1 - p) }

// SetShare says what share of all traces this process decides on, so that budgets hold across a fleet.
func (s *Sampler) SetShare(share float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if share > 0 {
		s.budget.share = min(share, 1)
	}
}

// Expect says how many traces are known to be waiting for a decision in this process. It lets an
// hourly or daily budget spread evenly over a burst, where it would otherwise favour the start.
func (s *Sampler) Expect(traces int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget.waiting = float64(max(traces, 0))
}

// Filtered takes the place of Decide for a trace that is not eligible, so that the sampler knows how
// many of those it was told to expect will be.
func (s *Sampler) Filtered() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget.offer(0)
}

// MaxVerdicts is how many verdicts the sampler learns from.
const MaxVerdicts = 4000

// Learn replaces what the sampler knows about risk and about the cost of a verdict, given the
// latest verdicts of the scorer's version, newest first. It does nothing when they have not changed.
func (s *Sampler) Learn(now time.Time, verdicts []trace.Outcome) {
	s.mu.Lock()
	known := s.model.digest
	s.mu.Unlock()
	if digest(now, verdicts) == known {
		return
	}
	m := fit(now, verdicts)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.model = m
	s.recent.rescore(m)
	s.budget.learnCost(verdicts)
}

// Resume replays the last day's decisions, oldest first, so that a restart or an edit of the
// config grants no fresh budget. Call it before the first Decide.
func (s *Sampler) Resume(history []trace.PickCount) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget.resume(history)
}
