package search

import (
	"cmp"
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

// ErrorsRequest asks for a page of the traces that could not be scored.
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
func (f *Finder) Errors(ctx context.Context, req ErrorsRequest) (request.Page[Unscored], error) {
	page := request.Page[Unscored]{Items: []Unscored{}}
	offset, size, err := req.Window()
	if err != nil {
		return page, err
	}
	query, err := f.errorQuery(ctx, req.ErrorFilter)
	if err != nil {
		return page, err
	}
	rows, err := f.Store.Errors(ctx, query, offset, size+1)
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
	Retried int      `json:"retried"`
	Off     []string `json:"off,omitempty" doc:"Why a scorer cannot run in the process that answered. While that holds for the workers, its scores are skipped again."`
}

// RetryErrors queues again what could not be scored.
func (f *Finder) RetryErrors(ctx context.Context, req ErrorFilter) (Retried, error) {
	if req.Scorer != "" {
		if _, err := f.Scorers().Named(req.Scorer); err != nil {
			return Retried{}, err
		}
	}
	query, err := f.errorQuery(ctx, req)
	if err != nil {
		return Retried{}, err
	}
	count, err := f.Sampler.Retry(ctx, query)
	done := Retried{Retried: count}
	for _, s := range f.Scorers().All() {
		if off := s.Off(); off != "" && count > 0 && cmp.Or(req.Scorer, s.Name) == s.Name {
			done.Off = append(done.Off, s.Name+" is off: "+off)
		}
	}
	return done, err
}

func (f *Finder) errorQuery(ctx context.Context, filter ErrorFilter) (store.ErrorQuery, error) {
	err := f.checkScorer(ctx, filter.Scorer)
	if err == nil && filter.TraceID != "" {
		filter.TraceID, err = f.Store.ResolveID(ctx, filter.TraceID)
	}
	return store.ErrorQuery(filter), err
}
