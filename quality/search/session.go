package search

import (
	"cmp"
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// A conversation is read up to its latest maxTurns traces, and at most maxTurnsPage at a time.
const (
	maxTurns     = 2000
	maxTurnsPage = 100
)

// SessionQuery names a conversation.
type SessionQuery struct {
	SessionID string `json:"session_id"`
	request.Paging
}

// Session returns a conversation's traces whole, in the order they started. A page of large ones is shorter
// than was asked for.
func (f *Finder) Session(ctx context.Context, q SessionQuery) (request.Page[trace.Scored], error) {
	if q.SessionID == "" {
		return request.Page[trace.Scored]{}, request.Invalidf("session_id is missing")
	}
	turns, _, err := f.Store.Search(ctx, store.TraceFilter{SessionID: f.storedID(q.SessionID), ClearSessionID: q.SessionID}, trace.Ref{}, maxTurns)
	if err != nil {
		return request.Page[trace.Scored]{}, err
	}
	if len(turns) == 0 {
		return request.Page[trace.Scored]{}, request.NotFoundf("no trace has the session id %q", q.SessionID)
	}
	slices.SortFunc(turns, func(a, b store.TraceRow) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.TraceID, b.TraceID))
	})
	refs := make([]trace.Ref, len(turns))
	for i, turn := range turns {
		refs[i] = turn.Ref
	}
	q.Limit = min(q.Limit, maxTurnsPage)
	page, err := request.PageOf(refs, q.Paging)
	if err != nil {
		return request.Page[trace.Scored]{}, err
	}
	batches, err := f.Store.Batches(ctx, page.Items)
	if err != nil || len(batches) == 0 {
		return request.Page[trace.Scored]{Items: []trace.Scored{}}, err
	}
	q.Limit = len(batches[0].Refs)
	page, _ = request.PageOf(refs, q.Paging) // the cursor was found good above
	scored, err := f.Store.Scored(ctx, batches[0])
	return request.Page[trace.Scored]{Items: scored, Next: page.Next}, err
}

// AsJudged returns the conversation up to t, as a session-level scorer read it for the verdict that is kept
// with t, and the number of its oldest traces that were left out for its length.
func (f *Finder) AsJudged(ctx context.Context, t *trace.Trace) (whole *trace.Trace, leftOut int, err error) {
	whole = t
	err = f.Store.EachConversation(ctx, []string{t.SessionID}, func(found []store.Conversation) error {
		for _, c := range found {
			leftOut = len(c.Current()) - len(c.Traces)
			read := slices.DeleteFunc(c.Traces, func(turn *trace.Trace) bool { return store.IsLaterTurn(turn, t) })
			whole = cmp.Or(normalize.Session(read), t)
		}
		return nil
	})
	return whole, leftOut, err
}
