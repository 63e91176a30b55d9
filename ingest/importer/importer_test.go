package importer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
)

func spans(id, count int, root bool, text string) []trace.Fragment {
	raw := trace.Raw{TraceID: fmt.Sprintf("%032x", id)}
	for i := range count {
		span := trace.RawSpan{SpanID: fmt.Sprintf("%016x", i+1), ParentID: "00000000000000ff", Name: text}
		if root && i == 0 {
			span.ParentID = ""
		}
		raw.Spans = append(raw.Spans, span)
	}
	return otlp.Encode(raw)
}

type address string

func (a address) URL() string { return string(a) }

func (a address) Send(ctx context.Context, method, path, contentType string, body []byte) (*http.Response, error) {
	req, _ := http.NewRequestWithContext(ctx, method, a.URL()+path, bytes.NewReader(body))
	req.Header.Set("Content-Type", contentType)
	return http.DefaultClient.Do(req)
}

func run(t *testing.T, handler http.Handler, frags ...[]trace.Fragment) (Result, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	s := New(t.Context(), address(server.URL), Options{Complete: true, Note: func(message string) { t.Log(message) }})
	for _, f := range frags {
		_ = s.Add(f) // Close gives the error too
	}
	return s.Close()
}

func TestEverythingArrivesThroughFaults(t *testing.T) {
	var (
		mu       sync.Mutex
		count    = map[string]int{}
		marked   []string
		requests atomic.Int32
		writes   atomic.Int32
	)
	receiver := ingest.New(ingest.Options{Write: func(_ context.Context, frags []trace.Fragment) error {
		if writes.Add(1) == 1 {
			return errors.New("down")
		}
		mu.Lock()
		defer mu.Unlock()
		for _, f := range frags {
			if f.Logs && f.Root {
				marked = append(marked, f.TraceID[31:])
			} else {
				count[f.TraceID[31:]] += f.Count
			}
		}
		return nil
	}}).Handler()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > batchSize {
			t.Errorf("a request of %d bytes", r.ContentLength)
		}
		if r.URL.Path == "/v1/logs" && requests.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		receiver.ServeHTTP(w, r)
	})

	got, err := run(t, handler, spans(1, 2, true, ""), spans(2, 3, false, ""), spans(3, 10, true, strings.Repeat("x", 1<<20)))
	if err != nil || got != (Result{Traces: 3, Spans: 15}) || fmt.Sprint(count, marked) != "map[1:2 2:3 3:10] [2]" {
		t.Errorf("got %+v, %v; stored %v, complete %v", got, err, count, marked)
	}
}

func TestARefusalForGoodEndsTheImport(t *testing.T) {
	got, err := run(t, http.NotFoundHandler(), spans(1, 2, true, ""))
	if err == nil || !strings.Contains(err.Error(), "ingest role") || got.Spans != 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRejectedSpansAreNotCounted(t *testing.T) {
	got, err := run(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(otlp.Rejected{Count: 1, Reasons: []string{"no"}}.Response())
	}), spans(1, 3, true, ""))
	if err != nil || got != (Result{Traces: 1, Spans: 2, Problems: 1}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
