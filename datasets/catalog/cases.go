package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Case is a case with its status in the dataset.
type Case struct {
	datasets.Case
	Status   datasets.Status `json:"status"`
	Weak     string          `json:"weak,omitzero" doc:"Which control of gate --verify the case fails, as far as rules can tell."`
	HeldBack string          `json:"held_back,omitzero" doc:"A model's reason why the agent did nothing wrong. The case waits for review."`
}

// CasesRequest chooses cases.
type CasesRequest struct {
	Name    string `json:"name"`
	Version int    `json:"version,omitzero" doc:"The default is the latest."`
	Status  string `json:"status,omitzero" doc:"active, pending or removed. The default is active and pending."`
	Tag     string `json:"tag,omitzero"`
	Scorer  string `json:"scorer,omitzero"`
	request.Paging
}

// Cases lists cases, those that stand for the most traces first.
func (cat *Catalog) Cases(ctx context.Context, req CasesRequest) (request.Page[Case], error) {
	statuses := []string{string(datasets.Active), string(datasets.Pending), string(datasets.Removed)}
	if req.Status != "" && !slices.Contains(statuses, req.Status) {
		return request.Page[Case]{}, request.Invalidf("no case has the status %q%s", req.Status, suggest.Hint(req.Status, statuses))
	}
	_, entries, err := cat.datasetAt(ctx, req.Name, req.Version)
	if err != nil {
		return request.Page[Case]{}, err
	}
	entries = slices.DeleteFunc(entries, func(e datasets.Entry) bool {
		wanted := string(e.Status) == req.Status || req.Status == "" && e.Status != datasets.Removed
		return !wanted || !e.Visible() ||
			req.Tag != "" && !slices.Contains(e.Tags, req.Tag) || req.Scorer != "" && !slices.Contains(e.Scorers, req.Scorer)
	})
	slices.SortStableFunc(entries, func(a, b datasets.Entry) int { return cmp.Compare(b.Count, a.Count) })
	page, err := request.PageOf(entries, req.Paging)
	if err != nil {
		return request.Page[Case]{}, err
	}
	cases, err := cat.readCases(ctx, page.Items)
	return request.Page[Case]{Items: cases, Next: page.Next}, err
}

// CaseRequest names a case.
type CaseRequest struct {
	Name    string `json:"name"`
	CaseID  string `json:"case_id"`
	Version int    `json:"version,omitzero" doc:"The default is the latest."`
}

// Case returns one case, even one that was removed.
func (cat *Catalog) Case(ctx context.Context, req CaseRequest) (Case, error) {
	_, entries, err := cat.datasetAt(ctx, req.Name, req.Version)
	if err != nil {
		return Case{}, err
	}
	cases, err := cat.readCases(ctx, slices.DeleteFunc(entries, func(e datasets.Entry) bool { return e.ID != req.CaseID || !e.Visible() }))
	if err != nil {
		return Case{}, err
	}
	if len(cases) == 0 {
		return Case{}, request.NotFoundf("dataset %s has no case %q", req.Name, req.CaseID)
	}
	return cases[0], nil
}

// CaseTracesRequest asks for the traces that a case stands for.
type CaseTracesRequest struct {
	Name   string `json:"name"`
	CaseID string `json:"case_id"`
	request.Paging
}

// CaseTraces lists the traces that were folded into a case. They may be past their retention.
func (cat *Catalog) CaseTraces(ctx context.Context, req CaseTracesRequest) (request.Page[store.CaseTrace], error) {
	var page request.Page[store.CaseTrace]
	size, err := req.Size()
	if err != nil {
		return page, err
	}
	if _, err := cat.Case(ctx, CaseRequest{Name: req.Name, CaseID: req.CaseID}); err != nil {
		return page, err
	}
	page.Items, err = cat.Store.TracesOfCase(ctx, req.Name, req.CaseID, req.Cursor, size+1)
	if len(page.Items) > size {
		page.Items, page.Next = page.Items[:size], page.Items[size-1].TraceID
	}
	return page, err
}

// TraceCasesRequest asks which cases stand for a trace.
type TraceCasesRequest struct {
	TraceID string `json:"trace_id"`
	request.Paging
}

