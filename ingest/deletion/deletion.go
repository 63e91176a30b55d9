// Package deletion removes traces, and all that was made from them, at a user's request.
package deletion

import (
	"context"
	"errors"
	"slices"

	"github.com/tracegrade/tracegrade/internal/compiled"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Deleter is safe for concurrent use.
type Deleter struct {
	Store  *store.Store
	Config func() *compiled.Config // as it now stands
	// ForgetCases removes what datasets hold of the traces.
	ForgetCases func(ctx context.Context, traceIDs []string) error
}

// DeleteRequest names exactly one of a trace, a session and a user.
type DeleteRequest struct {
	TraceID   string `json:"trace_id,omitzero"`
	SessionID string `json:"session_id,omitzero"`
	UserID    string `json:"user_id,omitzero"`
}

// Deleted counts the stored traces that were removed.
type Deleted struct {
	Traces int `json:"traces"`
}

// DeleteTraces removes traces with their spans, scores, labels, cached verdicts and dataset cases.
func (d *Deleter) DeleteTraces(ctx context.Context, req DeleteRequest) (Deleted, error) {
	named := 0
	for _, id := range []string{req.TraceID, req.SessionID, req.UserID} {
		if id != "" {
			named++
		}
	}
	if named != 1 {
		return Deleted{}, request.Invalidf("give exactly one of trace_id, session_id and user_id")
	}
	ids := []string{trace.CanonicalID(req.TraceID)}
	if req.TraceID != "" && !trace.IsID(ids[0]) {
		return Deleted{}, request.Invalidf("%.80q is not a whole trace id of 32 hexadecimal digits", req.TraceID)
	}
	if req.TraceID == "" {
		var err error
		if ids, err = d.tracesOf(ctx, req.SessionID, req.UserID); err != nil || len(ids) == 0 {
			return Deleted{}, err
		}
	}
	stored, err := d.Store.Refs(ctx, ids)
	if err != nil {
		return Deleted{}, err
	}
	// A caller that goes away must not leave it half done. Cases go first, while the traces can still be
	// found for a second try, and again last, for any that were promoted in between.
	ctx = context.WithoutCancel(ctx)
	for _, forget := range []func(context.Context, []string) error{d.ForgetCases, d.Store.ForgetLabels, d.Store.Forget, d.ForgetCases} {
		if err := forget(ctx, ids); err != nil {
			return Deleted{}, err
		}
	}
	return Deleted{Traces: len(stored)}, nil
}

// tracesOf finds a session's or a user's traces, and those that have expired and left a case. It looks
// for the id as given and as redacted, since privacy.store may have changed.
func (d *Deleter) tracesOf(ctx context.Context, sessionID, userID string) ([]string, error) {
	redactor := d.Config().Redactor
	var ids []string
	for _, find := range []func(context.Context, string, string) ([]string, error){d.Store.TraceIDs, d.Store.PromotedTraceIDs} {
		plain, plainErr := find(ctx, sessionID, userID)
		redacted, redactedErr := find(ctx, redactor.Identity("", sessionID), redactor.Identity("", userID))
		if err := errors.Join(plainErr, redactedErr); err != nil {
			return nil, err
		}
		ids = slices.Concat(ids, plain, redacted)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
