package app

import (
	"context"
	"errors"
	"slices"
)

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
func (a *App) DeleteTraces(ctx context.Context, req DeleteRequest) (Deleted, error) {
	named := 0
	for _, id := range []string{req.TraceID, req.SessionID, req.UserID} {
		if id != "" {
			named++
		}
	}
	if named != 1 {
		return Deleted{}, Invalidf("give exactly one of trace_id, session_id and user_id")
	}
	ids := []string{canonicalID(req.TraceID)}
	if req.TraceID != "" && !fullTraceID.MatchString(ids[0]) {
		return Deleted{}, Invalidf("%.80q is not a whole trace id of 32 hexadecimal digits", req.TraceID)
	}
	if req.TraceID == "" {
		kept, keptErr := a.Store.TraceIDs(ctx, req.SessionID, req.UserID)
		promoted, promotedErr := a.Store.PromotedTraceIDs(ctx, req.SessionID, req.UserID) // cases outlive their traces
		ids = slices.Compact(slices.Sorted(slices.Values(append(kept, promoted...))))
		if err := errors.Join(keptErr, promotedErr); err != nil || len(ids) == 0 {
			return Deleted{}, err
		}
	}
	stored, err := a.Store.Refs(ctx, ids)
	if err != nil {
		return Deleted{}, err
	}
	// A caller that goes away must not leave it half done. Cases go first, while the traces can still be
	// found for a second try, and again last, for any that were promoted in between.
	ctx = context.WithoutCancel(ctx)
	for _, forget := range []func(context.Context, []string) error{a.forgetCases, a.Store.ForgetLabels, a.Store.Forget, a.forgetCases} {
		if err := forget(ctx, ids); err != nil {
			return Deleted{}, err
		}
	}
	return Deleted{Traces: len(stored)}, nil
}
