package console

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

const (
	turnsPerPage = 20
	// turnsBefore is how many traces before a page are read, to tell its history from what is new.
	turnsBefore = 20
)

type sessionRequest struct {
	search.SessionQuery
	Whole bool `json:"whole"`
}

type sessionView struct {
	frame
	ID                     string
	Turns                  []sessionTurn
	Earlier, Next, ShowAll string
}

type sessionTurn struct {
	*run
	Scores []trace.Score
	Side   bool // a call that the application made for itself
}

func (c *console) session(ctx context.Context, req sessionRequest) (*sessionView, error) {
	req.Limit = min(cmp.Or(req.Limit, turnsPerPage), 4*turnsPerPage)
	from, size, err := req.Window()
	if err != nil {
		return nil, err
	}
	page, before, err := c.turnsFrom(ctx, req.SessionID, from, size)
	if err != nil {
		return nil, err
	}
	link := func(cursor string, whole bool) string {
		req.Cursor, req.Whole = cursor, whole
		return address("/session", req)
	}
	v := &sessionView{frame: frame{Title: "Conversation", Section: "traces", template: "session"}, ID: req.SessionID}
	runs := make([]*trace.Trace, len(page.Items))
	for i, item := range page.Items {
		runs[i] = item.Trace
	}
	whole, side := req.Whole, normalize.SideCalls(runs)
	for i, added := range normalize.Turns(runs, side) {
		if i < before {
			continue
		}
		scores := slices.DeleteFunc(trace.LatestScores(page.Items[i].Scores), func(s trace.Score) bool { return !s.Status.IsResult() })
		turn := sessionTurn{newRun(turnOf(runs[i], added), scores, whole), scores, side[i]}
		if v.Turns = append(v.Turns, turn); turn.Cut {
			v.ShowAll = link(strconv.Itoa(from), true)
		}
	}
	if from > 0 {
		v.Earlier = link(strconv.Itoa(max(from-size, 0)), whole)
	}
	if page.Next != "" {
		v.Next = link(page.Next, whole)
	}
	return v, nil
}

// turnsFrom returns a page of a conversation that begins with some turns before it. It does with fewer
// of those if they are so large that they fill the page.
func (c *console) turnsFrom(ctx context.Context, id string, from, size int) (page request.Page[trace.Scored], before int, err error) {
	for before = min(from, turnsBefore); ; before = len(page.Items) / 2 {
		paging := request.Paging{Cursor: strconv.Itoa(from - before), Limit: before + size}
		page, err = c.backend.Traces.Session(ctx, search.SessionQuery{SessionID: id, Paging: paging})
		if err != nil || page.Next == "" || len(page.Items) > before || before == 0 {
			return page, before, err
		}
	}
}

// turnOf returns a run with only the messages that it adds to its conversation, and no spans.
func turnOf(run *trace.Trace, added []trace.Message) *trace.Trace {
	t := *run
	t.Messages, t.Spans, t.System, t.Input = added, nil, "", ""
	asksForTools := len(added) > 0 && len(added[len(added)-1].ToolCalls) > 0
	if len(added) == 0 { // a lone step, which the runs around it tell of
		t.ToolCalls = nil
	}
	if len(added) == 0 || asksForTools {
		t.Output = ""
	}
	return &t
}
