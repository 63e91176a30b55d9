package normalize_test

import (
	"fmt"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

func TestTheLastCallOfAConversation(t *testing.T) {
	const (
		booked = "assistant: Your train to Lyon is booked."
		moved  = "assistant: It now leaves in the morning."
	)
	// Each run is a model call: its prompt, and last its reply.
	first := []string{"system: Help.", "user: Book Lyon", booked}
	second := []string{"system: Help.", "user: Book Lyon", booked, "user: help", moved}
	for name, c := range map[string]struct {
		before [][]string
		last   []string
		side   bool
	}{
		"a title of the chat":    {[][]string{first}, []string{"user: Write a title for this chat: Book Lyon", "assistant: Trains"}, true},
		"a title of its history": {[][]string{first}, []string{"system: Write a title for the chat.", "user: Book Lyon", booked, "user: Go", "assistant: Trains"}, true},
		"a check of the answer":  {[][]string{first, second}, []string{"system: Polite?", "user: It now leaves in the morning.", "assistant: yes"}, true},
		"the user's own thread":  {[][]string{first}, []string{"system: Help.", "user: Summarize this thread from Ann and Bo", "assistant: They agree"}, false},
		"an agent that names books": {
			[][]string{first}, []string{"system: You suggest book titles.", "user: Book Lyon", booked, "user: What can I read?", "assistant: Emma"}, false,
		},
		"an agent that was handed the request":    {[][]string{first, second}, []string{"system: Bill.", "user: help", "assistant: You owe 40"}, false},
		"a request that holds the last by chance": {[][]string{first, second}, []string{"system: Bill.", "user: I need help to pay", "assistant: 40"}, false},
	} {
		var runs []*trace.Trace
		for i, lines := range append(c.before, c.last) {
			last := len(lines) - 1
			runs = append(runs, read(t, chat(fmt.Sprint("call ", i), "", 10*i, said(lines[:last]...), said(lines[last]))))
		}
		equal(t, name, normalize.SideCalls(runs), append(make([]bool, len(c.before)), c.side))
	}

	turn := func(start int, lines []string) *trace.Trace {
		return read(t, chat("1", "", start, said(lines[:len(lines)-1]...), said(lines[len(lines)-1])))
	}
	atOnce := []*trace.Trace{turn(0, first), turn(10, second), turn(10, []string{"system: Safe?", "user: help", "assistant: yes"})}
	equal(t, "a guardrail that runs beside the turn", normalize.SideCalls(atOnce), []bool{false, false, true})
}
