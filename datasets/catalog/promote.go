package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/export"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	triggersPerRead    = 200_000
	triggersPerVersion = 10_000 // bounds how long a person's edit waits for the lock
)

// Promotion is what one run did.
type Promotion struct {
	Version int `json:"version"`
	Cases   int `json:"cases"`
	Pending int `json:"pending"`
	// These three count traces.
	Promoted  int `json:"promoted" doc:"Traces that made a case or were folded into one."`
	NoRoom    int `json:"no_room" doc:"Traces left out because the dataset is full of similar cases, or has enough of their problem."`
	Muted     int `json:"muted" doc:"Traces left out because their problems are muted."`
	NoRequest int `json:"no_request" doc:"Traces left out because they hold no text from the user."`
	// These three count cases.
	Drafted    int    `json:"drafted" doc:"Cases that a model wrote a sentence for."`
	HeldBack   int    `json:"held_back" doc:"Of those, the cases in which the agent did nothing wrong. They wait for review."`
	Undrafted  int    `json:"undrafted" doc:"Cases that still lack their sentence."`
	DraftError string `json:"draft_error,omitzero" doc:"Why the latest draft failed."`

	traceMissing bool // a score was visible before its trace
}

// promotionCursor is how far promotion has come. It is stored after the work, all of which can be
// done again without effect, so neither a crash nor two runs at once can lose or double anything.
type promotionCursor struct {
	store.Cursor
	Selection string `json:"selection"`
	Checks    uint64 `json:"checks"` // a digest of the scorers' definitions
}

// Promote brings a configured dataset up to date with all that has been scored. A dataset that is new,
// or whose selection has changed, goes through all traces that are still stored.
func (cat *Catalog) Promote(ctx context.Context, req DatasetRef) (Promotion, error) {
	d, err := cat.configuredDataset(ctx, req)
	if err != nil {
		return Promotion{}, err
	}
	key := "promotion/" + d.Name
	var cursor promotionCursor
	if err := cat.Store.State(ctx, key, &cursor); err != nil {
		return Promotion{}, err
	}
	if cursor.Selection != d.Selection() {
		cursor = promotionCursor{Selection: d.Selection()}
	}
	now, err := cat.Store.Now(ctx)
	if err != nil {
		return Promotion{}, err
	}
	var done Promotion
	set := cat.Scorers()
	checks := xxh3.Hash(datasets.Encode(export.Translate(set, set.Config.ScorerNames())))
	// An idle service seldom stores its cursor.
	save := cursor.Checks != checks || now.Sub(cursor.Settled) > time.Hour
	if cursor.Checks != checks { // a version holds its scorers' definitions, and obeys the cap
		if _, err := cat.promote(ctx, d, nil, &done); err != nil {
			return done, err
		}
		cursor.Checks = checks
	}
	if !cursor.Settled.IsZero() { // a new selection is no reason to take back what the old one chose
		if err := cat.withdraw(ctx, d, cursor.Settled); err != nil {
			return done, err
		}
	}
	for after := cursor.Settled; after.Before(now); {
		triggers, err := cat.Store.Triggers(ctx, watchOf(d), after, now, triggersPerRead)
		if err != nil {
			return done, err
		}
		if after = now; len(triggers) >= triggersPerRead {
			after = triggers[len(triggers)-1].Written
		}
		triggers = store.TakeUnread(&cursor.Cursor, triggers, func(t store.Trigger) time.Time { return t.Written })
		for refs := distinctRefs(triggers); len(refs) > 0; {
			taken, err := cat.promote(ctx, d, refs[:min(len(refs), triggersPerVersion)], &done)
			if err != nil {
				return done, err
			}
			refs = refs[taken:]
		}
		cursor.Advance(after, now)
		if done.traceMissing {
			cursor.Rewind()
		}
		if save || len(triggers) > 0 {
			if err := cat.Store.SetState(ctx, key, cursor); err != nil {
				return done, err
			}
		}
	}
	if d.Policy.Draft {
		if err := cat.draft(ctx, d, &done); err != nil {
			return done, err
		}
	}
	latest, err := cat.Store.DatasetVersion(ctx, d.Name, 0)
	done.Version, done.Cases, done.Pending = latest.Number, latest.Cases, latest.Pending
	return done, err
}

func watchOf(d *datasets.Dataset) store.Watch {
	return store.Watch{Failed: d.Config.Scorers, Scored: d.WhenReads, Feedback: d.Config.Feedback, Labels: d.Config.Labels, Any: d.SelectsByWhen()}
}

func (cat *Catalog) configuredDataset(ctx context.Context, req DatasetRef) (*datasets.Dataset, error) {
	all, err := datasets.Build(cat.Scorers().Config.File)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(all, func(d *datasets.Dataset) bool { return d.Name == req.Name }); i >= 0 {
		all[i].Policy.Draft = all[i].Policy.Draft && cat.Scorers().DefaultModel() != nil
		return all[i], nil
	}
	if _, err := cat.Dataset(ctx, req); err != nil {
		return nil, err
	}
	return nil, request.Invalidf("dataset %s is not in the config, so nothing is promoted to it", req.Name)
}

