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
