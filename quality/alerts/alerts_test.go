package alerts

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const scorersYAML = "scorers: [{name: tools_ok, rule: {expr: trace.tool_errors == 0}}]\n"

// watch is a store, a config and the webhook that it names. Like a restarted service, no check has
// anything from the one before but the store.
type watch struct {
	*testing.T
	store  *store.Store
	set    *scorers.Set
	now    time.Time
	traces int

	mu     sync.Mutex
	status int
	bodies []string
}

// newWatch takes the config's alerts, in which ALERT_URL is the webhook.
func newWatch(t *testing.T, alerts string) *watch {
	w := &watch{T: t, store: storetest.New(t), now: time.Now().UTC(), status: http.StatusOK}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.status == http.StatusOK {
			w.bodies = append(w.bodies, string(body))
		}
		rw.Header().Set("Location", "/elsewhere")
		rw.WriteHeader(w.status)
	}))
	t.Cleanup(server.Close)
	t.Setenv("ALERT_URL", server.URL+"/sesame")
	var err error
	if w.set, err = setup.Parse("test.yaml", []byte(scorersYAML+"alerts: "+alerts), setup.Options{}); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *watch) answer(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status = status
}

// put stores n traces that started a minute ago.
func (w *watch) put(n int, edit func(*trace.Trace, *trace.Score)) {
	var all []trace.Scored
	for range n {
		w.traces++
		t := &trace.Trace{TraceID: fmt.Sprintf("%032x", w.traces), Start: w.now.Add(-time.Minute)}
		s := trace.Score{Scorer: "tools_ok", Version: w.set.Get("tools_ok").Version, Status: trace.OK, Value: new(1.0), Passed: new(true), Probability: 1}
		edit(t, &s)
		all = append(all, trace.Scored{Trace: t, Scores: []trace.Score{s}})
	}
	storetest.Put(w, w.store, all...)
}

func passing(*trace.Trace, *trace.Score)     {}
func failing(_ *trace.Trace, s *trace.Score) { s.Value, s.Passed = new(0.0), new(false) }
func erring(_ *trace.Trace, s *trace.Score)  { s.Status, s.Value, s.Passed = trace.Errored, nil, nil }

func (w *watch) check() error {
	w.now = w.now.Add(time.Second)
	return checkAt(w.Context(), w.store, w.set, w.now)
}

