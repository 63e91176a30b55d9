package gate

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

// score runs the scorers that the case names. They applied to it in production, so their `when` is
// not asked again. A case that names none gets those whose `when` matches.
func (g *Gate) score(ctx context.Context, c *datasets.Case, t *trace.Trace, traced bool, values standIns) []Score {
	scores := []Score{}
	for _, name := range g.scorersOf(c, t) {
		s := g.Scorers.Get(name)
		score := Score{Scorer: name, Status: NotRun}
		switch {
		case s == nil && name == datasets.ExpectedScorer:
			score = matchExpected(c.Expected, t.Output)
		case s == nil:
			score.Status, score.Reason = Errored, "the config has no such scorer"+suggest.Hint(name, g.Scorers.Config.ScorerNames())
		case s.Off() != "":
			score.Status, score.Reason = Errored, s.Off()
		case s.NeedsRun() && !traced:
			score.Reason = "it reads the run, and the candidate sent no whole trace of one"
		default:
			score = scoreWith(ctx, s, t)
			if doubt := values.doubt(s.Config.Rule, score.Status == Passed, t.Output, g.Scorers.Config.Redactor); doubt != "" && score.Value != nil {
				score = Score{Scorer: name, Status: NotRun, Reason: doubt}
			}
		}
		score.Reason = g.Scorers.Config.Redactor.Text(t.TraceID, score.Reason)
		scores = append(scores, score)
	}
	return scores
}

func (g *Gate) scorersOf(c *datasets.Case, t *trace.Trace) []string {
	if len(c.Scorers) > 0 {
		return c.Scorers
	}
	var names []string
	vars := expr.Vars{Trace: t, Scores: g.Scorers.RuleScores(t)}
	for _, s := range g.Scorers.All() {
		if ok, _ := s.Eligible(vars); ok {
			names = append(names, s.Name)
		}
	}
	if c.ChecksExpected() && !slices.Contains(names, datasets.ExpectedScorer) {
		names = append(names, datasets.ExpectedScorer)
	}
	return names
}

func scoreWith(ctx context.Context, s *scorers.Scorer, t *trace.Trace) Score {
	results, err := s.Score(ctx, t)
	if err != nil {
		return Score{Scorer: s.Name, Status: Errored, Reason: err.Error()}
	}
	result := results[0]
	score := Score{Scorer: s.Name, Version: s.Version, Status: Errored, Value: result.Value, Label: result.Label, Reason: result.Reason}
	switch {
	case result.Failed():
		score.Status = Failed
	case result.Status == trace.OK:
		score.Status = Passed
	case result.Status == trace.Skipped:
		score.Status = NotRun
	}
	return score
}

func matchExpected(expected, answer string) Score {
	plain := func(s string) string { return strings.ToLower(strings.Join(strings.Fields(s), " ")) }
	score := Score{Scorer: datasets.ExpectedScorer}
	switch want := plain(expected); {
	case want == "":
		score.Status, score.Reason = NotRun, "the case has no expected answer"
	case containsWords(plain(answer), want):
		score.Status, score.Value = Passed, new(1.0)
	default:
		score.Status, score.Value, score.Reason = Failed, new(0.0), "the answer does not contain the expected one: "+expected
	}
	return score
}

// containsWords does not find "4" in "14" or "4.5", nor "no" in "know".
func containsWords(text, words string) bool {
	pattern := regexp.QuoteMeta(words)
	if startsWord.MatchString(words) {
		pattern = `(^|[^\w.]|(^|\D)\.)` + pattern
	}
	if startsWord.MatchString(words[len(words)-1:]) {
		pattern += `($|[^\w.]|\.($|\D))`
	}
	found, _ := regexp.MatchString(pattern, text) // one too long to compile is not found
	return found
}

var startsWord = regexp.MustCompile(`^\w`)