// TraceCases lists the active and pending cases that stand for a trace.
func (cat *Catalog) TraceCases(ctx context.Context, req TraceCasesRequest) (request.Page[store.CaseTrace], error) {
	links, err := cat.Store.CasesOfTrace(ctx, trace.CanonicalID(req.TraceID))
	if err != nil {
		return request.Page[store.CaseTrace]{}, err
	}
	var held []store.CaseTrace
	for _, link := range links {
		c, err := cat.Case(ctx, CaseRequest{Name: link.Dataset, CaseID: link.CaseID})
		if err != nil && !errors.Is(err, request.ErrNotFound) {
			return request.Page[store.CaseTrace]{}, err
		}
		if err == nil && c.Status != datasets.Removed {
			held = append(held, link)
		}
	}
	return request.PageOf(held, req.Paging)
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
func (cat *Catalog) AddCase(ctx context.Context, req AddCaseRequest) (CaseChange, error) {
	if err := errors.Join(datasets.CheckName(req.Name), cat.checkEdit(req.Edit)); err != nil {
		return CaseChange{}, request.Invalidf("%w", err)
	}
	var id string
	v, err := cat.changeDataset(ctx, req.Name, func(set *datasets.Set) (string, error) {
		scored, err := cat.Traces.Trace(ctx, search.TraceRef{TraceID: req.TraceID})
		if err != nil {
			return "", err
		}
		f, err := datasets.NewFailure(scored, datasets.FailedScorers(scored.Scores), cat.Scorers().Config.Redactor)
		if err != nil {
			return "", request.Invalidf("trace %s: %w", req.TraceID, err)
		}
		links, err := cat.loadLinks(ctx, req.Name, []trace.Ref{scored.Trace.Ref()})
		if err != nil {
			return "", err
		}
		set.Add(links.keepCase(f))
		links.add(f)
		id = f.CaseID
		return "added " + id, errors.Join(set.Edit(id, req.Edit), cat.saveLinks(ctx, links, set))
	})
	return cat.caseChange(ctx, req.Name, id, v, err)
}

// EditCaseRequest changes a case.
type EditCaseRequest struct {
	Name   string `json:"name"`
	CaseID string `json:"case_id"`
	datasets.Edit
}

// EditCase sets a case's expected answer, tags or scorers, or approves it. Promotion never undoes that.
func (cat *Catalog) EditCase(ctx context.Context, req EditCaseRequest) (CaseChange, error) {
	if err := cat.checkEdit(req.Edit); err != nil {
		return CaseChange{}, request.Invalidf("%w", err)
	}
	note := "edited "
	if req.Approve {
		note = "approved "
	}
	return cat.changeCase(ctx, req.Name, req.CaseID, note, func(set *datasets.Set) error { return set.Edit(req.CaseID, req.Edit) })
}

// RemoveCaseRequest names the case to remove.
type RemoveCaseRequest struct {
	Name   string `json:"name"`
	CaseID string `json:"case_id"`
}

// RemoveCase takes a case out. Only a person can bring it back.
func (cat *Catalog) RemoveCase(ctx context.Context, req RemoveCaseRequest) (CaseChange, error) {
	return cat.changeCase(ctx, req.Name, req.CaseID, "removed ", func(set *datasets.Set) error { return set.Remove(req.CaseID) })
}

func (cat *Catalog) changeCase(ctx context.Context, name, id, note string, change func(*datasets.Set) error) (CaseChange, error) {
	if _, err := cat.Dataset(ctx, DatasetRef{name}); err != nil {
		return CaseChange{}, err
	}
	v, err := cat.changeDataset(ctx, name, func(set *datasets.Set) (string, error) {
		if err := change(set); errors.Is(err, datasets.ErrNoCase) {
			return "", request.NotFoundf("dataset %s has no case %q", name, id)
		} else if err != nil {
			return "", request.Invalidf("%w", err)
		}
		return note + id, nil
	})
	return cat.caseChange(ctx, name, id, v, err)
}

func (cat *Catalog) caseChange(ctx context.Context, name, id string, v store.DatasetVersion, err error) (CaseChange, error) {
	if err != nil {
		return CaseChange{}, err
	}
	c, err := cat.Case(ctx, CaseRequest{Name: name, CaseID: id, Version: v.Number})
	return CaseChange{Version: v.Number, Case: c}, err
}

func (cat *Catalog) checkEdit(edit datasets.Edit) error {
	if err := edit.Check(); err != nil || edit.Scorers == nil {
		return err
	}
	known := append(cat.Scorers().Config.ScorerNames(), datasets.ExpectedScorer)
	for _, name := range *edit.Scorers {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("no scorer is named %q%s", name, suggest.Hint(name, known))
		}
	}
	return nil
}
