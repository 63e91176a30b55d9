package problems

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Membership is the problem that one failed score is in.
type Membership struct {
	Heading
	// Ungrouped is set for a judge's fault that its model has yet to put with others.
	Ungrouped bool `json:"-"`
}

// Of returns the problems of some traces' failed scores, by trace id, one for each scorer. It finds the forms
// itself, so it does not wait for Run. Status is never regressed.
func Of(ctx context.Context, db *store.Store, set *scorers.Set, scored []trace.Scored) (map[string][]Membership, error) {
	reader, all := newFormReader(set), map[string][]Membership{}
	var ids []string
	for _, s := range scored {
		for _, score := range trace.LatestScores(s.Scores) {
			if score.Target != "" || !score.Failed() {
				continue
			}
			form, err := reader.read(ctx, s.Trace, score)
			if err != nil {
				return nil, err
			}
			ids = append(ids, form.ID)
			all[s.Trace.TraceID] = append(all[s.Trace.TraceID], Membership{Heading{ID: form.ID, Title: form.Message, Scorer: score.Scorer}, form.FromJudge})
		}
	}
	placed, err := db.Placements(ctx, ids)
	if err != nil {
		return nil, err
	}
	for i, form := range ids {
		ids[i] = cmp.Or(placed[form].Problem, form)
	}
	notes, err := db.ProblemNotes(ctx, ids)
	for _, memberships := range all {
		for i := range memberships {
			m := &memberships[i]
			if p, ok := placed[m.ID]; ok {
				m.ID, m.Ungrouped = p.Problem, false
			}
			m.Title, m.Status = cmp.Or(notes[m.ID].Title, m.Title), notes[m.ID].Status
		}
	}
	return all, err
}

// TraceRequest names a trace.
type TraceRequest struct {
	TraceID string `json:"trace_id"`
}

// OfTrace lists the problems that a trace's failed scores are in.
func (t *Tracker) OfTrace(ctx context.Context, req TraceRequest) (request.Page[Heading], error) {
	scored, err := t.store.Trace(ctx, req.TraceID)
	if errors.Is(err, store.ErrNotFound) {
		err = request.NotFoundf("there is no trace %.40q", req.TraceID)
	}
	if err != nil {
		return request.Page[Heading]{}, err
	}
	in, err := t.At(ctx, scored.Trace.Ref())
	return request.Page[Heading]{Items: in}, err
}

// At is OfTrace for a revision that is at hand.
func (t *Tracker) At(ctx context.Context, revision trace.Ref) ([]Heading, error) {
	failures, err := t.store.FailuresOf(ctx, revision)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, f := range failures {
		ids = append(ids, f.Form.ID)
	}
	placed, err := t.store.Placements(ctx, ids)
	if err != nil {
		return nil, err
	}
	for i, form := range ids {
		ids[i] = cmp.Or(placed[form].Problem, form)
	}
	rows, err := t.Named(ctx, ids)
	return headings(rows), err
}

// Siblings names the largest of the other problems that a problem's scorer has, over all their failures.
func (t *Tracker) Siblings(ctx context.Context, id string, limit int) ([]Heading, error) {
	id, scorer, err := t.locate(ctx, id)
	if err != nil {
		return nil, err
	}
	rows, err := t.store.Problems(ctx, store.ProblemQuery{FailureFilter: store.FailureFilter{Scorers: []string{scorer}}, PerScorer: limit})
	return slices.DeleteFunc(headings(rows), func(h Heading) bool { return h.ID == id }), err
}

func headings(rows []store.ProblemRow) []Heading {
	var all []Heading
	for _, row := range rows {
		all = append(all, HeadingOf(row))
	}
	return all
}
