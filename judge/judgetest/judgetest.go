// Package judgetest is a fake OpenAI-compatible provider for tests and benchmarks.
package judgetest

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/config"
)

// Request is a call that the provider received.
type Request struct {
	N      int    // counts calls from 1
	System string // the first message
	User   string // the second
	Output string // schema, tool, json or text
	Body   string
	HTTP   *http.Request
}

// Reply says how the provider answers.
type Reply struct {
	Content      string
	AsToolCall   bool   // Content is sent as the arguments of a tool call
	FinishReason string // the default is stop
	// The default usage is a token for every four bytes.
	InputTokens, OutputTokens int
	Fingerprint               string // system_fingerprint, by which Ollama names itself

	Status int    // the default is 200
	Body   string // sent in place of a completion
	Header map[string]string

	Delay  time.Duration
	Silent bool // no answer comes until the caller gives up
}

// Verdict is a well-formed reply.
func Verdict(choice, reasoning string) Reply {
	return Reply{Content: `{"reasoning":` + quote(reasoning) + `,"choice":` + quote(choice) + `}`}
}

// Failure is an error in OpenAI's shape.
func Failure(status int, code, message string) Reply {
	return Reply{Status: status, Body: `{"error":{"message":` + quote(message) + `,"code":` + quote(code) + `}}`}
}

// Always gives every call the same reply.
func Always(r Reply) func(Request) Reply { return func(Request) Reply { return r } }

// InTurn gives the replies one after another, and then repeats the last.
func InTurn(replies ...Reply) func(Request) Reply {
	return func(r Request) Reply { return replies[min(r.N, len(replies))-1] }
}

// Provider is a running fake.
type Provider struct {
	// URL is what a model's base_url should be.
	URL string

	server                             *httptest.Server
	answer                             func(Request) Reply
	closed                             chan struct{}
	calls, inFlight, peak, connections atomic.Int64
}

// New starts a provider that stops with the test.
func New(t testing.TB, answer func(Request) Reply) *Provider {
	p := Start(answer)
	t.Cleanup(p.Close)
	return p
}

// Start starts a provider on loopback. It calls answer concurrently.
func Start(answer func(Request) Reply) *Provider {
	p := &Provider{answer: answer, closed: make(chan struct{})}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.connections.Add(1)
		}
	}
	p.server.Start()
	p.URL = p.server.URL + "/v1"
	return p
}

// Close stops the provider.
func (p *Provider) Close() {
	close(p.closed)
	p.server.Close()
}

// Model returns the settings that reach the provider, under the name of a model that has a price.
func (p *Provider) Model() config.Model { return config.Model{Model: "gpt-4o-mini", BaseURL: p.URL} }

// Calls is how many requests have arrived.
func (p *Provider) Calls() int { return int(p.calls.Load()) }

// Peak is the most requests that were in flight at once.
func (p *Provider) Peak() int { return int(p.peak.Load()) }

// Connections is how many connections have been opened.
func (p *Provider) Connections() int { return int(p.connections.Load()) }

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req := parse(string(body))
	req.N, req.HTTP = int(p.calls.Add(1)), r

	now := p.inFlight.Add(1)
	for peak := p.peak.Load(); now > peak && !p.peak.CompareAndSwap(peak, now); {
		peak = p.peak.Load()
	}
	reply := p.answer(req)
	var ready <-chan time.Time
	if !reply.Silent {
		ready = time.After(reply.Delay)
	}
	select {
	case <-ready:
	case <-r.Context().Done():
	case <-p.closed:
	}
	p.inFlight.Add(-1)

	w.Header().Set("Content-Type", "application/json")
	for name, value := range reply.Header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	if reply.Status == 0 && reply.Body == "" {
		reply.Body = completion(req, reply)
	}
	_, _ = io.WriteString(w, reply.Body) // the caller may have gone
}

func parse(body string) Request {
	req := Request{Body: body, Output: "text"}
	for key, value := range gjson.Parse(body).ForEach {
		switch key.Str {
		case "messages":
			req.System, req.User = value.Get("0.content").Str, value.Get("1.content").Str
		case "tools":
			req.Output = "tool"
		case "response_format":
			req.Output = map[string]string{"json_schema": "schema", "json_object": "json"}[value.Get("type").Str]
		}
	}
	return req
}

func completion(req Request, r Reply) string {
	message := `"content":` + quote(r.Content)
	if r.AsToolCall {
		message = `"content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"verdict","arguments":` + quote(r.Content) + `}}]`
	}
	input := cmp.Or(r.InputTokens, (len(req.System)+len(req.User))/4+1)
	output := cmp.Or(r.OutputTokens, len(r.Content)/4+1)
	return fmt.Sprintf(`{"object":"chat.completion","system_fingerprint":%q,"choices":[{"index":0,"message":{"role":"assistant",%s},"finish_reason":%q}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
		r.Fingerprint, message, cmp.Or(r.FinishReason, "stop"), input, output, input+output)
}

func quote(s string) string {
	quoted, _ := json.Marshal(strings.ToValidUTF8(s, "\ufffd")) // a valid string always marshals
	return string(quoted)
}
