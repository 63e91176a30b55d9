package gate

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/replay"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

// scoring is one run of a case on its way to a verdict.
type scoring struct {
	c      *datasets.Case
	t      *trace.Trace
	values standIns
	// seen is how much of the run the gate saw.
	seen scorers.Reads
	// mayReplay says that a candidate which made no call could have, so that its silence may be a choice.
	mayReplay bool
	// toolless says that the candidate could call no tool, so a check of its calls would prove nothing.
	toolless bool
}

// judgeRun checks a run against the case's expectations and scorers.
func (g *Gate) judgeRun(ctx context.Context, s scoring) Attempt {
	expectations := g.checkExpectations(ctx, &s)
	a := Attempt{Scores: []Score{}}
	for _, name := range g.scorersOf(s.c, s.t) {
		a.Scores = append(a.Scores, g.runScorer(ctx, name, s))
	}
	a.Scores = append(a.Scores, expectations...)
	g.requireEvidence(ctx, &a, s)
	if a.decide(); g.rulesOnly { // only the status is used
		return a
	}

	mask := g.Scorers.Config.Redactor.LearnLocally(s.t)
	a.Output = mask.Text(s.t.Output)
	for i := range a.Scores {
		a.Scores[i].Reason = mask.Text(a.Scores[i].Reason)
	}
	for _, call := range s.t.ToolCalls {
		a.ToolCalls = append(a.ToolCalls, ToolCall{Name: mask.Text(call.Name), Arguments: mask.Text(call.Arguments), Unrecorded: call.Result == replay.NoRecording})
	}
	return a
}

// checkExpectations may raise s.seen: a candidate that meets an expectation is believed to have made no call.
func (g *Gate) checkExpectations(ctx context.Context, s *scoring) []Score {
	var scores []Score
	for _, name := range s.c.Expectations() {
		score := Score{Scorer: name, Status: NotRun, Reason: unseenRun(s)}
		if aboutCalls := name == datasets.CallsCheck || name == datasets.NoCallsCheck; !aboutCalls || s.mayReplay || s.seen >= scorers.ReadsCalls {
			score = g.checkExpectation(ctx, name, s.c, s.t)
		}
		if s.mayReplay && score.Status == Passed && name != datasets.NoCallsCheck {
			s.seen = max(s.seen, scorers.ReadsCalls)
		}
		scores = append(scores, score)
	}
	for i, score := range scores {
		if score.Scorer == datasets.NoCallsCheck && s.seen < scorers.ReadsCalls {
			scores[i] = Score{Scorer: score.Scorer, Status: NotRun, Reason: unseenRun(s)}
		}
	}
	return scores
}

// unseenRun says why a check of the run cannot be made, and what would let it.
func unseenRun(s *scoring) string {
	switch {
	case s.toolless:
		return "it reads the run, but the candidate sent no whole trace of one, and the case has no tools to replay"
	case s.seen >= scorers.ReadsCalls:
		return "it reads more of the run than its tool calls, and the candidate sent no whole trace of one"
	case s.mayReplay:
		return "it reads the run, and the candidate sent no whole trace of one and called no replayed tool; if no call is right, " + addExpectation
	}
	return "it reads the run, and the candidate sent no whole trace of one"
}

// scorersOf returns the scorers that the case names. They applied to it in production, so their `when`
// is not asked again. A case that names none gets those whose `when` matches.
func (g *Gate) scorersOf(c *datasets.Case, t *trace.Trace) []string {
	if len(c.Scorers) > 0 {
		// To name "expected" asks for the case's expectations, which are checked anyway.
		return slices.DeleteFunc(slices.Clone(c.Scorers), func(name string) bool {
			return name == datasets.ExpectedScorer && g.Scorers.Get(name) == nil && len(c.Expectations()) > 0
		})
	}
	var names []string
	vars := expr.Vars{Trace: t, Scores: g.Scorers.RuleScores(t)}
	for _, s := range g.Scorers.All() {
		if s.Applies(vars) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (g *Gate) runScorer(ctx context.Context, name string, s scoring) Score {
	scorer := g.Scorers.Get(name)
	switch {
	case scorer == nil && name == datasets.ExpectedScorer:
		return Score{Scorer: name, Status: NotRun, Reason: "the case has no expected answer"}
	case scorer == nil:
		return Score{Scorer: name, Status: Errored, Reason: "the config has no such scorer" + suggest.Hint(name, g.Scorers.Config.ScorerNames())}
	case scorer.Off() != "":
		return Score{Scorer: name, Status: Errored, Reason: scorer.Off()}
	case scorer.Reads() > s.seen, scorer.Reads() == scorers.ReadsCalls && s.toolless:
		return Score{Scorer: name, Status: NotRun, Reason: unseenRun(&s)}
	case g.rulesOnly && scorer.Config.Rule == nil:
		return notAsked(name)
	}
	score := scoreWith(ctx, scorer, s.c, s.t)
	if doubt := s.values.doubt(scorer.Config.Rule, score.Status == Passed, s.t.Output, g.Scorers.Config.Redactor); doubt != "" && score.Value != nil {
		return Score{Scorer: name, Status: NotRun, Reason: doubt}
	}
	return score
}

func notAsked(name string) Score {
	return Score{Scorer: name, Status: Errored, Reason: "it was not asked"}
}

func scoreWith(ctx context.Context, s *scorers.Scorer, c *datasets.Case, t *trace.Trace) Score {
	if s.Level == trace.LevelSession {
		t = asSession(t, c)
	}
	results, err := s.Score(ctx, t)
	if err != nil {
		return scoreOf(s.Name, trace.Score{}, err)
	}
	return scoreOf(s.Name, results[0], nil)
}

func scoreOf(name string, result trace.Score, err error) Score {
	score := Score{Scorer: name, Version: result.Version, Status: Errored, Value: result.Value, Label: result.Label, Reason: result.Reason}
	switch {
	case err != nil:
		score.Reason = err.Error()
	case result.Failed():
		score.Status = Failed
	case result.Status == trace.OK:
		score.Status = Passed
	case result.Status == trace.Skipped:
		score.Status = NotRun
	}
	return score
}
