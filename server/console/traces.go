package console

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/server/api/params"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// choice is a tab, which has a Link, or an option of a menu, which has a Value.
type choice struct {
	Text, Value, Link string
	Current           bool
}

// options returns a menu that starts with "none of them", and holds the current value even if it is not
// listed. An entry is a value, or VALUE=TEXT.
func options(none, current string, entries []string) []choice {
	menu, listed := []choice{{Text: none}}, current == ""
	for _, entry := range entries {
		value, text, _ := strings.Cut(entry, "=")
		menu, listed = append(menu, choice{Text: cmp.Or(text, value), Value: value, Current: value == current}), listed || value == current
	}
	if !listed {
		menu = append(menu, choice{Text: current, Value: current, Current: true})
	}
	return menu
}

type tracesView struct {
	frame
	Query   search.TraceQuery
	Scorers []string
	Active  []choice // each filter in force, with the link that lifts it
	Rows    []traceRow
	Next    string
	Short   bool // a costly search stopped before the page was full
	// Total is nil where counting would hold the page up. The page's script then asks CountAt.
	Total   *uint64
	CountAt string
}

type traceRow struct {
	store.TraceRow
	Notable    []trace.Score // failures and errors, and the scorer that was asked for
	Passed     []string
	Pending    int
	Complaints []string
}

// looksLikeID matches text that opens a trace at once. A shorter start of an id may as well be a number
// in a message, and the list shows both.
var looksLikeID = regexp.MustCompile(`^[0-9a-fA-F-]{8,36}$`)

func (c *console) traces(ctx context.Context, q search.TraceQuery) (*tracesView, error) {
	if q.Text = strings.TrimSpace(q.Text); looksLikeID.MatchString(q.Text) && q.Cursor == "" {
		switch found, err := c.backend.Traces.Trace(ctx, search.TraceRef{TraceID: q.Text}); {
		case err == nil:
			return nil, redirect(tracePage(found.Trace.TraceID))
		case !errors.Is(err, request.ErrNotFound) && !errors.Is(err, request.ErrInvalid):
			return nil, err
		}
	}
	sorted := q
	sorted.Sort = cmp.Or(q.Sort, store.Newest)
	page, err := c.backend.Traces.Traces(ctx, sorted)
	if err != nil {
		return nil, err
	}
	v := &tracesView{
		frame: frame{Title: "Traces", Section: "traces", template: "traces"},
		Query: q, Scorers: c.scorerNames(), Active: activeFilters(q), Rows: traceRows(page.Items, q.Scorer),
	}
	if page.Next == "" && q.Cursor == "" {
		v.Total = new(uint64(len(page.Items)))
		return v, nil
	}
	if q.Cursor = page.Next; q.Cursor != "" {
		size, _ := q.Size() // the search has checked it
		v.Next, v.Short = address("/traces", q), len(page.Items) < size
	}
	q.Paging = request.Paging{}
	quick, err := c.backend.Traces.QuickToCount(ctx, q)
	if !quick {
		v.CountAt = address(api.Prefix+"/traces/count", q)
		return v, err
	}
	total, err := c.backend.Traces.CountTraces(ctx, q)
	v.Total = &total.Count
	return v, err
}

func tracePage(id string) string { return address("/traces/{trace_id}", search.TraceRef{TraceID: id}) }

func (c *console) scorerNames() []string {
	var names []string
	for _, s := range c.backend.Scorers().All() {
		names = append(names, s.Name)
	}
	return names
}

// dependents are the filters that mean nothing without another.
var dependents = map[string][]string{"feedback": {"feedback_below"}, "scorer": {"scorer_version", "choice"}}

func activeFilters(q search.TraceQuery) []choice {
	q.Paging = request.Paging{}
	all := params.Encode(q)
	var active []choice
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if name == "sort" {
			continue
		}
		rest := maps.Clone(all)
		for _, lifted := range append(dependents[name], name) {
			delete(rest, lifted)
		}
		text := strings.TrimSuffix(strings.ReplaceAll(name, "_", " ")+": "+all.Get(name), ": true")
		active = append(active, choice{Text: text, Link: "/traces?" + rest.Encode()})
	}
	return active
}

func traceRows(stored []store.TraceRow, asked string) []traceRow {
	rows := make([]traceRow, len(stored))
	for i, row := range stored {
		rows[i] = newTraceRow(row, asked)
	}
	return rows
}

func newTraceRow(stored store.TraceRow, asked string) traceRow {
	row := traceRow{TraceRow: stored}
	for _, s := range stored.Scores {
		switch {
		case s.Status == trace.Pending:
			row.Pending++
		case s.Failed() || s.Status == trace.Errored || s.Scorer == asked:
			row.Notable = append(row.Notable, s)
		case s.Status == trace.OK:
			row.Passed = append(row.Passed, s.Scorer)
		}
	}
	for _, c := range [][2]string{{trace.FeedbackThumbs, "thumbs down"}, {trace.FeedbackRating, "rated low"}, {trace.FeedbackAbort, "user gave up"}} {
		name, complaint := c[0], c[1]
		if value, given := stored.Feedback[name]; given && trace.IsBadFeedback(name, value) {
			row.Complaints = append(row.Complaints, complaint)
		}
	}
	return row
}
