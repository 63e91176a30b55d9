package assembly

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// rootedExamples is how many of a service's traces show which of its spans get a root.
const rootedExamples = 50

// flagExpectedRoots marks the partial traces whose root is likely to come. By itself, a sub-agent that has
// finished looks like a whole run whose root is never sent. The service's other traces tell the two apart.
func (a *assembler) flagExpectedRoots(ctx context.Context, work []*revision) error {
	var partial []*revision
	var services []string
	for _, r := range work {
		if t := r.built.Trace; t != nil && t.Partial {
			partial, services = append(partial, r), append(services, t.Service)
		}
	}
	if len(partial) == 0 {
		return nil
	}
	examples, err := a.Store.LatestRooted(ctx, slices.Compact(slices.Sorted(slices.Values(services))), rootedExamples)
	if err != nil {
		return err
	}
	type step struct{ service, name string }
	belowRoot := map[step]bool{}
	err = a.Store.EachTrace(ctx, examples, func(t *trace.Trace) {
		for _, s := range t.Spans {
			if s.Depth > 0 {
				belowRoot[step{t.Service, s.Name}] = true
			}
		}
	})
	if err != nil {
		return err
	}
	for _, r := range partial {
		t := r.built.Trace
		if !slices.ContainsFunc(t.Spans, func(s trace.Span) bool { return s.Depth == 0 && belowRoot[step{t.Service, s.Name}] }) {
			continue
		}
		t.Flags = append(t.Flags, normalize.FlagRootExpected)
		// A trace that the flag would take past the size limit is stored as it was encoded before.
		if flagged, err := store.Encode(t); err == nil {
			r.built = flagged
		}
	}
	return nil
}
