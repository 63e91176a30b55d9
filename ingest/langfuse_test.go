package ingest

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

func TestLangfuseScoresBecomeFeedback(t *testing.T) {
	for _, endpoint := range []string{"scores", "ingestion"} {
		sent := must(os.ReadFile("history/testdata/langfuse-" + endpoint + ".json"))
		var stored []trace.Fragment
		storeErr := errors.New("down")
		handler := New(Options{Write: func(_ context.Context, frags []trace.Fragment) error { stored = frags; return storeErr }}).Handler()
		post := func(body []byte) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/api/public/"+endpoint, bytes.NewReader(body)))
			return w
		}
		if w := post(sent); w.Code != http.StatusServiceUnavailable {
			t.Errorf("%s, with the store down: %d", endpoint, w.Code)
		}
		if w := post(sent[:50]); w.Code != http.StatusBadRequest {
			t.Errorf("%s, cut short: %d", endpoint, w.Code)
		}

		storeErr = nil
		if w := post(sent); w.Code != http.StatusMultiStatus || strings.Count(w.Body.String(), "not about a trace") != 1 {
			t.Errorf("%s: the session's score alone should be refused: %d %s", endpoint, w.Code, w.Body)
		}
		raw := must(otlp.Decode(stored))
		if raw.TraceID != "0af7651916cd43dd8448eb211c80319c" || len(raw.Records) != 2 {
			t.Fatalf("%s: stored %+v", endpoint, raw)
		}
		helpful, _, _ := dialect.Feedback(raw.Records[0])
		tone, _, _ := dialect.Feedback(raw.Records[1])
		if helpful.Name != "helpful" || *helpful.Value != 0 || helpful.Comment != "Half an answer" || helpful.Time.Year() != 2027 ||
			tone.Label != "curt" || tone.Value != nil || tone.SpanID != "b7ad6b7169203331" {
			t.Errorf("%s: got %+v and %+v", endpoint, helpful, tone)
		}
	}
}

func TestALangfuseScoreThatIsSentAgainIsReplaced(t *testing.T) {
	stored := madeUpRun()
	handler := New(Options{Write: func(_ context.Context, frags []trace.Fragment) error { stored = append(stored, frags...); return nil }}).Handler()
	for _, s := range []struct{ id, value, second string }{{"a", "1", "01"}, {"b", "2", "02"}, {"a", "3", "03"}, {"a", "4", "03"}, {"a", "1", "01"}} {
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, langfuseBatchPath, strings.NewReader(
			`{"batch":[{"type":"score-create","timestamp":"2026-01-01T00:00:`+s.second+`Z","body":{"id":"`+s.id+`","traceId":"`+stored[0].TraceID+`","name":"stars","value":`+s.value+`}}]}`)))
	}
	got := must(Assemble(must(normalize.New(normalize.Options{})), stored)).Feedback
	if len(got) != 2 || *got[0].Value != 2 || *got[1].Value != 4 {
		t.Errorf("got %+v, want the values 2 and 4", got)
	}
}

func TestMetricsAreAcceptedAndDropped(t *testing.T) {
	handler := New(Options{Write: func(context.Context, []trace.Fragment) error { return errors.New("nothing should be stored") }}).Handler()
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/metrics", strings.NewReader("\n\x00")))
	if w.Code != http.StatusOK || w.Body.Len() != 0 {
		t.Errorf("got %d %q", w.Code, w.Body)
	}
}

func TestLangfusesAuthCheckFindsAProject(t *testing.T) {
	w := httptest.NewRecorder()
	New(Options{}).Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/public/projects", nil))
	if body := w.Body.String(); w.Code != http.StatusOK || !gjson.Valid(body) || gjson.Get(body, "data.0.organization.id").Str == "" {
		t.Errorf("got %d %s", w.Code, body)
	}
}
