package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/server/console"
	"github.com/tracegrade/tracegrade/server/servertest"
)

func TestAReviewWhileThingsChange(t *testing.T) {
	s := servertest.New(t, `
traces: {quiet: 100ms}
scorers:
  - {name: quick, rule: {max_latency: 1m30s}}
  - {name: whole, level: session, rule: {no_refusal: true}}
  - {name: matches, when: "false", judge: {rubric: Is it right, inputs: {run: transcript, shouted: trace.output + "!"}}}
models:
  default: {model: gpt-4o-mini, base_url: "`+judgetest.New(t, judgetest.Always(judgetest.Verdict("yes", ""))).URL+`"}
datasets:
  - {name: labelled, labels: [quick], review: true, draft: false, schedule: "@yearly"}
`)
	first := chat(1, "talk", "user", "Hello", "assistant", "Good morning")
	second := chat(2, "talk", "user", "Hello", "assistant", "Good morning", "user", "A ticket", "assistant", "Here it is")
	sendRaw(t, s, first, second)
	servertest.Settle(t, s)

	t.Run("a rule reads as in the config", func(t *testing.T) {
		page(t, s.URL+"/review?scorer=quick", nil, "max_latency: 1m30s")
	})

	t.Run("a judge's own inputs are shown", func(t *testing.T) {
		page(t, s.URL+"/labels", url.Values{"trace_id": {second.TraceID}, "scorer": {"matches"}, "passed": {"true"}, "random": {"true"}})
		page(t, s.URL+"/review?scorer=matches&item="+second.TraceID, nil, "<h3>shouted</h3><pre>Here it is!</pre>")
	})

	t.Run("a case says which label it came from, and an old version what was waiting", func(t *testing.T) {
		page(t, s.URL+"/labels", url.Values{"trace_id": {second.TraceID}, "scorer": {"quick"}, "passed": {"false"}, "comment": {"It took ages"}})
		if _, err := s.Backend.Datasets.Promote(t.Context(), catalog.DatasetRef{Name: "labelled"}); err != nil {
			t.Fatal(err)
		}
		page(t, s.URL+"/review?dataset=labelled", nil, "labelled it as failing <b>quick</b>", "It took ages")
		page(t, s.URL+"/datasets/labelled?version=1", nil, "0 cases in version 1, and 1 waiting for review")
	})

	t.Run("a conversation ends where its verdict did", func(t *testing.T) {
		sendRaw(t, s, chat(3, "talk", "user", "Thanks", "assistant", "A later turn"))
		servertest.Settle(t, s)
		page(t, s.URL+"/labels", url.Values{"trace_id": {second.TraceID}, "scorer": {"whole"}, "passed": {"true"}, "random": {"true"}})
		if strings.Contains(page(t, s.URL+"/review?scorer=whole&item="+second.TraceID, nil, "Good morning", "Here it is"), "A later turn") {
			t.Error("the review shows a turn that the scorer has not read")
		}
	})

	t.Run("a deleted item leads back to its queue", func(t *testing.T) {
		added, err := s.Backend.Datasets.AddCase(t.Context(), catalog.AddCaseRequest{Name: "kept", TraceID: first.TraceID})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := s.Backend.Deleter.DeleteTraces(t.Context(), deletion.DeleteRequest{TraceID: first.TraceID}); err != nil {
			t.Fatal(err)
		}
		page(t, s.URL+"/review?scorer=quick&item="+first.TraceID, nil, "This one is gone", `href="/review?scorer=quick" data-key="n"`)
		page(t, s.URL+"/review?dataset=kept&item="+added.Case.ID, nil, "This one is gone", `href="/review?dataset=kept" data-key="n"`)
	})

	t.Run("with no token set, a user's form is not saved as the admin's once they are signed out", func(t *testing.T) {
		form := url.Values{"trace_id": {second.TraceID}, "scorer": {"quick"}, "passed": {"true"}, "comment": {"what ann typed"}, "signed_in_as": {"ann"}}
		status, body := do(t, request(t, s.URL+"/labels", form))
		if status != http.StatusUnauthorized || !strings.Contains(body, "what ann typed") {
			t.Errorf("got %d\n%s", status, body)
		}
	})
}

func TestAPageGivesUpOnAStoreThatDoesNotAnswer(t *testing.T) {
	defer func(usual time.Duration) { *console.PageTimeout = usual }(*console.PageTimeout)
	*console.PageTimeout = 0
	s := servertest.New(t, rulesConfig)
	status, body := do(t, request(t, s.URL+"/traces?text=what+I+typed", nil))
	if status != http.StatusServiceUnavailable || !strings.Contains(body, `value="what I typed"`) || !strings.Contains(body, "not answering") {
		t.Errorf("got %d\n%s", status, body)
	}
}
