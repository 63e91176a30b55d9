package ingest

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	rpc "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type sink struct {
	mu    sync.Mutex
	frags []trace.Fragment
	err   error
}

func (s *sink) write(_ context.Context, frags []trace.Fragment) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.frags = append(s.frags, frags...)
	}
	return s.err
}

func (s *sink) take() []trace.Fragment {
	s.mu.Lock()
	defer s.mu.Unlock()
	frags := s.frags
	s.frags = nil
	return frags
}

const (
	goodSpan = `{"traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"00000000000000a1","name":"run"}`
	badSpan  = `{"traceId":"0af7651916cd43dd8448eb211c80319c","name":"no id"}`
	someLogs = `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"traceId":"0af7651916cd43dd8448eb211c80319c"},{}]}]}]}`
)

func spansJSON(spans ...string) []byte {
	return []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`)
}

func spansProto(spans ...string) []byte { return must(otlp.FromJSON(spansJSON(spans...), false)) }

func compress[W io.WriteCloser](newWriter func(io.Writer) W, data []byte) []byte {
	var buf bytes.Buffer
	w := newWriter(&buf)
	must(w.Write(data))
	w.Close()
	return buf.Bytes()
}

// bomb inflates to more than a request may have.
func bomb() []byte { return bytes.Repeat(compress(gzip.NewWriter, make([]byte, 1<<20)), 1000) }

func post(r *Receiver, path, contentType, encoding string, body []byte) *httptest.ResponseRecorder {
	req := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body))
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("Content-Encoding", encoding)
	w := httptest.NewRecorder()
	r.Handler().ServeHTTP(w, req)
	return w
}

func refusalIn(t *testing.T, w *httptest.ResponseRecorder) string {
	t.Helper()
	unmarshal := proto.Unmarshal
	if w.Header().Get("Content-Type") == typeJSON {
		unmarshal = protojson.Unmarshal
	}
	var s rpc.Status
	if err := unmarshal(w.Body.Bytes(), &s); err != nil {
		t.Fatalf("the answer is no google.rpc.Status: %v", err)
	}
	return s.GetMessage()
}

func TestHTTPAccepts(t *testing.T) {
	var stored sink
	r := New(Options{Write: stored.write})
	for _, c := range []struct {
		name, path, contentType, encoding string
		body                              []byte
		stored                            int
		answer                            string
	}{
		{"protobuf", "/v1/traces", typeProtobuf, "", spansProto(goodSpan), 1, ""},
		{"JSON", "/v1/traces", "application/json; charset=utf-8", "", spansJSON(goodSpan), 1, "{}"},
		{"deflate", "/v1/traces", typeProtobuf, "deflate", compress(zlib.NewWriter, spansProto(goodSpan)), 1, ""},
		{"Langfuse", "/api/public/otel/v1/traces", typeJSON, "gzip", compress(gzip.NewWriter, spansJSON(goodSpan)), 1, "{}"},
		{"empty protobuf", "/v1/logs", typeProtobuf, "", nil, 0, ""},
		{"empty JSON", "/v1/traces", typeJSON, "", []byte("{}"), 0, "{}"},
		{"a bad span", "/v1/traces", typeJSON, "", spansJSON(badSpan, goodSpan), 1,
			`{"partialSuccess":{"rejectedSpans":"1","errorMessage":"resourceSpans[0].scopeSpans[0].spans[0]: the span id is missing or all zeros"}}`},
		{"a record of no trace", "/v1/logs", typeJSON, "", []byte(someLogs), 1,
			`{"partialSuccess":{"rejectedLogRecords":"1","errorMessage":"1 log records have no trace id and were left out"}}`},
	} {
		w := post(r, c.path, c.contentType, c.encoding, c.body)
		answeredAs := w.Header().Get("Content-Type")
		if got := len(stored.take()); w.Code != 200 || got != c.stored || w.Body.String() != c.answer || !strings.HasPrefix(c.contentType, answeredAs) {
			t.Errorf("%s: %d, %d fragments, %s %s", c.name, w.Code, got, answeredAs, w.Body)
		}
	}
	if s := r.Stats(); s.Spans != 5 || s.Records != 1 || s.Rejected != 1 || s.InFlight != 0 {
		t.Errorf("stats: %+v", s)
	}
}

func TestHTTPRefuses(t *testing.T) {
	var stored sink
	r := New(Options{Write: stored.write})
	deep := strings.Repeat(`{"arrayValue":{"values":[`, otlp.MaxDepth+1) + strings.Repeat(`]}}`, otlp.MaxDepth+1)
	deepSpan := strings.Replace(goodSpan, `"name":"run"`, `"attributes":[{"key":"k","value":`+deep+`}]`, 1)
	for _, c := range []struct {
		name, contentType, encoding string
		body                        []byte
		status                      int
		message                     string
	}{
		{"broken protobuf", typeProtobuf, "", spansProto(goodSpan)[:20], 400, "not OTLP protobuf"},
		{"JSON sent as protobuf", typeProtobuf, "", spansJSON(goodSpan), 400, "not OTLP protobuf"},
		{"broken JSON", typeJSON, "", []byte("{\"\xff"), 400, "not OTLP/JSON"},
		{"logs sent as traces", typeJSON, "", []byte(someLogs), 400, "/v1/logs"},
		{"only bad spans", typeJSON, "", spansJSON(badSpan), 400, "spans[0]: the span id"},
		{"nested protobuf", typeProtobuf, "", spansProto(deepSpan), 400, "more than 32 deep"},
		{"nested JSON", typeJSON, "", []byte(`{"a":` + strings.Repeat("[", 1<<20)), 400, "depth"},
		{"broken gzip", typeJSON, "gzip", spansJSON(goodSpan), 400, "gzip"},
		{"too long", typeProtobuf, "", make([]byte, otlp.MaxRequest+1), 413, "64 MiB"},
		{"inflated", typeProtobuf, "gzip", bomb(), 413, "64 MiB"},
		{"a form", "text/plain", "", spansJSON(goodSpan), 415, "Content-Type"},
		{"brotli", typeJSON, "br", spansJSON(goodSpan), 415, "Content-Encoding"},
	} {
		w := post(r, "/v1/traces", c.contentType, c.encoding, c.body)
		if message := refusalIn(t, w); w.Code != c.status || !strings.Contains(message, c.message) || w.Header().Get("Retry-After") != "" {
			t.Errorf("%s: %d %q", c.name, w.Code, message)
		}
	}
	if s := r.Stats(); len(stored.take()) > 0 || s.InFlight != 0 || s.Refused["invalid"] != 8 || s.Refused["too_large"] != 2 {
		t.Errorf("stats: %+v", s)
	}
}

func TestAStorageOutageIsRetryable(t *testing.T) {
	stored := sink{err: errors.New("disk /secret is full")}
	w := post(New(Options{Write: stored.write}), "/v1/traces", typeProtobuf, "", spansProto(goodSpan))
	if message := refusalIn(t, w); w.Code != 503 || w.Header().Get("Retry-After") != "1" || strings.Contains(message, "secret") {
		t.Errorf("%d %q %v", w.Code, message, w.Header())
	}
}

func TestWaitingRequestsShareAWriteAndOverloadIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room = 10
		body := spansProto(goodSpan)
		frags, _, _ := otlp.Split(body, false)
		disk, sizes := make(chan struct{}), make(chan int, room)
		r := New(Options{MaxInFlight: room * payloadSize(frags), Write: func(_ context.Context, frags []trace.Fragment) error {
			sizes <- len(frags)
			<-disk
			return nil
		}})
		answers := make(chan int, room)
		for range room {
			go func() { answers <- post(r, "/v1/traces", typeProtobuf, "", body).Code }()
			synctest.Wait()
		}
		if len(answers) > 0 || len(sizes) != 1 {
			t.Errorf("%d answers and %d writes before the disk is done", len(answers), len(sizes))
		}
		if w := post(r, "/v1/traces", typeProtobuf, "", body); w.Code != 429 || w.Header().Get("Retry-After") != "1" {
			t.Errorf("past the cap: %d %v", w.Code, w.Header())
		}

		close(disk)
		for range room {
			if code := <-answers; code != 200 {
				t.Errorf("status %d", code)
			}
		}
		if alone, shared := <-sizes, <-sizes; alone != 1 || shared != room-1 {
			t.Errorf("the writes were of %d and %d requests, want 1 and %d", alone, shared, room-1)
		}
		if w := post(r, "/v1/traces", typeProtobuf, "", slices.Repeat(body, 2*room)); w.Code != 200 {
			t.Errorf("alone after the overload: %d", w.Code)
		}
	})
}

func TestOnlyALargeBatchIsWrittenBesideAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, began := make(chan struct{}), make(chan struct{}, 4)
		defer close(disk)
		c := newCommitter(func(context.Context, []trace.Fragment) error {
			began <- struct{}{}
			<-disk
			return nil
		})
		for i, wantWrites := range []int{1, 1, 2, 2, 2} {
			go func() { _ = c.commit(t.Context(), []trace.Fragment{{Payload: make([]byte, largeBatch/2)}}) }()
			if synctest.Wait(); len(began) != wantWrites {
				t.Errorf("after %d requests of half a large batch, %d writes are under way, want %d", i+1, len(began), wantWrites)
			}
		}
	})
}

func TestAHungStoreBecomesARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(Options{Write: func(ctx context.Context, _ []trace.Fragment) error { <-ctx.Done(); return ctx.Err() }})
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				if w := post(r, "/v1/traces", typeProtobuf, "", spansProto(goodSpan)); w.Code != 503 {
					t.Errorf("status %d", w.Code)
				}
			})
			synctest.Wait()
		}
		wg.Wait()
	})
}

// Some HTTP libraries read nothing until they have written everything.
func TestARefusalReachesASenderThatWritesFirst(t *testing.T) {
	server := httptest.NewServer(New(Options{}).Handler())
	defer server.Close()
	conn := must(net.Dial("tcp", server.Listener.Addr().String()))
	defer conn.Close()
	const size = otlp.MaxRequest + 1
	fmt.Fprintf(conn, "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n", typeProtobuf, size)
	if _, err := conn.Write(make([]byte, size)); err != nil {
		t.Fatal(err)
	}
	if answer := must(io.ReadAll(conn)); !bytes.HasPrefix(answer, []byte("HTTP/1.1 413")) {
		t.Errorf("got %q", answer)
	}
}

func TestGRPC(t *testing.T) {
	var stored sink
	r := New(Options{Write: stored.write})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := r.GRPCServer()
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()

	export := func(body []byte, opts ...grpc.CallOption) (ptraceotlp.ExportResponse, error) {
		req := ptraceotlp.NewExportRequest()
		if err := req.UnmarshalJSON(body); err != nil {
			t.Fatal(err)
		}
		return ptraceotlp.NewGRPCClient(conn).Export(t.Context(), req, opts...)
	}
	for _, opts := range [][]grpc.CallOption{nil, {grpc.UseCompressor("gzip")}} {
		resp, err := export(spansJSON(goodSpan, badSpan), opts...)
		if err != nil || resp.PartialSuccess().RejectedSpans() != 1 || len(stored.take()) != 1 {
			t.Errorf("one bad span: %v", err)
		}
		if _, err := export([]byte("{}"), opts...); err != nil {
			t.Errorf("empty: %v", err)
		}
		if _, err := export(spansJSON(badSpan), opts...); status.Code(err) != codes.InvalidArgument {
			t.Errorf("only a bad span: %v", err)
		}
	}

	logs := plogotlp.NewExportRequest()
	if err := logs.UnmarshalJSON([]byte(someLogs)); err != nil {
		t.Fatal(err)
	}
	resp, err := plogotlp.NewGRPCClient(conn).Export(t.Context(), logs)
	if frags := stored.take(); err != nil || resp.PartialSuccess().RejectedLogRecords() != 1 || len(frags) != 1 || !frags[0].Logs {
		t.Errorf("logs: %v, %v", frags, err)
	}

	for name, body := range map[string][]byte{"too long": make([]byte, otlp.MaxRequest+1), "inflated": bomb()} {
		err := conn.Invoke(t.Context(), "/opentelemetry.proto.collector.trace.v1.TraceService/Export", body, nil, grpc.ForceCodecV2(rawCodec{}))
		if s := status.Convert(err); s.Code() != codes.ResourceExhausted || len(s.Details()) > 0 {
			t.Errorf("%s: %v", name, err)
		}
	}

	stored.mu.Lock()
	stored.err = errors.New("down")
	stored.mu.Unlock()
	_, err = export(spansJSON(goodSpan))
	if s := status.Convert(err); s.Code() != codes.Unavailable || s.Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration() != retryAfter {
		t.Errorf("outage: %v", err)
	}
}
