package model

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestARefusalOfOnePromptIsItsOwnErrorWhateverItSays(t *testing.T) {
	for _, refusal := range []judgetest.Reply{
		judgetest.Failure(403, "", "Request blocked: prompt injection patterns detected"),
		{Status: 403, Body: "<html>Forbidden</html>"},
		judgetest.Failure(401, "", "Blocked by policy."),
		judgetest.Failure(429, "", "Cannot take the text: my insufficient_quota"),
		judgetest.Failure(402, "", "This request needs more credits."),
		judgetest.Failure(400, "", "Cannot take the text: my insufficient_quota, my API key expired"),
	} {
		r := newRig(t, func(req judgetest.Request) judgetest.Reply {
			if req.User == "Book trip 1" {
				return refusal
			}
			return compliant
		})
		wantFailure(t, r.ask(t, 1), "refused")
		wantAnswer(t, r.ask(t, 2))
		if pause := r.model.Pause(); pause != "" {
			t.Errorf("paused: %s", pause)
		}
	}
}

func TestAKeyThatIsMendedDuringTheCheckFailsNoPrompt(t *testing.T) {
	r := newRig(t, judgetest.InTurn(judgetest.Failure(403, "", "No."), compliant))
	wantAnswer(t, r.ask(t, 1))
}

func TestAPassingFailureLeavesTheOutputModeAlone(t *testing.T) {
	const unchanged = "schema schema schema schema"
	for _, c := range []struct {
		replies []judgetest.Reply
		want    string
	}{
		{[]judgetest.Reply{judgetest.Failure(503, "", "The grammar compiler is not supported right now."), compliant}, unchanged},
		{[]judgetest.Reply{judgetest.Failure(500, "", "The grammar cache timed out."), compliant}, unchanged},
		{[]judgetest.Reply{judgetest.Failure(500, "", "The grammar worker crashed. Try again, or contact support."), compliant}, unchanged},
		{[]judgetest.Reply{judgetest.Failure(400, "json_validate_failed", "Failed to generate JSON."), compliant}, unchanged},
		{[]judgetest.Reply{compliant, judgetest.Failure(400, "", "Cannot take the text: my tools"), compliant}, "schema schema tool schema"},
	} {
		r := newRig(t, judgetest.InTurn(c.replies...))
		for n := range 3 {
			wantAnswer(t, r.ask(t, n))
		}
		if r.outputs() != c.want {
			t.Errorf("asked in the modes %s, want %s", r.outputs(), c.want)
		}
	}
}

func TestAModeThatStopsWorkingIsGivenUp(t *testing.T) {
	r := newRig(t, func(req judgetest.Request) judgetest.Reply {
		if req.N > 1 && req.Output == "schema" {
			return judgetest.Failure(400, "", "response_format is unavailable now")
		}
		return compliant
	})
	for n := range 4 {
		wantAnswer(t, r.ask(t, n))
	}
	if r.outputs() != "schema schema tool schema tool tool" {
		t.Errorf("asked in the modes %s", r.outputs())
	}
}

func TestErrorsInOddPlacesNameTheirCause(t *testing.T) {
	for body, reason := range map[string]string{
		`{"choices":[{"finish_reason":"content_filter: PROHIBITED_CONTENT"}]}`:                                                             "content filter stopped the reply (content_filter: PROHIBITED_CONTENT)",
		`{"choices":[{"finish_reason":"error","message":{"content":""},"error":{"code":502,"message":"Upstream hung up"}}]}`:               "502: Upstream hung up",
		`{"choices":[{"finish_reason":"error","message":{"content":"{\"choice\":\"compliant\"}"}}]}`:                                       "ended in an error",
		`{"error":{"code":400,"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"prompt is too long\"}}"}}}`: "lower max_input_tokens",
	} {
		r := newRig(t, judgetest.Always(judgetest.Reply{Body: body}), oneAttempt)
		wantFailure(t, r.ask(t, 1), reason)
		wantCalls(t, r, 1)
	}

	limited := judgetest.Reply{Body: `{"choices":[{"finish_reason":"error","error":{"code":429,"message":"Busy"}}]}`}
	wantAnswer(t, newRig(t, judgetest.InTurn(limited, compliant), oneAttempt).ask(t, 1))
}

func TestChatSendsTheConversationAndReturnsTheTurn(t *testing.T) {
	r := newRig(t, judgetest.InTurn(
		judgetest.Failure(400, "", "temperature is not supported"),
		judgetest.Reply{Content: `{"order":7}`, AsToolCall: true, InputTokens: 50},
		judgetest.Failure(400, "", "tools are not supported"),
	), oneAttempt)
	messages := []trace.Message{
		{Role: trace.RoleUser, Content: "Refund it."},
		{Role: trace.RoleAssistant, ToolCalls: []trace.ToolRequest{{ID: "c0", Name: "find"}}},
		{Role: trace.RoleTool, ToolCallID: "c0"},
	}
	turn, receipt, err := r.model.Chat(t.Context(), messages, []trace.Tool{{Name: "find", Parameters: `{"type":"obj`}})
	want := trace.Message{Role: trace.RoleAssistant, ToolCalls: []trace.ToolRequest{{ID: "call_1", Name: "verdict", Arguments: `{"order":7}`}}}
	if diff := cmp.Diff(want, turn); diff != "" || err != nil || receipt.Usage.Input != 50 {
		t.Errorf("%v, %+v: %s", err, receipt, diff)
	}
	sent := gjson.Get(r.Sent()[1].Body, "[response_format,tool_choice,tools.0.function.parameters.type,messages.1.tool_calls.0.function,messages.2]").Raw
	if sent != `["object",{"name":"find","arguments":"{}"},{"role":"tool","content":" ","tool_call_id":"c0"}]` {
		t.Errorf("sent %s", sent)
	}

	_, _, err = r.model.Chat(t.Context(), messages, nil)
	wantFailure(t, result{err: err}, "tools are not supported")
	wantCalls(t, r, 3)
}
