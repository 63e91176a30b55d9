package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	maxSearchText = 500
	// A conversation is read up to its latest maxTurns traces, and maxTurnsPage at a time, since they come whole.
	maxTurns     = 2000
	maxTurnsPage = 100
)

// TraceQuery finds the traces that meet all of its fields.
type TraceQuery struct {
	Scorer        string       `json:"scorer,omitzero" doc:"Has a verdict of this scorer. The next five fields then mean this scorer; without it they mean any."`
	ScorerVersion string       `json:"scorer_version,omitzero"`
	Failed        bool         `json:"failed,omitzero" doc:"The verdict is a failure."`
	Below         *float64     `json:"below,omitzero" doc:"The value is below this. A trace with no value never matches."`
	Above         *float64     `json:"above,omitzero"`
	Status        trace.Status `json:"status,omitzero" doc:"ok, error, skipped, pending, unsampled or filtered."`

	Service     string `json:"service,omitzero"`
	Agent       string `json:"agent,omitzero"`
	Environment string `json:"environment,omitzero"`
	Version     string `json:"version,omitzero"`
	Model       string `json:"model,omitzero"`
	Name        string `json:"name,omitzero"`
	SessionID   string `json:"session_id,omitzero"`
	UserID      string `json:"user_id,omitzero"`

	Error         bool     `json:"error,omitzero" doc:"The root span failed."`
	ToolErrors    bool     `json:"tool_errors,omitzero" doc:"A tool call failed."`
	MinCostUSD    float64  `json:"min_cost_usd,omitzero"`
	MinDurationMS float64  `json:"min_duration_ms,omitzero"`
	Feedback      string   `json:"feedback,omitzero" doc:"Has feedback of this name, such as thumbs."`
	FeedbackBelow *float64 `json:"feedback_below,omitzero" doc:"That feedback's value is below this."`
	Text          string   `json:"text,omitzero" doc:"The input or output holds this text, in any letter case."`

	request.Period
	request.Paging
}

// Traces lists traces, the latest to arrive first, over all time unless the query has a period.
// A page may be short, even empty, and still have a next: see store.Search.
func (f *Finder) Traces(ctx context.Context, q TraceQuery) (request.Page[store.TraceRow], error) {
	var page request.Page[store.TraceRow]
	filter, err := q.filter()
	if err != nil {
		return page, err
	}
	filter.ClearSessionID, filter.ClearUserID = q.SessionID, q.UserID
	filter.SessionID, filter.UserID = f.storedID(q.SessionID), f.storedID(q.UserID)
	size, err := q.Size()
	if err != nil {
		return page, err
	}
	before, err := ParseTraceCursor(q.Cursor)
	if err != nil {
		return page, err
	}
	if err := f.checkScorer(ctx, q.Scorer); errors.Is(err, request.ErrNotFound) {
		return page, request.Invalidf("%s", err.Error()) // 400, since the list itself exists
	} else if err != nil {
		return page, err
	}
	rows, next, err := f.Store.Search(ctx, filter, before, size)
	if err != nil {
		return page, err
	}
	page.Items = rows
	if !next.Arrived.IsZero() {
		page.Next = fmt.Sprintf("%d.%s", next.Arrived.UnixMicro(), next.TraceID)
	}
	return page, nil
}

// ParseTraceCursor returns the place in the order of arrival that a cursor of Traces stands for.
func ParseTraceCursor(cursor string) (trace.Ref, error) {
	if cursor == "" {
		return trace.Ref{}, nil
	}
	digits, id, cut := strings.Cut(cursor, ".")
	micros, err := strconv.ParseUint(digits, 10, 52)
	if err != nil || !cut {
		return trace.Ref{}, request.BadCursor(cursor)
	}
	return trace.Ref{TraceID: id, Arrived: time.UnixMicro(int64(micros)).UTC()}, nil
}

