package catalog

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// followProblems gives cases the ids and titles that their problems now have.
func (cat *Catalog) followProblems(ctx context.Context, set *datasets.Set) error {
	placed, err := cat.Store.Placements(ctx, set.ProblemIDs())
	if err != nil {
		return err
	}
	var ids []string
	for _, p := range placed {
		ids = append(ids, p.Problem)
	}
	notes, err := cat.Store.ProblemNotes(ctx, ids)
	if err != nil {
		return err
	}
	grouped := map[string]datasets.Problem{}
	for id, p := range placed {
		grouped[id] = datasets.Problem{ID: p.Problem, Title: notes[p.Problem].Title}
	}
	set.FollowProblems(grouped)
	return nil
}

// unmuted returns those of some failed scorers whose problem is not muted.
func unmuted(scorers []string, in []problems.Membership) []string {
	return slices.DeleteFunc(slices.Clone(scorers), func(name string) bool {
		return slices.ContainsFunc(in, func(m problems.Membership) bool { return m.Scorer == name && m.Status == store.ProblemMuted })
	})
}

// newFailure is datasets.NewFailure with the problems that the trace is in, and with its later failures.
func (cat *Catalog) newFailure(s trace.Scored, scorers []string, in []problems.Membership) (*datasets.Failure, error) {
	f, err := datasets.NewFailure(s, scorers, cat.Scorers().Config.Redactor)
	if err != nil {
		return nil, err
	}
	for _, m := range in {
		if slices.Contains(f.Scorers, m.Scorer) {
			f.Causes = append(f.Causes, datasets.Cause{Problem: datasets.Problem{ID: m.ID, Title: m.Title}, Scorer: m.Scorer, Ungrouped: m.Ungrouped})
		}
	}
	rest := slices.DeleteFunc(slices.Clone(scorers), func(name string) bool { return slices.Contains(f.Scorers, name) })
	if len(rest) > 0 && len(rest) < len(scorers) {
		f.Later, err = cat.newFailure(s, rest, in)
	}
	return f, err
}
