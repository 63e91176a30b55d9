package store_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestPicksAreGatheredByConversation(t *testing.T) {
	s := storetest.New(t)
	var all []trace.Scored
	forms := map[string]string{} // by trace id
	add := func(session, version, agent, outcome string, probability float64) {
		run := &trace.Trace{TraceID: storetest.SeedID(len(all)), Start: time.Now(), SessionID: session, Version: version, Agent: agent, Service: "shop"}
		run.UserID = "user of " + version
		score := trace.Score{Scorer: "good", Version: "v", Status: trace.OK, Probability: probability, Passed: new(outcome == "pass"), Value: new(0.0)}
		if outcome == "error" {
			score.Status, score.Passed, score.Value = trace.Status(outcome), nil, nil
		} else if outcome != "pass" {
			forms[run.TraceID] = outcome
		}
		all = append(all, trace.Scored{Trace: run, Scores: []trace.Score{score}})
	}
	add("ann", "1", "air", "pass", 0.5)
	add("ann", "2", "", "late", 1)
	add("bo", "2", "", "late", 1) // the same as ann's, in another order
	add("bo", "1", "air", "pass", 0.5)
	add("", "1", "air", "lost", 1)
	add("", "1", "air", "rare", 1)
	add("", "2", "air", "error", 0.25)
	add("", "2", "air", "error", 0.25)
	add("", "2", "air", "error", 0.125)
	add("", "3", "air", "pass", 1)
	storetest.Put(t, s, all...)
	var keys []store.ScoreKey
	for _, scored := range all {
		keys = append(keys, store.ScoreKey{Ref: scored.Trace.Ref().Key(), Scorer: "good", Version: "v"})
	}
	failing, err := s.FailingScores(t.Context(), keys)
	for key, f := range failing {
		f.Form.ID = forms[key.TraceID]
	}
	if err != nil || s.WriteFailures(t.Context(), keys, failing, time.Now()) != nil {
		t.Fatal("the failures were not stored: ", err)
	}

	expect := func(by, a, b string, want ...string) {
		t.Helper()
		q := store.CompareQuery{A: a, B: b, FailureFilter: store.FailureFilter{Scorers: []string{"good"}, Problems: []string{"lost", "late"}}}
		q.By, _ = store.ParseDimension(by)
		conversations, err := s.ConversationsOf(t.Context(), q)
		var got []string
		for _, c := range conversations {
			var picks []string
			for _, p := range c.Picks {
				picks = append(picks, fmt.Sprint(p))
			}
			got = append(got, fmt.Sprint(c.Count, slices.Sorted(slices.Values(picks))))
		}
		if diff := cmp.Diff(want, slices.Sorted(slices.Values(got))); err != nil || diff != "" {
			t.Errorf("by %s: %v\n%s", by, err, diff)
		}
	}
	want := []string{"1 [{false air * 1}]", "1 [{false air lost 1}]", "1 [{true air ? 8}]", "2 [{false air  2} {true shop late 1}]", "2 [{true air ? 4}]"}
	expect("version", "1", "2", want...)
	expect("user_id", "user of 1", "user of 2", want...)
	expect("agent,version", "air / 3", "(none) / 2", "1 [{false   1}]", "2 [{true  late 1}]")
}
