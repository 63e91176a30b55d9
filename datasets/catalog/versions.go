package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/export"
	"github.com/tracegrade/tracegrade/datasets/gate"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
)

// datasetAt returns a version, or the latest for 0, with all its entries or only those of some cases.
func (cat *Catalog) datasetAt(ctx context.Context, name string, number int, only ...string) (store.DatasetVersion, []datasets.Entry, error) {
	v, entries, err := cat.readVersion(ctx, name, number, only...)
	if err != nil || v.Number > 0 {
		return v, entries, err
	}
	d, err := cat.Dataset(ctx, DatasetRef{name})
	if err == nil && number != 0 {
		err = request.NotFoundf("dataset %s has no version %d: its latest is %d", name, number, d.Version)
	}
	return v, nil, err
}

// datasetsLock is one for all datasets, since deleting a trace reaches them all.
const datasetsLock = "datasets"

// changeDataset applies change to the latest version, under the lock that all writers take, and
// stores the next version if anything came of it. change returns that version's note.
func (cat *Catalog) changeDataset(ctx context.Context, name string, change func(*datasets.Set) (string, error)) (store.DatasetVersion, error) {
	unlock, err := cat.Lock(ctx, datasetsLock)
	if err != nil {
		return store.DatasetVersion{}, err
	}
	defer unlock()
	latest, entries, err := cat.readVersion(ctx, name, 0)
	if err != nil {
		return latest, err
	}
	set := datasets.NewSet(entries)
	note, err := change(set)
	if err != nil {
		return latest, err
	}
	checks := datasets.Encode(export.Translate(cat.Scorers(), set.Scorers()))
	if changed, _ := set.Changes(); len(changed) == 0 {
		if latest.Number == 0 || bytes.Equal(checks, latest.Checks) {
			return latest, nil
		}
		note = "scorers changed"
	}
	latest.Checks = checks
	return cat.writeVersion(ctx, latest, set, note)
}

func (cat *Catalog) readVersion(ctx context.Context, name string, number int, only ...string) (store.DatasetVersion, []datasets.Entry, error) {
	v, err := cat.Store.DatasetVersion(ctx, name, number)
	if err != nil {
		return v, nil, err
	}
	rows, err := cat.Store.DatasetEntries(ctx, v, only...)
	return v, convert(rows, entryOf), err
}

// writeVersion stores a set as the version after v.
func (cat *Catalog) writeVersion(ctx context.Context, v store.DatasetVersion, set *datasets.Set, note string) (store.DatasetVersion, error) {
	all := set.Entries()
	changed, contents := set.Changes()
	v.Number, v.Created, v.Note, v.Author = v.Number+1, time.Now().UTC(), note, set.Author
	v.Cases, v.Pending = datasets.Count(all)
	all = slices.DeleteFunc(all, func(e datasets.Entry) bool { return e.Status == datasets.Displaced })
	return v, cat.Store.WriteDatasetVersion(ctx, v, convert(all, rowOf), convert(changed, rowOf),
		convert(contents, func(c datasets.Content) store.CaseContent { return store.CaseContent(c) }))
}

// readCases joins entries with their content, in the same order. Forgotten content leaves its entry out.
// Every case that is shown or exported comes from here, redacted by today's settings.
func (cat *Catalog) readCases(ctx context.Context, entries []datasets.Entry) ([]Case, error) {
	bodies, err := cat.Store.CaseBodies(ctx, contentsOf(entries))
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(e datasets.Entry) bool { return bodies[e.Content] == "" })
	cases, redactor := make([]Case, len(entries)), cat.Scorers().Config.Redactor
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, e := range entries {
		group.Go(func() error {
			c, err := datasets.Decode([]byte(bodies[e.Content]))
			if err != nil {
				return fmt.Errorf("read case %s: %w", e.ID, err)
			}
			c, err = e.Apply(c).Redacted(ctx, redactor, &e.HeldBack)
			if err == nil {
				cases[i] = Case{Case: c, Status: e.Status, HeldBack: e.HeldBack, Weak: gate.Weakness(ctx, cat.Scorers(), c)}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return cases, nil
}

// eachCase reads cases a batch at a time. It takes them in the order in which their contents are stored,
// since in any other each batch would read most of the table.
func (cat *Catalog) eachCase(ctx context.Context, entries []datasets.Entry, visit func(Case)) error {
	entries = slices.SortedFunc(slices.Values(entries), func(a, b datasets.Entry) int { return cmp.Compare(a.Content, b.Content) })
	lengths, err := cat.Store.CaseBatches(ctx, contentsOf(entries), cat.Store.ReadBytes/8) // a case is copied several times as it is redacted
	if err != nil {
		return err
	}
	for _, n := range lengths {
		cases, err := cat.readCases(ctx, entries[:n])
		if err != nil {
			return err
		}
		for _, c := range cases {
			visit(c)
		}
		entries = entries[n:]
	}
	return nil
}

func contentsOf(entries []datasets.Entry) []string {
	return convert(entries, func(e datasets.Entry) string { return e.Content })
}

func entryOf(r store.DatasetEntry) datasets.Entry {
	e := datasets.Entry{
		ID: r.ID, Status: datasets.Status(r.Status), Count: int(r.Count), Scorers: r.Scorers, Tags: r.Tags, Expected: r.Expected, TraceID: r.TraceID,
		Folded: r.Folded, Content: r.Content, Group: datasets.Group{Kind: r.Kind, Topic: r.Topic}, Pinned: r.Pinned, ScorersEdited: r.ScorersEdited,
		HeldBack: r.HeldBack, DraftTries: int(r.DraftTries), Problem: datasets.Problem{ID: r.Problem, Title: r.ProblemTitle},
	}
	_ = json.Unmarshal([]byte(r.Expect), &e.Expect) // it is empty, or what rowOf wrote
	return e
}

func rowOf(e datasets.Entry) store.DatasetEntry {
	return store.DatasetEntry{
		ID: e.ID, Status: string(e.Status), Count: uint32(e.Count), Scorers: e.Scorers, Tags: e.Tags, Expected: e.Expected, TraceID: e.TraceID,
		Folded: e.Folded, Content: e.Content, Kind: e.Group.Kind, Topic: e.Group.Topic, Pinned: e.Pinned, ScorersEdited: e.ScorersEdited,
		Expect: string(datasets.Encode(e.Expect)), HeldBack: e.HeldBack, DraftTries: uint8(e.DraftTries),
		Problem: e.Problem.ID, ProblemTitle: e.Problem.Title,
	}
}

func convert[From, To any](items []From, to func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = to(item)
	}
	return out
}
