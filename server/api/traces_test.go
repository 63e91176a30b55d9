package api_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const config = `
traces: {quiet: 100ms}
models:
  default: {model: gpt-4o-mini, api_key_env: A_KEY_THAT_IS_NOT_SET}
scorers:
  - {name: no_error, rule: {expr: "!trace.error"}}
  - {name: other_agent, when: 'trace.agent == "other"', rule: {expr: "true"}}
  - {name: seldom, rule: {expr: "true"}, sample: {rate: 0.001, uniform: true}}
  - {name: keyless, judge: {rubric: Good}, sample: {rate: 1}}
`

func start(t *testing.T) (*server.Service, *client.Client) {
	s := servertest.New(t, config)
	c, err := client.New(client.Options{URL: s.URL})
	if err != nil {
		t.Fatal(err)
	}
	return s, c
}

func id(n int) string { return fmt.Sprintf("abcdef%02x%024x", n, n) }

// sendRuns sends traces of one session, the later ones having started earlier.
func sendRuns(t *testing.T, s *server.Service, count int) {
	var fragments []trace.Fragment
	for n := range count {
		at := time.Now().Add(-time.Duration(n) * time.Minute)
		fragments = append(fragments, otlp.Encode(trace.Raw{TraceID: id(n), Spans: []trace.RawSpan{{
			SpanID: "00000000000000a1", Start: at, End: at, Attrs: trace.Attrs{
				{Key: "gen_ai.operation.name", Value: "invoke_agent"}, {Key: "gen_ai.agent.name", Value: "travel"}, {Key: "session.id", Value: "a/b 杭州"},
			},
		}}})...)
	}
	if err := s.Backend.Ingest.Add(t.Context(), fragments); err != nil {
		t.Fatal(err)
	}
	servertest.Settle(t, s)
}

func call[Resp any](t *testing.T, c *client.Client, pattern string, req any) (resp Resp) {
	t.Helper()
	if err := c.Call(t.Context(), pattern, req, &resp); err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return resp
}

func TestListsAndLookUps(t *testing.T) {
	s, c := start(t)
	sendRuns(t, s, 5)

	var listed []string
	for q := (search.TraceQuery{Scope: trace.Scope{Agent: "travel"}, Paging: request.Paging{Limit: 2}}); q.Cursor != "" || listed == nil; {
		page := call[request.Page[store.TraceRow]](t, c, "GET /traces", q)
		if len(page.Items) == 0 {
			t.Fatal("an empty page")
		}
		for _, row := range page.Items {
			listed = append(listed, row.TraceID)
		}
		q.Cursor = page.Next
	}
	if slices.Sort(listed); !slices.Equal(listed, []string{id(0), id(1), id(2), id(3), id(4)}) {
		t.Errorf("the pages held %v", listed)
	}

	turns := call[request.Page[trace.Scored]](t, c, "GET /session", search.SessionQuery{SessionID: "a/b 杭州"}).Items
	if len(turns) != 5 || turns[0].Trace.TraceID != id(4) {
		t.Errorf("got %d turns, want 5 in the order they started", len(turns))
	}
	for _, spelling := range []string{id(3), "ABCDEF03", "abcdef03-0000-0000-0000-000000000003"} {
		if got := call[trace.Scored](t, c, "GET /traces/{trace_id}", search.TraceRef{TraceID: spelling}); got.Trace.TraceID != id(3) {
			t.Errorf("%s: got %s", spelling, got.Trace.TraceID)
		}
	}
	err := c.Call(t.Context(), "GET /traces/{trace_id}", search.TraceRef{TraceID: "abcdef"}, nil)
	if refused, ok := errors.AsType[*client.Error](err); !ok || refused.Code != "invalid" {
		t.Errorf("the start of five ids: got %v", err)
	}
}

func TestChangesTakeEverySpellingOfAnID(t *testing.T) {
	s, c := start(t)
	sendRuns(t, s, 3)

	for n, spelling := range []string{"ABCDEF00", "abcdef01-0000-0000-0000-000000000001"} {
		skipped := call[request.Page[search.Unscored]](t, c, "GET /errors", search.ErrorsRequest{ErrorFilter: search.ErrorFilter{TraceID: spelling, Skipped: true}})
		if len(skipped.Items) != 1 || skipped.Items[0].TraceID != id(n) {
			t.Errorf("%s: listed %+v", spelling, skipped.Items)
		}
	}
	if got := call[deletion.Deleted](t, c, "DELETE /traces", deletion.DeleteRequest{TraceID: "ABCDEF01-0000-0000-0000-000000000001"}); got.Traces != 1 {
		t.Errorf("deleted %d traces by a UUID", got.Traces)
	}
	if err := c.Call(t.Context(), "DELETE /traces", deletion.DeleteRequest{TraceID: "abcdef00"}, nil); err == nil {
		t.Error("deleting by a part of an id succeeded")
	}
	err := c.Call(t.Context(), "GET /errors", search.ErrorsRequest{ErrorFilter: search.ErrorFilter{Scorer: "keyles"}}, nil)
	if err == nil || !strings.Contains(err.Error(), `did you mean "keyless"`) {
		t.Errorf("the errors of a mistyped scorer: got %v", err)
	}
}

