package console_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const rulesConfig = `
traces: {quiet: 100ms}
scorers:
  - {name: tools_ok, rule: {no_tool_errors: true}}
`

// run is an agent's turn with one model call and one tool call.
type run struct {
	n         int
	text      string // in the request, the answer, and every name
	toolFails bool
	start     time.Time
}

func (r run) id() string { return fmt.Sprintf("%08x%024x", r.n, 1) }

func send(t *testing.T, s *server.Service, runs ...run) {
	t.Helper()
	var fragments []trace.Fragment
	for _, r := range runs {
		if r.start.IsZero() {
			r.start = time.Now().Add(-time.Duration(r.n) * time.Minute)
		}
		span := func(n int, operation string, pairs ...string) trace.RawSpan {
			s := trace.RawSpan{
				SpanID: fmt.Sprintf("%016x", n), Name: operation + " " + r.text, Start: r.start, End: r.start.Add(time.Second),
				Attrs:    trace.Attrs{{Key: "gen_ai.operation.name", Value: operation}, {Key: "own." + r.text, Value: r.text}},
				Resource: trace.Attrs{{Key: "service.name", Value: r.text}, {Key: "service.version", Value: r.text}},
			}
			if n > 1 {
				s.ParentID = fmt.Sprintf("%016x", 1)
			}
			for i := 0; i < len(pairs); i += 2 {
				s.Attrs = append(s.Attrs, trace.Attr{Key: pairs[i], Value: pairs[i+1]})
			}
			return s
		}
		said := func(role, text string) string {
			return `[{"role":"` + role + `","parts":[{"type":"text","content":` + strconv.Quote(text) + `}]}]`
		}
		tool := span(2, "execute_tool", "gen_ai.tool.name", r.text, "gen_ai.tool.call.arguments", `{"q":`+strconv.Quote(r.text)+`}`)
		if r.toolFails {
			tool.Failed, tool.StatusMessage = true, r.text
		}
		fragments = append(fragments, otlp.Encode(trace.Raw{TraceID: r.id(), Spans: []trace.RawSpan{
			span(1, "invoke_agent", "gen_ai.agent.name", r.text, "session.id", r.text, "user.id", r.text),
			tool,
			span(3, "chat", "gen_ai.request.model", "gpt-4o-mini", "gen_ai.usage.input_tokens", "900", "gen_ai.usage.output_tokens", "40",
				"gen_ai.input.messages", said("user", "Ask "+r.text), "gen_ai.output.messages", said("assistant", "Answer "+r.text)),
		}})...)
	}
	if err := s.Backend.Ingest.Add(t.Context(), fragments); err != nil {
		t.Fatal(err)
	}
	servertest.Settle(t, s)
}

// do makes a request, follows its redirects and returns the status and the body.
func do(tb testing.TB, req *http.Request) (int, string) {
	tb.Helper()
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		tb.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		tb.Fatal(err)
	}
	return resp.StatusCode, string(body)
}

// request is a GET, or with a form a POST.
func request(tb testing.TB, address string, form url.Values) *http.Request {
	tb.Helper()
	req, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, address, strings.NewReader(form.Encode()))
	if err != nil {
		tb.Fatal(err)
	}
	if form != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return req
}

// page returns a page that must answer 200 and hold each of want.
func page(tb testing.TB, address string, form url.Values, want ...string) string {
	tb.Helper()
	status, body := do(tb, request(tb, address, form))
	if status != http.StatusOK {
		_, main, _ := strings.Cut(body, "<main")
		tb.Fatalf("%s: status %d\n%.600s", address, status, main)
	}
	for _, text := range want {
		if !strings.Contains(body, text) {
			tb.Errorf("%s lacks %q", address, text)
		}
	}
	return body
}
