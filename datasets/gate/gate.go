// Package gate runs a dataset's cases against a candidate and scores the answers with the scorers
// of production. It needs no server.
package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

// Defaults of Options.
const (
	DefaultParallel  = 8
	DefaultTimeout   = 2 * time.Minute
	DefaultTraceWait = 10 * time.Second
	DefaultListen    = "127.0.0.1:0"
)

// casesAtOnce bounds the cases that wait for spans or judges, beyond those that the candidate has in hand.
const casesAtOnce = 256

// Options set up a Gate. Scorers and Candidate are needed; a zero elsewhere means the default.
type Options struct {
	Scorers   *scorers.Set
	Candidate Candidate
	// Baseline is nil when every case has to pass.
	Baseline *Baseline

	Parallel int
	Timeout  time.Duration // of one answer
	// Repeat is how often each case is asked, and MinPassRate the share of answers that must pass, by default all.
	Repeat      int
	MinPassRate float64
	// AllowNotRun lets the gate pass although some cases could not be checked.
	AllowNotRun bool

	// Listen is the address of the OTLP endpoint, and TraceWait how long a server's spans may take.
	Listen    string
	TraceWait time.Duration
}

// Gate is safe for concurrent use.
type Gate struct {
	Options
	endpoint *endpoint     // nil for a candidate that sends no spans
	slots    chan struct{} // one for each case that the candidate has in hand
}

// New returns a Gate, which the caller closes.
func New(opts Options) (*Gate, error) {
	if opts.Parallel < 0 || opts.Repeat < 0 || opts.Timeout < 0 || opts.TraceWait < 0 {
		return nil, errors.New("parallel, repeat, timeout and trace wait cannot be negative")
	}
	if !(opts.MinPassRate >= 0 && opts.MinPassRate <= 1) {
		return nil, fmt.Errorf("the minimum pass rate is a share up to 1, such as 0.8, not %v", opts.MinPassRate)
	}
	opts.Parallel, opts.Timeout = cmp.Or(opts.Parallel, DefaultParallel), cmp.Or(opts.Timeout, DefaultTimeout)
	opts.Repeat, opts.MinPassRate = cmp.Or(opts.Repeat, 1), cmp.Or(opts.MinPassRate, 1)
	opts.TraceWait = cmp.Or(opts.TraceWait, DefaultTraceWait)
	g := &Gate{Options: opts, slots: make(chan struct{}, opts.Parallel)}
	var err error
	if opts.Candidate.Spans != SpansNever {
		g.endpoint, err = listen(cmp.Or(opts.Listen, DefaultListen))
	}
	return g, err
}

// Close stops the OTLP endpoint.
func (g *Gate) Close() error {
	if g.endpoint == nil {
		return nil
	}
	return g.endpoint.server.Close()
}

