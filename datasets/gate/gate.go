// Package gate runs a dataset's cases against a candidate and scores the answers with the scorers
// of production. It needs no server.
package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

// Defaults of Options.
const (
	DefaultParallel  = 8
	DefaultTimeout   = 2 * time.Minute
	DefaultTraceWait = 10 * time.Second
	DefaultMaxCalls  = 100
	DefaultListen    = "127.0.0.1:0"
)

// casesAtOnce bounds the cases that wait for spans or judges, beyond those that the candidate has in hand.
const casesAtOnce = 256

// Options set up a Gate. Scorers is needed, and Candidate unless only Verify is called; a zero elsewhere means the default.
type Options struct {
	Scorers   *scorers.Set
	Candidate Candidate
	// Baseline is nil when every case has to pass.
	Baseline *Baseline

	Parallel int
	Timeout  time.Duration // of one answer
	// MaxCalls bounds the replayed tool calls of one answer.
	MaxCalls int
	// Repeat is how often each case is asked, and MinPassRate the share of answers that must pass, by default all.
	Repeat      int
	MinPassRate float64
	// AllowNotRun lets the gate pass although some cases could not be checked.
	AllowNotRun bool

	// Listen is the address of the endpoint for spans and tools, and TraceWait how long a server's spans may take.
	Listen    string
	TraceWait time.Duration
}

// Gate is safe for concurrent use.
type Gate struct {
	Options
	endpoint *endpoint     // nil for a candidate that sends no spans
	slots    chan struct{} // one for each case that the candidate has in hand

	// The judges of expected answers and of sentences are nil where there is no model.
	answerJudge, sentenceJudge *TurnJudge
	rulesOnly                  bool // no model or webhook may be asked
}

// New returns a Gate, which the caller closes.
func New(opts Options) (*Gate, error) {
	if opts.Parallel < 0 || opts.Repeat < 0 || opts.Timeout < 0 || opts.TraceWait < 0 || opts.MaxCalls < 0 {
		return nil, errors.New("parallel, repeat, timeout, trace wait and max calls cannot be negative")
	}
	if !(opts.MinPassRate >= 0 && opts.MinPassRate <= 1) {
		return nil, fmt.Errorf("the minimum pass rate is a share up to 1, such as 0.8, not %v", opts.MinPassRate)
	}
	opts.Parallel, opts.Timeout = cmp.Or(opts.Parallel, DefaultParallel), cmp.Or(opts.Timeout, DefaultTimeout)
	opts.Repeat, opts.MinPassRate = cmp.Or(opts.Repeat, 1), cmp.Or(opts.MinPassRate, 1)
	opts.TraceWait, opts.MaxCalls = cmp.Or(opts.TraceWait, DefaultTraceWait), cmp.Or(opts.MaxCalls, DefaultMaxCalls)
	g := &Gate{Options: opts, slots: make(chan struct{}, opts.Parallel)}
	var err error
	if g.answerJudge, err = NewTurnJudge(opts.Scorers, answerRubric, "expected_answer"); err != nil {
		return nil, err
	}
	if g.sentenceJudge, err = NewTurnJudge(opts.Scorers, sentenceRubric, "expectation"); err != nil {
		return nil, err
	}
	if opts.Candidate.Spans != SpansNever {
		g.endpoint, err = listen(cmp.Or(opts.Listen, DefaultListen))
	}
	return g, err
}

// Close stops the endpoint.
func (g *Gate) Close() error {
	if g.endpoint == nil {
		return nil
	}
	return g.endpoint.server.Close()
}

// Run checks all cases, and calls progress, concurrently, after each. Its error is only ctx's.
func (g *Gate) Run(ctx context.Context, cases []datasets.Case, progress func()) (*Report, error) {
	return g.each(ctx, cases, progress, g.Check, func(results []Result) *Report { return g.Report(ctx, cases, results) })
}

func (g *Gate) each(ctx context.Context, cases []datasets.Case, progress func(),
	check func(context.Context, datasets.Case) Result, sumUp func([]Result) *Report,
) (*Report, error) {
	start := time.Now()
	results := make([]Result, len(cases))
	var group errgroup.Group
	group.SetLimit(g.Parallel + casesAtOnce)
	for i := range cases {
		group.Go(func() error {
			if ctx.Err() == nil {
				results[i] = check(ctx, cases[i])
				progress()
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	report := sumUp(results)
	report.Seconds = time.Since(start).Seconds()
	return report, nil
}

// Report sums up the results of Check for some of the cases. It may take back passes, on what only all cases together show.
func (g *Gate) Report(ctx context.Context, cases []datasets.Case, results []Result) *Report {
	g.refuseOneAnswerForAll(ctx, cases, results)
	return newReport(results, g.Baseline != nil)
}

func (g *Gate) newResult(c datasets.Case) Result {
	mask := g.Scorers.Config.Redactor.LearnLocally(&trace.Trace{Messages: c.Messages, ToolCalls: c.Source.ToolCalls})
	return Result{ID: c.ID, Input: mask.Text(c.Input), StandsFor: datasets.Problem{ID: c.Problem.ID, Title: mask.Text(c.Problem.Title)}}
}

// Check runs one case, as often as Repeat says.
func (g *Gate) Check(ctx context.Context, c datasets.Case) Result {
	r := g.newResult(c)
	r.Attempts = make([]Attempt, g.Repeat)
	c, values := unredact(c, g.Scorers.Config.Privacy.Patterns)
	var group errgroup.Group
	group.SetLimit(g.Parallel)
	for i := 1; i < g.Repeat; i++ {
		group.Go(func() error {
			r.Attempts[i] = g.attempt(ctx, Request{Case: c, Attempt: i}, values)
			return nil
		})
	}
	r.Attempts[0] = g.attempt(ctx, Request{Case: c}, values)
	_ = group.Wait() // an attempt holds its own error
	r.decide(g.MinPassRate)
	r.compare(g.Baseline, g.AllowNotRun)
	return r
}
