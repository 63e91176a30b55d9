package quality

import (
	"context"
	"fmt"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// LabelsRequest asks for the labels that meet all of its fields.
type LabelsRequest struct {
	TraceID  string `json:"trace_id,omitzero"`
	Scorer   string `json:"scorer,omitzero"`
	Author   string `json:"author,omitzero"`
	Disputed bool   `json:"disputed,omitzero" doc:"Only where people disagree and nobody has settled it."`
	trace.Scope
	request.Paging
	WholeGroups bool `json:"-"` // see store.LabelFilter
}

// Labels lists each person's labels. The trace that was labelled last comes first.
func (rep *Reporter) Labels(ctx context.Context, req LabelsRequest) (request.Page[store.Label], error) {
	var page request.Page[store.Label]
	size, err := req.Size()
	if err != nil {
		return page, err
	}
	from, err := parseLabelCursor(req.Cursor)
	if err != nil {
		return page, err
	}
	filter := store.LabelFilter{Scorer: req.Scorer, Author: req.Author, Disputed: req.Disputed, Scope: req.Scope, WholeGroups: req.WholeGroups}
	if req.TraceID != "" {
		if filter.TraceID, err = rep.Store.ResolveID(ctx, req.TraceID); err != nil {
			return page, err
		}
	}
	labels, next, err := rep.Store.Labels(ctx, filter, from, size)
	if err != nil {
		return page, err
	}
	if page.Items = labels; next != store.LabelsEnd {
		page.Next = fmt.Sprintf("%d.%d.%s.%s", next.Micros, next.Skip, next.TraceID, next.Scorer)
	}
	if _, err := rep.Scorers().Named(req.Scorer); err != nil && req.Scorer != "" && len(page.Items) == 0 {
		return page, request.Invalidf("%s", err.Error())
	}
	return page, nil
}

func parseLabelCursor(cursor string) (at store.LabelPlace, err error) {
	if cursor == "" {
		return store.LabelsStart, nil
	}
	if _, err := fmt.Sscanf(cursor, "%d.%d.%32s.%s", &at.Micros, &at.Skip, &at.TraceID, &at.Scorer); err != nil {
		return at, request.BadCursor(cursor)
	}
	return at, nil
}