// expect checks twice, and compares what the webhook got since the last time.
func (w *watch) expect(want ...string) []notice {
	w.Helper()
	for range 2 {
		if err := w.check(); err != nil {
			w.Fatal(err)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var got []string
	notices := make([]notice, len(w.bodies))
	for i, body := range w.bodies {
		if err := json.Unmarshal([]byte(body), &notices[i]); err != nil {
			w.Fatal(err)
		}
		got = append(got, notices[i].Alert+" "+notices[i].Status)
	}
	w.bodies = nil
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatal(diff)
	}
	return notices
}

func (w *watch) first() Status {
	w.Helper()
	statuses, err := Statuses(w.Context(), w.store, w.set.Config.File)
	if err != nil {
		w.Fatal(err)
	}
	return statuses[0]
}

const quality = "[{name: quality, scorer: tools_ok, above: 0.1, url_env: ALERT_URL}]"

func TestAFailureRateFiresByItsIntervalAndResolvesOnce(t *testing.T) {
	w := newWatch(t, quality)
	w.put(3, failing)
	w.expect() // too few
	w.put(12, passing)
	w.put(40, func(t *trace.Trace, s *trace.Score) { failing(t, s); s.Version = "older" })
	w.put(40, func(t *trace.Trace, s *trace.Score) { failing(t, s); t.Start = t.Start.Add(-2 * time.Hour) })
	w.expect() // 3 of 15 is twice the threshold, and could be chance

	w.put(10, failing)
	fired := w.expect("quality firing")[0]
	want := "[FIRING] quality: The failure rate of tools_ok is 52% (95% interval 31.8% to 71.7%) over 25 traces in the last 1h. The threshold is 10%."
	if s := w.first(); fired.Text != want || !s.Firing || s.Reading.Value != 0.52 || s.Undelivered != 0 {
		t.Errorf("sent %+v with the status %+v", fired, s)
	}

	w.put(85, passing)
	w.expect() // 13 of 110 would not fire, and is not back either
	w.put(30, passing)
	resolved := w.expect("quality resolved")[0]
	if !resolved.FiredAt.Equal(fired.Time) || resolved.ID == fired.ID || w.first().Firing {
		t.Errorf("sent %+v after %+v", resolved, fired)
	}
}

func TestASampleThatSeeksFailuresDoesNotFire(t *testing.T) {
	w := newWatch(t, quality)
	w.put(30, func(t *trace.Trace, s *trace.Score) { failing(t, s); s.Stratum = "risky" })
	w.put(30, func(_ *trace.Trace, s *trace.Score) { s.Probability = 0.05 })
	w.put(570, func(t *trace.Trace, s *trace.Score) { erring(t, s); s.Status, s.Probability = trace.Unsampled, 0.05 })
	w.expect()
	if r := w.first().Reading; r.Value > 0.05 || r.Traces != 60 {
		t.Errorf("half of the sample failed, and the reading is %+v", r)
	}
}

func TestErrorsAndSilenceNeitherFireNorResolve(t *testing.T) {
	w := newWatch(t, quality)
	w.put(50, erring)
	w.expect("quality blind")
	w.put(20, passing)
	w.expect()

	w.now = w.now.Add(2 * time.Hour)
	w.put(20, failing)
	w.expect("quality seeing", "quality firing")
	w.now = w.now.Add(2 * time.Hour)
	w.expect()
	w.put(50, erring)
	w.expect("quality blind")
	if s := w.first(); !s.Firing || s.Reading != nil || !strings.Contains(s.Summary, "50 of its 50 picks") {
		t.Errorf("the status is %+v", s)
	}
	w.put(400, passing)
	w.expect()
}

func TestPicksThatPileUpBlindAnAlertOnlyInTime(t *testing.T) {
	w := newWatch(t, quality)
	w.put(30, func(_ *trace.Trace, s *trace.Score) { s.Status, s.Value, s.Passed = trace.Pending, nil, nil })
	w.put(30, func(_ *trace.Trace, s *trace.Score) {
		s.Status, s.NotApplicable, s.Value, s.Passed = trace.Skipped, true, nil, nil
	})
	w.expect()
	w.now = w.now.Add(stalledAfter)
	w.expect("quality blind")
}

func TestTracesFromTheFutureAreInNoWindow(t *testing.T) {
	w := newWatch(t, quality)
	w.put(20, func(tr *trace.Trace, s *trace.Score) {
		failing(tr, s)
		tr.Start = w.now.Add(10 * time.Minute)
	})
	w.expect()
	w.now = w.now.Add(10 * time.Minute)
	w.expect("quality firing")
}

func TestNoticesWaitInOrderForAWebhookThatIsDown(t *testing.T) {
	w := newWatch(t, "[{name: quality, scorer: tools_ok, above: 0.1, url_env: ALERT_URL}, {name: quiet, scorer: tools_ok, above: 0.01}]")
	w.put(10, failing)
	for _, status := range []int{http.StatusInternalServerError, http.StatusFound} {
		w.answer(status)
		if err := w.check(); err == nil || !strings.Contains(err.Error(), fmt.Sprint("answered ", status)) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("the error is %v", err)
		}
		w.put(100, passing)
	}
	statuses, err := Statuses(t.Context(), w.store, w.set.Config.File)
	if err != nil || statuses[0].Undelivered != 2 || statuses[0].DeliveryError == "" || !statuses[1].Firing || statuses[1].Undelivered != 0 {
		t.Errorf("the statuses are %+v, %v", statuses, err)
	}
	w.answer(http.StatusOK)
	w.expect("quality firing", "quality resolved")
	if s := w.first(); s.DeliveryError != "" {
		t.Errorf("the status is %+v", s)
	}
}

func TestAnAddressThatIsNotSetKeepsTheNotice(t *testing.T) {
	w := newWatch(t, "[{name: quality, scorer: tools_ok, above: 0.1, url_env: ALERT_TEST_UNSET}]")
	w.put(10, failing)
	if err := Check(t.Context(), w.store, w.set); err == nil || !strings.Contains(err.Error(), "ALERT_TEST_UNSET is not set") || w.first().Undelivered != 1 {
		t.Errorf("the error is %v", err)
	}
}

