package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Case is a case with its standing in the dataset.
type Case struct {
	datasets.Case
	Status datasets.Status `json:"status"`
}

// CasesRequest chooses cases.
type CasesRequest struct {
	Name    string `json:"name"`
	Version int    `json:"version,omitzero" doc:"The default is the latest."`
	Status  string `json:"status,omitzero" doc:"active, pending or removed. The default is active and pending."`
	Tag     string `json:"tag,omitzero"`
	Scorer  string `json:"scorer,omitzero"`
	Paging
}

// Cases lists cases, those that stand for the most traces first.
func (a *App) Cases(ctx context.Context, req CasesRequest) (Page[Case], error) {
	statuses := []string{string(datasets.Active), string(datasets.Pending), string(datasets.Removed)}
	if req.Status != "" && !slices.Contains(statuses, req.Status) {
		return Page[Case]{}, Invalidf("no case has the status %q%s", req.Status, suggest.Hint(req.Status, statuses))
	}
	_, entries, err := a.datasetAt(ctx, req.Name, req.Version)
	if err != nil {
		return Page[Case]{}, err
	}
	entries = slices.DeleteFunc(entries, func(e datasets.Entry) bool {
		wanted := string(e.Status) == req.Status || req.Status == "" && e.Status != datasets.Removed
		return !wanted || !e.Visible() ||
			req.Tag != "" && !slices.Contains(e.Tags, req.Tag) || req.Scorer != "" && !slices.Contains(e.Scorers, req.Scorer)
	})
	slices.SortStableFunc(entries, func(a, b datasets.Entry) int { return cmp.Compare(b.Count, a.Count) })
	page, err := pageOf(entries, req.Paging)
	if err != nil {
		return Page[Case]{}, err
	}
	cases, err := a.casesOf(ctx, page.Items)
	return Page[Case]{Items: cases, Next: page.Next}, err
}

func (a *App) casesOf(ctx context.Context, entries []datasets.Entry) ([]Case, error) {
	statuses := map[string]datasets.Status{}
	for _, e := range entries {
		statuses[e.ID] = e.Status
	}
	stored, err := a.Store.Cases(ctx, entries)
	cases := make([]Case, len(stored))
	for i, c := range stored {
		cases[i] = Case{Case: c, Status: statuses[c.ID]}
	}
	return cases, err
}

// CaseRequest names a case.
type CaseRequest struct {
	Name    string `json:"name"`
	CaseID  string `json:"case_id"`
	Version int    `json:"version,omitzero" doc:"The default is the latest."`
}

// Case returns one case, even one that was removed.
func (a *App) Case(ctx context.Context, req CaseRequest) (Case, error) {
	_, entries, err := a.datasetAt(ctx, req.Name, req.Version)
	if err != nil {
		return Case{}, err
	}
	cases, err := a.casesOf(ctx, slices.DeleteFunc(entries, func(e datasets.Entry) bool { return e.ID != req.CaseID || !e.Visible() }))
	if err != nil {
		return Case{}, err
	}
	if len(cases) == 0 {
		return Case{}, NotFoundf("dataset %s has no case %q", req.Name, req.CaseID)
	}
	return cases[0], nil
}

// CaseTracesRequest asks for the traces that a case stands for.
type CaseTracesRequest struct {
	Name   string `json:"name"`
	CaseID string `json:"case_id"`
	Paging
}

// CaseTraces lists the traces that were folded into a case. They may be past their retention.
func (a *App) CaseTraces(ctx context.Context, req CaseTracesRequest) (Page[store.CaseTrace], error) {
	var page Page[store.CaseTrace]
	size, err := req.Size()
	if err != nil {
		return page, err
	}
	if _, err := a.Case(ctx, CaseRequest{Name: req.Name, CaseID: req.CaseID}); err != nil {
		return page, err
	}
	page.Items, err = a.Store.TracesOfCase(ctx, req.Name, req.CaseID, req.Cursor, size+1)
	if len(page.Items) > size {
		page.Items, page.Next = page.Items[:size], page.Items[size-1].TraceID
	}
	return page, err
}

// TraceCasesRequest asks which cases stand for a trace.
type TraceCasesRequest struct {
	TraceID string `json:"trace_id"`
	Paging
}