func TestWhyNamesTheCause(t *testing.T) {
	s, c := start(t)
	sendRuns(t, s, 1)
	storetest.Put(t, s.Store, trace.Scored{
		Trace:  &trace.Trace{TraceID: id(9), Arrived: time.Now().Add(-time.Hour).Truncate(time.Second)},
		Scores: []trace.Score{{Scorer: "gone", Version: "1", Status: trace.Errored, Reason: "no answer in 60s"}},
	})
	for _, want := range []struct{ traceID, scorer, why string }{
		{id(0), "no_error", "scored"},
		{id(0), "other_agent", `trace.agent == "other"`},
		{id(0), "seldom", fmt.Sprintf("its draw was %.4g against a probability of 0.001; the budget is 0.1%%", risk.Draw("seldom", id(0)))},
		{id(0), "keyless", "A_KEY_THAT_IS_NOT_SET"},
		{id(9), "no_error", "backfill"},
		{id(9), "gone", "no answer in 60s"},
		{id(9), "gone", "no longer in the config"},
	} {
		all := call[search.Explanations](t, c, "GET /traces/{trace_id}/why", search.TraceRef{TraceID: want.traceID}).Scorers
		if !slices.ContainsFunc(all, func(e search.Explanation) bool { return e.Scorer == want.scorer && strings.Contains(e.Why, want.why) }) {
			t.Errorf("want %q for %s in %+v", want.why, want.scorer, all)
		}
	}
}

func TestFeedbackMayComeBeforeOrAfterItsTrace(t *testing.T) {
	s, c := start(t)
	const add = "POST /traces/{trace_id}/feedback"
	call[trace.Feedback](t, c, add, ingest.NewFeedback{TraceID: id(0), Name: "thumbs", Value: new(0.0), Comment: "错了"})
	sendRuns(t, s, 2)
	late := ingest.NewFeedback{TraceID: id(0), Name: "rating", Value: new(4.0), Min: 1, Max: new(5.0), Time: time.Now()}
	call[trace.Feedback](t, c, add, late)
	call[trace.Feedback](t, c, add, late)
	servertest.Settle(t, s)

	rows := call[request.Page[store.TraceRow]](t, c, "GET /traces", search.TraceQuery{Feedback: "thumbs", FeedbackBelow: new(1.0)}).Items
	if len(rows) != 1 || rows[0].Feedback["rating"] != 0.75 {
		t.Errorf("got %+v", rows)
	}
	if got := call[trace.Scored](t, c, "GET /traces/{trace_id}", search.TraceRef{TraceID: id(0)}).Trace.Feedback; len(got) != 2 || got[0].Comment != "错了" {
		t.Errorf("got %+v", got)
	}
}

func TestEveryRefusalHasOneShapeAndNamesItsCause(t *testing.T) {
	s, c := start(t)
	feedback := "/traces/" + id(1) + "/feedback"
	check := func(method, path, body string, status int, message string) {
		t.Helper()
		resp, err := c.Send(t.Context(), method, api.Prefix+path, "application/json", []byte(body))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		var answer api.ErrorBody
		if json.Unmarshal(text, &answer) != nil || resp.StatusCode != status || answer.Error.Code == "" || !strings.Contains(answer.Error.Message, message) {
			t.Errorf("%s %s %.60s: got %d %s, want %d and %q", method, path, body, resp.StatusCode, text, status, message)
		}
	}
	for path, message := range map[string]string{
		"/traces?agnet=x":                  `unknown parameter "agnet"`,
		"/traces?scorer=no_eror":           `did you mean "no_error"`,
		"/traces?limit=1001":               "from 1 to 1000",
		"/traces?cursor=7":                 "cursor",
		"/traces?since=yesterday":          "since",
		"/traces?status=failed":            "for failures use failed",
		"/traces?status=error&failed=true": "has no value",
		"/traces?text=%zz":                 "query cannot be read",
	} {
		check(http.MethodGet, path, "", 400, message)
	}
	for body, message := range map[string]string{
		`{"name":"rating","value":4}`:      "give its scale",
		`{"name":"thumbs","value":0.5}`:    "either 0 or 1",
		`{"name":"thumbs"}`:                "value is missing",
		`{"name":"Thumbs","value":1}`:      "lower-case",
		`{"name":"thumbs","value":"up"}`:   "field /value must be of type number",
		`{"name":"thumbs","score":1}`:      "unknown field /score",
		`{"name":"thumbs","name":"abort"}`: "duplicate",
		`{"name":`:                         "unexpected EOF",
		`[]`:                               "must be a JSON object",
	} {
		check(http.MethodPost, feedback, body, 400, message)
	}
	check(http.MethodPost, "/traces/xyz/feedback", `{"name":"abort"}`, 400, "32 hex digits")
	check(http.MethodPost, feedback, strings.Repeat(" ", 32<<20+1), 413, "32 MiB")
	check(http.MethodGet, "/traces/"+id(1), "", 404, "no trace")
	check(http.MethodGet, "/tracs", "", 404, "openapi.json")
	check(http.MethodDelete, feedback, "", 405, "takes POST")

	s.Store.Close()
	check(http.MethodGet, "/traces", "", 503, "")
}
