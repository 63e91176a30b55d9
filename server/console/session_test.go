package console_test

import (
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/server/servertest"
)

func TestAConversationNamesASideCallAndLeavesOutItsWords(t *testing.T) {
	s := servertest.New(t, rulesConfig)
	sendRaw(t, s,
		chat(1, "talk", "user", "Book Lyon", "assistant", "It is booked."),
		chat(2, "talk", "user", "Write a title for this chat: Book Lyon", "assistant", "A Journey South"),
		chat(3, "talk", "user", "Book Lyon", "assistant", "It is booked.", "user", "Earlier", "assistant", "It is moved."),
	)
	servertest.Settle(t, s)
	body := page(t, s.URL+"/session?session_id=talk", nil, "It is booked.", "It is moved.")
	if n := strings.Count(body, "is a side call"); n != 1 {
		t.Errorf("%d of the 3 calls are named side calls, want 1", n)
	}
	if strings.Contains(body, "A Journey South") {
		t.Error("the title is shown as a turn")
	}
}
