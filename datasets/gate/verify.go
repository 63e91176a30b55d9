package gate

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/scorers"
)

// The two controls, as Attempt.Control names them.
const (
	ControlRecorded = "recorded"
	ControlIdle     = "idle"
)

// Verify checks the cases themselves, with no candidate: the recorded behaviour must fail each, and an
// idle answer must not pass it. A case that fails a control has failed, and is weak. Its error is only ctx's.
func (g *Gate) Verify(ctx context.Context, cases []datasets.Case, progress func()) (*Report, error) {
	return g.each(ctx, cases, progress, g.verify, func(results []Result) *Report {
		r := newReport(results, false)
		switch {
		case r.Total == 0 || r.Errors > 0:
		case r.Failed > 0:
			r.ExitCode, r.Verdict = 1, r.share(r.Failed)+" are weak"
		case r.ExitCode == 0:
			r.Verdict = "every case fails its recorded behaviour, and none passes an idle agent"
		}
		return r
	})
}

func (g *Gate) verify(ctx context.Context, c datasets.Case) Result {
	r := g.newResult(c)
	c, values := unredact(c, g.Scorers.Config.Privacy.Patterns)
	n := g.Scorers.Config.Normalizer
	r.Status, r.PassRate = Passed, 1
	// A case that was written by hand may have no recorded behaviour.
	if c.Source.TraceID != "" || c.Source.Output != "" || len(c.TurnCalls()) > 0 {
		recorded := g.judgeRun(ctx, scoring{c: &c, t: RecordedRun(&c, n), values: values, seen: scorers.ReadsSpans})
		recorded.Control = ControlRecorded
		r.Attempts = append(r.Attempts, recorded)
	}
	idle := g.judgeRun(ctx, scoring{c: &c, t: idleRun(&c, n), values: values, seen: scorers.ReadsSpans})
	idle.Control = ControlIdle
	r.Attempts = append(r.Attempts, idle)

	for _, a := range r.Attempts {
		lacksJudge := slices.ContainsFunc(a.Scores, func(s Score) bool { return s.Scorer == datasets.SentenceCheck && s.Status == NotRun })
		switch {
		case r.Status != Passed, a.Status == Failed:
		case a.Status == Errored, lacksJudge:
			r.Status = a.Status
		case a.Control == ControlRecorded:
			r.Status, r.Weak = Failed, "the recorded behaviour does not fail it, so a pass shows no fix; "+addExpectation
		case a.Status == Passed:
			r.Status, r.Weak = Failed, "an agent that does nothing passes it; "+addExpectation
		}
	}
	if r.Status != Passed {
		r.PassRate = 0
	}
	r.compare(nil, g.AllowNotRun)
	return r
}

// Weakness says which control a case fails, as far as that is known without asking a model or a webhook.
// It is empty for a case that is not known to be weak.
func Weakness(ctx context.Context, set *scorers.Set, c datasets.Case) string {
	g := &Gate{Options: Options{Scorers: set}, rulesOnly: true}
	if set.DefaultModel() != nil {
		g.answerJudge, g.sentenceJudge = &TurnJudge{}, &TurnJudge{} // they are there, and not asked
	}
	return g.verify(ctx, c).Weak
}
