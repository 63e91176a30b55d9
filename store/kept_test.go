package store_test

import (
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestALabelledTraceOutlivesRetentionAndNotDeletion(t *testing.T) {
	t.Parallel()
	dsn := storetest.DSN(t)
	s, ctx, id := storetest.Open(t, dsn), t.Context(), storetest.SeedID
	run := func(n int, word, session string, scores ...trace.Score) trace.Scored {
		return trace.Scored{Trace: &trace.Trace{TraceID: id(n), Input: word, Service: "shop", SessionID: session, UserID: "u" + id(n), Start: time.Now()}, Scores: scores}
	}
	verdict := func(scorer, reason string, level trace.Level) trace.Score {
		return trace.Score{Scorer: scorer, Version: "v1", Level: level, Status: trace.OK, Value: new(0.0), Passed: new(false), Reason: reason, Probability: 1}
	}
	storetest.Put(t, s, run(1, "zebra", "a", verdict("polite", "curt", trace.LevelTrace)), run(2, "horse", "a"),
		run(3, "llama", "b"), run(4, "otter", "b", verdict("resolved", "it said llama", trace.LevelSession)))
	succeed(t, s.WriteLabels(ctx, []store.Label{{TraceID: id(1), Scorer: "polite", Passed: true}, {TraceID: id(4), Scorer: "resolved"}}))
	expire := func() { succeed(t, s.Expire(ctx, time.Now().Add(time.Hour))) }
	wantHeld := func(held bool, words ...string) {
		t.Helper()
		for _, word := range words {
			if tables := storetest.TablesHolding(t, s, word); len(tables) > 0 != held {
				t.Errorf("%s is in %v", word, tables)
			}
		}
	}
	expire()
	expire()
	wantHeld(true, "zebra", "llama", "otter")
	wantHeld(false, "horse")

	last, err := s.Trace(ctx, id(4))
	succeed(t, err)
	if turns, err := s.TurnsBefore(ctx, last.Trace); err != nil || len(turns) != 1 || turns[0].Input != "llama" {
		t.Errorf("the earlier turns are %v, %v", turns, err)
	}
	always := trace.Period{Since: time.Unix(0, 0), Until: time.Now().Add(time.Hour)}
	pairs, err := s.KeptPairs(ctx, store.VerdictQuery{Period: always, Scorer: "polite", Version: "v1"})
	if err != nil || len(pairs) != 1 || pairs[0].ScorerPassed || !pairs[0].LabelPassed || pairs[0].Reason != "curt" {
		t.Errorf("the pairs are %+v, %v", pairs, err)
	}
	for scope, want := range map[trace.Scope]int{{Service: "shop", Agent: trace.NoValue}: 1, {Service: "bank"}: 0} {
		if pairs, err := s.KeptPairs(ctx, store.VerdictQuery{Period: always, Scope: scope, Scorer: "polite", Version: "v1"}); err != nil || len(pairs) != want {
			t.Errorf("the pairs of %s are %+v, %v", scope.Describe(), pairs, err)
		}
	}

	succeed(t, s.WriteVerdicts(ctx, []store.Verdict{{Key: "k", TraceID: id(4), Value: []byte("llama")}}))
	ids, err := s.TraceIDs(ctx, "", "u"+id(3))
	succeed(t, err)
	succeed(t, s.Forget(ctx, ids))
	wantHeld(false, "llama")
	wantHeld(true, "otter", "zebra")

	storetest.Exec(t, dsn, `TRUNCATE TABLE labels`)
	expire()
	wantHeld(false, "otter", "zebra")
}
