package gate

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

const addExpectation = "add an expected answer, call or sentence (datasets edit --expected, --call, --sentence)"

// minAlike is the fewest cases among which one answer for most of them shows an agent that does nothing.
const minAlike = 10

// Unproven marks a pass by checks that any harmless answer would pass.
type Unproven struct {
	// Behaviour is a digest of the answer and, if the case checks the run, of the tool calls.
	Behaviour string `json:"behaviour"`
	ChecksRun bool   `json:"checks_run,omitzero"`
}

// requireEvidence looks at an attempt that has passed every check. If none of them asks more than doing
// nothing, the pass is unproven. If the agent did in fact do nothing, where the recorded one used tools,
// it has not cleared a failure of the run.
func (g *Gate) requireEvidence(ctx context.Context, a *Attempt, s scoring) {
	if slices.ContainsFunc(a.Scores, func(score Score) bool { return score.Status != Passed || g.rejectsIdling(ctx, score.Scorer, s.c) }) {
		return
	}
	checksRun := slices.ContainsFunc(a.Scores, g.checksRun)
	if checksRun && len(s.t.ToolCalls) == 0 && len(s.c.TurnCalls()) > 0 {
		for i, score := range a.Scores {
			if g.checksRun(score) {
				a.Scores[i] = Score{Scorer: score.Scorer, Status: NotRun,
					Reason: "the recorded turn used tools and the candidate used none, which proves nothing; if no call is right, " + addExpectation}
			}
		}
		return
	}
	behaviour := plainText(s.t.Output)
	for _, call := range s.t.ToolCalls {
		if checksRun {
			behaviour += "\x00" + call.Name + normalize.CanonicalJSON(call.Arguments)
		}
	}
	a.unproven = &Unproven{Behaviour: fmt.Sprintf("%016x", xxh3.HashString(behaviour)), ChecksRun: checksRun}
}

// rejectsIdling reports whether a check would fail an agent that does nothing. A rule is tried, and
// a judge, a webhook or an expectation is taken to.
func (g *Gate) rejectsIdling(ctx context.Context, name string, c *datasets.Case) bool {
	if s := g.Scorers.Get(name); s != nil && s.Config.Rule != nil {
		return scoreWith(ctx, s, idleRun(c, g.Scorers.Config.Normalizer)).Status == Failed
	}
	return name != datasets.NoCallsCheck
}

func (g *Gate) checksRun(score Score) bool {
	s := g.Scorers.Get(score.Scorer)
	return score.Scorer == datasets.NoCallsCheck || s != nil && s.NeedsRun()
}

// refuseOneAnswerForAll takes back unproven passes where most of them come from the same behaviour.
// Cases that check only the answer are also counted on their own, so that the others cannot hide them.
func (g *Gate) refuseOneAnswerForAll(results []Result) {
	for _, answerOnly := range []bool{false, true} {
		alike, total := map[string][]*Result{}, 0
		for i := range results {
			if u := results[i].Unproven; u != nil && (!answerOnly || !u.ChecksRun) {
				alike[u.Behaviour], total = append(alike[u.Behaviour], &results[i]), total+1
			}
		}
		for _, same := range alike {
			if total < minAlike || 2*len(same) <= total {
				continue
			}
			for _, r := range same {
				r.Problem = fmt.Sprintf("one answer was given to %d of the %d cases that any harmless answer would pass; %s", len(same), total, addExpectation)
				r.Status, r.PassRate, r.Change = NotRun, 0, ""
				r.compare(g.Baseline, g.AllowNotRun)
			}
		}
	}
}
