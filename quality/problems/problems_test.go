package problems

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

var all ListRequest

func TestProblemsFollowTheScores(t *testing.T) {
	s := newShop(t, toolsOK)
	s.expect(all)
	staged := s.many(2, "pay", "card 4 declined", func(t *trace.Trace) { t.Environment = "staging" })
	s.score(slices.Concat(s.many(3, "find", "order 12 not found"), staged, s.many(5, "find", ""))...)

	list, err := s.List(t.Context(), all)
	if err != nil || len(list.Items) != 0 {
		t.Fatalf("got %+v, %v before the tracker ran", list, err)
	}
	found := s.expect(all, "3 0.30 open find: order … not found", "2 0.20 open pay: card … declined")
	if p := found[0]; p.ShareLow != 0.3 || p.ShareHigh != 0.3 {
		t.Errorf("every trace is scored, and the share is %+v", p)
	}
	s.expect(ListRequest{Slice: Slice{Scope: trace.Scope{Environment: "staging"}}}, "2 1.00 open pay: card … declined")
	s.expect(ListRequest{Limit: 1}, "3 0.30 open find: order … not found")

	// A failure that has no form yet may be in either problem.
	s.score(s.run("find", "order 13 not found"))
	if list, err = s.List(t.Context(), all); err != nil || list.Items[0].ShareHigh < 4.0/11-1e-9 {
		t.Errorf("got %+v, %v; want an interval that holds 4 of 11", list.Items[0], err)
	}

	// One failure is revised away, and another is judged again and passes.
	s.supersede(staged[0], "tools_ok")
	staged[1].ToolCalls[0].Error = false
	scores, _ := s.set.ScoreAll(t.Context(), staged[1])
	s.check(s.store.WriteScores(t.Context(), []trace.Scored{{Trace: staged[1], Scores: scores}}))
	s.expect(all, "4 0.40 open find: order … not found")

	// Another process takes over, and counts nothing twice.
	s.Tracker = New(s.store, s.scorers)
	s.expect(all, "4 0.40 open find: order … not found")
	if got := storetest.SQL(t, s.store, `SELECT problem_id, title, status, sum(weight) FROM trace_problems GROUP BY ALL`); !slices.Equal(got, []string{found[0].ID + " find: order … not found open 4"}) {
		t.Errorf("the view has %q", got)
	}
}

func TestAScoreWaitsForItsTrace(t *testing.T) {
	s := newShop(t, toolsOK)
	run := s.run("find", "order 12 not found")
	run.Revision, run.Arrived = 1, time.Now().Truncate(time.Second)
	scores, _ := s.set.ScoreAll(t.Context(), run)
	s.check(s.store.WriteScores(t.Context(), []trace.Scored{{Trace: run, Scores: scores}}))
	s.expect(all)
	if pace, err := s.step(t.Context()); err != nil || pace.Latest > interval {
		t.Errorf("while a score waits, the pace is %+v, %v", pace, err)
	}
	encoded, _ := store.Encode(run)
	s.check(s.store.WriteTraces(t.Context(), []store.Encoded{encoded}))
	if pace, err := s.step(t.Context()); err != nil || pace.Latest != idlePoll {
		t.Errorf("with nothing left to do, the pace is %+v, %v", pace, err)
	}
	s.expect(all, "1 1.00 open find: order … not found")
}

func TestWritingScoresWakesTheTracker(t *testing.T) {
	s := newShop(t, toolsOK)
	wakes := 0
	s.store.OnScores = func() { wakes++ }
	run := s.run("find", "order 12 not found")
	s.score(run)
	s.supersede(run, "tools_ok")
	if s.check(s.store.WriteScores(t.Context(), nil)); wakes != 2 {
		t.Errorf("a score, its withdrawal and an empty write gave %d wake-ups, want 2", wakes)
	}
}

func TestWhatPeopleDecideOutlastsEditsOfTheScorer(t *testing.T) {
	s := newShop(t, toolsOK)
	s.score(slices.Concat(s.many(4, "find", "order 12 not found"), s.many(3, "get", "no order 7"), s.many(2, "pay", "declined"), s.many(1, "ship", "closed"))...)
	p := s.expect(all, "4 0.40 open find: order … not found", "3 0.30 open get: no order …", "2 0.20 open pay: declined", "1 0.10 open ship: closed")
	s.edit(EditRequest{ID: p[1].ID, Merge: []string{p[0].ID}})
	s.edit(EditRequest{ID: p[0].ID, Title: "Guesses order ids"}) // its id now stands for the other
	s.edit(EditRequest{ID: p[2].ID, Status: store.ProblemMuted})
	s.edit(EditRequest{ID: p[3].ID, Status: store.ProblemResolved})

	// Yesterday's trace, imported late, is no sign that the problem is back.
	s.configure("scorers: [{name: tools_ok, rule: {expr: trace.tool_errors < 1}}]")
	s.score(slices.Concat(s.many(1, "ship", "closed", func(t *trace.Trace) { t.Start = t.Start.Add(-24 * time.Hour) }),
		s.many(1, "find", "order 9 not found"), s.many(1, "pay", "declined"), s.many(7, "pay", ""))...)
	s.expect(all, "8 0.40 open Guesses order ids", "3 0.15 muted pay: declined", "2 0.10 resolved ship: closed")

	s.score(s.many(5, "ship", "closed", func(t *trace.Trace) { t.Environment = "staging" })...)
	s.expect(ListRequest{Status: Active}, "8 0.32 open Guesses order ids", "7 0.28 regressed ship: closed")
	s.expect(ListRequest{Status: store.ProblemRegressed, Slice: Slice{Scope: trace.Scope{Environment: trace.NoValue}}})
	got := storetest.SQL(t, s.store, `SELECT count() AS n, status, title FROM trace_problems GROUP BY ALL ORDER BY n DESC`)
	if diff := cmp.Diff([]string{"8 open Guesses order ids", "7 regressed ship: closed", "3 muted pay: declined"}, got); diff != "" {
		t.Error(diff)
	}

	s.edit(EditRequest{ID: p[1].ID, Split: []string{p[0].ID}})
	s.expect(ListRequest{Status: store.ProblemOpen}, "5 0.20 open find: order … not found", "3 0.12 open Guesses order ids")
}

