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

// DeleteTraces removes traces with all that was made from them, and keeps them from being stored again.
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
	ctx = context.WithoutCancel(ctx) // a caller that goes away must not leave it half done
	if req.TraceID == "" {
		var err error
		if ids, err = d.markOwner(ctx, req.SessionID, req.UserID); err != nil || len(ids) == 0 {
			return Deleted{}, err
		}
	}
	stored, err := d.Store.Refs(ctx, ids)
	if err != nil {
		return Deleted{}, err
	}
	// Cases come last, for any that were promoted meanwhile.
	if err := d.Store.Forget(ctx, ids); err != nil {
		return Deleted{}, err
	}
	return Deleted{Traces: len(stored)}, d.ForgetCases(ctx, ids)
}

// markOwner marks a session or a user as deleted, and returns its traces, with those that have expired
// and left a case. It takes the id as given and as redacted, since privacy.store may have changed.
func (d *Deleter) markOwner(ctx context.Context, sessionID, userID string) ([]string, error) {
	redactor := d.Config().Redactor
	owners := slices.Compact([]store.Owner{
		{SessionID: sessionID, UserID: userID},
		{SessionID: redactor.Identity("", sessionID), UserID: redactor.Identity("", userID)},
	})
	if err := d.Store.MarkOwnersDeleted(ctx, owners...); err != nil {
		return nil, err
	}
	var ids []string
	for _, o := range owners {
		stored, storedErr := d.Store.TraceIDs(ctx, o.SessionID, o.UserID)
		promoted, promotedErr := d.Store.PromotedTraceIDs(ctx, o.SessionID, o.UserID)
		if err := errors.Join(storedErr, promotedErr); err != nil {
			return nil, err
		}
		ids = slices.Concat(ids, stored, promoted)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