// distinctRefs returns each revision once, in the order of storage.
func distinctRefs(triggers []store.Trigger) []trace.Ref {
	refs := convert(triggers, store.Trigger.Key)
	slices.SortFunc(refs, trace.Ref.Compare)
	return slices.Compact(refs)
}

// errVersionFull ends the reading for one version.
var errVersionFull = errors.New("the version has enough new content")

// promote makes one version from the revisions that the dataset selects. New cases wait in memory until
// it is stored, so it may take only the first of refs, and says how many.
func (cat *Catalog) promote(ctx context.Context, d *datasets.Dataset, refs []trace.Ref, done *Promotion) (taken int, err error) {
	taken = len(refs)
	_, err = cat.changeDataset(ctx, d.Name, func(set *datasets.Set) (string, error) {
		set.Trim(d.Policy.MaxCases)
		if len(refs) == 0 {
			return fmt.Sprintf("capped at %d", d.Policy.MaxCases), nil
		}
		links, err := cat.loadLinks(ctx, d.Name, refs)
		if err != nil {
			return "", err
		}
		if err := cat.followProblems(ctx, set); err != nil {
			return "", err
		}
		read := 0
		err = cat.Store.EachScored(ctx, refs, func(scored []trace.Scored) error {
			read += len(scored)
			if err := cat.addLabels(ctx, d, scored); err != nil {
				return err
			}
			failures, err := cat.failures(ctx, d, scored, done)
			if err != nil {
				return err
			}
			set.VariedFirst(failures)
			datasets.OpeningsFirst(failures)
			for _, f := range failures {
				if set.Promote(links.keepCase(f), d.Policy) {
					links.add(f)
				} else {
					done.NoRoom++
				}
			}
			if len(scored) > 0 && set.ContentBytes() > cat.Store.ReadBytes {
				taken = 1 + slices.Index(refs, scored[len(scored)-1].Trace.Ref().Key())
				return errVersionFull
			}
			return nil
		})
		if err != nil && !errors.Is(err, errVersionFull) {
			return "", err
		}
		done.traceMissing = done.traceMissing || read < taken
		done.Promoted += links.added
		return "promotion", cat.saveLinks(ctx, links, set)
	})
	return taken, err
}

// failures returns the traces that the dataset selects.
func (cat *Catalog) failures(ctx context.Context, d *datasets.Dataset, scored []trace.Scored, done *Promotion) ([]*datasets.Failure, error) {
	in, err := problems.Of(ctx, cat.Store, cat.Scorers(), scored)
	if err != nil {
		return nil, err
	}
	var failures []*datasets.Failure
	for _, s := range scored {
		failed, ok := d.Selects(s)
		if !ok {
			continue
		}
		if scorers := unmuted(failed, in[s.Trace.TraceID]); len(scorers) == 0 && len(failed) > 0 {
			done.Muted++
		} else if f, err := cat.newFailure(s, scorers, in[s.Trace.TraceID]); err != nil {
			done.NoRequest++
		} else {
			failures = append(failures, f)
		}
	}
	return failures, nil
}

// caseLinks records which case stands for each trace. Cases' counts come from these records.
type caseLinks struct {
	dataset string
	caseOf  map[string]string // by trace
	fresh   []store.CaseOrigin
	added   int             // traces that had no case
	touched map[string]bool // by case
}

func (cat *Catalog) loadLinks(ctx context.Context, dataset string, refs []trace.Ref) (*caseLinks, error) {
	caseOf, err := cat.Store.CaseIDs(ctx, dataset, convert(refs, func(ref trace.Ref) string { return ref.TraceID }))
	return &caseLinks{dataset: dataset, caseOf: caseOf, touched: map[string]bool{}}, err
}

// keepCase gives a failure the case that its trace already has, so that a revision with more of the
// conversation makes no second one.
func (l *caseLinks) keepCase(f *datasets.Failure) *datasets.Failure {
	f.CaseID = cmp.Or(l.caseOf[f.TraceID], f.CaseID)
	return f
}

// add links a trace even if it was linked before, since a later revision may be the first to name its user.
func (l *caseLinks) add(f *datasets.Failure) {
	if l.caseOf[f.TraceID] == "" {
		l.added++
	}
	l.caseOf[f.TraceID], l.touched[f.CaseID] = f.CaseID, true
	link := store.CaseTrace{Dataset: l.dataset, CaseID: f.CaseID, TraceID: f.TraceID}
	l.fresh = append(l.fresh, store.CaseOrigin{CaseTrace: link, SessionID: f.SessionID, UserID: f.UserID})
}

// saveLinks stores the new links, and counts the traces of each case that was touched.
func (cat *Catalog) saveLinks(ctx context.Context, l *caseLinks, set *datasets.Set) error {
	if err := cat.Store.WriteCaseTraces(ctx, l.fresh); err != nil {
		return err
	}
	counts, err := cat.Store.CaseCounts(ctx, l.dataset, slices.Collect(maps.Keys(l.touched)))
	set.SetCounts(counts)
	return err
}
