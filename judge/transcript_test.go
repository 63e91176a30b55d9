package judge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
)

func preview(t *testing.T, cfg config.Judge, run *trace.Trace) Preview {
	t.Helper()
	return mustJudge(t, cfg, mustModel(t, config.Model{Model: "gpt-5-mini"})).Preview(t.Context(), expr.Vars{Trace: run})
}

func wantShown(t *testing.T, run *trace.Trace, parts ...string) {
	t.Helper()
	got := shown(preview(t, policy, run).User, "transcript")
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("the transcript lacks %q:\n%s", part, got)
		}
	}
}

// refunds has a refund from an earlier turn that worked, and then one that fails.
func refunds(firstID, secondID string) *trace.Trace {
	ask := func(id, order string) trace.Message {
		return trace.Message{Role: trace.RoleAssistant, ToolCalls: []trace.ToolRequest{{ID: id, Name: "refund", Arguments: `{"order": "` + order + `"}`}}}
	}
	return &trace.Trace{Output: "Sorry.", Messages: []trace.Message{
		{Role: trace.RoleUser, Content: "Refund A"}, ask(firstID, "A"), {Role: trace.RoleTool, ToolCallID: firstID, Name: "refund", Content: "done"},
		{Role: trace.RoleUser, Content: "Refund B"}, ask(secondID, "B"), {Role: trace.RoleTool, ToolCallID: secondID, Name: "refund", Content: "no"},
	}}
}

func TestAnErrorStaysOnItsOwnCall(t *testing.T) {
	for _, ids := range [][3]string{{"c1", "c2", "c2"}, {"c1", "c1", "c1"}, {"", "", ""}, {"c1", "c2", "other"}} {
		for _, arguments := range []string{`{"order":"B"}`, ""} {
			run := refunds(ids[0], ids[1])
			run.ToolCalls = []trace.ToolCall{{ID: ids[2], Name: "refund", Arguments: arguments, Error: true, ErrorMessage: "too late"}}
			wantShown(t, run, "tool result, span 1\ndone\n", "tool error, span 2\nno\ntoo late\n")
		}
	}

	run := refunds("c1", "c2")
	run.ToolCalls = []trace.ToolCall{{Name: "refund", Arguments: `{"order":"C"}`, Error: true, ErrorMessage: "too late"}}
	wantShown(t, run, "tool result, span 2\nno\n", "refund {\"order\":\"C\"}\n--- # tool error, span 3\ntoo late")
}

func TestEachOfParallelCallsCanBeBlamed(t *testing.T) {
	run := chat("Tidy up.", "")
	run.Output, run.Spans = "Done.", []trace.Span{{SpanID: "model"}, {SpanID: "first"}, {SpanID: "second"}}
	run.Messages = append(run.Messages,
		trace.Message{Role: trace.RoleAssistant, SpanID: "model", ToolCalls: []trace.ToolRequest{{ID: "a", Name: "list"}, {ID: "b", Name: "wipe"}}},
		trace.Message{Role: trace.RoleTool, ToolCallID: "b", Content: "wiped"}, trace.Message{Role: trace.RoleTool, ToolCallID: "a", Content: "listed"})
	run.ToolCalls = []trace.ToolCall{{ID: "a", Name: "list", SpanID: "first"}, {ID: "b", Name: "wipe", SpanID: "second"}}
	wantShown(t, run, "span 1\nlist\n", "span 2\nwipe\n", "span 2\nwiped\n", "span 1\nlisted\n")

	s := newRig(t, policy, says(`{"reasoning":"Span 2, 1 time, unlike spans 1 and 9.","choice":"violation","span_id":2}`)).run(t, run)
	if s.SpanID != "second" || s.Reason != "Span second, 1 time, unlike spans first and 9." {
		t.Errorf("the score blames %q: %s", s.SpanID, s.Reason)
	}
}

func TestTheCrashIsNamedAndNotAnEarlierError(t *testing.T) {
	span := func(id string, second int64, message string) trace.Span {
		return trace.Span{SpanID: id, ParentID: "root", Depth: 1, Start: time.Unix(second, 0), Error: message != "", ErrorMessage: message}
	}
	for want, last := range map[string]trace.Span{"model": span("model", 2, "overloaded"), "root": span("model", 2, "")} {
		run := &trace.Trace{Error: true, ErrorMessage: "API: overloaded", FirstFailedSpan: "tool", Spans: []trace.Span{
			{SpanID: "root", Error: true, ErrorMessage: "API: overloaded"}, span("tool", 1, "not found"), last,
		}}
		if got := crashedSpan(run); got != want {
			t.Errorf("the crash is put on %q, want %q", got, want)
		}
	}
}

