package sampler

import (
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// promptRevisions of a trace are judged at once. Later ones wait to see whether it goes on growing.
	promptRevisions = 2
	// freeRevisions is how many may bring only log records and cost nothing. Those are feedback as a
	// rule, on which a judge's cached verdict stands, but they can also be messages.
	freeRevisions = 5

	changedReason = "the trace changed after this version of the scorer had left the config"
)

// history is what is known of a trace or a conversation when a new revision of it comes.
type history struct {
	trace.Revised
	scores []trace.Score // those of the revision before
}

// latestScores returns one row for each scorer, version and target: that of the latest revision that has it.
func latestScores(byRef map[trace.Ref][]trace.Score, refs []trace.Ref) (latest []trace.Score) {
	type key struct{ scorer, version, target string }
	seen := map[key]bool{}
	for _, ref := range slices.Backward(slices.SortedFunc(slices.Values(refs), trace.Ref.Compare)) {
		for _, score := range byRef[ref.Key()] {
			if k := (key{score.Scorer, score.Version, score.Target}); !seen[k] {
				seen[k], latest = true, append(latest, score)
			}
		}
	}
	return latest
}

// rows returns the new revision's first rows: an undecided one for each scorer, and then those of
// versions that have left the config, whose rates must not lose a trace because it was revised.
func (h history) rows(current []*scorers.Scorer, limits config.Traces) []trace.Score {
	rows := make([]trace.Score, len(current))
	for i, scorer := range current {
		rows[i] = h.undecided(scorer, limits)
	}
	for _, old := range h.scores {
		if slices.ContainsFunc(current, func(s *scorers.Scorer) bool { return s.Name == old.Scorer && s.Version == old.Version }) {
			continue
		}
		if h.Grew && old.Target != "" {
			continue
		}
		if h.Grew && old.Status.IsResult() {
			old = old.Answered(trace.Score{Scorer: old.Scorer, Version: old.Version, Level: old.Level, Status: trace.Skipped, Reason: changedReason})
		}
		old.FirstArrived = h.FirstArrived
		rows = append(rows, old)
	}
	return rows
}

// undecided returns the row that stands in for a scorer's decision. It has the best chance that any
// version of the scorer has given the trace, or no stratum if none has.
func (h history) undecided(scorer *scorers.Scorer, limits config.Traces) trace.Score {
	row := trace.Score{
		Scorer: scorer.Name, Version: scorer.Version, Level: scorer.Level, Status: trace.Pending, Probability: 1,
		Undecided: true, FirstArrived: h.FirstArrived,
		// Being revised has to do with how a run turned out, so it brings no trace into a version's rate.
		OutsideRate: !h.FirstArrived.IsZero(),
	}
	for _, old := range h.scores {
		if old.Scorer != scorer.Name || old.Target != "" {
			continue
		}
		if old.Stratum != "" && (row.Stratum == "" || old.Probability > row.Probability) {
			row.Stratum, row.Probability, row.Signals = old.Stratum, old.Probability, old.Signals
		}
		if old.Version == scorer.Version {
			row.OutsideRate = old.OutsideRate
			if hasPaidBudget(scorer) {
				row.Rejudged, row.Due = h.rejudging(old, limits)
			}
		}
	}
	return row
}

func hasPaidBudget(scorer *scorers.Scorer) bool {
	sample := scorer.Config.Sample
	return scorer.Lane != scorers.RulesLane && sample != nil && (sample.Rate == nil || *sample.Rate < 1)
}

// rejudging says whether a pick of this revision is a second call that the budget has yet to count,
// and how long it waits. The wait doubles with each revision, up to the trace's age, so that a trace
// which keeps growing is judged when it pauses and not at every step.
func (h history) rejudging(old trace.Score, limits config.Traces) (again bool, due time.Time) {
	changed := h.Grew || h.Revision > freeRevisions
	if old.Status == trace.Pending {
		again, due = old.Undecided && old.Rejudged, old.Due
	} else {
		again = changed && old.Status.IsResult() && !old.NotApplicable
	}
	if changed && h.Revision > promptRevisions && old.Level != trace.LevelSession {
		doubled := time.Duration(limits.Quiet) << min(h.Revision-1, 16)
		due = later(due, h.Arrived.Add(min(doubled, h.Arrived.Sub(h.FirstArrived), time.Duration(limits.SessionIdle))))
	}
	return again, due
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
