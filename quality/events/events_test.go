package events

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/post"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	rootID  = "00000000000000a1"
	childID = "00000000000000b2"
)

// receiver reads what is exported with the Collector's own decoder.
type receiver struct {
	*testing.T
	store  *store.Store
	set    *scorers.Set
	traces int

	mu       sync.Mutex
	refuse   func(records int) (status int)
	rejected int64
	body     []byte
	records  []plog.LogRecord
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{T: t, store: storetest.New(t)}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	t.Setenv("EXPORT_HEADERS", "x-team=ml, Authorization=Basic%20c2VzYW1l==")
	var err error
	r.set, err = setup.Parse("test.yaml", []byte("export: {otlp_endpoint: '"+server.URL+"/otlp/', headers_env: EXPORT_HEADERS}"), setup.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.body, _ = io.ReadAll(req.Body)
	request := plogotlp.NewExportRequest()
	if err := request.UnmarshalProto(r.body); err != nil || req.URL.Path != "/otlp/v1/logs" || req.Header.Get("Authorization") != "Basic c2VzYW1l==" {
		r.Errorf("%s with %v: %v", req.URL, req.Header, err)
		return
	}
	if r.refuse != nil {
		if status := r.refuse(request.Logs().LogRecordCount()); status != 0 {
			w.WriteHeader(status)
			return
		}
	}
	for _, record := range request.Logs().ResourceLogs().At(0).ScopeLogs().At(0).LogRecords().All() {
		r.records = append(r.records, record)
	}
	response := plogotlp.NewExportResponse()
	response.PartialSuccess().SetRejectedLogRecords(r.rejected)
	answer, _ := response.MarshalProto()
	_, _ = w.Write(answer)
}

func (r *receiver) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
}

// export runs with no lag, and returns what arrived.
func (r *receiver) export() ([]plog.LogRecord, error) {
	now, err := r.store.Now(r.Context())
	if err == nil {
		err = exportUntil(r.Context(), r.store, r.set, now)
	}
	var records []plog.LogRecord
	r.change(func() { records, r.records = r.records, nil })
	return records, err
}

func (r *receiver) expect(n int) []plog.LogRecord {
	r.Helper()
	records, err := r.export()
	uids := map[string]bool{}
	for _, record := range records {
		uid, _ := record.Attributes().Get("log.record.uid")
		uids[uid.Str()] = true
	}
	if err != nil || len(records) != n || len(uids) != n {
		r.Fatalf("%d events with %d ids, want %d; %v", len(records), len(uids), n, err)
	}
	return records
}

func (r *receiver) put(traces int, scores ...trace.Score) {
	var all []trace.Scored
	for range traces {
		r.traces++
		all = append(all, trace.Scored{Scores: scores, Trace: &trace.Trace{
			TraceID: fmt.Sprintf("%032x", r.traces), Start: time.Now(), Input: `"spans":[{"span_id":"00000000000000ff"`,
			Spans: []trace.Span{{SpanID: rootID}, {SpanID: childID, ParentID: rootID}},
		}})
	}
	storetest.Put(r, r.store, all...)
}

func passed(scorer string) trace.Score {
	return trace.Score{Scorer: scorer, Version: "v1", Status: trace.OK, Value: new(1.0), Passed: new(true), Probability: 1}
}

func TestAnOldReasonLosesWhatItsTraceGivesAway(t *testing.T) {
	r := newReceiver(t)
	r.expect(0)
	score := passed("policy")
	score.Reason = "It refunded qwabe twice."
	storetest.Put(r, r.store, trace.Scored{Scores: []trace.Score{score}, Trace: &trace.Trace{
		TraceID: fmt.Sprintf("%032x", 1), Start: time.Now(), Input: `{"last_name": "Qwabe"}`,
	}})
	if got, _ := r.expect(1)[0].Attributes().Get("gen_ai.evaluation.explanation"); !strings.HasPrefix(got.Str(), "It refunded [NAME_") {
		t.Errorf("the explanation is %q", got.Str())
	}
}

