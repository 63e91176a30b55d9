package console_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/trace"
)

// chat is a trace of one model call by the agent "chat". Its messages are roles and texts in turn, and the last is the reply.
func chat(n int, session string, messages ...string) trace.Raw {
	var said []string
	for pair := range slices.Chunk(messages, 2) {
		said = append(said, `{"role":"`+pair[0]+`","parts":[{"type":"text","content":`+strconv.Quote(pair[1])+`}]}`)
	}
	start, last := time.Now().Add(time.Duration(n-3600)*time.Second), len(said)-1
	return trace.Raw{TraceID: fmt.Sprintf("c%05x%026x", n, 1), Spans: []trace.RawSpan{{
		SpanID: fmt.Sprintf("%016x", n), Name: "chat", Start: start, End: start.Add(time.Duration(n) * time.Millisecond),
		Attrs: trace.Attrs{
			{Key: "gen_ai.operation.name", Value: "chat"}, {Key: "gen_ai.agent.name", Value: "chat"}, {Key: "session.id", Value: session},
			{Key: "user.id", Value: "user-of-" + session}, {Key: "gen_ai.input.messages", Value: "[" + strings.Join(said[:last], ",") + "]"},
			{Key: "gen_ai.output.messages", Value: "[" + said[last] + "]"},
		},
	}}}
}

func sendRaw(t *testing.T, s *server.Service, traces ...trace.Raw) {
	t.Helper()
	var fragments []trace.Fragment
	for _, raw := range traces {
		fragments = append(fragments, otlp.Encode(raw)...)
	}
	if err := s.Backend.Ingest.Add(t.Context(), fragments); err != nil {
		t.Fatal(err)
	}
}

func testConversation(t *testing.T, s team) {
	var turns []trace.Raw
	var history []string
	for n := 1; n <= 23; n++ {
		question, answer := fmt.Sprintf("Question %d, isn’t it?", n), fmt.Sprintf("Answer %d.", n)
		if n == 23 {
			answer += strings.Repeat(" And more.", 900) + " The very end."
		}
		prompt := []string{"system", fmt.Sprintf("It is 10:%02d. Be brief.", n)}
		turns = append(turns, chat(n, "talk", slices.Concat(prompt, history, []string{"user", "Context: fares.\n" + question, "assistant", answer})...))
		history = append(history, "user", question, "assistant", answer)
	}
	turns[1].Spans[0].Failed, turns[1].Spans[0].StatusMessage = true, "the model went away"
	alone := chat(30, "", "user", "Hello", "assistant", "Hi")
	sendRaw(t, s.Service, append(turns, alone)...)
	if _, err := s.Backend.Ingest.AddFeedback(t.Context(), ingest.NewFeedback{TraceID: turns[2].TraceID, Name: "rating", Value: new(0.0), Comment: "Rude"}); err != nil {
		t.Fatal(err)
	}
	servertest.Settle(t, s.Service)
	eachOnce := func(where, text string) {
		t.Helper()
		for n := 1; n <= 23; n++ {
			for _, said := range []string{fmt.Sprintf("Question %d,", n), fmt.Sprintf("Answer %d.", n)} {
				if times := strings.Count(text, said); times != 1 {
					t.Errorf("%s shows %q %d times", where, said, times)
				}
			}
		}
	}
	b := s.ann
	text := b.open("/session?session_id=talk", "the model went away", "Rude")
	eachOnce("the conversation", text+b.press("n", "Answer 23."))
	b.follow("Show all", "The very end.")

	servertest.Eventually(t, "the conversation is judged", func() bool {
		return strings.Contains(b.open("/review?scorer=policy"), "Does this conversation pass policy?")
	})
	b.see("The pass mark is 0.75", "unclear (fail)")
	eachOnce("the review", b.eval(`$(".talk").innerText`))
	b.click("[value=unclear]", "You said fail (unclear)")
	b.open("/scorers/policy", "Choices")
	b.follow("violation", "1 trace")

	b.open("/traces/" + alone.TraceID)
	if why := b.eval(`$(".scores").textContent`); !strings.Contains(why, "has no session id") {
		t.Errorf("a trace with no session: %s", why)
	}

	// A case shows the calls of its own turn, and not those that led up to it.
	call := func(id, name string) string {
		return `{"role":"assistant","parts":[{"type":"tool_call","id":"` + id + `","name":"` + name + `","arguments":{}}]},` +
			`{"role":"tool","parts":[{"type":"tool_call_response","id":"` + id + `","response":"done"}]}`
	}
	said := func(role, text string) string {
		return `{"role":"` + role + `","parts":[{"type":"text","content":"` + text + `"}]}`
	}
	whole := chat(31, "", "user", "", "assistant", "Cancelled")
	whole.Spans[0].Attrs[4].Value = "[" + strings.Join([]string{
		said("user", "Book it"), call("1", "book_train"), said("assistant", "Booked"), said("user", "Cancel it"), call("2", "cancel_train"),
	}, ",") + "]"
	for i, name := range []string{"book_train", "cancel_train"} {
		root := whole.Spans[0]
		whole.Spans = append(whole.Spans, trace.RawSpan{
			SpanID: fmt.Sprintf("%016x", 100+i), ParentID: root.SpanID, Name: name, Start: root.Start, End: root.Start,
			Attrs: trace.Attrs{{Key: "gen_ai.operation.name", Value: "execute_tool"}, {Key: "gen_ai.tool.name", Value: name}, {Key: "gen_ai.tool.call.id", Value: strconv.Itoa(i + 1)}},
		})
	}
	sendRaw(t, s.Service, whole)
	servertest.Settle(t, s.Service)
	added, err := s.Backend.Datasets.AddCase(t.Context(), catalog.AddCaseRequest{Name: "turns", TraceID: whole.TraceID})
	if err != nil {
		t.Fatal(err)
	}
	if _, happened, _ := strings.Cut(b.open("/datasets/turns/cases/"+added.Case.ID, "book_train"), "What happened"); !strings.Contains(happened, "cancel_train") || strings.Contains(happened, "book_train") {
		t.Errorf("what happened: %s", happened)
	}
	if _, err := s.Backend.Datasets.ReopenCase(t.Context(), catalog.CaseChangeRequest{Name: "turns", CaseID: added.Case.ID}); err != nil {
		t.Fatal(err)
	}
	b.open("/datasets/turns")
	b.click(`.menu a[href*="=jsonl"]`, "Nothing to download", "waiting for review: 1")
}

