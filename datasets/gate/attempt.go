package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/replay"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

// attempt asks the candidate once, and judges what it did.
func (g *Gate) attempt(ctx context.Context, req Request, values standIns) Attempt {
	c := &req.Case
	var did turn
	asking, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	req.Tools = replay.New(c, g.MaxCalls, abort)
	req.measured = func(m datasets.Measures) { did.measures = &m }
	var spans *inbox
	if g.endpoint != nil {
		var done func()
		spans, done = g.endpoint.open(req.Tools)
		defer done()
		base := g.endpoint.url + "/" + spans.traceID
		req.Traceparent, req.OTLPEndpoint, req.ToolsURL, req.MCPURL = spans.traceparent(), base, base+toolsPath, base+mcpPath
	}
	answer, took, err := g.ask(asking, req)
	if err != nil {
		return g.unanswered(err, took)
	}
	did.answer, did.calls = values.fill(strings.ToValidUTF8(answer, "\uFFFD")), req.Tools.Calls()
	if spans != nil {
		if g.Candidate.Spans == SpansAfterAnswer && g.waitsForSpans(c, len(did.calls) > 0) {
			spans.wait(ctx, g.TraceWait)
		}
		did.spans = g.runOf(spans)
	}

	hasTools := len(req.Tools.Offered) > 0
	s := scoring{c: c, t: did.trace(c, g.Scorers.Config.Normalizer), values: values, mayReplay: hasTools && g.Candidate.Tools != NeverReplays}
	switch {
	case did.spans != nil:
		s.seen = scorers.ReadsSpans
	case did.measures != nil:
		s.seen = scorers.ReadsMeasures
	case len(did.calls) > 0, hasTools && g.Candidate.Tools == AlwaysReplays:
		s.seen = scorers.ReadsCalls
	}
	s.toolless = !hasTools && did.spans == nil
	a := g.judgeRun(ctx, s)
	a.Traced, a.Seconds = did.spans != nil, took.Seconds()
	return a
}

func (g *Gate) ask(ctx context.Context, req Request) (answer string, took time.Duration, err error) {
	g.slots <- struct{}{}
	defer func() { <-g.slots }()
	start := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, g.Timeout, fmt.Errorf("no answer within %s", g.Timeout))
	defer cancel()
	answer, err = g.Candidate.Answer(ctx, req)
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		<-ctx.Done() // on a busy machine, a late answer can come before the timer fires
	}
	if ctx.Err() != nil { // whatever the candidate made of being stopped
		err = context.Cause(ctx)
	}
	return answer, time.Since(start), err
}

func (g *Gate) unanswered(err error, took time.Duration) Attempt {
	a := Attempt{Status: Failed, Seconds: took.Seconds(), Scores: []Score{}}
	a.Problem = g.Scorers.Config.Redactor.Text("", strings.ToValidUTF8(err.Error(), "\uFFFD"))
	if errors.Is(err, ErrUnavailable) || errors.Is(err, replay.ErrNoTools) {
		a.Status = Errored
	} else if errors.Is(err, ErrNoAnswer) {
		a.Status = NotRun
	}
	return a
}

// waitsForSpans reports whether the candidate's spans could change a verdict, and so are worth a wait.
func (g *Gate) waitsForSpans(c *datasets.Case, replayed bool) bool {
	if !replayed && !c.Expect.IsZero() {
		return true
	}
	return slices.ContainsFunc(g.Scorers.All(), func(s *scorers.Scorer) bool {
		rule := s.Config.Rule
		readsOnlyAnswer := rule != nil && rule.Expr == "" && rule.Of == "" && !s.NeedsRun()
		needed := s.Reads() > scorers.ReadsCalls || !replayed && !readsOnlyAnswer
		return needed && (len(c.Scorers) == 0 || slices.Contains(c.Scorers, s.Name))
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
