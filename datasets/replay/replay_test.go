package replay_test

import (
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/replay"
	"github.com/tracegrade/tracegrade/trace"
)

func TestACallGetsTheRecordingThatFitsItsPlace(t *testing.T) {
	call := func(name, result string) trace.ToolCall {
		return trace.ToolCall{Name: name, Arguments: "{}", Result: result}
	}
	all := []trace.ToolCall{call("old", "1"), call("old", "2"), call("get", "locked"), call("unlock", "ok"), call("get", "open"), call("get", "gone"), call("next", "3"), call("next", "4"), call("get", "back")}
	c := &datasets.Case{
		Messages: []trace.Message{{Role: "assistant", ToolCalls: []trace.ToolRequest{{ID: "c", Name: "older"}}}, {Role: "tool", ToolCallID: "c", Content: "0"}},
		Source:   datasets.Source{ToolCalls: all, Turn: &datasets.Turn{CallsBefore: 2, ToolCalls: all[2:5]}},
	}
	for calls, want := range map[string]string{
		"get unlock get get": "locked ok open open", // a later turn's result is not used
		"unlock get":         "ok open",
		"older old next":     "0 2 3",
		"next next get":      "3 4 back", // until a call has led there
		"other":              replay.NoRecording,
	} {
		tools := replay.New(c, 10, func(err error) { t.Error(err) })
		var results []string
		for name := range strings.FieldsSeq(calls) {
			got, _ := tools.Call(name, "")
			results = append(results, got.Result)
		}
		if got := strings.Join(results, " "); got != want {
			t.Errorf("%s gave %q, want %q", calls, got, want)
		}
	}
}

func TestArgumentsMatchAsJSON(t *testing.T) {
	c := &datasets.Case{Source: datasets.Source{ToolCalls: []trace.ToolCall{{Name: "f", Arguments: `{"a": ["\u676d", 2], "id": 9007199254740993}`}}}}
	for arguments, want := range map[string]bool{
		`{"id":9007199254740993,"a":["杭",2.0]}`: true,
		`{"id":9007199254740992,"a":["杭",2]}`:   false,
		`{"id":9007199254740993,"a":[2,"杭"]}`:   false,
		`{"id":9007199254740993,"a":["杭","2"]}`: false,
		`{"id":9007199254740993}`:               false,
		`{"id":`:                                false,
	} {
		if got, err := replay.New(c, 1, nil).Call("f", arguments); err != nil || got.Recorded != want || got.Error {
			t.Errorf("%s gave %+v, %v", arguments, got, err)
		}
	}
}

func TestARecordingWithoutNamedArgumentsIsStillFound(t *testing.T) {
	c := &datasets.Case{Source: datasets.Source{ToolCalls: []trace.ToolCall{
		{Name: "unsaid", Result: "any"}, {Name: "unsaid", Arguments: `{"id": 1}`, Result: "exact"},
		{Name: "bare", Arguments: "rain in Vik", Result: "text"}, {Name: "bare", Arguments: "7", Result: "number"},
	}}}
	for call, want := range map[[2]string]string{
		{"unsaid", `{"id": 2}`}: "any", {"unsaid", `{"id": 1}`}: "exact",
		{"bare", `{"q": "rain in Vik"}`}: "text", {"bare", `{"q": 7}`}: "number",
		{"bare", `{"q": "sun"}`}: replay.NoRecording, {"bare", `{"q": 7, "page": 2}`}: replay.NoRecording,
	} {
		if got, err := replay.New(c, 1, nil).Call(call[0], call[1]); err != nil || got.Result != want || got.Arguments != call[1] {
			t.Errorf("%s gave %+v, %v", call, got, err)
		}
	}
}
