package catalog

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/store"
)

// DatasetRef names a dataset.
type DatasetRef struct {
	Name string `json:"name"`
}

// Dataset is a dataset's latest version and its settings.
type Dataset struct {
	Name       string    `json:"name"`
	Version    int       `json:"version" doc:"0 until the first case."`
	Cases      int       `json:"cases"`
	Pending    int       `json:"pending" doc:"Cases that wait for review, and are not exported."`
	Updated    time.Time `json:"updated,omitzero"`
	Configured bool      `json:"configured" doc:"False for a dataset that is filled only by hand."`
	Scorers    []string  `json:"scorers"`
	Feedback   []string  `json:"feedback"`
	Labels     []string  `json:"labels,omitzero"`
	When       string    `json:"when,omitzero"`
	Schedule   string    `json:"schedule,omitzero"`
	MaxCases   int       `json:"max_cases,omitzero"`
	Review     bool      `json:"review"`
}

// Datasets lists those that are configured or hold a version, by name.
func (cat *Catalog) Datasets(ctx context.Context, req request.Paging) (request.Page[Dataset], error) {
	all, err := cat.allDatasets(ctx)
	if err != nil {
		return request.Page[Dataset]{}, err
	}
	return request.PageOf(slices.SortedFunc(maps.Values(all), func(a, b Dataset) int { return cmp.Compare(a.Name, b.Name) }), req)
}

// Dataset returns one dataset.
func (cat *Catalog) Dataset(ctx context.Context, req DatasetRef) (Dataset, error) {
	all, err := cat.allDatasets(ctx)
	d, ok := all[req.Name]
	if err == nil && !ok {
		err = request.NotFoundf("no dataset is named %q%s", req.Name, suggest.Hint(req.Name, slices.Sorted(maps.Keys(all))))
	}
	return d, err
}

func (cat *Catalog) allDatasets(ctx context.Context) (map[string]Dataset, error) {
	configured, err := datasets.Build(cat.Scorers().Config.File)
	if err != nil {
		return nil, err
	}
	all := map[string]Dataset{}
	for _, d := range configured {
		c := d.Config
		all[d.Name] = Dataset{
			Name: c.Name, Configured: true, Scorers: c.Scorers, Feedback: c.Feedback, Labels: c.Labels, When: c.When,
			Schedule: c.Schedule, MaxCases: c.MaxCases, Review: c.Review,
		}
	}
	latest, err := cat.Store.Datasets(ctx)
	for _, v := range latest {
		d := all[v.Dataset]
		d.Name, d.Version, d.Cases, d.Pending, d.Updated = v.Dataset, v.Number, v.Cases, v.Pending, v.Created
		all[d.Name] = d
	}
	return all, err
}

// ForgetCases removes what datasets hold of traces that have been deleted. It waits for any promotion
// that read them before.
func (cat *Catalog) ForgetCases(ctx context.Context, traceIDs []string) error {
	unlock, err := cat.Lock(ctx, datasetsLock)
	if err != nil {
		return err
	}
	defer unlock()
	if err := cat.Store.ForgetCases(ctx, traceIDs); err != nil {
		return err
	}
	all, err := cat.Store.Datasets(ctx)
	if err != nil {
		return err
	}
	for _, v := range all {
		latest, entries, err := cat.datasetAt(ctx, v.Dataset, 0)
		if err != nil {
			return err
		}
		counts, err := cat.Store.CaseCounts(ctx, v.Dataset, convert(entries, func(e datasets.Entry) string { return e.ID }))
		if err != nil {
			return err
		}
		set := datasets.NewSet(entries)
		set.SetCounts(counts)
		recounted, _ := set.Changes()
		if cases, pending := datasets.Count(entries); cases != v.Cases || pending != v.Pending || len(recounted) > 0 {
			if _, err := cat.writeVersion(ctx, latest, set, "traces deleted"); err != nil {
				return err
			}
		}
	}
	return nil
}

// VersionsRequest asks for a dataset's history.
type VersionsRequest struct {
	Name string `json:"name"`
	request.Paging
}

// DatasetVersions lists versions, newest first.
func (cat *Catalog) DatasetVersions(ctx context.Context, req VersionsRequest) (request.Page[store.DatasetVersion], error) {
	var page request.Page[store.DatasetVersion]
	below, size, err := req.Window()
	if err != nil {
		return page, err
	}
	if _, err := cat.Dataset(ctx, DatasetRef{req.Name}); err != nil {
		return page, err
	}
	versions, err := cat.Store.DatasetVersions(ctx, req.Name, cmp.Or(below, math.MaxInt32), size)
	if page.Items = versions; len(versions) == size && versions[size-1].Number > 1 {
		page.Next = strconv.Itoa(versions[size-1].Number)
	}
	return page, err
}

// DiffRequest names two versions.
type DiffRequest struct {
	Name string `json:"name"`
	From int    `json:"from,omitzero" doc:"The default is the version before to."`
	To   int    `json:"to,omitzero" doc:"The default is the latest."`
	request.Paging
}

// Diff is how two versions' exports differ. The totals cover all pages.
type Diff struct {
	From    int `json:"from"`
	To      int `json:"to"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
	Changed int `json:"changed"`
	request.Page[datasets.Difference]
}

// DiffDataset compares two versions.
func (cat *Catalog) DiffDataset(ctx context.Context, req DiffRequest) (Diff, error) {
	to, after, err := cat.datasetAt(ctx, req.Name, req.To)
	if err != nil {
		return Diff{}, err
	}
	diff := Diff{From: cmp.Or(req.From, max(to.Number-1, 0)), To: to.Number}
	var before []datasets.Entry
	if diff.From != 0 {
		if _, before, err = cat.datasetAt(ctx, req.Name, diff.From); err != nil {
			return Diff{}, err
		}
	}
	all := datasets.Diff(before, after)
	totals := map[string]int{}
	for _, d := range all {
		totals[d.Kind]++
	}
	diff.Added, diff.Removed, diff.Changed = totals[datasets.CaseAdded], totals[datasets.CaseRemoved], totals[datasets.CaseChanged]
	if diff.Page, err = request.PageOf(all, req.Paging); err != nil {
		return Diff{}, err
	}
	inputs := map[string]string{}
	err = cat.eachCase(ctx, convert(diff.Items, func(d datasets.Difference) datasets.Entry {
		return datasets.Entry{ID: d.CaseID, Content: d.Content}
	}), func(c Case) { inputs[c.ID] = c.Input })
	for i, d := range diff.Items {
		diff.Items[i].Input = inputs[d.CaseID]
	}
	return diff, cmp.Or(err, cat.redactChanges(ctx, diff.Items, before, after), cat.spellOutContents(ctx, diff.Items))
}
