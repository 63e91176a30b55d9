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

const maxSearchText = 500

// TraceQuery finds the traces that meet all of its fields.
type TraceQuery struct {
	Scorer        string       `json:"scorer,omitzero" doc:"Has a verdict of this scorer. The next six fields then mean this scorer; without it they mean any."`
	ScorerVersion string       `json:"scorer_version,omitzero"`
	Failed        bool         `json:"failed,omitzero" doc:"The verdict is a failure."`
	Choice        string       `json:"choice,omitzero" doc:"The judge made this choice."`
	Below         *float64     `json:"below,omitzero" doc:"The value is below this. A trace with no value never matches."`
	Above         *float64     `json:"above,omitzero"`
	Status        trace.Status `json:"status,omitzero" doc:"ok, error, skipped, pending, unsampled or filtered."`

	trace.Scope
	Name      string `json:"name,omitzero"`
	SessionID string `json:"session_id,omitzero"`
	UserID    string `json:"user_id,omitzero"`

	Error         bool     `json:"error,omitzero" doc:"The root span failed."`
	FailedRun     bool     `json:"failed_run,omitzero" doc:"The run ended in an error, timed out or got bad feedback."`
	ToolErrors    bool     `json:"tool_errors,omitzero" doc:"A tool call failed."`
	MinCostUSD    float64  `json:"min_cost_usd,omitzero"`
	MinDurationMS float64  `json:"min_duration_ms,omitzero"`
	Feedback      string   `json:"feedback,omitzero" doc:"Has feedback of this name, such as thumbs."`
	FeedbackBelow *float64 `json:"feedback_below,omitzero" doc:"That feedback's value is below this."`
	Text          string   `json:"text,omitzero" doc:"A message holds this text, in any letter case. Or it is the user or session id, or starts the trace id."`

	request.Period
	Sort store.Order `json:"sort,omitzero" doc:"newest or oldest (by start), slowest, costliest, or arrival, which is the default."`
	request.Paging
}

// ByArrival is the order that a TraceQuery has unless it names another: the latest to arrive first.
const ByArrival store.Order = "arrival"

// Traces lists traces, over all time unless the query has a period. A page may be short, even empty,
// and still have a next: see store.Search.
func (f *Finder) Traces(ctx context.Context, q TraceQuery) (request.Page[store.TraceRow], error) {
	var page request.Page[store.TraceRow]
	filter, err := f.filter(ctx, q)
	if err != nil {
		return page, err
	}
	size, err := q.Size()
	if err != nil {
		return page, err
	}
	after, err := parseCursor(q.Cursor)
	if err != nil {
		return page, err
	}
	next := store.ListEnd
	if q.Sort.Valid() {
		page.Items, next, err = f.Store.SearchSorted(ctx, filter, q.Sort, after, size)
	} else {
		var before trace.Ref
		if q.Cursor != "" {
			before = trace.Ref{TraceID: after.TraceID, Arrived: time.UnixMicro(after.Key).UTC()}
		}
		if page.Items, before, err = f.Store.Search(ctx, filter, before, size); !before.Arrived.IsZero() {
			next = store.Place{Key: before.Arrived.UnixMicro(), TraceID: before.TraceID}
		}
	}
	if next != store.ListEnd {
		page.Next = fmt.Sprintf("%d.%s", next.Key, next.TraceID)
	}
	return page, err
}

func parseCursor(cursor string) (store.Place, error) {
	if cursor == "" {
		return store.ListStart, nil
	}
	digits, id, cut := strings.Cut(cursor, ".")
	key, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !cut {
		return store.Place{}, request.BadCursor(cursor)
	}
	return store.Place{Key: key, TraceID: id}, nil
}

// Count is how many traces match a query.
type Count struct {
	Count uint64 `json:"count"`
}

// CountTraces counts all the traces that Traces would list, on any page. It takes longer as more are stored.
func (f *Finder) CountTraces(ctx context.Context, q TraceQuery) (Count, error) {
	filter, err := f.filter(ctx, q)
	if err != nil {
		return Count{}, err
	}
	count, err := f.Store.CountMatches(ctx, filter)
	return Count{count}, err
}

// QuickToCount reports whether so little is stored that a page can wait for CountTraces.
func (f *Finder) QuickToCount(ctx context.Context, q TraceQuery) (bool, error) {
	rows, err := f.Store.TraceRowsStored(ctx)
	return rows < 5_000 || rows < 100_000 && q.Text == "", err
}

func (f *Finder) filter(ctx context.Context, q TraceQuery) (store.TraceFilter, error) {
	if err := q.check(); err != nil {
		return store.TraceFilter{}, err
	}
	if err := f.checkScorer(ctx, q.Scorer); errors.Is(err, request.ErrNotFound) {
		return store.TraceFilter{}, request.Invalidf("%s", err.Error()) // 400, since the list itself exists
	} else if err != nil {
		return store.TraceFilter{}, err
	}
	period, err := q.Resolve(time.Now(), request.AllTime)
	return store.TraceFilter{
		Score:  store.ScoreFilter{Scorer: q.Scorer, Version: q.ScorerVersion, Status: q.Status, Failed: q.Failed, Choice: q.Choice, Below: q.Below, Above: q.Above},
		Period: period, Scope: q.Scope, Name: q.Name, SessionID: f.storedID(q.SessionID), UserID: f.storedID(q.UserID),
		ClearSessionID: q.SessionID, ClearUserID: q.UserID,
		Error: q.Error, FailedRun: q.FailedRun, ToolErrors: q.ToolErrors, MinCostUSD: q.MinCostUSD, MinDurationMS: q.MinDurationMS,
		Feedback: q.Feedback, FeedbackBelow: q.FeedbackBelow, Text: strings.TrimSpace(q.Text), TextAsID: f.storedID(strings.TrimSpace(q.Text)),
	}, err
}

func (q TraceQuery) check() error {
	statuses := []trace.Status{"", trace.OK, trace.Errored, trace.Skipped, trace.Pending, trace.Unsampled, trace.Filtered}
	switch {
	case !slices.Contains(statuses, q.Status):
		return request.Invalidf("status must be ok, error, skipped, pending, unsampled or filtered, not %q; for failures use failed", q.Status)
	case cmp.Or(q.Status, trace.OK) != trace.OK && (q.Failed || q.Below != nil || q.Above != nil || q.Choice != ""):
		return request.Invalidf("a score with status %s has no value, so it cannot also be failed, below, above or a choice", q.Status)
	case q.FeedbackBelow != nil && q.Feedback == "":
		return request.Invalidf("feedback_below needs the name of the feedback, such as feedback=thumbs")
	case len(q.Text) > maxSearchText:
		return request.Invalidf("text is over the limit of %d bytes", maxSearchText)
	case !q.Sort.Valid() && cmp.Or(q.Sort, ByArrival) != ByArrival:
		return request.Invalidf("sort must be newest, oldest, slowest, costliest or arrival, not %q", q.Sort)
	}
	return nil
}

// ScopeValues gives the commonest values of service, environment, agent, model and version among the latest traces.
func (f *Finder) ScopeValues(ctx context.Context, _ struct{}) (map[string][]string, error) {
	return f.Store.ScopeValues(ctx)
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

// Extent holds the earliest and the latest start of the stored traces. Both are absent when there are none.
type Extent struct {
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// Extent returns the time that the stored traces cover, or those of them that started in a period.
func (f *Finder) Extent(ctx context.Context, within request.Period) (e Extent, err error) {
	period, err := within.Resolve(time.Now(), request.AllTime)
	if err == nil {
		e.First, e.Last, err = f.Store.Starts(ctx, period)
	}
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