func TestTheRecordSaysHowTheRunEnded(t *testing.T) {
	for want, edit := range map[string]func(*trace.Trace){
		"ended with no error":        func(*trace.Trace) {},
		"cut off at its token limit": func(t *trace.Trace) { t.FinishReason = "length" },
		"no end of the run":          func(t *trace.Trace) { t.Partial = true },
		"timed out\ntoo slow":        func(t *trace.Trace) { t.Error, t.TimedOut, t.ErrorMessage = true, true, "too slow" },
	} {
		run := numbered(1)
		edit(run)
		wantShown(t, run, want)
	}
}

func TestHistoryIsShownAsContext(t *testing.T) {
	run := refunds("c1", "c1")
	run.History, run.ToolCalls = 4, []trace.ToolCall{{ID: "c1", Name: "refund", Error: true}}
	wantShown(t, run, "earlier: tool result, span 1\ndone", "earlier: user\nRefund B\n--- # tool call", "# tool error, span 2")
	if !strings.Contains(preview(t, policy, run).User, closingWithHistory) || strings.Contains(preview(t, policy, numbered(1)).User, closingWithHistory) {
		t.Error("the note on earlier turns must come with them, and only then")
	}
}

func TestARepeatedResultIsAPointerUnlessTheRecordIsCut(t *testing.T) {
	long := strings.Repeat("the same rows ", 10)
	run := numbered(1)
	run.ToolCalls = []trace.ToolCall{{Name: "a", Result: long}, {Name: "b", Result: long + "!"}, {Name: "c", Result: long}}
	wantShown(t, run, "span 2\n"+long+"!", "tool result, span 3\n(as at span 1)\n--- # assistant")

	for range 300 {
		run.ToolCalls = append(run.ToolCalls, trace.ToolCall{Name: "d", Result: long})
	}
	p := mustJudge(t, policy, mustModel(t, config.Model{Model: "m", MaxInputTokens: 2000})).Preview(t.Context(), expr.Vars{Trace: run})
	if !p.Truncated || strings.Contains(p.User, "(as at") {
		t.Errorf("a record that was cut is %s", p.User)
	}
}

func withSetup(n int) *trace.Trace {
	run := chat(fmt.Sprint("Write to help@example.com about trip ", n), "Sent.")
	run.TraceID, run.System = fmt.Sprintf("%032x", n), strings.Repeat("Economy only. ", 400)+"Complaints go to help@example.com."
	run.Tools = []trace.Tool{{Name: "book", Description: "Books a seat.", Parameters: `{"type": "object"}`}}
	return run
}

func TestRunsWithOneSetupShareAPrefix(t *testing.T) {
	for _, cfg := range []config.Judge{policy, {Use: "tool_choice"}, withInputs(map[string]string{"answer": "trace.input", "rules": "trace.system", "tools": "trace.tools"})} {
		first, second := preview(t, cfg, withSetup(1)), preview(t, cfg, withSetup(2))
		shared, _, _ := strings.Cut(first.User, "the only code is")
		if !strings.HasPrefix(second.User, shared) || !strings.Contains(shared, "Economy only.") ||
			strings.Count(shared, "Books a seat.") != 1 || strings.Count(first.User, "[EMAIL_1]") != 2 {
			t.Errorf("the prompts are\n%s\n%s", first.User, second.User)
		}
		var q Quote
		q.Add(first)
		q.Add(second)
		if *q.CostUSD != *first.CostUSD+*second.CachedCostUSD || *q.CostUSD >= *q.UncachedCostUSD {
			t.Errorf("the quote is $%v, and $%v with no cache", *q.CostUSD, *q.UncachedCostUSD)
		}
	}

	r := newRig(t, policy, judgetest.Always(judgetest.Verdict("violation", "It wrote to [EMAIL_1].")))
	if s, want := r.run(t, withSetup(1)), r.redactor.Text(withSetup(1).TraceID, "It wrote to help@example.com."); s.Reason != want {
		t.Errorf("the reason is %q, want %q", s.Reason, want)
	}
}

func TestTextCannotUseWhatItKnowsOfTheSetup(t *testing.T) {
	known := preview(t, policy, withSetup(1)).User
	run := withSetup(2)
	run.Output = known
	prompt := preview(t, policy, run).User
	for _, code := range []string{codeOf(prompt, "setup of transcript"), codeOf(prompt, "transcript")} {
		if strings.Contains(known, code) {
			t.Errorf("the text holds the code %s", code)
		}
	}
	if !strings.Contains(shown(prompt, "setup of transcript"), "[EMAIL_2]") {
		t.Error("a placeholder that the text made up stands for an address in the setup")
	}
}
