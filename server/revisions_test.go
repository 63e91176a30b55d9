package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/trace"
)

func promotedCases(t *testing.T, s *server.Service) int {
	t.Helper()
	servertest.Settle(t, s)
	done, err := s.Backend.Datasets.Promote(t.Context(), catalog.DatasetRef{Name: "cases"})
	must(t, err)
	return done.Cases
}

// asking is a run whose request is one of its own.
func asking(n int, request string, rootAttrs ...trace.Attr) trace.Raw {
	raw := run(n, "Done", rootAttrs...)
	for _, span := range raw.Spans {
		for i, attr := range span.Attrs {
			if attr.Key == "gen_ai.input.messages" {
				span.Attrs[i].Value = said("user", request)
			}
		}
	}
	return raw
}

func TestACaseGoesWhenItsOnlyFailuresAreRevisedAway(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, `
traces: {quiet: 100ms}
scorers: [{name: searched, rule: {required_tools: [search]}}]
datasets: [{name: cases, scorers: [searched], schedule: "@every 1h"}]`)
	var runs []trace.Raw
	for n, request := range []string{"Plan a trip", "Cancel my order", "Cancel my order", "Reset the password"} {
		runs = append(runs, asking(n, request))
		send(t, s, only(runs[n], 0, 1))
	}
	if n := promotedCases(t, s); n != 3 {
		t.Fatalf("%d cases before the late spans", n)
	}
	var edited struct{ Items []struct{ ID, Input string } }
	_, listed := get(t, s.URL+"/api/v1/datasets/cases/cases")
	must(t, json.Unmarshal([]byte(listed), &edited))
	for _, c := range edited.Items {
		if c.Input == "Reset the password" {
			req, _ := http.NewRequest(http.MethodPatch, s.URL+"/api/v1/datasets/cases/cases/"+c.ID, strings.NewReader(`{"expected": "A link"}`))
			resp, err := http.DefaultClient.Do(req)
			must(t, err)
			resp.Body.Close()
		}
	}

	send(t, s, only(runs[0], 2), only(runs[1], 2), only(runs[3], 2))
	for range 2 {
		n := promotedCases(t, s)
		_, exported := get(t, s.URL+"/api/v1/datasets/cases/export?format=jsonl")
		if n != 2 || strings.Contains(exported, "Plan a trip") || strings.Contains(exported, `"count":2`) {
			t.Errorf("want the case with another failure and the edited one, got %d:\n%s", n, exported)
		}
	}
}

func TestACaseGoesWhenItsConversationEndsWell(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, `
traces: {quiet: 100ms, session_idle: 300ms}
scorers: [{name: resolved, level: session, rule: {contains: [Solved]}}]
datasets: [{name: cases, scorers: [resolved], schedule: "@every 1h"}]`)
	for n, answer := range []string{"One moment", "Solved"} {
		send(t, s, run(n, answer, trace.Attr{Key: "session.id", Value: "s1"}))
		servertest.Eventually(t, "the conversation is scored", hasRows(t, s, `SELECT value FROM trace_scores`, fmt.Sprint(n)))
		if cases := promotedCases(t, s); cases != 1-n {
			t.Errorf("%d cases after %q", cases, answer)
		}
	}
}

func TestAReportCountsApartWhatHasNotEndedOrHasNotBegun(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, "traces: {quiet: 100ms, max_wait: 500ms}\nscorers: [{name: books, rule: {required_tools: [book]}}]")
	future := run(2, "Done")
	for i, span := range future.Spans {
		future.Spans[i].Start, future.Spans[i].End = span.Start.AddDate(1, 0, 0), span.End.AddDate(1, 0, 0)
	}
	send(t, s, run(0, "Done"), only(run(1, "Let me search"), 1, 2), future)
	servertest.Eventually(t, "all are scored", hasRows(t, s, `SELECT count() FROM trace_scores`, "3"))
	report, err := s.Backend.Quality.Report(t.Context(), quality.ReportRequest{})
	must(t, err)
	if r := report.Scorers[0]; r.Eligible != 1 || r.NotApplicable != 1 || r.Skipped != 0 || *r.FailRateLow != 1 {
		t.Errorf("got %+v", r.Estimate)
	}
}

func TestALoneAgentIsScoredOnlyWhenItsRootHasBeenAwaitedInVain(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, "traces: {quiet: 100ms, max_wait: 200ms}\nscorers: [{name: books, rule: {required_tools: [book]}}]")
	lone := run(0, "Found three ferries")
	lone.Spans[0].ParentID = "00000000000000aa"
	send(t, s, lone)
	servertest.Eventually(t, "its second revision fails", hasRows(t, s, `SELECT revision, value FROM trace_scores WHERE status = 'ok'`, "2 0"))
}
