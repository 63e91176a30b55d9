// Package review hands out the traces that people label, and any other queue of things to review, so
// that no two people are given the same one.
package review

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Desk is safe for concurrent use, across processes too.
type Desk struct {
	Store   *store.Store
	Scorers func() *scorers.Set // as the config now stands
	// Lock waits for a mutex that all processes share.
	Lock func(ctx context.Context, name string) (held context.Context, unlock func(), err error)
}

// Traces names a queue of a scorer's traces. With no since it draws from all time.
type Traces struct {
	Scorer string `json:"scorer"`
	Second bool   `json:"second,omitzero" doc:"Traces that one other person has labelled, for a second opinion."`
	trace.Scope
	request.Period
	request.Caller
}

// Random reports whether the queue is the scorer's random sample. Only then should its labels say so:
// those from one scope would give it too much weight in the corrected rate.
func (q Traces) Random() bool { return !q.Second && q.Scope == trace.Scope{} }

// Name is the name under which the queue's traces are held.
func (q Traces) Name() string {
	if q.Second {
		return "second/" + q.Scorer
	}
	return "scorer/" + q.Scorer
}

// Waiting returns the first traces of a queue, in order, whoever holds them. A trace leaves once it is labelled.
func (d *Desk) Waiting(ctx context.Context, q Traces) ([]trace.Ref, error) {
	s, err := d.Scorers().Named(q.Scorer)
	if err != nil {
		return nil, err
	}
	period, err := q.Resolve(time.Now(), request.AllTime)
	if err != nil {
		return nil, err
	}
	verdicts := store.VerdictQuery{Period: period, Scope: q.Scope, Scorer: s.Name, Version: s.Version}
	switch {
	case q.Random():
		return d.Store.ReviewSample(ctx, verdicts, request.MaxPageSize)
	case q.Second:
		return d.Store.LabelledByOneOther(ctx, verdicts, q.Author, request.MaxPageSize)
	}
	return d.Store.Unlabelled(ctx, verdicts, request.MaxPageSize)
}

// QueueRequest asks for a page of a queue.
type QueueRequest struct {
	Traces
	request.Paging
}

// Queue lists the next traces to label, without their verdicts and without those that others hold.
func (d *Desk) Queue(ctx context.Context, req QueueRequest) (request.Page[trace.Ref], error) {
	refs, err := d.Waiting(ctx, req.Traces)
	if err != nil {
		return request.Page[trace.Ref]{}, err
	}
	held, err := d.readHolds(ctx, req.Name())
	if err != nil {
		return request.Page[trace.Ref]{}, err
	}
	others := held.view(req.Caller).others
	return request.PageOf(slices.DeleteFunc(refs, func(r trace.Ref) bool { return others[keyOf(r.TraceID)] }), req.Paging)
}

// WaitingIDs is Waiting with only the traces' ids.
func (d *Desk) WaitingIDs(ctx context.Context, q Traces) ([]string, error) {
	refs, err := d.Waiting(ctx, q)
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.TraceID
	}
	return ids, err
}

// NextTrace takes the caller's next trace from a queue.
func (d *Desk) NextTrace(ctx context.Context, q Traces) (Next, error) {
	waiting, err := d.WaitingIDs(ctx, q)
	if err != nil {
		return Next{}, err
	}
	return d.Take(ctx, q.Name(), q.Caller, waiting)
}