// Run checks all cases, and calls progress, concurrently, after each. Its error is only ctx's.
func (g *Gate) Run(ctx context.Context, cases []datasets.Case, progress func()) (*Report, error) {
	start := time.Now()
	results := make([]Result, len(cases))
	var group errgroup.Group
	group.SetLimit(g.Parallel + casesAtOnce)
	for i := range cases {
		group.Go(func() error {
			if ctx.Err() == nil {
				results[i] = g.Check(ctx, cases[i])
				progress()
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return newReport(results, g.Baseline != nil, time.Since(start)), nil
}

// Check runs one case, as often as Repeat says.
func (g *Gate) Check(ctx context.Context, c datasets.Case) Result {
	r := Result{ID: c.ID, Input: g.Scorers.Config.Redactor.Text("", c.Input), Attempts: make([]Attempt, g.Repeat)}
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

func (g *Gate) attempt(ctx context.Context, req Request, values standIns) Attempt {
	var spans *inbox
	if g.endpoint != nil {
		var done func()
		spans, done = g.endpoint.open()
		defer done()
		req.Traceparent, req.OTLPEndpoint = spans.traceparent(), g.endpoint.url+"/"+spans.traceID
	}
	answer, took, err := g.ask(ctx, req)
	a := Attempt{Seconds: took.Seconds(), Scores: []Score{}}
	if err != nil {
		a.Status, a.Problem = Failed, g.Scorers.Config.Redactor.Text("", strings.ToValidUTF8(err.Error(), "�"))
		if errors.Is(err, ErrUnavailable) {
			a.Status = Errored
		} else if errors.Is(err, ErrNoAnswer) {
			a.Status = NotRun
		}
		return a
	}
	answer = values.fill(strings.ToValidUTF8(answer, "�"))
	var run *trace.Trace
	if spans != nil {
		if g.Candidate.Spans == SpansAfterAnswer && g.readsSpans(&req.Case) {
			spans.wait(ctx, g.TraceWait)
		}
		run = g.runOf(spans)
	}
	t := traceOf(&req.Case, answer, run)
	a.Traced, a.Output = run != nil, g.Scorers.Config.Redactor.Text(t.TraceID, answer)
	a.Scores = g.score(ctx, &req.Case, t, a.Traced, values)
	a.decide()
	return a
}

func (g *Gate) ask(ctx context.Context, req Request) (answer string, took time.Duration, err error) {
	g.slots <- struct{}{}
	defer func() { <-g.slots }()
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	answer, err = g.Candidate.Answer(ctx, req)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("no answer within %s", g.Timeout)
	}
	return answer, time.Since(start), err
}

// readsSpans reports whether the candidate's spans could change a verdict, and so are worth a wait.
func (g *Gate) readsSpans(c *datasets.Case) bool {
	return slices.ContainsFunc(g.Scorers.All(), func(s *scorers.Scorer) bool {
		rule := s.Config.Rule
		readsOnlyAnswer := rule != nil && rule.Expr == "" && rule.Of == "" && !s.NeedsRun()
		return !readsOnlyAnswer && (len(c.Scorers) == 0 || slices.Contains(c.Scorers, s.Name))
	})
}

// runOf returns the candidate's run, or nil if its spans do not show one. Spans of HTTP alone, say,
// would make any run look free of tool errors.
func (g *Gate) runOf(spans *inbox) *trace.Trace {
	fragments, whole := spans.whole()
	if !whole {
		return nil
	}
	t, _ := ingest.Assemble(g.Scorers.Config.Normalizer, fragments, spans.adopt)
	if t == nil || !slices.ContainsFunc(t.Spans, func(s trace.Span) bool { return s.Kind != trace.KindOther }) {
		return nil
	}
	return t
}

// ExpectedAttribute is the trace attribute under which scorers find a case's expected answer.
const ExpectedAttribute = "tracegrade.expected"

// traceOf returns what scorers see: the run, or a trace of only the answer, completed from the case.
func traceOf(c *datasets.Case, answer string, run *trace.Trace) *trace.Trace {
	t := run
	if t == nil {
		t = &trace.Trace{TraceID: c.ID, Tools: c.Tools, Documents: c.Documents, Attributes: map[string]string{}}
	}
	t.Input, t.Output = c.Input, answer
	if len(t.Messages) == 0 {
		t.Messages = slices.Clone(c.Conversation())
		if t.Messages[0].Role == trace.RoleSystem {
			t.System = t.Messages[0].Content
		}
	}
	if last := t.Messages[len(t.Messages)-1]; last.Role != trace.RoleAssistant || strings.TrimSpace(last.Content) != strings.TrimSpace(answer) {
		t.Messages = append(t.Messages, trace.Message{Role: trace.RoleAssistant, Content: answer})
	}
	source := &c.Source
	t.Service, t.Agent, t.Environment = cmp.Or(source.Service, t.Service), cmp.Or(source.Agent, t.Agent), cmp.Or(source.Environment, t.Environment)
	if c.Expected != "" {
		t.Attributes[ExpectedAttribute] = c.Expected
	}
	return t
}
