package alerts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// fail stores a trace whose tool gave each error, and returns the tracker that has grouped them.
func (w *watch) fail(environment string, errors ...string) *problems.Tracker {
	next := 0
	w.put(len(errors), func(t *trace.Trace, s *trace.Score) {
		failing(t, s)
		t.Environment, t.ToolCalls = environment, []trace.ToolCall{{Name: "pay", Error: true, ErrorMessage: errors[next]}}
		next++
	})
	tracker := problems.New(w.store, func() *scorers.Set { return w.set })
	if err := tracker.CatchUp(w.Context()); err != nil {
		w.Fatal(err)
	}
	return tracker
}

func (w *watch) setStatus(tracker *problems.Tracker, text, status string) {
	_, id, _ := strings.Cut(text, ", id ")
	if _, err := tracker.Edit(w.Context(), problems.EditRequest{ID: id[:12], Status: status}); err != nil {
		w.Fatal(err)
	}
}

func TestANewProblemIsToldOnceAndEachRegressionOnce(t *testing.T) {
	w := newWatch(t, `[{name: new, metric: new_problem, environment: production, url_env: ALERT_URL},
  {name: back, metric: regressed_problem, environment: production, url_env: ALERT_URL}]`)
	w.fail("staging", "card 1 declined")
	w.expect()

	tracker := w.fail("production", "card 2 of ann@example.com declined", "card 3 of bo@example.com declined")
	w.answer(http.StatusBadGateway)
	if err := w.check(); err == nil || w.first().DeliveryError == "" {
		t.Errorf("the webhook is down, and the error is %v", err)
	}
	w.answer(http.StatusOK)
	text := w.expect("new new")[0].Text
	if !strings.HasPrefix(text, "[NEW] new: 1 new problem with environment production:\n- pay: card … of … declined (tools_ok, 2 failures, id ") {
		t.Errorf("the text is %q", text)
	}
	if told := w.first().History[0].Problems; len(told) != 1 || !strings.Contains(text, "id "+told[0]) {
		t.Errorf("the history names the problems %q", told)
	}
	w.fail("production", "card 4 of cy@example.com declined")
	w.expect()

	for range 2 {
		w.setStatus(tracker, text, store.ProblemResolved)
		w.fail("staging", "card 5 of cy@example.com declined")
		w.expect()
		w.fail("production", "card 5 of cy@example.com declined")
		w.expect("back regressed")
	}
	w.setStatus(tracker, text, store.ProblemMuted)
	w.fail("production", "card 6 of cy@example.com declined")
	w.expect()
	if got := storetest.SQL(t, w.store, `SELECT count() FROM state WHERE value LIKE '%declined%'`); got[0] != "0" {
		t.Error("a title is kept where deletion does not reach it")
	}
}

func TestAFloodOfProblemsIsOneNotice(t *testing.T) {
	w := newWatch(t, "[{name: new, metric: new_problem, url_env: ALERT_URL}]")
	var errors []string
	for i := range 600 {
		errors = append(errors, fmt.Sprintf("no %c%cx", 'a'+i/26, 'a'+i%26))
	}
	w.fail("", errors...)
	w.now = time.Now()
	if text := w.expect("new new")[0].Text; strings.Count(text, "\n- ") != problemsPerNotice || !strings.HasSuffix(text, "And 590 more.") {
		t.Errorf("the text is %q", text)
	}
}

func TestADigestComesOnItsScheduleAndKeepsTitlesAsText(t *testing.T) {
	w := newWatch(t, "[{name: daily, metric: digest, schedule: '@every 1h', format: slack, url_env: ALERT_URL}]")
	w.fail("", "<!channel> & co", "<!channel> & co", "declined")
	w.put(7, passing)
	w.expect()
	w.now = w.now.Add(5 * time.Hour)
	for range 2 {
		if err := w.check(); err != nil {
			t.Fatal(err)
		}
	}
	var message slackMessage
	if len(w.bodies) != 1 || json.Unmarshal([]byte(w.bodies[0]), &message) != nil {
		t.Fatalf("Slack got %q", w.bodies)
	}
	for _, want := range []string{"[DIGEST] daily: The last 1d.", "tools_ok fails 30% of 10 traces.", "\n- pay: &lt;!channel&gt; &amp; co: 20%, new", "\n- pay: declined: 10%"} {
		if !strings.Contains(message.Text, want) {
			t.Errorf("no %q in %q", want, message.Text)
		}
	}
}

func TestADigestCoversWhatWasScoredBeforeAnEdit(t *testing.T) {
	w := newWatch(t, "[{name: daily, metric: digest, schedule: '@every 1h', url_env: ALERT_URL}]")
	w.put(1, func(t *trace.Trace, s *trace.Score) { failing(t, s); s.Version = "earlier" })
	w.put(3, func(_ *trace.Trace, s *trace.Score) { s.Version = "earlier" })
	w.expect()
	w.now = w.now.Add(time.Hour)
	if text := w.expect("daily digest")[0].Text; !strings.Contains(text, "Before an edit, tools_ok failed 25% of 4 traces.") || strings.Contains(text, "No trace") {
		t.Errorf("sent %q", text)
	}
}

func TestStagingDoesNotPageProduction(t *testing.T) {
	w := newWatch(t, `[{name: prod, scorer: tools_ok, above: 0.1, environment: production, url_env: ALERT_URL},
  {name: cost, metric: cost_per_run, above: 1, environment: production, url_env: ALERT_URL},
  {name: all, metric: cost_per_run, above: 1, url_env: ALERT_URL}]`)
	w.put(20, func(t *trace.Trace, _ *trace.Score) { t.Environment, t.CostUSD = "production", new(0.5) })
	w.put(40, func(t *trace.Trace, s *trace.Score) { failing(t, s); t.Environment, t.CostUSD = "staging", new(5.0) })
	w.expect("all firing")
	w.put(20, func(t *trace.Trace, s *trace.Score) { failing(t, s); t.Environment = "production" })
	if n := w.expect("prod firing")[0]; !strings.Contains(n.Text, "tools_ok with environment production is 50%") || n.Scope.Environment != "production" {
		t.Errorf("sent %+v", n)
	}
}
