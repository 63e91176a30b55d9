package app

import (
	"context"
	"strconv"

	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// ErrorFilter chooses among the traces that could not be scored.
type ErrorFilter struct {
	Scorer  string `json:"scorer,omitzero"`
	TraceID string `json:"trace_id,omitzero"`
	Skipped bool   `json:"skipped,omitzero" doc:"Those that were skipped, such as for a spent budget or a missing key, instead of errors."`
}

// ErrorsRequest asks for a page of them.
type ErrorsRequest struct {
	ErrorFilter
	Paging
}

// Unscored is a score that has a reason in place of a value.
type Unscored struct {
	TraceID string `json:"trace_id"`
	trace.Score
}

// Errors lists what could not be scored, newest trace first.
func (a *App) Errors(ctx context.Context, req ErrorsRequest) (Page[Unscored], error) {
	page := Page[Unscored]{Items: []Unscored{}}
	size, err := req.Size()
	if err != nil {
		return page, err
	}
	offset := 0
	if req.Cursor != "" {
		if offset, err = strconv.Atoi(req.Cursor); err != nil || offset < 0 {
			return page, badCursor(req.Cursor)
		}
	}
	rows, err := a.Store.Errors(ctx, store.ErrorQuery(req.ErrorFilter), offset, size+1)
	if len(rows) > size {
		rows, page.Next = rows[:size], strconv.Itoa(offset+size)
	}
	for _, row := range rows {
		page.Items = append(page.Items, Unscored{TraceID: row.TraceID, Score: row.Score})
	}
	return page, err
}

// Retried counts the scores that were queued again.
type Retried struct {
	Retried int `json:"retried"`
}

// RetryErrors queues again what could not be scored.
func (a *App) RetryErrors(ctx context.Context, req ErrorFilter) (Retried, error) {
	if req.Scorer != "" {
		if _, err := a.configuredScorer(req.Scorer); err != nil {
			return Retried{}, err
		}
	}
	count, err := a.Pipeline.Retry(ctx, store.ErrorQuery(req))
	return Retried{Retried: count}, err
}

func (a *App) configuredScorer(name string) (*scorers.Scorer, error) {
	set := a.Scorers()
	if scorer := set.Get(name); scorer != nil {
		return scorer, nil
	}
	var names []string
	for _, scorer := range set.All() {
		names = append(names, scorer.Name)
	}
	return nil, NotFoundf("the config has no scorer %q%s", name, suggest.Hint(name, names))
}
