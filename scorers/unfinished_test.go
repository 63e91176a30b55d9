package scorers_test

import (
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

// midRun is run before its root has come, with a tool call as the latest step.
func midRun() *trace.Trace {
	t := run()
	t.Partial, t.FinishReason, t.Spans = true, "", t.Spans[1:4]
	for i := range t.Spans {
		t.Spans[i].ParentID = "root"
	}
	return t
}

func TestARunThatHasNotEndedFailsOnlyForWhatItHasDone(t *testing.T) {
	for rule, fails := range map[string]bool{
		`required_tools: [pay]`:                             false,
		`required_tools: [book]`:                            false, // a pass is held back too, or the rate would count only passes
		`contains: [paid]`:                                  false,
		`length: {min: 500}`:                                false,
		`valid_json: true`:                                  false,
		`expr: 'trace.tool_calls.exists(c, c.name == "x")'`: false,
		`no_tool_errors: true, allow_recovered: true`:       false,
		`no_tool_errors: true`:                              true,
		`forbidden_tools: [book]`:                           true,
		`not_contains: [Booked]`:                            true,
		`max_cost_usd: 0.01`:                                true,
		`contains: [bus], of: trace.input`:                  true,
		`expr: trace.tool_errors == 0`:                      true,
		`expr: '!trace.partial && trace.output != ""'`:      true,
	} {
		got := score(t, build(t, "scorers: [{name: s, rule: {"+rule+"}}]"), midRun())[0]
		if got.Failed() != fails || got.NotApplicable == fails {
			t.Errorf("%s: %s", rule, brief(got))
		}
	}
}

func TestASubAgentsAnswerDoesNotEndTheRunThatWaitsForIt(t *testing.T) {
	set := build(t, "scorers: [{name: s, rule: {required_tools: [pay]}}]")
	for _, waiting := range []bool{true, false} {
		run := midRun()
		run.FinishReason, run.ToolCalls = "stop", []trace.ToolCall{{Name: "ask_billing", Arguments: "{}", Unknown: waiting}}
		run.Spans = []trace.Span{
			{SpanID: "asks", ParentID: "root", Kind: trace.KindModel, DurationMS: 100},
			{SpanID: "answers", ParentID: "billing", Kind: trace.KindModel, DurationMS: 200},
		}
		if got := score(t, set, run)[0]; got.NotApplicable != waiting {
			t.Errorf("waiting %t: %s", waiting, brief(got))
		}
	}
}

func TestARunWhoseRootIsNeverSentIsScoredOnceItLooksEnded(t *testing.T) {
	set := build(t, "scorers: [{name: s, rule: {required_tools: [pay]}}]")
	answered, held := midRun(), midRun()
	answered.FinishReason = "stop"
	answered.Spans = append(answered.Spans, trace.Span{SpanID: "answer", ParentID: "root", Kind: trace.KindModel, DurationMS: 2500})
	held.Spans = []trace.Span{{SpanID: "agent", ParentID: "gateway", Kind: trace.KindAgent}}
	for _, ended := range []*trace.Trace{answered, held} {
		if got := score(t, set, ended)[0]; !got.Failed() {
			t.Errorf("with spans %+v: %s", ended.Spans, brief(got))
		}
		for _, flag := range []string{"root_expected", "root_awaited"} {
			ended.Flags = []string{flag}
			if got := score(t, set, ended)[0]; !got.NotApplicable {
				t.Errorf("with %s, and spans %+v: %s", flag, ended.Spans, brief(got))
			}
		}
	}
}
