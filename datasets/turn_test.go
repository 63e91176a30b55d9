package datasets_test

import (
	"cmp"
	"fmt"
	"maps"
	"testing"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/trace"
)

// threeTurns is a run with one tool call in each turn, all under one id, and a failure for each scorer and span.
func threeTurns(blamed map[string]string) trace.Scored {
	s := run(1, "request 1")
	for turn := 1; turn <= 3; turn++ {
		call := trace.ToolCall{ID: "c", Name: "find", Arguments: fmt.Sprint(turn), SpanID: fmt.Sprint("tool", turn)}
		s.Trace.ToolCalls = append(s.Trace.ToolCalls, call)
		s.Trace.Messages = append(s.Trace.Messages,
			trace.Message{Role: "user", Content: fmt.Sprint("request ", turn)},
			trace.Message{Role: "assistant", SpanID: fmt.Sprint("model", turn), ToolCalls: []trace.ToolRequest{{ID: "c", Name: "find", Arguments: call.Arguments}}},
			trace.Message{Role: "tool", ToolCallID: "c"})
	}
	for scorer, span := range blamed {
		score := verdict(scorer, false)
		score.SpanID = span
		s.Scores = append(s.Scores, score)
	}
	return s
}

func TestACaseStartsWhereTheRunFirstWentWrong(t *testing.T) {
	f := failure(t, threeTurns(map[string]string{"a_late": "tool3", "b_first": "tool2", "c_same_turn": "model2", "d_nowhere": ""}))
	c := f.Case()
	describe := func() string {
		return fmt.Sprintln(c.Input, f.Scorers, len(c.EarlierCalls()), c.TurnCalls()[0].Arguments, len(c.TurnCalls()), len(c.Source.ToolCalls))
	}
	if got, want := describe(), "request 2 [b_first c_same_turn] 1 2 1 3\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	c.Source.Turn = nil // as the first release stored it
	if got, want := describe(), "request 2 [b_first c_same_turn] 1 2 2 3\n"; got != want {
		t.Errorf("without a turn: got %q, want %q", got, want)
	}
}

func TestASlowerVerdictOnAnEarlierTurnMovesOnlyAnUntouchedCase(t *testing.T) {
	for _, edited := range []bool{false, true} {
		set, policy := datasets.NewSet(nil), datasets.Policy{MaxCases: 9, Draft: true}
		first := failure(t, threeTurns(map[string]string{"rule": "tool3"}))
		set.Promote(first, policy)
		set.ApplyDraft(set.Entries()[0], &datasets.Draft{Sentence: "About turn 3.", Model: "m"})
		want := "request 1 [judge]  true"
		if edited {
			want = "request 3 [rule] About turn 3. false"
			if err := set.Edit(first.CaseID, datasets.Edit{Approve: true}); err != nil {
				t.Fatal(err)
			}
		}
		later := failure(t, threeTurns(map[string]string{"rule": "tool3", "judge": "model1"}))
		later.CaseID = first.CaseID
		set.Promote(later, policy)
		entries, contents := set.Changes()
		if got := fmt.Sprintf("%s %v %s %t", contents[0].Input, entries[0].Scorers, entries[0].Expect.Sentence, entries[0].AwaitsDraft()); got != want {
			t.Errorf("edited %t: got %q, want %q", edited, got, want)
		}
	}
}

func TestACommonMistakeDoesNotHideARareOneAfterIt(t *testing.T) {
	set, policy := datasets.NewSet(nil), datasets.Policy{MaxCases: 9, PerProblem: 1}
	promote := func(n int, caseID string) (string, bool) {
		failed := func(blamed map[string]string, problem string) *datasets.Failure {
			s := threeTurns(blamed)
			s.Trace.TraceID, s.Trace.Agent = traceID(n), fmt.Sprint("agent ", n)
			f := failure(t, s)
			f.Causes = []datasets.Cause{{Problem: datasets.Problem{ID: problem}}}
			return f
		}
		f := failed(map[string]string{"tools_ok": "tool1", "no_loop": "tool3"}, "not found")
		f.Later, f.CaseID = failed(map[string]string{"no_loop": "tool3"}, "loops"), cmp.Or(caseID, f.CaseID)
		taken := set.Promote(f, policy)
		return f.CaseID, taken
	}
	first, _ := promote(1, "")
	second, _ := promote(2, "")
	if _, taken := promote(3, ""); taken {
		t.Error("a run was taken, although both of its problems have enough")
	}
	promote(1, first) // as for a new revision
	promote(2, second)
	got := map[string]string{}
	for _, e := range set.Entries() {
		got[e.ID] = fmt.Sprint(e.Scorers, " ", e.Problem.ID)
	}
	if want := map[string]string{first: "[tools_ok] not found", second: "[no_loop] loops"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCallPatterns(t *testing.T) {
	patterns, err := datasets.ParseCalls([]string{"", ` book{"trip": {"to": "Oslo"}, "seats": [{"row": 1}]}` + "\r"})
	if err != nil || len(patterns) != 1 {
		t.Fatalf("read %v, %v", patterns, err)
	}
	for arguments, want := range map[string]bool{
		`{"seats": [{"row": 1.0, "seat": "A"}], "trip": {"from": "Rome", "to": "Oslo"}, "pay": 1}`: true,
		`{"seats": [{"row": 1}, {"row": 2}], "trip": {"to": "Oslo"}}`:                              false,
		`{"seats": [{"row": 1}], "trip": "Oslo"}`:                                                  false,
		`{"trip": {"to": "Oslo"}}`:                                                                 false,
		``:                                                                                         false,
	} {
		if patterns[0].Matches("book", arguments) != want || patterns[0].Matches("other", arguments) {
			t.Errorf("%s: want %t", arguments, want)
		}
	}
	if _, err := datasets.ParseCalls([]string{"book(to=Oslo)"}); err == nil {
		t.Error("arguments that are no JSON were taken")
	}
}
