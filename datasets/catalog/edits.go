package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// AddCaseRequest promotes a trace by hand.
type AddCaseRequest struct {
	Name    string `json:"name" doc:"A dataset that does not exist is made."`
	TraceID string `json:"trace_id"`
	datasets.Edit
	request.Caller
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
		in, err := problems.Of(ctx, cat.Store, cat.Scorers(), []trace.Scored{scored})
		if err != nil {
			return "", err
		}
		f, err := cat.newFailure(scored, datasets.FailedScorers(scored.Scores), in[scored.Trace.TraceID])
		if err != nil {
			return "", request.Invalidf("trace %s: %w", req.TraceID, err)
		}
		links, err := cat.loadLinks(ctx, req.Name, []trace.Ref{scored.Trace.Ref()})
		if err != nil {
			return "", err
		}
		set.Add(links.keepCase(f))
		links.add(f)
		id, set.Author = f.CaseID, req.Author
		return "added " + id, errors.Join(set.Edit(id, req.Edit), cat.saveLinks(ctx, links, set))
	})
	return cat.caseChange(ctx, req.Name, id, v, err)
}

// EditCaseRequest changes a case.
type EditCaseRequest struct {
	Name        string `json:"name"`
	CaseID      string `json:"case_id"`
	BaseVersion int    `json:"base_version,omitzero" doc:"The version that the caller saw. The answer is 409 if the same fields have changed since, or the case was removed."`
	datasets.Edit
	request.Caller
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
	return cat.changeCase(ctx, CaseChangeRequest{req.Name, req.CaseID, req.BaseVersion, req.Caller}, note, func(set *datasets.Set) error { return set.Edit(req.CaseID, req.Edit) })
}

// EditAndRemoveCase removes a case together with a last edit, which it still has if it is brought back.
func (cat *Catalog) EditAndRemoveCase(ctx context.Context, req EditCaseRequest) (CaseChange, error) {
	if err := cat.checkEdit(req.Edit); err != nil {
		return CaseChange{}, request.Invalidf("%w", err)
	}
	return cat.changeCase(ctx, CaseChangeRequest{req.Name, req.CaseID, req.BaseVersion, req.Caller}, "removed ", func(set *datasets.Set) error {
		return cmp.Or(set.Edit(req.CaseID, req.Edit), set.Remove(req.CaseID))
	})
}

// CaseChangeRequest names the case to remove or to reopen.
type CaseChangeRequest struct {
	Name        string `json:"name"`
	CaseID      string `json:"case_id"`
	BaseVersion int    `json:"base_version,omitzero" doc:"The version that the caller saw. The answer is 409 if the case's status has changed since."`
	request.Caller
}

// RemoveCase takes a case out. Only a person can bring it back.
func (cat *Catalog) RemoveCase(ctx context.Context, req CaseChangeRequest) (CaseChange, error) {
	return cat.changeCase(ctx, req, "removed ", func(set *datasets.Set) error { return set.Remove(req.CaseID) })
}

// ReopenCase takes back an approval or a removal, so that the case waits for review again.
func (cat *Catalog) ReopenCase(ctx context.Context, req CaseChangeRequest) (CaseChange, error) {
	return cat.changeCase(ctx, req, "reopened ", func(set *datasets.Set) error { return set.Reopen(req.CaseID) })
}

func (cat *Catalog) changeCase(ctx context.Context, req CaseChangeRequest, note string, change func(*datasets.Set) error) (CaseChange, error) {
	if _, err := cat.Dataset(ctx, DatasetRef{req.Name}); err != nil {
		return CaseChange{}, err
	}
	v, err := cat.changeDataset(ctx, req.Name, func(set *datasets.Set) (string, error) {
		if err := cat.checkCollisions(ctx, req, set, change); err != nil {
			return "", err
		}
		if err := change(set); errors.Is(err, datasets.ErrNoCase) {
			return "", request.NotFoundf("dataset %s has no case %q", req.Name, req.CaseID)
		} else if err != nil {
			return "", request.Invalidf("%w", err)
		}
		set.Author = req.Author
		return note + req.CaseID, nil
	})
	return cat.caseChange(ctx, req.Name, req.CaseID, v, err)
}

// checkCollisions refuses a change that would undo one which its author has not seen.
func (cat *Catalog) checkCollisions(ctx context.Context, req CaseChangeRequest, set *datasets.Set, change func(*datasets.Set) error) error {
	if req.BaseVersion == 0 {
		return nil
	}
	_, seen, err := cat.datasetAt(ctx, req.Name, req.BaseVersion, req.CaseID)
	i := slices.IndexFunc(seen, func(e datasets.Entry) bool { return e.ID == req.CaseID })
	if err != nil || i < 0 {
		return cmp.Or(err, request.NotFoundf("version %d of dataset %s has no case %q", req.BaseVersion, req.Name, req.CaseID))
	}
	fields := set.Collisions(seen[i], change)
	if len(fields) == 0 {
		return nil
	}
	last := "promotion changed it"
	history, err := cat.Store.CaseHistory(ctx, req.Name, req.CaseID, math.MaxInt32)
	if len(history) > 0 && history[0].Number > req.BaseVersion {
		last = history[0].Author + " " + strings.TrimSuffix(history[0].Note, req.CaseID) + "it"
	}
	return cmp.Or(err, request.Conflictf("this case has changed since you opened it, in its %s: %s", strings.Join(fields, " and "), last))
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
