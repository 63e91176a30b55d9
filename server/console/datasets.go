package console

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/datasets/export"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

type datasetsView struct {
	frame
	Datasets []catalog.Dataset
}

func (c *console) datasets(ctx context.Context, _ struct{}) (*datasetsView, error) {
	page, err := c.backend.Datasets.Datasets(ctx, everything)
	return &datasetsView{frame{Title: "Datasets", Section: "datasets", template: "datasets"}, page.Items}, err
}

// datasetHead is what the pages of one dataset share.
type datasetHead struct {
	frame
	Dataset   catalog.Dataset
	Shown     int // the version on the page, when it is not simply the latest
	Tabs      []choice
	Downloads []choice
	Next      string
}

func (c *console) datasetHead(ctx context.Context, template, tab, name string, version int) (datasetHead, error) {
	d, err := c.backend.Datasets.Dataset(ctx, catalog.DatasetRef{Name: name})
	head := datasetHead{frame: frame{Title: name, Section: "datasets", template: template}, Dataset: d, Shown: version}
	for _, t := range []struct{ text, status string }{{"Cases", ""}, {"Waiting for review", "pending"}, {"Removed", "removed"}} {
		link := address("/datasets/{name}", catalog.CasesRequest{Name: name, Version: version, Status: t.status})
		head.Tabs = append(head.Tabs, choice{Text: t.text, Link: link, Current: t.status == tab})
	}
	head.Tabs = append(head.Tabs, choice{Text: "Versions", Link: address("/datasets/{name}/versions", catalog.DatasetRef{Name: name}), Current: tab == "versions"})
	for _, format := range export.Formats() {
		link := address(api.Prefix+"/datasets/{name}/export", catalog.ExportRequest{Name: name, Format: format, Version: version})
		head.Downloads = append(head.Downloads, choice{Text: format, Link: link})
	}
	return head, err
}

type datasetView struct {
	datasetHead
	Status string
	Cases  []catalog.Case
}

func (c *console) dataset(ctx context.Context, req catalog.CasesRequest) (*datasetView, error) {
	head, err := c.datasetHead(ctx, "dataset", req.Status, req.Name, req.Version)
	if err != nil {
		return nil, err
	}
	page, err := c.backend.Datasets.Cases(ctx, req)
	if req.Cursor = page.Next; req.Cursor != "" {
		head.Next = address("/datasets/{name}", req)
	}
	return &datasetView{head, req.Status, page.Items}, err
}

type versionsRequest struct {
	catalog.VersionsRequest
	From int `json:"from"`
	To   int `json:"to"`
}

type versionsView struct {
	datasetHead
	Versions []store.DatasetVersion
	Diff     catalog.Diff
}

func (c *console) versions(ctx context.Context, req versionsRequest) (*versionsView, error) {
	head, err := c.datasetHead(ctx, "versions", "versions", req.Name, req.To)
	if err != nil {
		return nil, err
	}
	v := &versionsView{datasetHead: head}
	var page request.Page[store.DatasetVersion]
	g, ctx := errgroup.WithContext(ctx)
	into(ctx, g, &page, c.backend.Datasets.DatasetVersions, req.VersionsRequest)
	into(ctx, g, &v.Diff, c.backend.Datasets.DiffDataset, catalog.DiffRequest{Name: req.Name, From: req.From, To: req.To, Paging: request.Paging{Limit: 200}})
	err = g.Wait()
	if v.Versions, req.Cursor = page.Items, page.Next; req.Cursor != "" {
		v.Next = address("/datasets/{name}/versions", req)
	}
	return v, err
}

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
	Request, Reply *run
}

func showCase(dataset string, c catalog.Case) *shownCase {
	reply := &trace.Trace{Output: c.Source.Output, ToolCalls: c.TurnCalls()}
	var scores []trace.Score
	for _, s := range c.Failures() {
		scores = append(scores, trace.Score{Scorer: s.Scorer, Passed: new(false), SpanID: s.SpanID})
	}
	return &shownCase{
		Case: c, Dataset: dataset,
		Request: newRun(&trace.Trace{Messages: c.Conversation(), Documents: c.Documents}, nil, true),
		Reply:   newRun(reply, scores, true),
	}
}

type caseView struct {
	datasetHead
	Case   *shownCase
	Saved  int
	Traces []store.CaseTrace
}

func (c *console) datasetCase(ctx context.Context, req caseRequest) (*caseView, error) {
	head, err := c.datasetHead(ctx, "case", "", req.Name, req.Version)
	if err != nil {
		return nil, err
	}
	var found catalog.Case
	var traces request.Page[store.CaseTrace]
	g, ctx := errgroup.WithContext(ctx)
	into(ctx, g, &found, c.backend.Datasets.Case, req.CaseRequest)
	if req.Version == 0 {
		into(ctx, g, &traces, c.backend.Datasets.CaseTraces, catalog.CaseTracesRequest{Name: req.Name, CaseID: req.CaseID, Paging: request.Paging{Limit: 12}})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	head.Title = snip(60, found.Input)
	return &caseView{head, showCase(req.Name, found), req.Saved, traces.Items}, nil
}

type caseForm struct {
	catalog.RemoveCaseRequest
	Action   string `json:"action"`
	Expected string `json:"expected"`
	Tags     string `json:"tags"`
	// The rest counts only in a form that sets Expectations, since an absent field reads as an empty one.
	Expectations bool   `json:"expectations"`
	ScorersWere  string `json:"scorers_were"`
	Scorers      string `json:"scorers"`
	Sentence     string `json:"sentence"`
	Calls        string `json:"calls"` // one to a line
	NoCalls      string `json:"no_calls"`
}

func (form caseForm) edit() (datasets.Edit, error) {
	edit := datasets.Edit{Expected: &form.Expected, Tags: new(strings.Split(form.Tags, ",")), Approve: form.Action == "approve"}
	if !form.Expectations {
		return edit, nil
	}
	if form.Scorers != form.ScorersWere { // setting them stops promotion from adding to them
		edit.Scorers = new(strings.Split(form.Scorers, ","))
	}
	calls, err := datasets.ParseCalls(strings.Split(form.Calls, "\n"))
	noCalls, noCallsErr := datasets.ParseCalls(strings.Split(form.NoCalls, "\n"))
	edit.Sentence, edit.Calls, edit.NoCalls = &form.Sentence, &calls, &noCalls
	if err = errors.Join(err, noCallsErr); err != nil {
		return edit, request.Invalidf("%w", err)
	}
	return edit, nil
}

func (c *console) editCase(ctx context.Context, form caseForm) (string, error) {
	var change catalog.CaseChange
	var err error
	switch form.Action {
	case "remove":
		change, err = c.backend.Datasets.RemoveCase(ctx, form.RemoveCaseRequest)
	case "save", "approve":
		var edit datasets.Edit
		if edit, err = form.edit(); err != nil {
			return "", err
		}
		change, err = c.backend.Datasets.EditCase(ctx, catalog.EditCaseRequest{Name: form.Name, CaseID: form.CaseID, Edit: edit})
	default:
		err = request.Invalidf("action must be save, approve or remove")
	}
	return casePage(form.Name, change), err
}
