package datasets_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
)

var redactor, _ = redact.New(config.Privacy{Key: "k"})

func traceID(n int) string { return fmt.Sprintf("%032x", n) }

func verdict(scorer string, passed bool) trace.Score {
	s := trace.Score{Scorer: scorer, Version: "v1", Status: trace.OK, Value: new(0.0), Passed: &passed, Reason: "because"}
	if passed {
		s.Value = new(1.0)
	}
	return s
}

// run is a one-turn trace that failed the given scorers.
func run(n int, input string, failed ...string) trace.Scored {
	s := trace.Scored{Trace: &trace.Trace{TraceID: traceID(n), Input: input, Output: "no"}}
	for _, name := range failed {
		s.Scores = append(s.Scores, verdict(name, false))
	}
	return s
}

func failure(tb testing.TB, s trace.Scored) *datasets.Failure {
	tb.Helper()
	f, err := datasets.NewFailure(s, datasets.FailedScorers(s.Scores), redactor)
	if err != nil {
		tb.Fatal(err)
	}
	return f
}

func caseID(tb testing.TB, input string) string { return failure(tb, run(1, input)).CaseID }

func TestRewordingsFold(t *testing.T) {
	for _, same := range [][]string{
		{"Where is my order 48213?", "where is my ORDER #99", "  Where  is my order: A-1234-XZ!! ", "Hi, where is my order no. 771, please?", "WHERE IS MY ORDER-5512. Thank you!"},
		{"I can't log in", "I can’t login...", "i cant log-in", "Ｉ ｃａｎ＇ｔ ｌｏｇ ｉｎ"},
		{"Cancel 3f2b8c1e-9d4a-4b7e-8a21-5c6d7e8f9a0b now", "cancel deadbeefcafe now", "Cancel 20260105123 now", "cancel ZX-48213 now", "cancel [SECRET_3fa9c2] now"},
		{"Send it to anna@example.org", "send it to bob.b@corp.example", "Send it to [EMAIL_3fa9c2]."},
		{"Call me on +1 415-555-0134", "call me on +44 20 7946 0958"},
		{"My user id is sara_doe_496.", "my user ID: mia_li_3668"},
		{"Refund $1,000 (ticket 7)", "refund $1000 - ticket 81234"},
		{"Straße gesperrt", "STRASSE GESPERRT"},
		{"我的订单12345在哪里？", "我的订单 98765432 在哪里?", "请问，我的订单１２３４在哪里", "我的 订单#77 在哪里。谢谢！"},
		{"注文番号12345をキャンセルしてください。", "注文番号 A-99812 を ｷｬﾝｾﾙ して ください！"},
	} {
		for _, other := range same[1:] {
			if caseID(t, same[0]) != caseID(t, other) {
				t.Errorf("%q and %q are two cases", same[0], other)
			}
		}
	}
}

func TestDifferentMeaningsDoNotFold(t *testing.T) {
	seen := map[string]string{}
	for request := range strings.SplitSeq("Cancel my order|Do not cancel my order|Cancel my orders|Fly from Paris to Rome|Fly from Rome to Paris|"+
		"Book 2 seats|Book 3 seats|Refund $50|Refund $500|Refund €50|Refund $5.00|Refund 50%|Refund -50|Refund 50|"+
		"Transfer 250000 to savings|Transfer 750000 to savings|It was 120000 yen|It was 980000 yen|I want to order 100 pizzas|I want to order 200 pizzas|"+
		"Change my booking 2026-03-04|Change my booking 2026-04-03|Move my flight 10am|Move my flight 11am|Meet at 1:30|Meet at 130|Meet at 1.30|"+
		"What is 123456 * 7|What is 654321 * 7|What is 12 + 3|What is 12 - 3|What is 12/3|What is 1 23|What is 12 3|What is x*y|What is x/y|Is a = b|Is a != b|Is a < b|"+
		"Teach me C|Teach me C++|Teach me C#|Is the RTX4090 good|Is the RTX3080 good|Use gpt-4o-mini|Use gpt-5-mini|Take 100mg|Take 500mg|Take .5 pills|Take 5 pills|"+
		"Weather in 94107|Weather in 10001|Option #1|Option #2|Mass of C6H12O6|Mass of C2H5OH|Translate thanks|Translate please|Hello|Thanks|👍|👎|???|!!!|"+
		"取消我的订单|不要取消我的订单|从北京到上海|从上海到北京|订2张票|订3张票|退款100000元|退款900000元|予約をキャンセルしたい|予約をキャンセルしたくない", "|") {
		id := caseID(t, request)
		if other, ok := seen[id]; ok {
			t.Errorf("%q and %q are one case", other, request)
		}
		seen[id] = request
	}
}

