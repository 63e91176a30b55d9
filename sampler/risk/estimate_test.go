package risk_test

import (
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/quality/stats/statstest"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/sampler/risk"
)

func TestIntervalsHoldTheTrueRate(t *testing.T) {
	hourly := config.Sample{PerHour: 120}
	for _, c := range []struct {
		name     string
		cfg      config.Sample
		maxWidth float64
		traffic  func(*sim)
	}{
		{"steady", tenth, 0.15, func(s *sim) { s.steady(1000, time.Hour, withToolErrors) }},
		{"drift", tenth, 0.17, func(s *sim) {
			s.steady(500, time.Hour, withToolErrors)
			s.steady(500, time.Hour, onModel("new"))
		}},
		{"failures in a spike", hourly, 0.6, func(s *sim) {
			s.steady(150, 20*time.Minute, withToolErrors)
			s.steady(700, time.Minute, flat(0.2))
			s.steady(150, 39*time.Minute, withToolErrors)
		}},
		{"rare failures with no sign", tenth, 0.13, func(s *sim) { s.steady(1000, time.Hour, flat(0.005)) }},
		{"no failures", tenth, 0.12, func(s *sim) { s.steady(1000, time.Hour, flat(0)) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var rates statstest.Coverage
			for seed := range uint64(200) {
				s := newSim(t, seed, c.cfg, risk.Options{})
				c.traffic(s)
				rates.Add(*s.estimate().Rate(), float64(s.failures)/float64(s.traces))
			}
			rates.Check(t, c.name, 0.015, c.maxWidth)
		})
	}
}
