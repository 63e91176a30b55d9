package risk_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/trace"
)

var tenth = config.Sample{Rate: new(0.1)}

func within(t *testing.T, what string, got int, low, high float64) {
	t.Helper()
	if float64(got) < low || float64(got) > high {
		t.Errorf("%s: got %d, want %g to %g", what, got, low, high)
	}
}

func TestBadSamplesAreRefused(t *testing.T) {
	stratum := func(name, when string, rate float64) config.Sample {
		return config.Sample{Rate: new(0.1), Strata: []config.Stratum{{Name: name, When: when, Rate: rate}}}
	}
	for _, c := range []struct {
		cfg  config.Sample
		path string
	}{
		{config.Sample{}, "rate"},
		{config.Sample{Rate: new(0.0)}, "rate"},
		{config.Sample{Rate: new(10.0)}, "rate"},
		{config.Sample{Rate: new(math.NaN())}, "rate"},
		{config.Sample{PerHour: -1}, "per_hour"},
		{config.Sample{Rate: new(0.1), PerHour: 5}, "per_hour"},
		{config.Sample{Rate: new(0.1), By: []string{"trace.modle"}}, "by[0]"},
		{config.Sample{Rate: new(0.1), By: []string{"trace.model"}, Uniform: true}, "by"},
		{stratum("never", "trace.error", 0), "strata[0].rate"},
		{stratum("", "trace.error", 1), "strata[0].name"},
		{stratum("high_risk", "trace.error", 1), "strata[0].name"},
		{stratum("text", "trace.model", 1), "strata[0].when"},
	} {
		_, err := risk.New("judge", c.cfg, risk.Options{})
		if field, ok := errors.AsType[*config.FieldError](err); !ok || field.Path != c.path {
			t.Errorf("%+v: got %v, want an error at %s", c.cfg, err, c.path)
		}
	}
}

func TestRateOnePicksEverything(t *testing.T) {
	s := newSim(t, 1, config.Sample{Rate: new(1.0)}, risk.Options{USDPerDay: 1, GuessUSD: 0.01})
	s.steady(1000, time.Second, withToolErrors)
	if got, truth := *s.estimate().Rate(), float64(s.failures)/1000; s.picked != 1000 || got != (stats.Interval{Value: truth, Low: truth, High: truth}) {
		t.Errorf("picked %d with rate %+v, want all with exactly %v", s.picked, got, truth)
	}
}

func TestUniformSampleHasExactlyItsRate(t *testing.T) {
	s := newSim(t, 1, config.Sample{Rate: new(0.1), Uniform: true}, risk.Options{})
	for range 500 {
		if d := s.send(s.ordinary(), false); d.Probability != 0.1 {
			t.Fatalf("got %+v", d)
		}
	}
}

func TestFixedStrataComeFirstAndCountAgainstTheBudget(t *testing.T) {
	s := newSim(t, 1, config.Sample{Rate: new(0.2), Strata: []config.Stratum{
		{Name: "absent", When: "trace.cost_usd > 1.0", Rate: 1},
		{Name: "broken", When: "trace.tool_errors > 0", Rate: 1},
		{Name: "small", When: `trace.model == "small"`, Rate: 0.03},
	}}, risk.Options{})
	for range 10000 {
		run := s.ordinary()
		d := s.send(run, false)
		got, want := fmt.Sprint(d.Stratum, d.Probability), ""
		if run.ToolErrors > 0 {
			want = "broken1"
		} else if run.Model == "small" {
			want = "small0.03"
		}
		if want != "" && got != want || want == "" && !strings.HasSuffix(d.Stratum, "_risk") {
			t.Fatalf("%+v got %+v", run, d)
		}
	}
	within(t, "picks", s.picked, 1900, 2100)
}

func TestTheRestKeepsAFloorWhenFixedStrataTakeTheBudget(t *testing.T) {
	s := newSim(t, 1, config.Sample{Rate: new(0.01), Strata: []config.Stratum{{Name: "small", When: `trace.model == "small"`, Rate: 1}}}, risk.Options{})
	for range 3000 {
		if d := s.send(s.ordinary(), false); d.Probability < 0.01/50 {
			t.Fatalf("got %+v", d)
		}
	}
}

func TestProbabilityIgnoresTheTracesOwnDraw(t *testing.T) {
	probabilities, picks := map[float64]bool{}, map[bool]bool{}
	for i := range 60 {
		s := newSim(t, 1, config.Sample{PerHour: 300}, risk.Options{})
		s.steady(100, time.Minute, withToolErrors)
		id := fmt.Sprint(i)
		d := s.Decide(s.now, expr.Vars{Trace: &trace.Trace{TraceID: id, Model: "small"}})
		if d.Picked != (risk.Draw("judge", id) < d.Probability) {
			t.Fatalf("%+v does not follow from the draw", d)
		}
		probabilities[d.Probability], picks[d.Picked] = true, true
	}
	if len(probabilities) != 1 || len(picks) != 2 {
		t.Errorf("got probabilities %v and picks %v, want one and both", probabilities, picks)
	}
}

func TestDrawsAreEvenAndIndependentBetweenScorers(t *testing.T) {
	var one, both int
	for i := range 100_000 {
		if id := fmt.Sprintf("%032x", i); risk.Draw("a", id) < 0.1 {
			one++
			if risk.Draw("b", id) < 0.1 {
				both++
			}
		}
	}
	within(t, "below 0.1", one, 9700, 10300)
	within(t, "below 0.1 for both", both, 900, 1100)
}

