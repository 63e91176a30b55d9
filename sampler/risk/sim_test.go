package risk_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/quality/stats/statstest"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/trace"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// sim streams traces through a sampler, with the truth as the judge.
type sim struct {
	*risk.Sampler
	rng        *rand.Rand
	now        time.Time
	learnEvery int // verdicts
	verdictUSD float64

	verdicts []trace.Outcome // oldest first
	strata   map[string]*stats.Tally
	traces   int
	failures int
	picked   int
}

func newSim(tb testing.TB, seed uint64, cfg config.Sample, opts risk.Options) *sim {
	tb.Helper()
	s, err := risk.New("judge", cfg, opts)
	if err != nil {
		tb.Fatal(err)
	}
	return &sim{Sampler: s, rng: rand.New(rand.NewPCG(seed, 1)), now: noon, learnEvery: 50, strata: map[string]*stats.Tally{}}
}

// send gives t a new id and decides on it, beside the rule that nearly every config has.
func (s *sim) send(t *trace.Trace, fails bool) risk.Decision {
	t.TraceID = fmt.Sprintf("%032x", s.rng.Uint64())
	d := s.Decide(s.now, expr.Vars{Trace: t, Scores: map[string]float64{"tools_ok": 1 - float64(min(t.ToolErrors, 1))}})
	s.traces++
	if fails {
		s.failures++
	}
	if s.strata[d.Stratum] == nil {
		s.strata[d.Stratum] = &stats.Tally{}
	}
	if !d.Picked {
		s.strata[d.Stratum].Unsampled.Add(d.Probability)
		return d
	}
	s.picked++
	value := 1.0
	if fails {
		value = 0
	}
	statstest.Score(s.strata[d.Stratum], value, d.Probability)
	s.verdicts = append(s.verdicts, trace.Outcome{At: s.now, Signals: d.Signals, Failed: fails, USD: s.verdictUSD, Tokens: 1000})
	if len(s.verdicts)%s.learnEvery == 0 {
		s.Learn(s.now, s.evidence())
	}
	return d
}

func (s *sim) evidence() []trace.Outcome {
	latest := slices.Clone(s.verdicts[max(0, len(s.verdicts)-risk.MaxVerdicts):])
	slices.Reverse(latest)
	return latest
}

// restartCount begins a new period to estimate. The sampler keeps what it has learned.
func (s *sim) restartCount() {
	s.strata, s.traces, s.failures, s.picked = map[string]*stats.Tally{}, 0, 0, 0
}

func (s *sim) estimate() stats.Estimate {
	var strata []stats.Tally
	for _, t := range s.strata {
		strata = append(strata, *t)
	}
	return stats.Combine(strata)
}

// ordinary makes up a run whose length and errors vary.
func (s *sim) ordinary() *trace.Trace {
	t := &trace.Trace{
		Model:      []string{"small", "large", "new"}[s.rng.IntN(3)],
		ModelCalls: 1 + int(5*s.rng.ExpFloat64()),
		DurationMS: 9000 * s.rng.ExpFloat64(),
	}
	if s.rng.Float64() < 0.1 {
		t.ToolErrors = 1
	}
	return t
}

// steady sends n ordinary runs, evenly over a time, that fail with the chance that risk gives.
func (s *sim) steady(n int, over time.Duration, risk func(*trace.Trace) float64) {
	for range n {
		t := s.ordinary()
		s.send(t, s.rng.Float64() < risk(t))
		s.now = s.now.Add(over / time.Duration(n))
	}
}

func flat(rate float64) func(*trace.Trace) float64 {
	return func(*trace.Trace) float64 { return rate }
}

func withToolErrors(t *trace.Trace) float64 { return 0.02 + 0.3*float64(t.ToolErrors) }

// onModel makes the runs of one model fail, which no prior expects.
func onModel(model string) func(*trace.Trace) float64 {
	return func(t *trace.Trace) float64 {
		if t.Model == model && t.ToolErrors == 0 {
			return 0.2
		}
		return 0.005
	}
}
