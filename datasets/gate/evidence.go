package gate

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

const addExpectation = "add an expected answer, call or sentence (datasets edit --expected, --call, --sentence)"

// minAlike is the fewest cases among which one answer for most of them shows an agent that does nothing.
const minAlike = 10

// Unproven marks a pass by checks that any harmless answer may pass.
type Unproven struct {
	// Behaviour is a digest of the answer and, if the case checks the run, of the tool calls.
	Behaviour string `json:"behaviour"`
	ChecksRun bool   `json:"checks_run,omitzero"`
	// Untried are the judges and webhooks among them. To ask what they make of an idle agent costs a call, so it waits until it matters.
	Untried []string `json:"untried,omitempty"`
}

// requireEvidence looks at the checks that an attempt has passed. If none of them asks more than doing
// nothing, they are unproven. If the agent did in fact do nothing, where the recorded one used tools,
// it has not cleared a failure of the run. That holds beside a failed check too, which a baseline may tolerate.
func (g *Gate) requireEvidence(ctx context.Context, a *Attempt, s scoring) {
	var u Unproven
	for _, score := range a.Scores {
		switch scorer := g.Scorers.Get(score.Scorer); {
		case score.Status != Passed:
		case scorer != nil && scorer.Config.Rule == nil:
			u.Untried = append(u.Untried, score.Scorer)
		case g.rejectsIdling(ctx, s.c, score.Scorer):
			return
		}
		u.ChecksRun = u.ChecksRun || g.checksRun(score)
	}
	if u.ChecksRun && len(s.t.ToolCalls) == 0 && len(s.c.TurnCalls()) > 0 {
		if g.rejectsIdling(ctx, s.c, u.Untried...) {
			return
		}
		for i, score := range a.Scores {
			if score.Status == Passed && g.checksRun(score) {
				a.Scores[i] = Score{Scorer: score.Scorer, Status: NotRun,
					Reason: "the recorded turn used tools and the candidate used none, which proves nothing; if no call is right, " + addExpectation}
			}
		}
		return
	}
	behaviour := plainText(s.t.Output)
	for _, call := range s.t.ToolCalls {
		if u.ChecksRun {
			behaviour += "\x00" + call.Name + normalize.CanonicalJSON(call.Arguments)
		}
	}
	u.Behaviour = fmt.Sprintf("%016x", xxh3.HashString(behaviour))
	a.unproven = &u
}

// rejectsIdling reports whether one of the checks fails an agent that does nothing. A scorer is tried,
// and an expectation is taken to, unless it only forbids calls.
func (g *Gate) rejectsIdling(ctx context.Context, c *datasets.Case, checks ...string) bool {
	return slices.ContainsFunc(checks, func(name string) bool {
		if s := g.Scorers.Get(name); s != nil {
			return scoreWith(ctx, s, c, idleRun(c, g.Scorers.Config.Normalizer)).Status == Failed
		}
		return name != datasets.NoCallsCheck
	})
}

func (g *Gate) checksRun(score Score) bool {
	s := g.Scorers.Get(score.Scorer)
	return score.Scorer == datasets.NoCallsCheck || s != nil && s.NeedsRun()
}

// unprovenGroups are each counted on their own, so that cases of one kind cannot hide those of another.
var unprovenGroups = []func(*Unproven) bool{
	func(*Unproven) bool { return true },
	func(u *Unproven) bool { return !u.ChecksRun },
	func(u *Unproven) bool { return len(u.Untried) == 0 },
	func(u *Unproven) bool { return !u.ChecksRun && len(u.Untried) == 0 },
}

// refuseOneAnswerForAll takes back unproven passes where most of them come from the same behaviour.
func (g *Gate) refuseOneAnswerForAll(ctx context.Context, cases []datasets.Case, results []Result) {
	for _, inGroup := range unprovenGroups {
		same, _ := mostAlike(results, inGroup)
		g.tryIdling(ctx, cases, same)
		same, total := mostAlike(results, inGroup)
		for _, r := range same {
			r.Problem = fmt.Sprintf("one answer was given to %d of the %d cases that any harmless answer would pass; %s", len(same), total, addExpectation)
			r.Status, r.PassRate, r.Change = NotRun, 0, ""
			r.compare(g.Baseline, g.AllowNotRun)
		}
	}
}

// mostAlike returns the unproven passes of a group that share one behaviour, if most of them do, and the group's size.
func mostAlike(results []Result, inGroup func(*Unproven) bool) (same []*Result, total int) {
	alike := map[string][]*Result{}
	for i := range results {
		if u := results[i].Unproven; u != nil && inGroup(u) {
			alike[u.Behaviour], total = append(alike[u.Behaviour], &results[i]), total+1
		}
	}
	for _, same := range alike {
		if total >= minAlike && 2*len(same) > total {
			return same, total
		}
	}
	return nil, total
}

// tryIdling asks the untried scorers of some results. A pass is proven if one of them fails an idle agent.
func (g *Gate) tryIdling(ctx context.Context, cases []datasets.Case, results []*Result) {
	byID := casesByID(cases)
	var group errgroup.Group
	group.SetLimit(casesAtOnce)
	for _, r := range results {
		if c, known := byID[r.ID]; known && len(r.Unproven.Untried) > 0 {
			group.Go(func() error {
				c, _ := unredact(c, g.Scorers.Config.Privacy.Patterns)
				if g.rejectsIdling(ctx, &c, r.Unproven.Untried...) {
					r.Unproven = nil
				} else {
					r.Unproven.Untried = nil
				}
				return nil
			})
		}
	}
	_ = group.Wait() // a scorer that cannot be asked proves nothing
}

func casesByID(cases []datasets.Case) map[string]datasets.Case {
	byID := map[string]datasets.Case{}
	for _, c := range cases {
		byID[c.ID] = c
	}
	return byID
}
