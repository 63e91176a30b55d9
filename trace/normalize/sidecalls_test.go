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

func TestSideCallsThatCarryTheHistory(t *testing.T) {
	const (
		book, booked   = "user: Book Lyon", "assistant: Your train to Lyon is booked."
		earlier, moved = "user: Earlier", "assistant: It now leaves in the morning."
		help, other    = "system: Help.", "system: Say what the user wants."
		query          = "assistant: morning trains to Lyon"
	)
	first, second := []string{help, book, booked}, []string{help, book, booked, earlier, moved}
	third := []string{help, book, booked, earlier, moved, "user: Thanks", "assistant: Welcome"}
	aside := []string{other, book, booked, earlier, query}
	for name, c := range map[string]struct {
		runs [][]string
		side []int
	}{
		"a rewrite before the turn":       {[][]string{first, aside, second}, []int{1}},
		"a rewrite before every turn":     {[][]string{{other, book, "assistant: Lyon"}, first, aside, second}, []int{0, 2}},
		"a rewrite whose turn is to come": {[][]string{first, aside, second, {other, book, booked, earlier, moved, "user: Thanks", query}}, []int{1, 3}},
		"a rewrite and a router":          {[][]string{first, aside, {"system: Route.", book, booked, earlier, "assistant: rail"}, second}, []int{1, 2}},
		"a label after the turn":          {[][]string{first, second, aside, third}, []int{2}},
		"notes are taken between turns":   {[][]string{first, {"system: Take notes.", book, booked, "user: Go", "assistant: likes Lyon"}, second}, []int{1}},
		"the turn's prompt holds what was found": {
			[][]string{{help + "\nA", book, booked}, aside, {help + "\nB", book, booked, earlier, moved}}, []int{1},
		},
		"the rewrite is asked for last, with no system prompt": {
			[][]string{first[1:], {book, booked, earlier, "user: Given the above, generate a search query", query}, second[1:]}, []int{1},
		},
		"a rewrite before the only turn": {[][]string{{"system: Rewrite it as a standalone question.", book, query}, first}, []int{0}},

		"an answer is made again": {[][]string{first, {help, book, booked, earlier, "assistant: No."}, second}, nil},
		"an answer is made again from other documents": {
			[][]string{{help + "\nA", book, booked}, {help + "\nB", book, booked, earlier, "assistant: No."}, {help + "\nC", book, booked, earlier, moved}}, nil,
		},
		"another agent takes a turn":            {[][]string{first, {"system: Bill.", book, booked, earlier, moved}, third}, nil},
		"another agent is handed the last turn": {[][]string{first, second, {"system: Bill.", book, booked, earlier, "assistant: That is 40."}}, nil},
		"the user wants a query rewritten, twice": {
			[][]string{{help, "user: Rewrite this query", "assistant: SELECT 1"}, {help, "user: Rewrite this query", "assistant: SELECT 2"}}, nil,
		},
	} {
		var runs []*trace.Trace
		for i, lines := range c.runs {
			last := len(lines) - 1
			runs = append(runs, read(t, chat(fmt.Sprint("call ", i), "", 10*i, said(lines[:last]...), said(lines[last]))))
		}
		want := make([]bool, len(runs))
		for _, i := range c.side {
			want[i] = true
		}
		equal(t, name, normalize.SideCalls(runs), want)
		if name == "a rewrite before the turn" {
			equal(t, "what a session judge is shown", transcript(normalize.Session(runs).Messages), second)
		}
	}
}
