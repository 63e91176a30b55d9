package search

import (
	"context"
	"strconv"

	"github.com/tracegrade/tracegrade/internal/request"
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
	request.Paging
}

// Unscored is a score that has a reason in place of a value.
type Unscored struct {
	TraceID string `json:"trace_id"`
	trace.Score
}

// Errors lists what could not be scored, newest trace first.
func (fd *Finder) Errors(ctx context.Context, req ErrorsRequest) (request.Page[Unscored], error) {
	page := request.Page[Unscored]{Items: []Unscored{}}
	offset, size, err := req.Window()
	if err != nil {
		return page, err
	}
	query, err := fd.errorQuery(ctx, req.ErrorFilter)
	if err != nil {
		return page, err
	}
	rows, err := fd.Store.Errors(ctx, query, offset, size+1)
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
func (fd *Finder) RetryErrors(ctx context.Context, req ErrorFilter) (Retried, error) {
	if req.Scorer != "" {
		if _, err := fd.Scorers().Named(req.Scorer); err != nil {
			return Retried{}, err
		}
	}
	query, err := fd.errorQuery(ctx, req)
	if err != nil {
		return Retried{}, err
	}
	count, err := fd.Pipeline.Retry(ctx, query)
	return Retried{Retried: count}, err
}

func (fd *Finder) errorQuery(ctx context.Context, f ErrorFilter) (store.ErrorQuery, error) {
	err := fd.checkScorer(ctx, f.Scorer)
	if err == nil && f.TraceID != "" {
		f.TraceID, err = fd.Store.ResolveID(ctx, f.TraceID)
	}
	return store.ErrorQuery(f), err
}