func (q TraceQuery) filter() (store.TraceFilter, error) {
	statuses := []trace.Status{"", trace.OK, trace.Errored, trace.Skipped, trace.Pending, trace.Unsampled, trace.Filtered}
	switch {
	case !slices.Contains(statuses, q.Status):
		return store.TraceFilter{}, request.Invalidf("status must be ok, error, skipped, pending, unsampled or filtered, not %q; for failures use failed", q.Status)
	case cmp.Or(q.Status, trace.OK) != trace.OK && (q.Failed || q.Below != nil || q.Above != nil):
		return store.TraceFilter{}, request.Invalidf("a score with status %s has no value, so it cannot also be failed, below or above", q.Status)
	case q.FeedbackBelow != nil && q.Feedback == "":
		return store.TraceFilter{}, request.Invalidf("feedback_below needs the name of the feedback, such as feedback=thumbs")
	case len(q.Text) > maxSearchText:
		return store.TraceFilter{}, request.Invalidf("text is over the limit of %d bytes", maxSearchText)
	}
	period, err := q.Resolve(time.Now(), request.AllTime)
	return store.TraceFilter{
		Score:   store.ScoreFilter{Scorer: q.Scorer, Version: q.ScorerVersion, Status: q.Status, Failed: q.Failed, Below: q.Below, Above: q.Above},
		Period:  period,
		Service: q.Service, Agent: q.Agent, Environment: q.Environment, Version: q.Version, Model: q.Model,
		Name: q.Name, SessionID: q.SessionID, UserID: q.UserID,
		Error: q.Error, ToolErrors: q.ToolErrors, MinCostUSD: q.MinCostUSD, MinDurationMS: q.MinDurationMS,
		Feedback: q.Feedback, FeedbackBelow: q.FeedbackBelow, Text: q.Text,
	}, err
}

// TraceRef names a trace.
type TraceRef struct {
	TraceID string `json:"trace_id" doc:"The id, or enough of its start (6 digits or more) to name one trace."`
}

// Trace returns the latest revision of a trace with every decision and result.
func (f *Finder) Trace(ctx context.Context, ref TraceRef) (trace.Scored, error) {
	id, err := f.Store.ResolveID(ctx, ref.TraceID)
	if err != nil {
		return trace.Scored{}, err
	}
	scored, err := f.Store.Trace(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		limits := f.Scorers().Config.Traces
		return scored, request.NotFoundf("no trace %q: a trace appears %s after its last span (%s if its root never comes) and is kept for %s; one with no AI span is set aside",
			ref.TraceID, limits.Quiet, limits.MaxWait, limits.Retention)
	}
	return scored, err
}

// SessionQuery names a conversation.
type SessionQuery struct {
	SessionID string `json:"session_id"`
	request.Paging
}

// Session returns a conversation's traces whole, in the order they started.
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
	slices.SortStableFunc(turns, func(a, b store.TraceRow) int { return a.Start.Compare(b.Start) })
	refs := make([]trace.Ref, len(turns))
	for i, turn := range turns {
		refs[i] = turn.Ref
	}
	page, err := request.PageOf(refs, request.Paging{Limit: min(q.Limit, maxTurnsPage), Cursor: q.Cursor})
	if err != nil {
		return request.Page[trace.Scored]{}, err
	}
	scored, err := f.Store.Scored(ctx, page.Items)
	return request.Page[trace.Scored]{Items: scored, Next: page.Next}, err
}

// Extent holds the earliest and the latest start of the stored traces. Both are absent when there are none.
type Extent struct {
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// Extent returns the time that the stored traces cover.
func (f *Finder) Extent(ctx context.Context, _ struct{}) (e Extent, err error) {
	e.First, e.Last, err = f.Store.Starts(ctx, trace.Period{})
	return e, err
}

// storedID returns a session or user id in the form in which it is stored, which privacy.store may have redacted.
func (f *Finder) storedID(id string) string {
	set := f.Scorers()
	if set.Config.Privacy.Store == config.StoreFull {
		return id
	}
	return set.Config.Redactor.Identity("", id)
}
