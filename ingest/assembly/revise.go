package assembly

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/internal/compiled"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// revision is the work on one trace in a round.
type revision struct {
	*openTrace
	earlier     []store.Revision // oldest first
	unseen      []time.Time      // arrivals that no earlier revision lists
	stored      bool             // the latest earlier revision was written
	firstStored time.Time        // the arrival of the first earlier revision that was written
	built       store.Encoded    // has no Trace while no span has come, or if notAIRun
	notAIRun    bool
	parent      trace.Place // of its topmost spans, if it is partial
}

// latest returns the newest earlier revision, which is number 0 if there is none.
func (r *revision) latest() store.Revision {
	if len(r.earlier) == 0 {
		return store.Revision{}
	}
	return r.earlier[len(r.earlier)-1]
}

// complete reports whether a quiet trace is assembled now, or waits for a root.
func (r *revision) complete() bool {
	return r.root || r.overdue || r.latest().Root || len(r.unseen) == 0 || r.lastSpans.IsZero() && r.latest().Number > 0
}

// assemble makes revisions of a round of traces and hands them over. After a failure at any point,
// doing the same round again gives the same rows.
func (a *assembler) assemble(ctx context.Context, c *compiled.Config, known map[string][]store.Revision, round []*openTrace) error {
	work, err := a.lookUp(ctx, known, round)
	if err != nil {
		return err
	}
	if err := a.build(ctx, c, work); err != nil {
		return err
	}
	if err := a.flagMissingRoots(ctx, work); err != nil {
		return err
	}

	var listing []store.Revision
	var traces []store.Encoded
	var replaced []trace.Ref
	otlpBytes := 0
	handed := trace.Round{Coming: likelyRuns(len(a.inbox)-len(round)+a.backlog, work)}
	for _, r := range work {
		next, changed := r.next()
		if len(r.unseen) > 0 || changed {
			listing = append(listing, next)
		}
		if next.Number == 0 || !changed && r.stored {
			continue
		}
		r.built.Revision, r.built.Arrived = int(next.Number), next.Arrived
		revised := trace.Revised{Trace: r.built.Trace, FirstArrived: r.firstStored, Grew: !r.stored || slices.ContainsFunc(r.unseen, r.lastSpans.Equal)}
		for _, old := range r.earlier {
			if old.Number > 0 && old.Number < next.Number && !slices.Contains(revised.Replaces, old.Ref) {
				revised.Replaces = append(revised.Replaces, old.Ref)
			}
		}
		traces, handed.Traces, replaced = append(traces, r.built), append(handed.Traces, revised), append(replaced, revised.Replaces...)
		otlpBytes += r.size + r.earlierSize
	}

	// The trace's own row comes last: once it is there, the revision counts as done.
	if err := a.Store.WriteRevisions(ctx, listing); err != nil {
		return err
	}
	err = a.next.Admit(ctx, handed, func() error {
		if err := a.Store.SupersedeTraces(ctx, replaced); err != nil {
			return err
		}
		if err := a.Store.WriteTraces(ctx, traces); err != nil {
			return err
		}
		a.Store.Remember(traces, otlpBytes)
		return nil
	})
	if err != nil {
		return err
	}
	for _, o := range round {
		if !o.waiting {
			delete(a.inbox, o.id)
		}
	}
	return nil
}

// weigh returns the traces' earlier revisions, and notes their size: a little feedback on many large
// traces makes a large round.
func (a *assembler) weigh(ctx context.Context, round []*openTrace) (map[string][]store.Revision, error) {
	ids := make([]string, len(round))
	for i, o := range round {
		ids[i] = o.id
	}
	known, err := a.Store.Revisions(ctx, ids)
	if err != nil {
		return nil, err
	}
	var refs []trace.Ref
	for _, revisions := range known {
		refs = append(refs, fragmentRefs(revisions)...)
	}
	sizes, err := a.Store.FragmentSizes(ctx, refs)
	for _, o := range round {
		o.earlierSize = sizes[o.id]
	}
	return known, err
}

func fragmentRefs(revisions []store.Revision) (refs []trace.Ref) {
	for _, r := range revisions {
		for _, at := range r.Fragments {
			refs = append(refs, trace.Ref{TraceID: r.TraceID, Arrived: at})
		}
	}
	return refs
}

