package problems

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
)

// maxMerged bounds the problems that one request merges.
const maxMerged = 100

// Heading is a problem without its figures.
type Heading struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Scorer string `json:"scorer"`
	Status string `json:"status"`
}

// HeadingOf returns what names a problem.
func HeadingOf(row store.ProblemRow) Heading {
	return Heading{ID: row.ID, Title: row.Title, Scorer: row.Scorer, Status: row.Status}
}

// EditRequest changes a problem. What it leaves out stays as it is.
type EditRequest struct {
	ID     string   `json:"id"`
	Title  string   `json:"title,omitzero"`
	Status string   `json:"status,omitzero" doc:"open, muted or resolved."`
	Merge  []string `json:"merge,omitempty" doc:"Problems of the same scorer to make a part of this one. Their ids then stand for it."`
	Split  []string `json:"split,omitempty" doc:"Ids of its wordings to make problems of their own again."`
	request.Caller
}

func (req EditRequest) check() error {
	switch {
	case req.Title == "" && req.Status == "" && len(req.Merge)+len(req.Split) == 0:
		return request.Invalidf("give a title, a status, or problems to merge or split")
	case req.Title != "" && oneLine(req.Title) == "" || utf8.RuneCountInString(strings.TrimSpace(req.Title)) > maxTitle:
		return request.Invalidf("a title has from 1 to %d characters", maxTitle)
	case !slices.Contains([]string{"", store.ProblemOpen, store.ProblemMuted, store.ProblemResolved}, req.Status):
		return request.Invalidf("status must be open, muted or resolved, not %.80q", req.Status)
	case len(req.Merge)+len(req.Split) > maxMerged:
		return request.Invalidf("merge or split at most %d problems at a time", maxMerged)
	}
	return nil
}

// Edit renames, merges, splits, mutes, resolves or reopens a problem.
func (t *Tracker) Edit(ctx context.Context, req EditRequest) (Heading, error) {
	if err := req.check(); err != nil {
		return Heading{}, err
	}
	t.editing.Lock()
	defer t.editing.Unlock()
	row, err := t.find(ctx, req.ID)
	if err != nil {
		return Heading{}, err
	}
	merged, err := t.merged(ctx, row, req.Merge)
	if err != nil {
		return Heading{}, err
	}
	split, err := t.split(ctx, row, req.Split)
	if err != nil {
		return Heading{}, err
	}
	notes, err := t.store.ProblemNotes(ctx, []string{row.ID})
	if err != nil {
		return Heading{}, err
	}
	note := notes[row.ID]
	note.Edited, note.EditedBy = true, req.Author
	if req.Title != "" {
		note.Title, note.Renamed = oneLine(req.Title), true
	}
	if req.Status != "" {
		note.Status = req.Status
		if note.ResolvedAt, err = t.store.Now(ctx); err != nil {
			return Heading{}, err
		}
	}
	if err := t.store.WriteProblemNotes(ctx, note); err != nil {
		return Heading{}, err
	}
	// Placing its own form keeps a model from moving a problem that a person has dealt with.
	own := []store.Placement{{Form: row.ID, Problem: row.ID, By: store.PlacedByPerson}}
	if err := t.store.WritePlacements(ctx, slices.Concat(own, merged, split)); err != nil {
		return Heading{}, err
	}
	row, err = t.find(ctx, row.ID)
	return HeadingOf(row), err
}

// merged returns the placements that move every form of some problems into another.
func (t *Tracker) merged(ctx context.Context, into store.ProblemRow, ids []string) ([]store.Placement, error) {
	var forms []string
	for _, id := range ids {
		other, err := t.find(ctx, id)
		if err != nil {
			return nil, err
		}
		if other.Scorer != into.Scorer {
			return nil, request.Invalidf("%s is a problem of %s and %s one of %s: only one scorer's can be merged, since a share is a part of its traces",
				into.ID, into.Scorer, other.ID, other.Scorer)
		}
		if other.ID != into.ID {
			forms = append(forms, other.ID)
		}
	}
	if len(forms) == 0 {
		return nil, nil
	}
	members, err := t.store.PlacedIn(ctx, forms)
	for _, m := range members {
		forms = append(forms, m.Form)
	}
	slices.Sort(forms)
	var placements []store.Placement
	for _, form := range slices.Compact(forms) {
		placements = append(placements, store.Placement{Form: form, Problem: into.ID, By: store.PlacedByPerson})
	}
	return placements, err
}

// split returns the placements that make some of a problem's forms problems of their own.
func (t *Tracker) split(ctx context.Context, from store.ProblemRow, forms []string) ([]store.Placement, error) {
	placed, err := t.store.Placements(ctx, forms)
	if err != nil {
		return nil, err
	}
	var placements []store.Placement
	for _, form := range forms {
		if form == from.ID {
			return nil, request.Invalidf("%s is the wording that gives the problem its id: split off the others instead", form)
		}
		if placed[form].Problem != from.ID {
			return nil, request.Invalidf("%.40q is not one of the wordings of %s", form, from.ID)
		}
		placements = append(placements, store.Placement{Form: form, Problem: form, By: store.PlacedByPerson})
	}
	return placements, nil
}
