package console

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

type caseRequest struct {
	catalog.CaseRequest
	Saved int `json:"saved"` // the version that a change has just made
}

func casePage(dataset string, change catalog.CaseChange) string {
	return address("/datasets/{name}/cases/{case_id}", caseRequest{catalog.CaseRequest{Name: dataset, CaseID: change.Case.ID}, change.Version})
}

// shownCase is a case with its request and the run that failed laid out as conversations.
type shownCase struct {
	catalog.Case
	Dataset        string
	Version        int                    // of the dataset; a form sends it back as what its author saw
	History        []store.DatasetVersion // people's changes, the latest first
	Request, Reply *run
}

func (c *console) showCase(ctx context.Context, req catalog.CaseRequest) (*shownCase, error) {
	d, err := c.backend.Datasets.Dataset(ctx, catalog.DatasetRef{Name: req.Name})
	if err != nil {
		return nil, err
	}
	req.Version = cmp.Or(req.Version, d.Version)
	found, err := c.backend.Datasets.Case(ctx, req)
	if err != nil {
		return nil, err
	}
	var scores []trace.Score
	for _, s := range found.Failures() {
		scores = append(scores, trace.Score{Scorer: s.Scorer, Passed: new(false), SpanID: s.SpanID})
	}
	history, err := c.backend.Datasets.Store.CaseHistory(ctx, req.Name, found.ID, req.Version)
	return &shownCase{
		Case: found, Dataset: req.Name, Version: req.Version, History: history,
		Request: newRun(&trace.Trace{Messages: found.Conversation(), Documents: found.Documents}, nil, true),
		Reply:   newRun(&trace.Trace{Output: found.Source.Output, ToolCalls: found.TurnCalls()}, scores, true),
	}, err
}

type caseView struct {
	datasetHead
	Case   *shownCase
	Saved  int
	Traces []store.CaseTrace
}

func (c *console) datasetCase(ctx context.Context, req caseRequest) (*caseView, error) {
	head, err := c.datasetHead(ctx, "case", "", catalog.CasesRequest{Name: req.Name, Version: req.Version})
	if err != nil {
		return nil, err
	}
	var found *shownCase
	var traces request.Page[store.CaseTrace]
	g, ctx := errgroup.WithContext(ctx)
	into(ctx, g, &found, c.showCase, req.CaseRequest)
	if req.Version == 0 {
		into(ctx, g, &traces, c.backend.Datasets.CaseTraces, catalog.CaseTracesRequest{Name: req.Name, CaseID: req.CaseID, Paging: request.Paging{Limit: 12}})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	head.Title = snip(60, found.Input)
	return &caseView{head, found, req.Saved, traces.Items}, nil
}

type caseForm struct {
	catalog.CaseChangeRequest
	Action   string `json:"action"`
	Expected string `json:"expected"`
	Tags     string `json:"tags"`
	// The rest counts only in a form that sets Expectations, since an absent field reads as an empty one.
	Expectations bool   `json:"expectations"`
	Scorers      string `json:"scorers"`
	Sentence     string `json:"sentence"`
	Calls        string `json:"calls"` // one to a line
	NoCalls      string `json:"no_calls"`
}

// edit holds only the fields that differ from the case as the form showed it. The others may have been
// changed by someone else since, or been shown redacted.
func (form caseForm) edit(seen catalog.Case) (edit datasets.Edit, err error) {
	if form.Action == "remove" && !form.Expectations {
		return edit, nil
	}
	edit.Approve = form.Action == "approve"
	if form.Expected != strings.ReplaceAll(seen.Expected, "\r\n", "\n") {
		edit.Expected = &form.Expected
	}
	if form.Tags != strings.Join(seen.Tags, ", ") {
		edit.Tags = new(strings.Split(form.Tags, ","))
	}
	if !form.Expectations {
		return edit, nil
	}
	if form.Scorers != strings.Join(seen.Scorers, ", ") {
		edit.Scorers = new(strings.Split(form.Scorers, ","))
	}
	if strings.TrimSpace(form.Sentence) != seen.Expect.Sentence {
		edit.Sentence = &form.Sentence
	}
	changedCalls := func(lines string, were []datasets.CallPattern) *[]datasets.CallPattern {
		calls, parseErr := datasets.ParseCalls(strings.Split(lines, "\n"))
		if err = errors.Join(err, parseErr); datasets.JoinCalls(calls, "\n") == datasets.JoinCalls(were, "\n") {
			return nil
		}
		return &calls
	}
	edit.Calls, edit.NoCalls = changedCalls(form.Calls, seen.Expect.Calls), changedCalls(form.NoCalls, seen.Expect.NoCalls)
	return edit, err
}

func (c *console) editCase(ctx context.Context, form caseForm) (string, error) {
	if !slices.Contains([]string{"save", "approve", "remove"}, form.Action) {
		return "", request.Invalidf("action must be save, approve or remove")
	}
	seen, err := c.backend.Datasets.Case(ctx, catalog.CaseRequest{Name: form.Name, CaseID: form.CaseID, Version: form.BaseVersion})
	if err != nil {
		return "", err
	}
	edit, err := form.edit(seen)
	if err != nil {
		return "", request.Invalidf("%w", err)
	}
	save := c.backend.Datasets.EditCase
	if form.Action == "remove" {
		save = c.backend.Datasets.EditAndRemoveCase
	}
	change, err := save(ctx, catalog.EditCaseRequest{Name: form.Name, CaseID: form.CaseID, BaseVersion: form.BaseVersion, Edit: edit, Caller: form.Caller})
	return casePage(form.Name, change), err
}