func TestRateHoldsFromAColdStart(t *testing.T) {
	for _, rate := range []float64{0.1, 0.5, 0.95} {
		for seed := range uint64(5) {
			s := newSim(t, seed, config.Sample{Rate: &rate}, risk.Options{})
			s.steady(1000, time.Second, withToolErrors)
			within(t, fmt.Sprint("picks at ", rate), s.picked, 1000*rate-12, 1000*rate+12)
		}
	}
}

func TestRateHoldsThroughAnIncident(t *testing.T) {
	s := newSim(t, 1, tenth, risk.Options{})
	s.steady(2000, time.Hour, withToolErrors)
	for range 3000 {
		run := s.ordinary()
		run.Error = true
		s.send(run, true)
	}
	within(t, "picks", s.picked, 475, 525)
}

func TestIdenticalTracesGetTheRate(t *testing.T) {
	s := newSim(t, 1, tenth, risk.Options{})
	for range 5000 {
		s.send(&trace.Trace{Error: true}, true)
	}
	within(t, "picks", s.picked, 475, 525)
}

func TestLearnsWhereFailuresAreAndFollowsWhenTheyMove(t *testing.T) {
	s := newSim(t, 1, tenth, risk.Options{})
	s.learnEvery = 200
	for _, model := range []string{"new", "small"} {
		s.steady(8000, 14*24*time.Hour, onModel(model))
		s.restartCount()
		s.steady(16000, 7*24*time.Hour, onModel(model))
		within(t, "failures found on "+model, int(s.estimate().Failed), 0.16*float64(s.failures), float64(s.failures))
	}
}

func TestLearningSurvivesARestart(t *testing.T) {
	before := newSim(t, 1, tenth, risk.Options{})
	before.steady(5000, time.Hour, onModel("new"))
	after := newSim(t, 2, tenth, risk.Options{})
	after.learnEvery = math.MaxInt
	after.Learn(after.now, before.evidence())
	for range 1000 {
		if run := after.ordinary(); after.send(run, false).Stratum == risk.StratumHigh && run.Model != "new" && after.traces > 100 {
			t.Fatalf("%+v is not of the failing model", run)
		}
	}
}

func TestPriorsRankWarningSignsFirst(t *testing.T) {
	thumbsDown := []trace.Feedback{{Name: trace.FeedbackThumbs, Value: new(0.0)}}
	for signal, vars := range map[string]expr.Vars{
		"error":               {Trace: &trace.Trace{Error: true}},
		"cut_off":             {Trace: &trace.Trace{FinishReason: "length"}},
		"bad_feedback=thumbs": {Trace: &trace.Trace{Feedback: thumbsDown}},
		"low_score=tools_ok":  {Trace: &trace.Trace{}, Scores: map[string]float64{"tools_ok": 0}},
	} {
		s := newSim(t, 1, tenth, risk.Options{})
		for range 200 {
			s.send(&trace.Trace{}, false)
		}
		if d := s.Decide(s.now, vars); d.Stratum != risk.StratumHigh || d.Probability != 1 || !slices.Contains(d.Signals, signal) {
			t.Errorf("%s: got %+v", signal, d)
		}
	}
}

func TestRareGroupsGetAMinimumWithinTheBudget(t *testing.T) {
	s := newSim(t, 1, config.Sample{Rate: new(0.05), By: []string{"trace.agent"}}, risk.Options{})
	rare := 0
	for i := range 20000 {
		if i%200 != 0 {
			s.send(s.ordinary(), false)
		} else if s.send(&trace.Trace{Agent: "seldom"}, false).Picked {
			rare++
		}
	}
	within(t, "picks of the 100 rare traces", rare, 30, 100)
	within(t, "picks", s.picked, 950, 1050)
}

func TestAGroupForEveryTraceKeepsTheBudget(t *testing.T) {
	s := newSim(t, 1, config.Sample{Rate: new(0.1), By: []string{"trace.trace_id"}}, risk.Options{})
	s.steady(5000, time.Hour, withToolErrors)
	within(t, "picks", s.picked, 475, 525)
}

func BenchmarkDecide(b *testing.B) {
	s := newSim(b, 1, config.Sample{Rate: new(0.1), By: []string{"trace.model"}}, risk.Options{})
	s.steady(5000, time.Hour, withToolErrors)
	runs := make([]*trace.Trace, 1024)
	for i := range runs {
		runs[i] = s.ordinary()
		runs[i].TraceID = fmt.Sprintf("%032x", i)
		runs[i].ToolCalls = []trace.ToolCall{{Name: "search"}, {Name: "book"}, {Name: "book"}}
	}
	for i := 0; b.Loop(); i++ {
		s.Decide(s.now, expr.Vars{Trace: runs[i%len(runs)]})
	}
}

func BenchmarkLearn(b *testing.B) {
	s := newSim(b, 1, config.Sample{Rate: new(1.0)}, risk.Options{})
	s.learnEvery = math.MaxInt
	s.steady(risk.MaxVerdicts, time.Hour, withToolErrors)
	for evidence := s.evidence(); b.Loop(); {
		evidence[0].Failed = !evidence[0].Failed
		s.Learn(s.now, evidence)
	}
}