func TestABackfillReplacesTheEarlierVersionsFailures(t *testing.T) {
	s := newShop(t, toolsOK)
	runs := slices.Concat(s.many(2, "find", "order 12 not found"), s.many(2, "find", ""))
	s.score(runs...)
	s.configure("scorers: [{name: tools_ok, rule: {expr: trace.tool_errors < 1}}]")
	for _, run := range runs {
		scores, _ := s.set.ScoreAll(t.Context(), run)
		s.check(s.store.WriteScores(t.Context(), []trace.Scored{{Trace: run, Scores: scores}}))
	}
	d, err := s.Show(t.Context(), ShowRequest{ID: s.expect(all, "2 0.50 open find: order … not found")[0].ID})
	if err != nil || d.Failures != 2 || len(d.Wordings) != 1 || d.Wordings[0].Failures != 2 {
		t.Errorf("want only the new version's 2 failures, got %d in the wordings %+v, %v", d.Failures, d.Wordings, err)
	}
}

func TestBadEditsAreRefused(t *testing.T) {
	s := newShop(t, "scorers: [{name: a, rule: {no_tool_errors: true}}, {name: b, description: No errors, rule: {expr: 'false'}}]")
	s.score(s.run("find", "gone"), s.run("find", ""))
	p := s.expect(all, "2 1.00 open fails the check “No errors”", "1 0.50 open find: gone")
	for want, req := range map[string]EditRequest{
		"only one scorer's":   {ID: p[0].ID, Merge: []string{p[1].ID}},
		"no problem \"nope\"": {ID: p[0].ID, Title: "Kept?", Merge: []string{"nope"}},
		"1 to 200 characters": {ID: p[0].ID, Title: " \n"},
		"status must be":      {ID: p[0].ID, Status: store.ProblemRegressed},
		"not one of the":      {ID: p[0].ID, Split: []string{p[1].ID}},
	} {
		_, err := s.Edit(t.Context(), req)
		if !errors.Is(err, request.ErrInvalid) && !errors.Is(err, request.ErrNotFound) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	s.expect(all, "2 1.00 open fails the check “No errors”", "1 0.50 open find: gone")
}

func TestShowSaysWhereAProblemIsCommon(t *testing.T) {
	s := newShop(t, toolsOK)
	var runs []*trace.Trace
	for i := range 400 {
		// It comes with version 2 and its new tool, in the later half of the day, whatever the model.
		run := s.run("find", "")
		if i >= 200 && i%5 == 0 {
			run = s.run("pay", fmt.Sprintf("card %d declined", i))
		}
		run.Version, run.Model, run.Start = fmt.Sprint(1+i/200), fmt.Sprint("m", i%3), time.Now().Add(time.Duration(i-400)*3*time.Minute)
		runs = append(runs, run)
	}
	s.score(runs...)
	d, err := s.Show(t.Context(), ShowRequest{ID: s.expect(all, "40 0.10 open pay: card … declined")[0].ID, Examples: 3})
	s.check(err)
	if diff := cmp.Diff([]Excess{{"tool", "pay", 1, 0}, {"version", "2", 0.2, 0}}, d.OverRepresented); diff != "" || d.Trend != Rising {
		t.Errorf("the trend is %s\n%s", d.Trend, diff)
	}
	models := map[string]bool{}
	for _, e := range d.Examples {
		if models[e.Model] = true; e.Step != "pay" || !strings.Contains(e.StepOutput, "declined") || e.Reason == "" {
			t.Errorf("an example is %+v", e)
		}
	}
	if len(models) != 3 {
		t.Errorf("the examples cover only the models %v", models)
	}
	if page, err := s.OfTrace(t.Context(), TraceRequest{runs[200].TraceID}); err != nil || len(page.Items) != 1 || page.Items[0].ID != d.ID {
		t.Errorf("a failing trace is in %+v, %v", page, err)
	}
}