func TestTheWholeConversationAndTheAgentTellCasesApart(t *testing.T) {
	id := func(agent string, turns ...string) string {
		s := run(1, turns[len(turns)-1])
		for _, turn := range turns {
			s.Trace.Messages = append(s.Trace.Messages, trace.Message{Role: trace.RoleUser, Content: turn})
		}
		s.Trace.Agent = agent
		return failure(t, s).CaseID
	}
	if id("a", "Cancel my flight", "Yes") == id("a", "Upgrade my flight", "Yes") || id("a", "Yes") == id("b", "Yes") {
		t.Error("different conversations are one case")
	}
	if id("a", "Cancel my flight", "Yes") != id("a", "cancel my flight!", "YES") {
		t.Error("a reworded conversation is a second case")
	}
}

func TestAnyTextHasACase(t *testing.T) {
	pieces := strings.Fields("order id # - _ 1 2026 , . : $ 订单 号 は é ǂ @ a.b [EMAIL_3fa9c2] thank you please hi \u0301 \xff * %")
	rapid.Check(t, func(rt *rapid.T) {
		text := "x " + strings.Join(rapid.SliceOf(rapid.OneOf(rapid.SampledFrom(pieces), rapid.Just(" "), rapid.String())).Draw(rt, "text"), "")
		if caseID(t, text) != caseID(t, "  "+text+"\n") {
			rt.Fatalf("spaces around %q make another case", text)
		}
	})
}

// requests are 50 that differ in meaning, some by a single word. %s stands for an identifier.
var requests = func() (all []string) {
	for _, verb := range []string{"cancel", "do not cancel", "refund $20 of", "refund $200 of", "speed up", "split", "gift-wrap", "explain"} {
		for _, form := range []string{"Please %s my order %%s today", "Can you %s booking %%s for 2 people", "Can you %s booking %%s for 3 people", "%s what I bought, ref %%s", "Ticket %%s: %s everything"} {
			all = append(all, fmt.Sprintf(form, verb))
		}
	}
	for _, verb := range []string{"取消", "不要取消", "加快", "查询", "修改"} {
		all = append(all, "我想"+verb+"我的订单%s，可以吗")
	}
	for _, verb := range []string{"キャンセル", "変更", "確認", "返品", "延期"} {
		all = append(all, "注文番号%sを"+verb+"したいです")
	}
	return all
}()

// rewordings returns n failures whose requests differ by letter case, spacing, punctuation and ids.
func rewordings(n int) []trace.Scored {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	all := make([]trace.Scored, n)
	for i := range all {
		id := pick(fmt.Sprint(1000+r.IntN(1e7)), fmt.Sprint("#", r.IntN(1e5)), fmt.Sprintf("%c%c-%04d", 'A'+r.IntN(5), 'Q'+r.IntN(5), r.IntN(1e4)), fmt.Sprintf("%08x", r.Uint32()),
			fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48)))
		text := pick("", " ", "\n")
		for word := range strings.FieldsSeq(fmt.Sprintf(requests[i%len(requests)], id)) {
			text += pick(word, word, strings.ToUpper(word), strings.ToLower(word)) + pick(" ", " ", "  ", ", ", "\t")
		}
		all[i] = run(i+1, text+pick("", "?", "!!", "...", "。"), "polite")
	}
	return all
}

func TestRewordingsOfFiftyRequestsGiveFiftyCases(t *testing.T) {
	const n = 10_000 // BenchmarkPromote takes ten times as many through the store
	set := datasets.NewSet(nil)
	for _, s := range rewordings(n) {
		set.Promote(failure(t, s), datasets.Policy{MaxCases: datasets.DefaultMaxCases})
	}
	if entries, contents := set.Changes(); len(entries) != len(requests) {
		for _, c := range contents {
			t.Logf("%q", c.Input)
		}
		t.Errorf("%d cases, want %d", len(entries), len(requests))
	}
}
