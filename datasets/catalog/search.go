package catalog

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const maxSearchText = 500

// CaseScope is a trace.Scope for the traces that cases were made from. Its version has another name,
// since a dataset has versions of its own.
type CaseScope struct {
	Service     string `json:"service,omitzero" doc:"This and the next four are of the trace that the case was made from."`
	Environment string `json:"environment,omitzero"`
	Agent       string `json:"agent,omitzero"`
	Model       string `json:"model,omitzero"`
	Version     string `json:"app_version,omitzero"`
}

// CasesRequest chooses cases.
type CasesRequest struct {
	Name    string `json:"name"`
	Version int    `json:"version,omitzero" doc:"The default is the latest."`
	Status  string `json:"status,omitzero" doc:"active, pending or removed. The default is active and pending."`
	Tag     string `json:"tag,omitzero"`
	Scorer  string `json:"scorer,omitzero"`
	Text    string `json:"text,omitzero" doc:"In a message, the recorded or expected answer, the sentence or a tag; or the start of the case's id."`
	CaseScope
	request.Paging
}

// Cases lists cases, those that stand for the most traces first. Large cases make a page shorter.
func (cat *Catalog) Cases(ctx context.Context, req CasesRequest) (request.Page[Case], error) {
	entries, err := cat.findEntries(ctx, req)
	if err != nil {
		return request.Page[Case]{}, err
	}
	page, err := request.PageOf(entries, req.Paging)
	if err != nil {
		return request.Page[Case]{}, err
	}
	lengths, err := cat.Store.CaseBatches(ctx, contentsOf(page.Items), cat.Store.ReadBytes)
	if len(lengths) > 1 {
		req.Limit = lengths[0]
		page, err = request.PageOf(entries, req.Paging)
	}
	if err != nil {
		return request.Page[Case]{}, err
	}
	cases, err := cat.readCases(ctx, page.Items)
	return request.Page[Case]{Items: cases, Next: page.Next}, err
}

// CaseIDs returns the ids of the cases on all the pages of Cases.
func (cat *Catalog) CaseIDs(ctx context.Context, req CasesRequest) ([]string, error) {
	entries, err := cat.findEntries(ctx, req)
	return convert(entries, func(e datasets.Entry) string { return e.ID }), err
}

func (cat *Catalog) findEntries(ctx context.Context, req CasesRequest) ([]datasets.Entry, error) {
	statuses := []string{string(datasets.Active), string(datasets.Pending), string(datasets.Removed)}
	if req.Status != "" && !slices.Contains(statuses, req.Status) {
		return nil, request.Invalidf("no case has the status %q%s", req.Status, suggest.Hint(req.Status, statuses))
	}
	if len(req.Text) > maxSearchText {
		return nil, request.Invalidf("text is over the limit of %d bytes", maxSearchText)
	}
	_, entries, err := cat.datasetAt(ctx, req.Name, req.Version)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e datasets.Entry) bool {
		wanted := string(e.Status) == req.Status || req.Status == "" && e.Status != datasets.Removed
		return !wanted || !e.Visible() ||
			req.Tag != "" && !slices.Contains(e.Tags, req.Tag) || req.Scorer != "" && !slices.Contains(e.Scorers, req.Scorer)
	})
	slices.SortStableFunc(entries, func(a, b datasets.Entry) int { return cmp.Compare(b.Count, a.Count) })

	text := strings.TrimSpace(req.Text)
	if text == "" && req.CaseScope == (CaseScope{}) {
		return entries, nil
	}
	pattern := regexp.MustCompile(store.TextPattern(text)) // every character of the text is quoted
	hasText, err := cat.Store.MatchingContents(ctx, contentsOf(entries), trace.Scope(req.CaseScope), text)
	return slices.DeleteFunc(entries, func(e datasets.Entry) bool {
		inContent, inScope := hasText[e.Content]
		inEntry := strings.HasPrefix(e.ID, text) || slices.ContainsFunc(append([]string{e.Expected, e.Expect.Sentence}, e.Tags...), pattern.MatchString)
		return !inScope || !inContent && !inEntry
	}), err
}
