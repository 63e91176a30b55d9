package datasets

import (
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// RevisedAway reports whether a trace, as it is now, no longer gives a reason for its case. One whose
// new verdict is still to come, or could not be had, does.
func (s *Set) RevisedAway(d *Dataset, caseID string, now trace.Scored) bool {
	e := s.entries[caseID]
	if _, selected := d.Selects(now); selected || e == nil {
		return false
	}
	return !slices.ContainsFunc(trace.LatestScores(now.Scores), func(score trace.Score) bool {
		missing := score.Status == trace.Pending || score.Status == trace.Errored || score.Status == trace.Skipped && !score.NotApplicable
		return slices.Contains(e.Scorers, score.Scorer) && (missing || score.Failed())
	})
}

// Withdraw takes a trace out of its case, which stands for so many others. With none left the case
// goes, unless a person has touched it. A new failure brings it back.
func (s *Set) Withdraw(caseID, traceID string, others int64) {
	e := s.entries[caseID]
	if e == nil || !e.Status.takesRoom() {
		return
	}
	e.Count = int(max(others, 1))
	e.Folded = slices.DeleteFunc(slices.Clone(e.Folded), func(id string) bool { return id == traceID })
	if others == 0 && !e.Pinned {
		s.setStatus(e, Displaced)
	}
}
