package store_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestOnlyLargeReplacedRevisionsAreEmptied(t *testing.T) {
	t.Parallel()
	dsn := storetest.DSN(t)
	s, noon := storetest.Open(t, dsn), time.Now().Truncate(24*time.Hour).Add(-12*time.Hour)
	storetest.Exec(t, dsn, `ALTER TABLE traces MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 0`)
	revision := func(name string, number, second, kB int, scores ...trace.Score) trace.Scored {
		text := fmt.Sprint(name, number) + strings.Repeat(" ", 1000*kB)
		return trace.Scored{Trace: &trace.Trace{TraceID: name, Revision: number, Arrived: noon.Add(time.Duration(second) * time.Second), Input: text}, Scores: scores}
	}
	ofSession := verdict("resolved", 1)
	ofSession.Level = trace.LevelSession

	// Each call makes a part.
	storetest.Put(t, s, revision("a", 1, 1, 300), revision("judged", 1, 1, 300, ofSession), revision("small", 1, 1, 1))
	storetest.Put(t, s, revision("a", 2, 2, 400), revision("b", 1, 2, 400))
	storetest.Put(t, s, revision("a", 3, 3, 500), revision("b", 2, 3, 500), revision("judged", 2, 3, 300), revision("small", 2, 3, 1))
	storetest.Put(t, s, revision("b", 3, 4, 600)) // b's second revision goes, and a's third, which came with it, stays
	storetest.Put(t, s, revision("minor", 1, 5, 300), revision("major", 1, 5, 3000))
	storetest.Put(t, s, revision("minor", 2, 6, 300))
	for range 2 {
		succeed(t, s.Reclaim(t.Context()))
		wantRows(t, s, `SELECT trace_id, revision FROM traces WHERE revision > 0 AND body = '' AND input = '' ORDER BY ALL`, "a 1", "a 2", "b 1", "b 2")
	}
	if latest, err := s.Trace(t.Context(), "a"); err != nil || !strings.HasPrefix(latest.Trace.Input, "a3") {
		t.Errorf("the latest revision is lost: %v", err)
	}
	emptied := []trace.Ref{revision("a", 1, 1, 0).Trace.Ref()}
	succeed(t, s.EachTrace(t.Context(), emptied, func(*trace.Trace) { t.Error("an emptied revision was read") }))
}

func TestAFailedReclaimHoldsUpNoDeletion(t *testing.T) {
	t.Parallel()
	dsn := storetest.DSN(t)
	s := storetest.Open(t, dsn)
	// Emptying a body now fails, as it would for want of memory.
	storetest.Exec(t, dsn, `ALTER TABLE traces ADD COLUMN guard UInt8 MATERIALIZED throwIf(revision > 0 AND body = '')`)
	for number := 1; number <= 2; number++ {
		grown := &trace.Trace{TraceID: "grown", Revision: number, Arrived: time.Now(), Input: strings.Repeat(" ", 300_000)}
		storetest.Put(t, s, trace.Scored{Trace: grown}, trace.Scored{Trace: &trace.Trace{TraceID: fmt.Sprint("other", number), Revision: 1, Arrived: grown.Arrived}})
	}
	if s.Reclaim(t.Context()) == nil {
		t.Fatal("the rewrite did not fail")
	}
	succeed(t, s.Forget(t.Context(), []string{"other1"}))
	wantRows(t, s, `SELECT DISTINCT trace_id FROM traces ORDER BY ALL`, "grown", "other2")
}
