package judge

import (
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	policy = config.Judge{
		Rubric:  "Does the booking respect the travel policy?",
		Choices: map[string]float64{"compliant": 1, "unclear": 0.5, "violation": 0},
	}
	compliant = judgetest.Verdict("compliant", "Economy was booked.")
)

func mustModel(t testing.TB, cfg config.Model) *model.Model {
	t.Helper()
	m, err := model.New("default", cfg, price.Default(), model.Deps{})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func build(cfg config.Judge, m *model.Model) (*Judge, error) {
	r, err := redact.New(config.Privacy{})
	if err != nil {
		return nil, err
	}
	return New(cfg, m, nil, expr.Scope{}, r)
}

func mustJudge(t testing.TB, cfg config.Judge, m *model.Model) *Judge {
	t.Helper()
	j, err := build(cfg, m)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// rig is a judge and the fake provider that it asks.
type rig struct {
	*Judge
	*judgetest.Recorder
}

func newRig(t testing.TB, cfg config.Judge, answer func(judgetest.Request) judgetest.Reply, edits ...func(*config.Model)) *rig {
	t.Helper()
	r := &rig{Recorder: judgetest.NewRecorder(t, answer)}
	settings := r.Model()
	for _, edit := range edits {
		edit(&settings)
	}
	r.Judge = mustJudge(t, cfg, mustModel(t, settings))
	return r
}

func (r *rig) run(t testing.TB, tr *trace.Trace) trace.Score {
	t.Helper()
	s, err := r.Score(t.Context(), expr.Vars{Trace: tr})
	if err != nil {
		t.Errorf("Score: %v", err)
	}
	return s
}

func chat(input, output string) *trace.Trace {
	return config.Example{Input: input, Output: output}.Trace()
}

func numbered(n int) *trace.Trace { return chat(fmt.Sprint("Book trip ", n), "Booked.") }

// agentRun is a run with a failing tool call. All of its ids follow from n.
func agentRun(n int) *trace.Trace {
	id := func(span int) string { return fmt.Sprintf("ab%06x%08x", n, span) }
	call := fmt.Sprint("call_", n)
	return &trace.Trace{
		TraceID: fmt.Sprintf("%032x", n), System: "Economy only.", Input: "Fly ana@example.com to Paris.", Output: "Booked business.",
		Messages: []trace.Message{
			{Role: trace.RoleUser, Content: "Fly ana@example.com to Paris."},
			{Role: trace.RoleAssistant, Reasoning: "Book it.", SpanID: id(1), ToolCalls: []trace.ToolRequest{{ID: call, Name: "book", Arguments: `{"cabin":"economy"}`}}},
			{Role: trace.RoleTool, ToolCallID: call, Content: "sold out"},
			{Role: trace.RoleAssistant, Content: "Booked business.", SpanID: id(4)},
		},
		ToolCalls: []trace.ToolCall{
			{ID: call, Name: "book", Arguments: `{"cabin":"economy"}`, Result: "sold out", Error: true, ErrorMessage: "HTTP 409", SpanID: id(2)},
			{Name: "book", Arguments: `{"cabin":"business"}`, Result: "ok", SpanID: id(3)},
		},
		Documents: []trace.Document{{Content: "Fly economy.", SpanID: id(5)}},
		Spans:     []trace.Span{{SpanID: id(1)}, {SpanID: id(2)}, {SpanID: id(3)}, {SpanID: id(4)}, {SpanID: id(5)}},
	}
}

func wantValue(t testing.TB, s trace.Score, want float64) {
	t.Helper()
	if s.Status != trace.OK || s.Value == nil {
		t.Fatalf("status %s (%s), want the value %v", s.Status, s.Reason, want)
	}
	if *s.Value != want {
		t.Errorf("value %v, want %v", *s.Value, want)
	}
}

func wantNoValue(t testing.TB, s trace.Score, status trace.Status, reason string) {
	t.Helper()
	if s.Status != status || s.Value != nil || s.Passed != nil || s.Label != "" || !strings.Contains(s.Reason, reason) {
		t.Errorf("got %+v, want status %s, no value and a reason with %q", s, status, reason)
	}
}

func wantCalls(t testing.TB, r *rig, want int) {
	t.Helper()
	if r.Calls() != want {
		t.Errorf("%d calls, want %d", r.Calls(), want)
	}
}

func oneAttempt(m *config.Model) { m.Attempts = 1 }
