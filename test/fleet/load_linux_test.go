package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	brokenEvery = 20 // one run in this many has a tool error
	secretText  = "zanzibar"
	rulesConfig = `
traces: {quiet: 500ms}
datasets:
  - {name: broken, scorers: [tools_ok], schedule: "@every 2s"}
scorers:
  - {name: tools_ok, rule: {expr: trace.tool_errors == 0}}
`
)

// requests are what the broken runs ask. Each becomes one case.
var requests = []string{
	"Book me the night train to Vienna", "Cancel my hotel and refund the deposit", "Which vaccinations does Kenya require?",
	"Upgrade both seats with my miles", "Find a quiet beach for a family with a baby", "Add a second driver for the rental car",
	"Send last month's receipts over for accounting",
}

func traceID(n int) string { return fmt.Sprintf("%016x%016x", uint64(n+1)*0x9e3779b97f4a7c15, n) }

// agentRun returns run n as OTLP, its children apart from its root, which an SDK sends last.
func agentRun(n int, document string) (children, root []byte) {
	now := time.Now()
	span := func(id, parent, name string, attrs ...string) trace.RawSpan {
		s := trace.RawSpan{SpanID: strings.Repeat(id, 16), ParentID: strings.Repeat(parent, 16), Name: name, Start: now.Add(-time.Second), End: now}
		for i := 0; i < len(attrs); i += 2 {
			s.Attrs = append(s.Attrs, trace.Attr{Key: "gen_ai." + attrs[i], Value: attrs[i+1]})
		}
		return s
	}
	message := func(role, text string) string {
		return `[{"role":"` + role + `","parts":[{"type":"text","content":"` + text + `"}]}]`
	}
	tool := span("2", "1", "execute_tool search", "operation.name", "execute_tool", "tool.name", "search", "tool.call.result", secretText+document)
	tool.Failed = n%brokenEvery == 0
	chat := span("3", "1", "chat", "operation.name", "chat", "request.model", "gpt-4o-mini", "usage.input_tokens", "120", "usage.output_tokens", "30",
		"input.messages", message("user", requests[n%len(requests)]),
		"output.messages", message("assistant", fmt.Sprintf("Off to %s, as run#%d.", secretText, n)))
	encode := func(spans ...trace.RawSpan) []byte {
		return otlp.Encode(trace.Raw{TraceID: traceID(n), Spans: spans})[0].Payload
	}
	return encode(tool, chat), encode(span("1", "", "invoke_agent travel", "operation.name", "invoke_agent", "agent.name", "travel"))
}

// corpus is made-up text that compresses about as well as prose.
var corpus = sync.OnceValue(func() string {
	random := rand.New(rand.NewPCG(1, 1))
	words := make([]string, 4000)
	for i := range words {
		for range 2 + random.IntN(7) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
	}
	var text strings.Builder
	for text.Len() < 16<<20 {
		text.WriteString(" " + words[random.IntN(1+random.IntN(len(words)))])
	}
	return text.String()
})

// batch returns runs first to first+n-1, each with a document of that many bytes.
func batch(first, n, size int) (children, roots []byte) {
	for i := first; i < first+n; i++ {
		at := i * 104_729 % (len(corpus()) - size)
		c, r := agentRun(i, corpus()[at:at+size])
		children, roots = append(children, c...), append(roots, r...)
	}
	return children, roots
}

// whole returns such a batch as one request.
func whole(first, n, size int) []byte {
	children, roots := batch(first, n, size)
	return append(children, roots...)
}

var sender = &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// post returns the status, which is 0 if no answer came.
func post(ctx context.Context, to *process, body []byte, header ...string) int {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+to.address+"/v1/traces", bytes.NewReader(body))
	req.Header.Set("Content-Type", "application/x-protobuf")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := sender.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode
}

func retryable(status int) bool {
	return status == 0 || status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable
}

// deliver retries as an OTLP exporter does, behind a load balancer, until the body is acknowledged.
func deliver(t *testing.T, body []byte, to ...*process) {
	for t.Context().Err() == nil {
		status := post(t.Context(), to[rand.N(len(to))], body)
		if !retryable(status) {
			if status != http.StatusOK {
				t.Errorf("a sender got %d", status)
			}
			return
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// stream sends runs at a steady rate, whatever becomes of earlier ones. finish stops it, waits until
// all are acknowledged, and returns their number.
func stream(t *testing.T, perSecond, size int, to ...*process) (finish func() int) {
	const perSecondBatches = 5
	var senders sync.WaitGroup
	t.Cleanup(senders.Wait)
	ctx, stop := context.WithCancel(t.Context())
	sent := 0
	senders.Go(func() {
		tick := time.NewTicker(time.Second / perSecondBatches)
		defer tick.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
				children, roots := batch(sent, perSecond/perSecondBatches, size)
				sent += perSecond / perSecondBatches
				senders.Go(func() {
					deliver(t, children, to...)
					deliver(t, roots, to...)
				})
			}
		}
	})
	return func() int {
		stop()
		senders.Wait()
		return sent
	}
}