// TraceCases lists the active and pending cases that stand for a trace.
func (a *App) TraceCases(ctx context.Context, req TraceCasesRequest) (Page[store.CaseTrace], error) {
	links, err := a.Store.CasesOfTrace(ctx, canonicalID(req.TraceID))
	if err != nil {
		return Page[store.CaseTrace]{}, err
	}
	var held []store.CaseTrace
	for _, link := range links {
		c, err := a.Case(ctx, CaseRequest{Name: link.Dataset, CaseID: link.CaseID})
		if err != nil && !errors.Is(err, ErrNotFound) {
			return Page[store.CaseTrace]{}, err
		}
		if err == nil && c.Status != datasets.Removed {
			held = append(held, link)
		}
	}
	return pageOf(held, req.Paging)
}

// AddCaseRequest promotes a trace by hand.
type AddCaseRequest struct {
	Name    string `json:"name" doc:"A dataset that does not exist is made."`
	TraceID string `json:"trace_id"`
	datasets.Edit
}

// CaseChange is a case as a change left it, and the version that holds it.
type CaseChange struct {
	Version int  `json:"version"`
	Case    Case `json:"case"`
}

// AddCase promotes a trace whatever its scores. If it repeats a case's request, it folds into that case.
func (a *App) AddCase(ctx context.Context, req AddCaseRequest) (CaseChange, error) {
	if err := errors.Join(datasets.CheckName(req.Name), a.checkEdit(req.Edit)); err != nil {
		return CaseChange{}, Invalidf("%w", err)
	}
	var id string
	v, err := a.changeDataset(ctx, req.Name, func(set *datasets.Set) (string, error) {
		scored, err := a.Trace(ctx, TraceRef{req.TraceID})
		if err != nil {
			return "", err
		}
		f, err := datasets.NewFailure(scored, datasets.FailedScorers(scored.Scores), a.Scorers().Redactor)
		if err != nil {
			return "", Invalidf("trace %s: %w", req.TraceID, err)
		}
		links, err := a.loadLinks(ctx, req.Name, []trace.Ref{scored.Trace.Ref()})
		if err != nil {
			return "", err
		}
		set.Add(links.recall(f))
		links.add(f)
		id = f.CaseID
		return "added " + id, errors.Join(set.Edit(id, req.Edit), a.saveLinks(ctx, links, set))
	})
	return a.caseChange(ctx, req.Name, id, v, err)
}

// EditCaseRequest changes a case.
type EditCaseRequest struct {
	Name   string `json:"name"`
	CaseID string `json:"case_id"`
	datasets.Edit
}

// EditCase sets a case's expected answer, tags or scorers, or approves it. Promotion never undoes that.
func (a *App) EditCase(ctx context.Context, req EditCaseRequest) (CaseChange, error) {
	if err := a.checkEdit(req.Edit); err != nil {
		return CaseChange{}, Invalidf("%w", err)
	}
	note := "edited "
	if req.Approve {
		note = "approved "
	}
	return a.changeCase(ctx, req.Name, req.CaseID, note, func(set *datasets.Set) error { return set.Edit(req.CaseID, req.Edit) })
}

// RemoveCaseRequest names the case to remove.
type RemoveCaseRequest struct {
	Name   string `json:"name"`
	CaseID string `json:"case_id"`
}

// RemoveCase takes a case out. Only a person can bring it back.
func (a *App) RemoveCase(ctx context.Context, req RemoveCaseRequest) (CaseChange, error) {
	return a.changeCase(ctx, req.Name, req.CaseID, "removed ", func(set *datasets.Set) error { return set.Remove(req.CaseID) })
}

func (a *App) changeCase(ctx context.Context, name, id, note string, change func(*datasets.Set) error) (CaseChange, error) {
	if _, err := a.Dataset(ctx, DatasetRef{name}); err != nil {
		return CaseChange{}, err
	}
	v, err := a.changeDataset(ctx, name, func(set *datasets.Set) (string, error) {
		if err := change(set); errors.Is(err, datasets.ErrNoCase) {
			return "", NotFoundf("dataset %s has no case %q", name, id)
		} else if err != nil {
			return "", Invalidf("%w", err)
		}
		return note + id, nil
	})
	return a.caseChange(ctx, name, id, v, err)
}

func (a *App) caseChange(ctx context.Context, name, id string, v datasets.Version, err error) (CaseChange, error) {
	if err != nil {
		return CaseChange{}, err
	}
	c, err := a.Case(ctx, CaseRequest{Name: name, CaseID: id, Version: v.Number})
	return CaseChange{Version: v.Number, Case: c}, err
}

func (a *App) checkEdit(edit datasets.Edit) error {
	if edit.Scorers == nil {
		return nil
	}
	known := append(a.Scorers().Config.ScorerNames(), datasets.ExpectedScorer)
	for _, name := range *edit.Scorers {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("no scorer is named %q%s", name, suggest.Hint(name, known))
		}
	}
	return nil
}
