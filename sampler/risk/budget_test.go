package risk_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/trace"
)

// picksOf returns how many picks a stretch of ordinary traffic gets.
func (s *sim) picksOf(n int, over time.Duration) int {
	before := s.picked
	s.steady(n, over, withToolErrors)
	return s.picked - before
}

func TestPerHourHoldsInSteadyTraffic(t *testing.T) {
	for seed := range uint64(3) {
		s := newSim(t, seed, config.Sample{PerHour: 300}, risk.Options{})
		s.learnEvery = 300
		for hour := range 4 {
			within(t, fmt.Sprint("picks in hour ", hour), s.picksOf(3000, time.Hour), 285, 315)
		}
	}
}

func TestLightTrafficIsScoredWhole(t *testing.T) {
	s := newSim(t, 1, config.Sample{PerHour: 100}, risk.Options{})
	within(t, "picks of 10 at once", s.picksOf(10, time.Second), 10, 10)
	within(t, "picks of 120 in three hours", s.picksOf(120, 3*time.Hour), 118, 120)
}

func TestABurstStaysWithinPerHour(t *testing.T) {
	s := newSim(t, 1, config.Sample{PerHour: 200}, risk.Options{})
	within(t, "picks", s.picksOf(1000, 3*time.Second), 30, 100)
}

func TestAnExpectedBurstIsSampledEvenly(t *testing.T) {
	s := newSim(t, 1, config.Sample{PerHour: 400}, risk.Options{})
	s.Expect(1000)
	first, second := s.picksOf(500, time.Second), s.picksOf(500, time.Second)
	within(t, "picks", first+second, 55, 105)
	within(t, "picks in the second half", second, float64(first)/2, float64(first)*2)
}

func TestAFewEligibleTracesInABurstAreScored(t *testing.T) {
	s := newSim(t, 1, config.Sample{PerHour: 100}, risk.Options{})
	s.Expect(1000)
	for range 10 {
		for range 99 {
			s.Filtered()
		}
		s.picksOf(1, time.Second)
	}
	within(t, "picks", s.picked, 10, 10)
}

func TestASpikeLeavesTheEndOfTheHourCovered(t *testing.T) {
	s := newSim(t, 1, config.Sample{PerHour: 300}, risk.Options{})
	s.picksOf(2000, time.Hour)
	early := s.picksOf(300, 9*time.Minute) + s.picksOf(20000, time.Minute) + s.picksOf(1200, 35*time.Minute)
	late := s.picksOf(500, 15*time.Minute)
	within(t, "picks in the hour", early+late, 240, 310)
	within(t, "picks in its last quarter", late, 40, 100)
}

func TestARestartGrantsNoFreshBudget(t *testing.T) {
	var history []trace.PickCount
	total := 0
	for minute := range 12 {
		s := newSim(t, uint64(minute), config.Sample{PerHour: 200}, risk.Options{})
		s.now = noon.Add(time.Duration(minute) * 5 * time.Minute)
		s.Resume(history)
		history = append(history, trace.PickCount{At: s.now, Eligible: 500, Picked: int64(s.picksOf(500, time.Second))})
		total += s.picked
	}
	within(t, "picks in an hour of restarts", total, 150, 210)
}

func TestAFleetSharesOneBudget(t *testing.T) {
	total := 0
	for process := range uint64(4) {
		s := newSim(t, process, config.Sample{PerHour: 400}, risk.Options{})
		s.SetShare(0.25)
		total += s.picksOf(3000, 2*time.Hour)
	}
	within(t, "picks in two hours", total, 760, 840)
}

func TestDailyCapsAreSpreadOverTheDay(t *testing.T) {
	for name, c := range map[string]struct {
		cfg  config.Sample
		opts risk.Options
	}{
		"dollars":           {opts: risk.Options{USDPerDay: 4, GuessUSD: 0.002}},
		"tokens":            {opts: risk.Options{TokensPerDay: 400_000}},
		"dollars with rate": {tenth, risk.Options{USDPerDay: 4, GuessUSD: 0.05}},
	} {
		s := newSim(t, 1, c.cfg, c.opts)
		s.now, s.verdictUSD, s.learnEvery = noon.Add(12*time.Hour), 0.01, 10
		morning, evening := s.picksOf(6000, 18*time.Hour), s.picksOf(2000, 6*time.Hour)
		within(t, name+": picks in the day", morning+evening, 370, 405)
		within(t, name+": picks in the evening", evening, 30, 130)
	}
}