func testTraceList(t *testing.T, s team) {
	// The later they arrive, the earlier they started.
	for n := 606; n >= 600; n-- {
		failing := chat(n, "list", "user", "First", "assistant", fmt.Sprintf("We’ll   refund order %d.", n), "user", fmt.Sprint("Request ", n), "assistant", "No")
		failing.Spans[0].Start = time.Now().Add(time.Duration(n-610) * time.Second)
		failing.Spans[0].End, failing.Spans[0].Attrs[1].Value = failing.Spans[0].Start.Add(time.Duration(700-n)*time.Millisecond), "lister"
		tool := failing.Spans[0]
		tool.SpanID, tool.ParentID, tool.Failed, tool.Attrs = "00000000000000ff", tool.SpanID, true, trace.Attrs{{Key: "gen_ai.operation.name", Value: "execute_tool"}}
		failing.Spans = append(failing.Spans, tool)
		sendRaw(t, s.Service, failing)
	}
	servertest.Settle(t, s.Service)
	b := s.ann
	order := func(text string) string {
		return strings.Join(regexp.MustCompile(`Request 60\d`).FindAllString(text, -1), " ")
	}
	newest := "Request 606 Request 605 Request 604 Request 603 Request 602"
	_, latest, _ := strings.Cut(b.open("/?agent=lister", "Narrowed to agent lister", "7 failing"), "Latest failures")
	equal(t, "the latest failures", order(latest), newest)
	equal(t, "two pages", order(b.open("/traces?agent=lister&limit=3", "7 traces")+b.press("n", "7 traces")), newest+" Request 601")
	equal(t, "the slowest", order(b.open("/traces?agent=lister&limit=2&sort=slowest")), "Request 600 Request 601")

	for text, want := range map[string]string{"we'll refund order 603": "1 trace", "user-of-list": "7 traces", fmt.Sprintf("c%05x", 604): "Request 604"} {
		b.open("/traces")
		b.fill("text", text)
		b.click("[role=search] button", want)
	}

	b.open("/traces?scorer=tools_ok")
	b.fill("scorer", "keys")
	b.click("[role=search] button", "scorer: keys")
	b.leave("history.back()", "scorer: tools_ok")
	equal(t, "the form after Back", b.value("scorer"), "tools_ok")

	b.open("/?by=version")
	b.follow("(no version)", "7 traces", "Request 606")
	b.fill("scorer", "")
	b.click("[role=search] button", "Request 606")
	b.open("/traces?scorer=tools_ok&since=2020-01-01T00:00:00Z&until=2020-01-01T01:00:00Z", "No trace matches")
	b.fill("since", "24h")
	b.click("[role=search] button", "Request 606")

	b.open("/traces?text=refund&below=low", `"low" is not a number`)
	equal(t, "what was typed", b.value("text")+" "+b.value("below"), "refund low")
	b.open("/traces?error=true", "1 trace", "run failed")
}
