package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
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
	Datasets []listedDataset
}

type listedDataset struct {
	catalog.Dataset
	Link    string
	InScope int // of its cases and pending ones
}

func (c *console) datasets(ctx context.Context, scope trace.Scope) (*datasetsView, error) {
	page, err := c.backend.Datasets.Datasets(ctx, everything)
	v := &datasetsView{frame: frame{Title: "Datasets", Section: "datasets", template: "datasets"}}
	for _, d := range page.Items {
		cases := catalog.CasesRequest{Name: d.Name, CaseScope: catalog.CaseScope(scope)}
		listed := listedDataset{Dataset: d, Link: address("/datasets/{name}", cases)}
		if scope != (trace.Scope{}) {
			ids, err := c.backend.Datasets.CaseIDs(ctx, cases)
			if err != nil {
				return nil, err
			}
			listed.InScope = len(ids)
		}
		v.Datasets = append(v.Datasets, listed)
	}
	return v, err
}

// datasetHead is what the pages of one dataset share.
type datasetHead struct {
	frame
	Dataset   catalog.Dataset
	Shown     int // the version on the page, when it is not simply the latest
	Exported  int // the cases of that version, without those whose traces have been deleted since
	Pending   int // likewise, those that waited for review
	Tabs      []choice
	Downloads []choice
	Next      string
}

// datasetHead reads the head of a page that shows some version's cases, and marks a tab: a status, or "versions".
func (c *console) datasetHead(ctx context.Context, template, tab string, of catalog.CasesRequest) (datasetHead, error) {
	d, err := c.backend.Datasets.Dataset(ctx, catalog.DatasetRef{Name: of.Name})
	head := datasetHead{frame: frame{Title: of.Name, Section: "datasets", template: template}, Dataset: d, Shown: of.Version, Exported: d.Cases, Pending: d.Pending}
	if err == nil && of.Version != 0 {
		count := func(status datasets.Status) int {
			ids, countErr := c.backend.Datasets.CaseIDs(ctx, catalog.CasesRequest{Name: of.Name, Version: of.Version, Status: string(status)})
			err = cmp.Or(err, countErr)
			return len(ids)
		}
		head.Exported, head.Pending = count(datasets.Active), count(datasets.Pending)
	}
	of.Paging = request.Paging{}
	for _, t := range []struct{ text, status string }{{"Cases", ""}, {"Waiting for review", "pending"}, {"Removed", "removed"}} {
		of.Status = t.status
		head.Tabs = append(head.Tabs, choice{Text: t.text, Link: address("/datasets/{name}", of), Current: t.status == tab})
	}
	head.Tabs = append(head.Tabs, choice{Text: "Versions", Link: address("/datasets/{name}/versions", catalog.DatasetRef{Name: of.Name}), Current: tab == "versions"})
	for _, format := range export.Formats() {
		link := address("/datasets/{name}/download", catalog.ExportRequest{Name: of.Name, Format: format, Version: cmp.Or(of.Version, d.Version)})
		head.Downloads = append(head.Downloads, choice{Text: format, Link: link})
	}
	return head, err
}

type datasetView struct {
	datasetHead
	Status   string
	Scorers  []string
	Cases    []catalog.Case
	Filtered bool
	Matches  int
}

func (c *console) dataset(ctx context.Context, req catalog.CasesRequest) (*datasetView, error) {
	head, err := c.datasetHead(ctx, "dataset", req.Status, req)
	if err != nil {
		return nil, err
	}
	v := &datasetView{datasetHead: head, Status: req.Status, Scorers: c.scorerNames()}
	v.Filtered = req.Text+req.Tag+req.Scorer != "" || req.CaseScope != catalog.CaseScope{}
	var page request.Page[catalog.Case]
	var ids []string
	g, ctx := errgroup.WithContext(ctx)
	into(ctx, g, &page, c.backend.Datasets.Cases, req)
	if v.Filtered {
		into(ctx, g, &ids, c.backend.Datasets.CaseIDs, req)
	}
	err = g.Wait()
	v.Cases, v.Matches = page.Items, len(ids)
	if req.Cursor = page.Next; req.Cursor != "" {
		v.Next = address("/datasets/{name}", req)
	}
	return v, err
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
	head, err := c.datasetHead(ctx, "versions", "versions", catalog.CasesRequest{Name: req.Name, Version: req.To})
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

type downloadRequest struct {
	catalog.ExportRequest
	File bool `json:"file"` // the notes have been shown
}

type downloadView struct {
	datasetHead
	File request.File
	Link string
}

// download sends an export, in a file named for its version. An export that has notes, or no cases,
// is first shown as a page that says so.
func (c *console) download(v *visit) error {
	var req downloadRequest
	if err := v.decode(v.r.URL.Query(), &req); err != nil {
		return err
	}
	head, err := c.datasetHead(v.r.Context(), "download", "download", catalog.CasesRequest{Name: req.Name, Version: req.Version})
	if err != nil {
		return err
	}
	req.Version = cmp.Or(req.Version, head.Dataset.Version)
	file, err := c.backend.Datasets.ExportDataset(v.r.Context(), req.ExportRequest)
	if err != nil {
		return err
	}
	file.Name = fmt.Sprintf("%s-v%d%s", req.Name, req.Version, strings.TrimPrefix(file.Name, req.Name))
	if head.Exported > 0 && (req.File || len(file.Notes) == 0) {
		api.WriteFile(v.w, file)
		return nil
	}
	req.File = true
	c.render(v, http.StatusOK, &downloadView{head, file, address("/datasets/{name}/download", req)})
	return nil
}
