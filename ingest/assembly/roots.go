package assembly

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

const (
	// examples is how many of a service's traces show which of its spans get a root, and which do not.
	examples = 50
	// rootPatience is how many times `max_wait` a root is awaited after the partial trace was stored.
	rootPatience = 5
	// awaitedKey holds the time up to which the stored traces have stopped awaiting their roots.
	awaitedKey = "awaited_roots"
)

// mayGoOn reports whether a partial trace may be one step of a longer run in its process. Where the SDK
// does not say which process a missing parent is in, that is so of a lone agent or workflow.
func mayGoOn(t *trace.Trace, spans []trace.RawSpan) bool {
	if !t.Partial {
		return false
	}
	isTop := map[string]bool{}
	for _, s := range t.Spans {
		if s.Depth == 0 {
			isTop[s.SpanID] = true
		}
	}
	isLone := len(isTop) == 1 && (t.Spans[0].Kind == trace.KindAgent || t.Spans[0].Kind == trace.KindOther)
	return slices.ContainsFunc(spans, func(s trace.RawSpan) bool {
		return isTop[s.SpanID] && !dialect.StartsAfresh(&s) && (isLone || s.Parent == trace.PlaceLocal)
	})
}

// flagMissingRoots marks the partial traces whose root may yet come. By itself, a sub-agent that has finished
// looks like a whole run whose root is never sent. The service's other traces tell the two apart: a root is
// expected above a span that has had one, and awaited for a while above one that is not known to go without.
func (a *assembler) flagMissingRoots(ctx context.Context, work []*revision) error {
	partial := slices.DeleteFunc(slices.Clone(work), func(r *revision) bool { return r.built.Trace == nil || !r.built.Partial })
	belowRoot, err := a.exampleSteps(ctx, partial, false, func(_ *trace.Trace, s trace.Span) bool { return s.Depth > 0 })
	if err != nil {
		return err
	}
	var doubtful []*revision
	for _, r := range partial {
		if belowRoot.hasTopOf(r.built.Trace) {
			r.flag(normalize.FlagRootExpected)
		} else if r.mayGoOn {
			doubtful = append(doubtful, r)
		}
	}
	rootless, err := a.exampleSteps(ctx, doubtful, true, func(t *trace.Trace, s trace.Span) bool {
		return s.Depth == 0 && !normalize.AwaitsRoot(t)
	})
	if err != nil {
		return err
	}
	for _, r := range doubtful {
		if !rootless.hasTopOf(r.built.Trace) {
			r.flag(normalize.FlagRootAwaited)
		}
	}
	return nil
}

type step struct{ service, name string }

type steps map[step]bool

func (known steps) hasTopOf(t *trace.Trace) bool {
	return slices.ContainsFunc(t.Spans, func(s trace.Span) bool { return s.Depth == 0 && known[step{t.Service, s.Name}] })
}

// exampleSteps returns the chosen spans of the latest partial or whole traces in the services of some work.
func (a *assembler) exampleSteps(ctx context.Context, work []*revision, partial bool, chosen func(*trace.Trace, trace.Span) bool) (steps, error) {
	if len(work) == 0 {
		return steps{}, nil
	}
	services := make([]string, len(work))
	for i, r := range work {
		services[i] = r.built.Service
	}
	slices.Sort(services)
	refs, err := a.Store.LatestOfServices(ctx, slices.Compact(services), partial, examples)
	if err != nil {
		return nil, err
	}
	found := steps{}
	return found, a.Store.EachTrace(ctx, refs, func(t *trace.Trace) {
		for _, s := range t.Spans {
			if chosen(t, s) {
				found[step{t.Service, s.Name}] = true
			}
		}
	})
}

func (r *revision) flag(flag string) {
	r.built.Flags = append(r.built.Flags, flag)
	// A trace that the flag would take past the size limit is stored as it was encoded before.
	if flagged, err := store.Encode(r.built.Trace); err == nil {
		r.built = flagged
	}
}

// StopAwaitingRoots gives up on the roots that have been awaited for too long. Their traces get a revision
// without the flag, which is scored as it stands and shows that the service's like traces need not wait.
func (s *Stage) StopAwaitingRoots(ctx context.Context) {
	var last time.Time
	s.Repeat(ctx, "roots", nil, func(ctx context.Context) (loop.Pace, error) {
		maxWait := time.Duration(s.Config().Traces.MaxWait)
		if time.Since(last) < maxWait/4 {
			return loop.Every(time.Second), nil
		}
		now, err := s.Store.Now(ctx)
		if err == nil {
			err = s.stopAwaiting(ctx, now.Add(-rootPatience*maxWait))
		}
		if err == nil {
			last = time.Now()
		}
		return loop.Every(time.Second), err
	})
}

// stopAwaiting completes the traces that have awaited their roots since before cutoff. Doing so twice changes nothing.
func (s *Stage) stopAwaiting(ctx context.Context, cutoff time.Time) error {
	done, err := store.States[time.Time](ctx, s.Store, awaitedKey)
	if err != nil {
		return err
	}
	from, known := done[awaitedKey]
	if !known {
		from = cutoff
	}
	awaiting, err := s.Store.PartialWithFlag(ctx, normalize.FlagRootAwaited, from.Add(-store.Lateness), cutoff)
	if err != nil {
		return err
	}
	for refs := range slices.Chunk(awaiting, roundTraces) {
		if err := s.complete(ctx, refs); err != nil {
			return err
		}
	}
	return s.Store.SetState(ctx, awaitedKey, cutoff)
}

// complete says that no root will come for those of refs that are still their trace's latest revision.
func (s *Stage) complete(ctx context.Context, refs []trace.Ref) error {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.TraceID
	}
	known, err := s.Store.Revisions(ctx, ids)
	if err != nil {
		return err
	}
	var markers []trace.Fragment
	for _, ref := range refs {
		if latest := (&revision{earlier: known[ref.TraceID]}).latest(); latest.Key() == ref.Key() {
			markers = append(markers, otlp.CompleteFragment(ref.TraceID))
		}
	}
	return s.Store.WriteFragments(ctx, markers)
}
