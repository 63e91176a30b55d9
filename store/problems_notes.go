package store

import (
	"context"
	"slices"
	"time"
)

// Who put a form in its problem.
const (
	PlacedByPerson = "person"
	PlacedByModel  = "model"
	PlacedByNobody = "nobody" // the model was asked, and gave no answer
)

// Placement puts a form in a problem. A problem's id is one of its forms.
type Placement struct{ Form, Problem, By string }

// WritePlacements stores placements, each in place of its form's earlier one.
func (s *Store) WritePlacements(ctx context.Context, placements []Placement) error {
	return insert(ctx, s, "problem_forms (form, problem, placed_by)", placements, func(p Placement) []any { return []any{p.Form, p.Problem, p.By} })
}

// Placements returns those of some forms that have one, by form.
func (s *Store) Placements(ctx context.Context, forms []string) (map[string]Placement, error) {
	byForm := map[string]Placement{}
	for chunk := range slices.Chunk(forms, idsPerQuery) {
		found, err := s.placements(ctx, `form`, chunk)
		if err != nil {
			return nil, err
		}
		for _, p := range found {
			byForm[p.Form] = p
		}
	}
	return byForm, nil
}

// PlacedIn returns the placements that name one of some problems.
func (s *Store) PlacedIn(ctx context.Context, problems []string) ([]Placement, error) {
	return s.placements(ctx, `problem`, problems)
}

func (s *Store) placements(ctx context.Context, column string, ids []string) ([]Placement, error) {
	return collect(ctx, s, `SELECT form, problem, placed_by FROM problem_forms FINAL WHERE `+column+` IN {ids:Array(String)}`,
		params{"ids": ids}, func(p *Placement) []any { return []any{&p.Form, &p.Problem, &p.By} })
}

// ProblemNote is what a model or a person has said of a problem.
type ProblemNote struct {
	Problem, Title, Status string
	Renamed                bool   // the title is a person's
	Edited                 bool   // a person has changed something
	EditedBy               string // who did so last
	ResolvedAt             time.Time
	Written                time.Time // set by the store
}

// WriteProblemNotes stores notes, each in place of its problem's earlier one.
func (s *Store) WriteProblemNotes(ctx context.Context, notes ...ProblemNote) error {
	return insert(ctx, s, "problem_notes (problem, title, renamed, edited, edited_by, status, resolved_at)", notes, func(n ProblemNote) []any {
		return []any{n.Problem, n.Title, n.Renamed, n.Edited, n.EditedBy, n.Status, time.UnixMicro(max(0, n.ResolvedAt.UnixMicro()))}
	})
}

// ProblemNotes returns a note for each of some problems. One that has none is open.
func (s *Store) ProblemNotes(ctx context.Context, problems []string) (map[string]ProblemNote, error) {
	notes := make(map[string]ProblemNote, len(problems))
	for _, id := range problems {
		notes[id] = ProblemNote{Problem: id, Status: ProblemOpen}
	}
	for chunk := range slices.Chunk(problems, idsPerQuery) {
		found, err := collect(ctx, s, `
			SELECT problem, title, renamed, edited, edited_by, status, resolved_at, written FROM problem_notes FINAL WHERE problem IN {ids:Array(String)}`,
			params{"ids": chunk}, func(n *ProblemNote) []any {
				return []any{&n.Problem, &n.Title, &n.Renamed, &n.Edited, &n.EditedBy, &n.Status, &n.ResolvedAt, &n.Written}
			})
		if err != nil {
			return nil, err
		}
		for _, n := range found {
			notes[n.Problem] = n
		}
	}
	return notes, nil
}

// UngroupedFault is a form of a judge's fault that is still a problem of its own.
type UngroupedFault struct {
	Form, Scorer, Message string
	Since                 time.Time
}

// UngroupedFaults returns each scorer's commonest. Those that the model gave no answer on after retryBefore are left out.
func (s *Store) UngroupedFaults(ctx context.Context, retryBefore time.Time, perScorer int) ([]UngroupedFault, error) {
	return collect(ctx, s, `
		SELECT form, scorer, min(message), min(read_at) AS since FROM failures FINAL
		WHERE from_judge AND form NOT IN (SELECT form FROM problem_forms FINAL WHERE placed_by != {nobody:String} OR written > {retry:DateTime64(6)})
		GROUP BY form, scorer ORDER BY count() DESC, since, form LIMIT {limit:UInt32} BY scorer`,
		params{"nobody": PlacedByNobody, "retry": retryBefore, "limit": perScorer},
		func(f *UngroupedFault) []any { return []any{&f.Form, &f.Scorer, &f.Message, &f.Since} })
}

// JudgingSince sums what a scorer's verdicts took that were written in a stretch of time.
func (s *Store) JudgingSince(ctx context.Context, scorer string, after, until time.Time) (usd float64, tokens int64, err error) {
	err = s.row(ctx, `
		SELECT sum(ifNull(cost_usd, 0)), sum(input_tokens + output_tokens) FROM scores FINAL
		WHERE scorer = {scorer:String} AND target = '' AND written > {after:DateTime64(6)} AND written <= {until:DateTime64(6)}`,
		params{"scorer": scorer, "after": after, "until": until}, &usd, &tokens)
	return usd, tokens, err
}

// PruneProblems removes what is left of problems once their scores are gone. What people decided stays,
// so that a problem that comes back is still muted, or has regressed, but a model's title goes.
func (s *Store) PruneProblems(ctx context.Context) error {
	const (
		forms  = `SELECT form FROM failures FINAL`
		live   = `SELECT ` + problemOfForm + ` FROM failures FINAL` + joinForms
		edited = `SELECT problem FROM problem_notes FINAL WHERE edited`
	)
	for _, step := range []struct{ find, change string }{
		{
			`SELECT form FROM problem_forms FINAL WHERE form NOT IN (` + forms + `) AND problem NOT IN (` + edited + `)
				AND form NOT IN (` + live + `)`,
			`ALTER TABLE problem_forms DELETE WHERE form`,
		},
		{
			`SELECT problem FROM problem_notes FINAL WHERE NOT edited AND problem NOT IN (` + live + `)`,
			`ALTER TABLE problem_notes DELETE WHERE problem`,
		},
		{
			`SELECT DISTINCT problem FROM problem_notes WHERE NOT renamed AND title != '' AND problem NOT IN (` + live + `)`,
			`ALTER TABLE problem_notes UPDATE title = '' WHERE NOT renamed AND problem`,
		},
	} {
		ids, err := collect(ctx, s, step.find, nil, func(id *string) []any { return []any{id} })
		if err != nil {
			return err
		}
		for chunk := range slices.Chunk(ids, idsPerQuery) {
			if err := s.exec(ctx, step.change+` IN {ids:Array(String)} SETTINGS mutations_sync = 2`, params{"ids": chunk}); err != nil {
				return err
			}
		}
	}
	return nil
}
