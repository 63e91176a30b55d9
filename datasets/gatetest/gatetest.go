// Package gatetest runs a dataset as Go subtests, with the verdicts of `tracegrade gate`.
//
//	func TestRegressions(t *testing.T) {
//		gatetest.Run(t, gatetest.Options{Cases: "regressions.jsonl", Config: "tracegrade.yaml"},
//			func(ctx context.Context, c datasets.Case, tp trace.TracerProvider) (string, error) {
//				return agent.New(tp).Answer(ctx, c.Input)
//			})
//	}
package gatetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/gate"
	"github.com/tracegrade/tracegrade/datasets/replay"
	"github.com/tracegrade/tracegrade/server/setup"
)

// Options are the gate's flags of the same names. Only Cases is needed.
type Options struct {
	Cases    string
	Config   string // without one, the built-in rules apply
	Baseline string

	// Parallel runs the subtests in parallel, and lets the agent have so many cases at once.
	Parallel    int
	Timeout     time.Duration
	MaxCalls    int
	Repeat      int
	MinPassRate float64
	AllowNotRun bool
}

// Agent answers a case. The spans that it makes with tp are its run, which scorers of tool use read.
type Agent func(ctx context.Context, c datasets.Case, tp trace.TracerProvider) (string, error)

// Run runs a subtest for each case, named by its id. A case that would break the gate fails, and
// one that the baseline tolerates is skipped.
func Run(t *testing.T, opts Options, agent Agent) {
	t.Helper()
	run(t, opts, gate.Candidate{Answer: agent.answer, Spans: gate.SpansBeforeAnswer})
}

// ToolAgent answers a case with its recorded tools. Its calls are its run, so it needs no spans.
type ToolAgent func(ctx context.Context, c datasets.Case, tools *replay.Tools) (string, error)

// Replay is Run for an agent that takes its tools from the gate.
func Replay(t *testing.T, opts Options, agent ToolAgent) {
	t.Helper()
	run(t, opts, gate.Candidate{Tools: gate.AlwaysReplays, Answer: func(ctx context.Context, r gate.Request) (string, error) {
		return agent(ctx, r.Case, r.Tools)
	}})
}

func run(t *testing.T, opts Options, candidate gate.Candidate) {
	t.Helper()
	cases, err := datasets.ReadFile(opts.Cases)
	if err != nil {
		t.Fatal(err)
	}
	if len(cases) == 0 {
		t.Fatalf("%s has no cases", opts.Cases)
	}
	g, err := open(opts, stoppable(candidate))
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var results []gate.Result
	t.Cleanup(func() {
		_ = g.Close()
		// Some faults show only in all cases together.
		if report := g.Report(context.WithoutCancel(t.Context()), cases, results); len(results) > 0 && report.ExitCode != 0 && !t.Failed() {
			t.Errorf("%s\n%s", report.Headline(), quoteLines(report.Problems()))
		}
	})
	for _, c := range cases {
		t.Run(c.ID, func(t *testing.T) {
			if opts.Parallel > 1 {
				t.Parallel()
			}
			r := g.Check(t.Context(), c)
			mu.Lock()
			results = append(results, r)
			mu.Unlock()
			switch why := fmt.Sprintf("%s: %q\n%s", r.Label(), r.Input, quoteLines(r.Reasons())); {
			case r.Blocking:
				t.Error(why)
			case r.Status != gate.Passed:
				t.Skip(why)
			case r.Change == gate.Fixed, len(r.Reasons()) > 0:
				t.Log(why)
			}
		})
	}
}

// stoppable gives up on an agent that runs on after its context has ended.
func stoppable(c gate.Candidate) gate.Candidate {
	answer := c.Answer
	c.Answer = func(ctx context.Context, r gate.Request) (string, error) {
		var text string
		err := errors.New("the agent ended its goroutine, as t.Fatal does")
		done := make(chan struct{})
		go func() {
			defer close(done)
			text, err = answer(ctx, r)
		}()
		select {
		case <-done:
			return text, err
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return c
}

func quoteLines(lines []string) string {
	var out strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&out, "%q\n", line)
	}
	return out.String()
}

func open(opts Options, candidate gate.Candidate) (*gate.Gate, error) {
	set, err := setup.Load(opts.Config, setup.Options{})
	if err != nil {
		return nil, err
	}
	var baseline *gate.Baseline
	if opts.Baseline != "" {
		if baseline, err = gate.ReadBaseline(opts.Baseline); err != nil {
			return nil, err
		}
	}
	return gate.New(gate.Options{
		Scorers: set, Baseline: baseline, Candidate: candidate, MaxCalls: opts.MaxCalls,
		Parallel: max(opts.Parallel, 1), Timeout: opts.Timeout, Repeat: opts.Repeat, MinPassRate: opts.MinPassRate, AllowNotRun: opts.AllowNotRun,
	})
}

func (agent Agent) answer(ctx context.Context, r gate.Request) (string, error) {
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(r.OTLPEndpoint+"/v1/traces"))
	if err != nil {
		return "", errors.Join(gate.ErrUnavailable, err)
	}
	tp := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter, sdktrace.WithBlocking()), sdktrace.WithSampler(sdktrace.AlwaysSample()))
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": r.Traceparent})
	answer, err := agent(ctx, r.Case, tp)
	return answer, errors.Join(err, tp.Shutdown(context.WithoutCancel(ctx)))
}
