package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
	"github.com/tracegrade/tracegrade/trace/price"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var testLab lab

func TestMain(m *testing.M) {
	testLab = lab{must(os.MkdirTemp("", "tracegrade-bench-test-"))}
	defer os.RemoveAll(testLab.dir)
	check(testLab.build(context.Background(), "tracegrade"))
	check(testLab.build(context.Background(), "otelcol"))
	m.Run()
}

func isLogs(path string) bool { return strings.HasSuffix(path, ".logs.json") }

// captures returns the files, and the trace that each run gives when read from them.
func captures(t *testing.T) (paths []string, want map[string]*trace.Trace) {
	paths = must(filepath.Glob("../testdata/captures/*-*.json"))
	frags, names := map[string][]trace.Fragment{}, map[string]string{}
	for _, path := range paths {
		check(otlp.ReadFile(path, func(read []trace.Fragment) error {
			for _, f := range read {
				frags[f.TraceID], names[f.TraceID] = append(frags[f.TraceID], f), filepath.Base(path)
			}
			return nil
		}, func(problem error) { t.Error(problem) }))
	}
	normalizer := must(normalize.New(normalize.Options{Prices: price.Default()}))
	want = map[string]*trace.Trace{}
	for id := range frags {
		want[names[id]] = normalizer.Trace(must(otlp.Decode(frags[id])))
	}
	return paths, want
}

func sendHTTP(t *testing.T, address string, paths []string) {
	for _, path := range paths {
		signal := "/v1/traces"
		if isLogs(path) {
			signal = "/v1/logs"
		}
		check(post(t.Context(), address+signal, "application/json", must(os.ReadFile(path))))
	}
}

func sendGRPC(t *testing.T, address string, paths []string) {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	for _, path := range paths {
		if isLogs(path) {
			req := plogotlp.NewExportRequest()
			check(req.UnmarshalJSON(must(os.ReadFile(path))))
			must(plogotlp.NewGRPCClient(conn).Export(t.Context(), req))
			continue
		}
		req := ptraceotlp.NewExportRequest()
		check(req.UnmarshalJSON(must(os.ReadFile(path))))
		must(ptraceotlp.NewGRPCClient(conn).Export(t.Context(), req))
	}
}

// throughCollector also sends a trace that has nothing to do with GenAI, which must not be scored.
func throughCollector(t *testing.T, into database, jsonColumns bool, paths []string) {
	collector, address, err := testLab.collector(t.Context(), into, jsonColumns)
	check(err)
	defer collector.stop()
	const ordinary = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"00000000000000a1","name":"GET /"}]}]}]}`
	check(post(t.Context(), address+"/v1/traces", "application/json", []byte(ordinary)))
	sendHTTP(t, address, paths)
}

func TestEveryCaptureGivesTheSameTraceByEveryWayIn(t *testing.T) {
	paths, want := captures(t)
	serve := func(t *testing.T, env ...string) *server {
		s := must(testLab.serve(t.Context(), serveOptions{dataDir: filepath.Join(t.TempDir(), "data"), config: rulesConfig, env: env}))
		t.Cleanup(s.stop)
		return s
	}
	// A Collector's table has no column for the count of dropped attributes, so nothing flags them.
	dropped := cmpopts.IgnoreSliceElements(func(flag string) bool { return strings.Contains(flag, "dropped") })

	t.Run("HTTP", func(t *testing.T) {
		s := serve(t)
		sendHTTP(t, s.url, paths)
		s.compare(t, want)
	})
	t.Run("gRPC", func(t *testing.T) {
		s := serve(t)
		sendGRPC(t, s.grpc, paths)
		s.compare(t, want)
	})
	t.Run("Map columns in the same ClickHouse", func(t *testing.T) {
		s := serve(t, "TRACEGRADE_COLLECTOR_DATABASE=otel", "TRACEGRADE_COLLECTOR_INTERVAL=200ms")
		throughCollector(t, s.database, false, paths)
		s.compare(t, want, dropped)
	})
	t.Run("JSON columns in another ClickHouse", func(t *testing.T) {
		other := must(testLab.engine(t.Context(), t.TempDir()))
		t.Cleanup(other.stop)
		throughCollector(t, other.database, true, paths)
		dsn := must(url.Parse(other.dsn))
		dsn.Path, dsn.RawQuery = "/otel", "readonly=1"
		serve(t, "TRACEGRADE_COLLECTOR_DSN="+dsn.String(), "TRACEGRADE_COLLECTOR_SINCE=500000h").compare(t, want, dropped)
	})
}

// compare waits until the service has scored the wanted traces and no other.
func (s *server) compare(t *testing.T, want map[string]*trace.Trace, opts ...cmp.Option) {
	opts = append(opts, cmpopts.IgnoreFields(trace.Trace{}, "Revision", "Arrived"), cmpopts.EquateEmpty())
	var diffs string
	// On a slow machine a trace may be scored before its logs come, and again after.
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(time.Second) {
		if err := s.reach(t.Context(), len(want)*ruleCount, `SELECT count() FROM tracegrade.trace_scores`); err != nil {
			t.Fatal(s.explain(err))
		}
		diffs = ""
		for name, wanted := range want {
			var got trace.Scored
			check(json.Unmarshal(must(get(t.Context(), s.url+"/api/v1/traces/"+wanted.TraceID)), &got))
			if diff := cmp.Diff(wanted, got.Trace, opts...); diff != "" {
				diffs += fmt.Sprintf("%s:\n%s", name, diff)
			}
		}
		if diffs == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(diffs)
		}
	}
}

func TestCopiesDifferAndKeepTheirShape(t *testing.T) {
	small := must(loadSource("../testdata/captures/vercel-ai-7.1.21.json"))
	w := small.copies(100, 1)
	normalizer := must(normalize.New(normalize.Options{Prices: price.Default()}))
	distinct := map[string]bool{}
	for _, body := range w.requests {
		frags, _, err := otlp.Split(body, false)
		check(err)
		for _, f := range frags {
			got := normalizer.Trace(must(otlp.Decode([]trace.Fragment{f})))
			if got.ModelCalls != 3 || len(got.ToolCalls) != 3 || got.ToolErrors != 1 || len(got.Flags) > 0 {
				t.Fatalf("a copy has %d model calls, the tool calls %+v and the flags %q", got.ModelCalls, got.ToolCalls, got.Flags)
			}
			distinct[got.TraceID], distinct[got.SessionID], distinct[got.Input+got.System+got.Output] = true, true, true
		}
	}
	if len(w.requests) != 2 || len(distinct) != 300 {
		t.Errorf("%d requests, %d distinct ids and texts", len(w.requests), len(distinct))
	}
}
