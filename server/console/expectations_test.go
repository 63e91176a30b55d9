package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/judge/judgetest"
)

func TestACasePageSetsExpectationsAndMarksAWeakCase(t *testing.T) {
	s := withJudge(t, judgetest.Always(judgetest.Verdict("yes", "fine")))
	fine := run{n: 1, text: "Where is my order?"}
	send(t, s, fine)
	add := catalog.AddCaseRequest{Name: "by-hand", TraceID: fine.id()}
	add.Scorers = &[]string{"tools_ok"}
	added, err := s.Backend.Datasets.AddCase(t.Context(), add)
	if err != nil {
		t.Fatal(err)
	}
	address := s.URL + "/datasets/by-hand/cases/" + added.Case.ID
	page(t, s.URL+"/datasets/by-hand", nil, ">weak<")
	page(t, address, nil, "the recorded behaviour does not fail it")

	form := url.Values{"action": {"save"}, "expectations": {"true"}, "scorers": {"tools_ok, helpful"}, "sentence": {"It asks first."}, "no_calls": {"refund"}}
	form.Set("calls", "track(id=7)")
	if status, body := do(t, request(t, address, form)); status != http.StatusBadRequest {
		t.Errorf("arguments that are no JSON gave %d:\n%s", status, body)
	}
	form.Set("calls", "track {\"id\": 7}\r\n\r\nnotify")
	page(t, address, form, "track {&#34;id&#34;:7}\nnotify", "It asks first.")
	c, err := s.Backend.Datasets.Case(t.Context(), catalog.CaseRequest{Name: "by-hand", CaseID: added.Case.ID})
	const want = `[helpful tools_ok] [track {"id":7} notify] [refund] It asks first. ""`
	if got := fmt.Sprintf("%v %v %v %s %q", c.Scorers, c.Expect.Calls, c.Expect.NoCalls, c.Expect.Sentence, c.Weak); err != nil || got != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}
