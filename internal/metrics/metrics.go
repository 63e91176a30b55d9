// Package metrics counts what this process does, and tells from that whether it is making progress.
// Every label takes its values from the config or from a fixed list, never from a trace.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	progress
	registry *prometheus.Registry

	traces        prometheus.Counter
	traceTokens   *prometheus.HistogramVec
	traceDuration prometheus.Histogram
	decisions     *prometheus.CounterVec
	requeued      prometheus.Counter
	scores        *prometheus.CounterVec
	scoreLag      *prometheus.HistogramVec
	scoreDuration *prometheus.HistogramVec
	judgeTokens   *prometheus.CounterVec
	judgeCost     *prometheus.CounterVec
	failures      *prometheus.CounterVec
	configOK      prometheus.Gauge
}

// New returns metrics in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
	}
	seconds := prometheus.ExponentialBuckets(0.05, 2.5, 12)

	m := &Metrics{
		registry:      registry,
		traces:        counter("traces_assembled_total", "Revisions of traces assembled.").WithLabelValues(),
		traceTokens:   histogram("trace_tokens", "Tokens that a run used.", prometheus.ExponentialBuckets(64, 4, 9), "type"),
		traceDuration: histogram("trace_duration_seconds", "How long a run took.", seconds).WithLabelValues().(prometheus.Histogram),
		decisions:     counter("decisions_total", "The sampler's decisions: filtered, unsampled or pending.", "scorer", "decision"),
		requeued:      counter("requeued_total", "Candidates that the sweep published again.").WithLabelValues(),
		scores:        counter("scores_total", "Results: passed, failed, skipped or error. Not weighted.", "scorer", "result"),
		scoreLag:      histogram("score_lag_seconds", "From a trace's last arrival to its stored score, quiet included.", seconds, "lane"),
		scoreDuration: histogram("job_duration_seconds", "How long scoring a job took.", seconds, "lane"),
		judgeTokens:   counter("judge_tokens_total", "Tokens that judges used.", "model", "type"),
		judgeCost:     counter("judge_cost_usd_total", "What judges cost.", "model"),
		failures:      counter("errors_total", "Failed steps, which are tried again.", "stage"),
		configOK: with.NewGauge(prometheus.GaugeOpts{
			Namespace: namespace, Name: "config_reload_successful", Help: "0 while the config file is bad and the last good one is in use.",
		}),
	}
	m.progress = progress{stages: map[string]*stage{}, failed: m.Failed}
	m.configOK.Set(1)
	return m
}

const namespace = "tracegrade"

// Handler serves the metrics. One that cannot be read just now is left out.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// Failed counts a failure at a stage.
func (m *Metrics) Failed(stage string) { m.failures.WithLabelValues(stage).Inc() }

// Requeued counts candidates that were published again.
func (m *Metrics) Requeued(n int) { m.requeued.Add(float64(n)) }

// Reloaded records whether the config file could be loaded.
func (m *Metrics) Reloaded(ok bool) {
	if ok {
		m.configOK.Set(1)
	} else {
		m.configOK.Set(0)
	}
}

// Assembled counts stored traces.
func (m *Metrics) Assembled(traces []*trace.Trace) {
	m.traces.Add(float64(len(traces)))
	for _, t := range traces {
		m.traceDuration.Observe(t.DurationMS / 1000)
		if t.InputTokens != nil {
			m.traceTokens.WithLabelValues("input").Observe(float64(*t.InputTokens))
		}
		if t.OutputTokens != nil {
			m.traceTokens.WithLabelValues("output").Observe(float64(*t.OutputTokens))
		}
	}
}

// Decided counts the sampler's decisions.
func (m *Metrics) Decided(decided []trace.Scored) {
	for _, item := range decided {
		for _, score := range item.Scores {
			if !score.Undecided && !score.Status.IsResult() {
				m.decisions.WithLabelValues(score.Scorer, string(score.Status)).Inc()
			}
		}
	}
}

// Worked records how long a job took to score.
func (m *Metrics) Worked(lane string, took time.Duration) {
	m.scoreDuration.WithLabelValues(lane).Observe(took.Seconds())
}

// Scored counts stored results.
func (m *Metrics) Scored(lane string, scored []trace.Scored) {
	lag := m.scoreLag.WithLabelValues(lane)
	for _, item := range scored {
		lag.Observe(time.Since(item.Trace.Arrived).Seconds())
		for _, score := range item.Scores {
			if score.Target != "" { // the trace's own score sums up its spans'
				continue
			}
			m.scores.WithLabelValues(score.Scorer, result(score)).Inc()
		}
	}
}

// Charged counts what a request to a model used.
func (m *Metrics) Charged(c price.Charge) {
	m.judgeTokens.WithLabelValues(c.Model, "input").Add(float64(max(c.Usage.Input, 0)))
	m.judgeTokens.WithLabelValues(c.Model, "output").Add(float64(max(c.Usage.Output, 0)))
	if c.USD != nil {
		m.judgeCost.WithLabelValues(c.Model).Add(max(*c.USD, 0))
	}
}

func result(score trace.Score) string {
	switch {
	case score.Status != trace.OK:
		return string(score.Status)
	case score.Failed():
		return "failed"
	}
	return "passed"
}