func TestCostFiresAndDoesNotFlap(t *testing.T) {
	w := newWatch(t, "[{name: mean, metric: cost_per_run, above: 1, url_env: ALERT_URL}, {name: tail, metric: cost_per_run_p95, above: 3, url_env: ALERT_URL}]")
	costing := func(usd float64) func(*trace.Trace, *trace.Score) {
		return func(t *trace.Trace, _ *trace.Score) { t.CostUSD = &usd }
	}
	w.put(100, passing) // an unknown cost is not zero
	w.put(16, costing(0.5))
	w.expect()
	w.put(4, costing(4))
	w.expect("mean firing", "tail firing")
	w.put(10, costing(0.5))
	w.expect() // $0.97

	w.now = w.now.Add(61 * time.Minute)
	w.put(10, costing(0.97))
	w.expect("mean resolved", "tail resolved")
}

func TestToolFailuresCountByRun(t *testing.T) {
	w := newWatch(t, "[{name: tools, metric: tool_failure_rate, above: 0.1, url_env: ALERT_URL, format: slack}]")
	calls := func(n, errors int) func(*trace.Trace, *trace.Score) {
		return func(t *trace.Trace, _ *trace.Score) {
			t.ToolCalls, t.ToolErrors, t.Agent = make([]trace.ToolCall, n), errors, "<!channel>"
		}
	}
	w.put(40, calls(2, 0))
	w.put(1, calls(30, 30))
	w.expect() // one run in a loop
	w.put(40, calls(2, 1))
	if err := w.check(); err != nil {
		t.Fatal(err)
	}
	var message map[string]any
	if err := json.Unmarshal([]byte(w.bodies[0]), &message); err != nil {
		t.Fatal(err)
	}
	text, _ := message["text"].(string)
	if len(message) != 2 || message["mrkdwn"] != false || !strings.HasPrefix(text, "[FIRING] tools: The failure rate of tool calls is 36.8%") || strings.ContainsAny(text, "<>&") {
		t.Errorf("Slack got %v", message)
	}
}

func TestTheOutboxIsBoundedAndStillAlternates(t *testing.T) {
	var s state
	a := config.Alert{Name: "a", Metric: config.MetricFailRate, Above: 0.5}
	for i := range 101 {
		value := float64(1 - i%2)
		s.advance(a, &Reading{Value: value, Low: value}, time.Unix(int64(i+1), 0))
	}
	if n := len(s.Outbox); n > maxOutbox || s.Outbox[0].Status != "firing" || s.Outbox[n-1].Time.Unix() != 101 {
		t.Errorf("the outbox is %+v", s.Outbox)
	}
}

func TestBadAlertsAreRefusedWithTheirLine(t *testing.T) {
	for source, want := range map[string]string{
		"alerts: [{name: a, scorer: tool_ok, above: 0.1}]":                       `did you mean "tools_ok"?`,
		"alerts: [{name: a, scorer: tools_ok, above: 5}]":                        "such as 0.05 for 5%",
		"alerts: [{name: a, scorer: tools_ok}]":                                  "needs `above`",
		"alerts: [{name: a, metric: cost, above: 1}]":                            `did you mean "cost_per_run"?`,
		"alerts: [{name: a, metric: cost_per_run, scorer: tools_ok, above: 1}]":  "only fail_rate takes a scorer",
		"alerts: [{name: <!channel>, metric: cost_per_run, above: 1}]":           "a name is",
		"alerts: [{name: a, metric: cost_per_run, above: 1, url: sesame}]":       "http://",
		"alerts: [{name: a, metric: cost_per_run, above: 1, url_env: $sesame}]":  "the name of an environment variable",
		"alerts: [{name: a, metric: cost_per_run, above: 1, format: teams}]":     `unknown value "teams"`,
		"alerts: [{name: a, scorer: tools_ok, above: 0}, {name: a, above: 0.1}]": "already the name",
		"alerts: [{name: a, metric: new_problem, above: 1}]":                     "has no threshold",
		"alerts: [{name: a, metric: digest}]":                                    "needs a schedule",
		"alerts: [{name: a, schedule: mondays}]":                                 "is not a schedule",
		"alerts: [{name: a, metric: new_problem, schedule: '@daily'}]":           "only a digest",
		"export: {otlp_endpoint: 'localhost:4318'}":                              "http://",
		"export: {headers_env: HEADERS}":                                         "needs otlp_endpoint",
	} {
		_, err := setup.Parse("test.yaml", []byte(scorersYAML+source), setup.Options{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "test.yaml:2") || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
