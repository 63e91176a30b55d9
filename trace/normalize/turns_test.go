package normalize_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

func TestAConversationHoldsEachMessageOnce(t *testing.T) {
	const (
		booked = "assistant: Your train to Lyon is booked."
		moved  = "assistant: It now leaves in the morning."
	)
	// Each run is a model call: its prompt, and last its reply.
	for name, c := range map[string]struct {
		runs [][]string
		want []string
	}{
		"the system prompt holds the time": {
			[][]string{
				{"system: It is Friday 2026-01-02 23:59:58. Be brief.", "user: Book Lyon", booked},
				{"system: It is Saturday 2026-01-03 00:00:07. Be brief.", "user: Book Lyon", booked, "user: Earlier", moved},
			},
			[]string{"system: It is Friday 2026-01-02 23:59:58. Be brief.", "user: Book Lyon", booked, "user: Earlier", moved},
		},
		"the system prompt really changes": {
			[][]string{{"system: Balance 40.", "user: Book Lyon", booked}, {"system: Balance 10.", "user: Book Lyon", booked, "user: Earlier", moved}},
			[]string{"system: Balance 40.", "user: Book Lyon", booked, "system: Balance 10.", "user: Earlier", moved},
		},
		"the question is wrapped, and bare in the history": {
			[][]string{
				{"user: Context A. Question - Book Lyon", "assistant: OK"},
				{"user: Book Lyon", "assistant: OK", "user: Context B. Question - Earlier", "assistant: OK"},
				{"user: Book Lyon", "assistant: OK", "user: Earlier", "assistant: OK", "user: Context C. Question - Earlier", moved},
			},
			[]string{
				"user: Context A. Question - Book Lyon", "assistant: OK", "user: Context B. Question - Earlier", "assistant: OK",
				"user: Context C. Question - Earlier", moved,
			},
		},
		"the history is wrapped afresh": {
			[][]string{{"user: Context A. Book Lyon", booked}, {"user: Context B. Book Lyon", booked, "user: Context B. Earlier", moved}},
			[]string{"user: Context A. Book Lyon", booked, "user: Context B. Earlier", moved},
		},
		"a side call writes a title": {
			[][]string{
				{"system: Help.", "user: Book Lyon", booked},
				{"system: Write a title.", "user: A chat about trains", "assistant: Trains"},
				{"system: Help.", "user: Book Lyon", booked, "user: Earlier", moved},
			},
			[]string{"system: Help.", "user: Book Lyon", booked, "user: Earlier", moved},
		},
		"the title comes after the only turn": {
			[][]string{{"system: Help.", "user: Book Lyon", booked}, {"system: You generate a short title.", "user: Book Lyon", "assistant: Trains"}},
			[]string{"system: Help.", "user: Book Lyon", booked},
		},
		"the title is asked for at the end of the history": {
			[][]string{
				{"user: Book Lyon", booked}, {"user: Book Lyon", booked, "user: Give this chat a title", "assistant: Trains"},
				{"user: Book Lyon", booked, "user: Earlier", moved},
			},
			[]string{"user: Book Lyon", booked, "user: Earlier", moved},
		},
		"the user asks for a title": {
			[][]string{{"user: Book Lyon", booked}, {"user: Book Lyon", booked, "user: Give this chat a title", "assistant: Trains"}},
			[]string{"user: Book Lyon", booked, "user: Give this chat a title", "assistant: Trains"},
		},
		"the agent's own prompt names a chore, and changes": {
			[][]string{
				{"system: Suggest follow-up questions. A", "user: Book Lyon", booked},
				{"system: Suggest follow-up questions. B", "user: Book Lyon", booked, "user: Earlier", moved},
			},
			[]string{"system: Suggest follow-up questions. A", "user: Book Lyon", booked, "system: Suggest follow-up questions. B", "user: Earlier", moved},
		},
		"titles are all that the application writes": {
			[][]string{{"system: Write a title.", "user: Lyon", "assistant: Silk"}, {"system: Write a title.", "user: Nice", "assistant: Sea"}},
			[]string{"system: Write a title.", "user: Lyon", "assistant: Silk", "user: Nice", "assistant: Sea"},
		},
		"another agent, with no history, takes a turn": {
			[][]string{
				{"system: Help.", "user: Book Lyon", booked}, {"system: Bill.", "user: How much?", "assistant: 40"},
				{"system: Help.", "user: Book Lyon", booked, "user: Earlier", moved},
			},
			[]string{"system: Help.", "user: Book Lyon", booked, "system: Bill.", "user: How much?", "assistant: 40", "user: Earlier", moved},
		},
		"a guardrail reads each message first": {
			[][]string{
				{"system: Is it safe?", "user: Book Lyon", "assistant: safe"},
				{"system: Help.", "user: Book Lyon", booked},
				{"system: Is it safe?", "user: Earlier", "assistant: safe"},
				{"system: Help.", "user: Book Lyon", booked, "user: Earlier", moved},
			},
			[]string{"system: Help.", "user: Book Lyon", booked, "user: Earlier", moved},
		},
		"the history is trimmed": {
			[][]string{
				{"user: Book Lyon", booked}, {"user: Book Lyon", booked, "user: Earlier", moved}, {"user: Earlier", moved, "user: Earlier", "assistant: No"},
			},
			[]string{"user: Book Lyon", booked, "user: Earlier", moved, "user: Earlier", "assistant: No"},
		},
	} {
		var runs []*trace.Trace
		for i, lines := range c.runs {
			last := len(lines) - 1
			runs = append(runs, read(t, chat(fmt.Sprint("call ", i), "", 10*i, said(lines[:last]...), said(lines[last]))))
		}
		session := normalize.Session(runs)
		equal(t, name, transcript(session.Messages), c.want)
		equal(t, name+": the output", "assistant: "+session.Output, c.want[len(c.want)-1])
		equal(t, name+": the calls", session.ModelCalls, len(runs))
	}
}

func TestAConversationWithATraceForEachStep(t *testing.T) {
	const (
		asked  = `{"role":"user","parts":[{"type":"text","content":"Weather?"}]}`
		call   = `{"role":"assistant","parts":[{"type":"tool_call","id":"c1","name":"weather","arguments":{"in":"Lyon"}}]}`
		result = `{"role":"tool","parts":[{"type":"tool_call_response","id":"c1","response":"rain"}]}`
	)
	list := func(messages ...string) string { return "[" + strings.Join(messages, ",") + "]" }
	turns := normalize.Turns([]*trace.Trace{
		read(t, chat("first", "", 0, list(asked), list(call))),
		read(t, span("tool", "", 5, 6, operation, "execute_tool", "gen_ai.tool.name", "weather", "gen_ai.tool.call.arguments", `{"in":"Lyon"}`, "gen_ai.tool.call.result", "rain")),
		read(t, chat("second", "", 10, list(asked, call, result), said("assistant: It rains."))),
		{Input: "Thanks", Output: "Welcome"},
	}, make([]bool, 4))
	var got [][]string
	for _, added := range turns {
		got = append(got, transcript(added))
	}
	equal(t, "turns", got, [][]string{
		{"user: Weather?", `assistant: weather({"in":"Lyon"})`}, {}, {"tool: rain", "assistant: It rains."}, {"user: Thanks", "assistant: Welcome"},
	})
}
