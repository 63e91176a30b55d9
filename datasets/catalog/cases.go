package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/request"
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

// CaseRequest names a case.
type CaseRequest struct {
	Name    string `json:"name"`
	CaseID  string `json:"case_id"`
	Version int    `json:"version,omitzero" doc:"The default is the latest."`
}

// Case returns one case, even one that was removed.
func (cat *Catalog) Case(ctx context.Context, req CaseRequest) (Case, error) {
	_, entries, err := cat.datasetAt(ctx, req.Name, req.Version, req.CaseID)
	if err != nil {
		return Case{}, err
	}
	cases, err := cat.readCases(ctx, slices.DeleteFunc(entries, func(e datasets.Entry) bool { return !e.Visible() }))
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
