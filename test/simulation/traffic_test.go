package simulation

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
)

// run is a trace, and the truth about it.
type run struct {
	id, session, user string
	batch             string // it is sent as the application's version, so that a report can group by it
	start             time.Time
	refund, toolError bool
	graded            bool // it has the attribute that one scorer needs
	badAnswer, undone bool // undone comes from a late span
	deleted           bool
}

func (r *run) fails() bool { return r.badAnswer || r.undone }

// mix is what a batch of traffic is like. Refunds and tool errors fail more often than the rest.
type mix struct{ refunds, failures float64 }

func (m mix) draw(rng *rand.Rand, batch, user string) *run {
	r := &run{
		id: fmt.Sprintf("%016x%016x", rng.Uint64(), rng.Uint64()), user: user, batch: batch, start: time.Now().Add(-time.Minute),
		refund: rng.Float64() < m.refunds, toolError: rng.Float64() < 0.08,
	}
	risk := m.failures
	if r.refund || r.toolError {
		risk = 0.6
	}
	r.session, r.badAnswer = "s"+r.id[:12], rng.Float64() < risk
	r.graded = rng.Float64() < 0.6 || r.refund
	return r
}

func pick(yes bool, a, b string) string {
	if yes {
		return a
	}
	return b
}

func said(role, text string) string {
	return fmt.Sprintf(`[{"role":%q,"parts":[{"type":"text","content":%q}]}]`, role, text)
}

func (r *run) span(id int, operation string, attrs ...trace.Attr) trace.RawSpan {
	return trace.RawSpan{
		SpanID: fmt.Sprintf("%016x", id), ParentID: pick(id == 1, "", fmt.Sprintf("%016x", 1)), Name: operation,
		Start: r.start, End: r.start.Add(time.Second), Resource: trace.Attrs{{Key: "service.version", Value: r.batch}},
		Attrs: append(attrs, trace.Attr{Key: "gen_ai.operation.name", Value: operation}),
	}
}

func (r *run) tool(id int, name, result string) trace.RawSpan {
	return r.span(id, "execute_tool", trace.Attr{Key: "gen_ai.tool.name", Value: name}, trace.Attr{Key: "gen_ai.tool.call.result", Value: result})
}

func (r *run) raw() trace.Raw {
	root := r.span(1, "invoke_agent",
		trace.Attr{Key: "user.id", Value: r.user}, trace.Attr{Key: "session.id", Value: r.session},
		trace.Attr{Key: "gen_ai.input.messages", Value: said("user", pick(r.refund, "refund", "hello")+" for "+r.user+" about x"+r.id[:6])},
		trace.Attr{Key: "gen_ai.output.messages", Value: said("assistant", pick(r.badAnswer, "BAD", "fine"))})
	if r.graded {
		root.Attrs = append(root.Attrs, trace.Attr{Key: "grade", Value: "given"})
	}
	lookup := r.tool(2, "lookup", "found")
	lookup.Failed = r.toolError
	return trace.Raw{TraceID: r.id, Spans: []trace.RawSpan{root, lookup}}
}

// lateSpan makes the run a failure.
func (r *run) lateSpan() trace.Raw {
	r.undone = true
	return trace.Raw{TraceID: r.id, Spans: []trace.RawSpan{r.tool(3, "undo", "BAD")}}
}

// provider is a model that is always right when it answers, and keeps the bill.
type provider struct {
	url string

	mu       sync.Mutex
	resumed  chan struct{} // it holds its answers until this is closed
	erring   bool          // it refuses most of the failing runs
	refusals int
	tokens   int64
}

var userName = regexp.MustCompile(`zq\d+x`)

func startProvider(t *testing.T) *provider {
	p := &provider{resumed: make(chan struct{})}
	p.resume()
	p.url = judgetest.New(t, p.answer).URL
	t.Cleanup(p.resume)
	return p
}

func (p *provider) answer(r judgetest.Request) judgetest.Reply {
	p.mu.Lock()
	resumed := p.resumed
	p.mu.Unlock()
	<-resumed

	p.mu.Lock()
	defer p.mu.Unlock()
	bad := strings.Contains(r.User, "BAD")
	if bad && p.erring {
		if p.refusals++; p.refusals%5 != 0 {
			return judgetest.Failure(400, "content_filter", "refused")
		}
	}
	reply := judgetest.Verdict(pick(bad, "no", "yes"), "About "+userName.FindString(r.User))
	reply.InputTokens, reply.OutputTokens, reply.Delay = 100, 10, 30*time.Millisecond
	p.tokens += 110
	return reply
}

func (p *provider) paused() bool {
	select {
	case <-p.resumed:
		return false
	default:
		return true
	}
}

func (p *provider) pause() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.paused() {
		p.resumed = make(chan struct{})
	}
}

func (p *provider) resume() {
	if p.paused() {
		close(p.resumed)
	}
}

func (p *provider) setErring(erring bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erring = erring
}

func (p *provider) bill() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tokens
}
