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
		var err error
		if ids, err = a.tracesOf(ctx, req.SessionID, req.UserID); err != nil || len(ids) == 0 {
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

// tracesOf finds a session's or a user's traces, and those that have expired and left a case. It looks
// for the id as given and as redacted, since privacy.store may have changed.
func (a *App) tracesOf(ctx context.Context, sessionID, userID string) ([]string, error) {
	redactor := a.Scorers().Redactor
	var ids []string
	for _, find := range []func(context.Context, string, string) ([]string, error){a.Store.TraceIDs, a.Store.PromotedTraceIDs} {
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
