package assembly

import (
	"context"
	"regexp"
	"slices"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

const (
	// examples is how many of a service's traces show which of its spans get a root, and which do not.
	examples = 50
	// namesakes is how many partial traces of one name are read when those examples say nothing of it.
	namesakes = 10
)

// parentPlace returns where the missing parents of a partial trace's topmost spans are. A lone agent or
// workflow that does not say counts as having its parent in the same process.
func parentPlace(t *trace.Trace, spans []trace.RawSpan) trace.Place {
	isTop := map[string]bool{}
	for _, s := range t.Spans {
		if s.Depth == 0 {
			isTop[s.SpanID] = true
		}
	}
	place := trace.PlaceRemote
	for _, s := range spans {
		if !isTop[s.SpanID] || dialect.StartsAfresh(&s) {
			continue
		}
		if s.Parent == trace.PlaceLocal || isLoneAgent(t) {
			return trace.PlaceLocal
		}
		place = trace.PlaceUnknown
	}
	return place
}

// isLoneAgent reports whether one agent or workflow span holds all the others.
func isLoneAgent(t *trace.Trace) bool {
	return len(t.Spans) > 0 && (t.Spans[0].Kind == trace.KindAgent || t.Spans[0].Kind == trace.KindOther) &&
		!slices.ContainsFunc(t.Spans[1:], func(s trace.Span) bool { return s.Depth == 0 })
}

// flagMissingRoots marks the partial traces whose root may yet come. By itself, a sub-agent that has finished
// looks like a whole run whose root is never sent. The service's other traces tell the two apart: a root is
// expected above a span that has had one, and awaited for a while above one that is not known to go without.
func (a *assembler) flagMissingRoots(ctx context.Context, work []*revision) error {
	partial := slices.DeleteFunc(slices.Clone(work), func(r *revision) bool { return r.built.Trace == nil || !r.built.Partial })
	if len(partial) == 0 {
		return nil
	}
	belowRoot, err := a.stepsBelowRoots(ctx, partial)
	if err != nil {
		return err
	}
	var doubtful []*revision
	for _, r := range partial {
		hasHadRoot := slices.ContainsFunc(r.built.Spans, func(s trace.Span) bool { return s.Depth == 0 && belowRoot[step{r.built.Service, s.Name}] })
		switch {
		case hasHadRoot && r.parent != trace.PlaceRemote: // of other processes, some send their spans and some do not
			r.flag(normalize.FlagRootExpected)
		case r.root || r.latest().Root: // it was imported, or has waited long enough
		case hasHadRoot || r.parent == trace.PlaceLocal:
			doubtful = append(doubtful, r)
		}
	}
	// The latest traces settle most. A rare or weekly run takes a longer look.
	for _, find := range []func(context.Context, []*revision) ([]trace.Ref, error){a.latestPartial, a.partialNamesakes} {
		if len(doubtful) == 0 {
			return nil
		}
		refs, err := find(ctx, doubtful)
		if err == nil {
			doubtful, err = a.withoutRootless(ctx, doubtful, refs)
		}
		if err != nil {
			return err
		}
	}
	for _, r := range doubtful {
		r.flag(normalize.FlagRootAwaited)
	}
	return nil
}

type step struct{ service, name string }

// stepsBelowRoots returns the spans that are not topmost in the latest whole traces of the work's services.
func (a *assembler) stepsBelowRoots(ctx context.Context, work []*revision) (map[step]bool, error) {
	services, _ := servicesAndNames(work)
	refs, err := a.Store.LatestOfServices(ctx, services, false, examples)
	if err != nil {
		return nil, err
	}
	found := map[step]bool{}
	return found, a.Store.EachTrace(ctx, refs, func(t *trace.Trace) {
		for _, s := range t.Spans {
			if s.Depth > 0 {
				found[step{t.Service, s.Name}] = true
			}
		}
	})
}

func (a *assembler) latestPartial(ctx context.Context, work []*revision) ([]trace.Ref, error) {
	services, _ := servicesAndNames(work)
	return a.Store.LatestOfServices(ctx, services, true, examples)
}

func (a *assembler) partialNamesakes(ctx context.Context, work []*revision) ([]trace.Ref, error) {
	services, names := servicesAndNames(work)
	refs, err := a.Store.PartialOfNames(ctx, services, names, namesakes)
	if err != nil {
		return nil, err
	}
	return stillLatest(ctx, a.Store, refs) // the roots of the others may have come
}

func servicesAndNames(work []*revision) (services, names []string) {
	for _, r := range work {
		services, names = append(services, r.built.Service), append(names, r.built.Name)
	}
	slices.Sort(services)
	slices.Sort(names)
	return slices.Compact(services), slices.Compact(names)
}

// withoutRootless leaves out the work that has a topmost span like one of a partial trace at refs which awaits no root.
func (a *assembler) withoutRootless(ctx context.Context, work []*revision, refs []trace.Ref) ([]*revision, error) {
	rootless := map[top]bool{}
	err := a.Store.EachTrace(ctx, refs, func(t *trace.Trace) {
		if !normalize.AwaitsRoot(t) {
			for _, known := range topsOf(t) {
				rootless[known] = true
			}
		}
	})
	return slices.DeleteFunc(work, func(r *revision) bool {
		return slices.ContainsFunc(topsOf(r.built.Trace), func(t top) bool { return rootless[t] })
	}), err
}

// top is a topmost span, as far as it is the same in like runs. An agent that stands beside other spans says
// nothing of that agent alone.
type top struct {
	step
	lone bool
}

// idInName finds the numbers and ids that differ from run to run, as in CrewAI's "Crew_<uuid>.kickoff".
var idInName = regexp.MustCompile(`[[:xdigit:]-]*\d[[:xdigit:]-]*`)

func topsOf(t *trace.Trace) (tops []top) {
	lone := isLoneAgent(t)
	for _, s := range t.Spans {
		if s.Depth == 0 {
			tops = append(tops, top{step{t.Service, idInName.ReplaceAllString(s.Name, "0")}, lone})
		}
	}
	return tops
}

func (r *revision) flag(flag string) {
	r.built.Flags = append(r.built.Flags, flag)
	// A trace that the flag would take past the size limit is stored as it was encoded before.
	if flagged, err := store.Encode(r.built.Trace); err == nil {
		r.built = flagged
	}
}