func TestScoresBecomeRedactedEvents(t *testing.T) {
	r := newReceiver(t)
	r.expect(0)
	onSpan := passed("step")
	onSpan.Level, onSpan.Target = trace.LevelSpan, childID
	r.put(1, onSpan,
		trace.Score{Scorer: "policy", Version: "v2", Status: trace.OK, Value: new(0.0), Passed: new(false), Label: "violation", Reason: "Told ana@example.com.", SpanID: childID, Probability: 0.25},
		trace.Score{Scorer: "broken", Version: "v1", Status: trace.Errored, Reason: "timeout", Probability: 1},
		trace.Score{Scorer: "skipped", Version: "v1", Status: trace.Skipped, Probability: 1},
		trace.Score{Scorer: "waiting", Version: "v1", Status: trace.Pending, Probability: 1},
	)
	id := fmt.Sprintf("%032x", 1)
	got := map[string]map[string]any{}
	for _, record := range r.expect(3) {
		if record.EventName() != trace.EventEvaluation || record.TraceID().String() != id || time.Since(record.Timestamp().AsTime()).Abs() > time.Hour {
			t.Errorf("the event %s of %s at %v", record.EventName(), record.TraceID(), record.Timestamp())
		}
		attrs := record.Attributes().AsRaw()
		attrs["span"] = record.SpanID().String()
		got[attrs["gen_ai.evaluation.name"].(string)] = attrs
		for _, key := range []string{"gen_ai.evaluation.name", "event.name", "log.record.uid"} {
			delete(attrs, key)
		}
	}
	want := map[string]map[string]any{
		"policy": {
			"span": rootID, "gen_ai.evaluation.score.value": 0.0, "gen_ai.evaluation.score.label": "violation",
			"gen_ai.evaluation.explanation": r.set.Config.Redactor.Text(id, "Told ana@example.com."), trace.AttrScorerVersion: "v2",
			"tracegrade.score.passed": false, "tracegrade.score.level": "trace", "tracegrade.score.probability": 0.25, "tracegrade.score.blamed_span_id": childID,
		},
		"step": {
			"span": childID, "gen_ai.evaluation.score.value": 1.0, "gen_ai.evaluation.score.label": "pass", trace.AttrScorerVersion: "v1",
			"tracegrade.score.passed": true, "tracegrade.score.level": "span", "tracegrade.score.probability": 1.0, "tracegrade.score.target": childID,
		},
		"broken": {
			"span": rootID, "error.type": "_OTHER", "gen_ai.evaluation.explanation": "timeout", trace.AttrScorerVersion: "v1",
			"tracegrade.score.level": "trace", "tracegrade.score.probability": 1.0,
		},
	}
	if diff := cmp.Diff(want, got); diff != "" || strings.Contains(string(r.body), "example.com") {
		t.Errorf("%s\n%q", diff, r.body)
	}

	// A Collector may send them back.
	frags, _, err := otlp.Split(r.body, true)
	if err != nil {
		t.Fatal(err)
	}
	frags = append(frags, otlp.Encode(trace.Raw{TraceID: id, Spans: []trace.RawSpan{{SpanID: rootID, Name: "run"}}})...)
	raw, err := otlp.Decode(frags)
	if err != nil {
		t.Fatal(err)
	}
	if feedback := r.set.Config.Normalizer.Trace(raw).Feedback; len(feedback) > 0 {
		t.Errorf("exported scores came back as %+v", feedback)
	}
}

func TestExportStartsFromNowAndResumes(t *testing.T) {
	r := newReceiver(t)
	r.put(5, passed("history"))
	r.expect(0)
	r.put(3, passed("a"))
	r.expect(3)
	r.expect(0)

	r.put(4, passed("a"))
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusBadRequest} {
		r.change(func() { r.refuse = func(int) int { return status } })
		if _, err := r.export(); err == nil || !strings.Contains(err.Error(), fmt.Sprint("answered ", status)) {
			t.Errorf("the error is %v", err)
		}
	}
	r.change(func() { r.refuse = nil })
	r.put(2, passed("a"))
	r.expect(6)

	r.put(1, passed("a"))
	if err := Export(t.Context(), r.store, r.set); err != nil || len(r.records) > 0 {
		t.Errorf("a score was sent while an earlier one could still appear: %v", err)
	}
}

func TestABacklogIsSentWholeInRequestsThatFit(t *testing.T) {
	r := newReceiver(t)
	if err := r.store.SetState(t.Context(), cursorKey, time.Now().AddDate(0, 0, -20)); err != nil {
		t.Fatal(err)
	}
	var scores []trace.Score
	for i := range 40 {
		scores = append(scores, passed(fmt.Sprint("s", i)))
	}
	for range 3 {
		r.put(pageSize/len(scores)*3/5, scores...)
	}
	r.change(func() {
		r.refuse = func(records int) int {
			if records > 400 {
				return http.StatusRequestEntityTooLarge
			}
			return 0
		}
	})
	r.expect(pageSize * 9 / 5)
	r.expect(0)
}

func TestRejectedEventsAreReportedAndNotRepeated(t *testing.T) {
	r := newReceiver(t)
	r.expect(0)
	r.put(3, passed("a"))
	r.change(func() { r.rejected = 2 })
	if _, err := r.export(); err == nil || !strings.Contains(err.Error(), "rejected 2 events") {
		t.Errorf("the error is %v", err)
	}
	r.expect(0)
}

func TestBadHeadersAreNamedAndNotShown(t *testing.T) {
	for _, value := range []string{"", "Bearer sesame", "Authorization: Basic sesame==", "a=%sesame"} {
		t.Setenv("EXPORT_HEADERS", value)
		if _, err := post.HeadersFrom("EXPORT_HEADERS"); err == nil || !strings.HasPrefix(err.Error(), "EXPORT_HEADERS ") || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q: %v", value, err)
		}
	}
}