// lookUp marks the traces that must wait, and returns those that need building.
func (a *assembler) lookUp(ctx context.Context, known map[string][]store.Revision, round []*openTrace) ([]*revision, error) {
	var work []*revision
	var listed []trace.Ref
	for _, o := range round {
		r := &revision{openTrace: o, earlier: known[o.id]}
		r.unseen = slices.DeleteFunc(slices.Clone(o.arrivals), func(at time.Time) bool {
			return slices.ContainsFunc(r.earlier, func(old store.Revision) bool { return slices.ContainsFunc(old.Fragments, at.Equal) })
		})
		if o.waiting = !r.complete(); o.waiting {
			continue
		}
		work = append(work, r)
		for _, old := range r.earlier {
			if old.Number > 0 {
				listed = append(listed, old.Ref)
			}
		}
	}
	stored, err := a.Store.Stored(ctx, listed)
	return slices.DeleteFunc(work, func(r *revision) bool {
		r.stored = stored[r.latest().Key()]
		if i := slices.IndexFunc(r.earlier, func(old store.Revision) bool { return stored[old.Key()] }); i >= 0 {
			r.firstStored = r.earlier[i].Arrived
		}
		return r.stored && len(r.unseen) == 0
	}), err
}

// build reads and normalises each trace from all its fragments, old and new.
func (a *assembler) build(ctx context.Context, c *compiled.Config, work []*revision) error {
	var refs []trace.Ref
	for _, r := range work {
		refs = append(refs, fragmentRefs(r.earlier)...)
		for _, at := range r.unseen {
			refs = append(refs, trace.Ref{TraceID: r.id, Arrived: at})
		}
	}
	fragments, err := a.Store.Fragments(ctx, refs)
	if err != nil {
		return err
	}
	var group errgroup.Group
	for chunk := range slices.Chunk(work, len(work)/runtime.GOMAXPROCS(0)+1) {
		group.Go(func() error {
			for _, r := range chunk {
				if err := r.build(c, fragments[r.id]); errors.Is(err, ingest.ErrNotAIRun) {
					r.notAIRun = true
				} else if err != nil {
					a.Log.Error("a trace cannot be assembled; its fragments are kept", "trace_id", r.id, "error", err)
					a.Metrics.Failed("normalize")
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// build leaves no Trace when the fragments hold no span.
func (r *revision) build(c *compiled.Config, stored store.Fragments) (err error) {
	fragments := make([]trace.Fragment, len(stored.Packed))
	for i, p := range stored.Packed {
		if fragments[i], err = p.Unpack(); err != nil {
			return err
		}
	}
	var spans []trace.RawSpan
	t, err := ingest.Assemble(c.Normalizer, fragments, func(raw *trace.Raw) {
		spans = raw.Spans
		if len(fragments) > 1 {
			ingest.Privacy{Store: c.Privacy.Store, Redactor: c.Redactor, Fields: c.Traces.Fields}.Complete(raw)
		}
	})
	if t == nil {
		return err
	}
	if stored.Cut {
		t.Flags = append(t.Flags, "trace_size_limit")
	}
	if t.Partial {
		r.parent = parentPlace(t, spans)
	}
	r.built, err = store.Encode(t)
	return err
}

// next returns the row that lists this round's fragments, and whether they made a new revision.
func (r *revision) next() (next store.Revision, changed bool) {
	next = r.latest()
	next.TraceID, next.Fragments, next.Root = r.id, r.unseen, next.Root || r.root
	next.SetAside = r.changeInSetAside()
	if r.built.Trace == nil {
		next.Number, next.Arrived = 0, r.last()
		return next, false
	}
	if next.Number > 0 && next.Digest == r.built.Digest() {
		return next, false
	}
	// A fragment can become visible after one that was stamped later, and the key must still move on.
	if next.Arrived = next.Arrived.Add(time.Microsecond); r.last().After(next.Arrived) {
		next.Arrived = r.last()
	}
	next.Number++
	next.Digest = r.built.Digest()
	return next, true
}

// changeInSetAside is 1 when the trace is first set aside, and -1 when a later span makes it an AI run.
func (r *revision) changeInSetAside() (change int8) {
	if r.notAIRun && r.latest().Number == 0 {
		change = 1
	}
	for _, old := range r.earlier {
		change -= old.SetAside
	}
	return change
}

// likelyRuns estimates how many of the traces to come are AI runs, from their share in this round.
func likelyRuns(coming int, work []*revision) int {
	others := 0
	for _, r := range work {
		if r.notAIRun {
			others++
		}
	}
	return coming - coming*others/max(len(work), 1)
}
