package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const rulesOnly = `
traces: {quiet: 100ms, session_idle: 300ms}
scorers:
  - {name: tools_ok, rule: {expr: trace.tool_errors == 0}}
`

// withJudge adds a judge, named polite, that sees every trace unless extra says otherwise.
func withJudge(p *judgetest.Provider, extra string) string {
	if extra == "" {
		extra = "sample: {rate: 1}"
	}
	return rulesOnly + fmt.Sprintf(`
  - name: polite
    judge: {rubric: Is the answer polite}
    %s
models:
  default: {model: gpt-4o-mini, base_url: %q, attempts: 1}
`, extra, p.URL)
}

func traceID(n int) string { return fmt.Sprintf("%032x", n+1) }

func said(role, text string) string {
	quoted, _ := json.Marshal(text)
	return fmt.Sprintf(`[{"role":%q,"parts":[{"type":"text","content":%s}]}]`, role, quoted)
}

// firstStart is fixed, so that a run which is made twice is the same both times.
var firstStart = time.Now().Add(-time.Minute).Truncate(time.Second)

// run is a root, a model call of 10 tokens and a tool call, in that order.
func run(n int, answer string, rootAttrs ...trace.Attr) trace.Raw {
	start := firstStart.Add(time.Duration(n) * time.Millisecond)
	talk := trace.Attrs{
		{Key: "gen_ai.input.messages", Value: said("user", fmt.Sprintf("Question %d", n))},
		{Key: "gen_ai.output.messages", Value: said("assistant", answer)},
	}
	span := func(id int, operation string, attrs ...trace.Attr) trace.RawSpan {
		s := trace.RawSpan{
			SpanID: fmt.Sprintf("%016x", id), ParentID: fmt.Sprintf("%016x", 1), Name: operation,
			Start: start, End: start.Add(time.Second), Attrs: append(trace.Attrs{{Key: "gen_ai.operation.name", Value: operation}}, attrs...),
		}
		if id == 1 {
			s.ParentID = ""
		}
		return s
	}
	return trace.Raw{TraceID: traceID(n), Spans: []trace.RawSpan{
		span(1, "invoke_agent", append(rootAttrs, talk...)...),
		span(2, "chat", append(talk, trace.Attr{Key: "gen_ai.usage.input_tokens", Value: "10"})...),
		span(3, "execute_tool", trace.Attr{Key: "gen_ai.tool.name", Value: "search"}),
	}}
}

// only returns the part of a run with the spans at the given places.
func only(raw trace.Raw, places ...int) trace.Raw {
	part := trace.Raw{TraceID: raw.TraceID}
	for _, i := range places {
		part.Spans = append(part.Spans, raw.Spans[i])
	}
	return part
}

func failTool(raw trace.Raw) trace.Raw {
	raw.Spans[2].Failed = true
	return raw
}

func post(url string, runs ...trace.Raw) error {
	var body []byte
	for _, raw := range runs {
		body = append(body, otlp.Encode(raw)[0].Payload...)
	}
	resp, err := http.Post(url+"/v1/traces", "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if answer, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", resp.Status, answer)
	}
	return nil
}

func send(t *testing.T, s *server.Service, runs ...trace.Raw) {
	t.Helper()
	must(t, post(s.URL, runs...))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRows(t *testing.T, s *server.Service, query string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, storetest.SQL(t, s.Store, query)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

func hasRows(t *testing.T, s *server.Service, query string, want ...string) func() bool {
	return func() bool { return cmp.Equal(want, storetest.SQL(t, s.Store, query)) }
}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	resp, err := http.Get(url)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	return resp.StatusCode, string(body)
}
