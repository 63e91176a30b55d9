package store_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// Deletion finds rows by a String column named trace_id. A table that names traces in another way
// needs code of its own, and then a line here.
func TestDeletionReachesEveryColumnThatNamesATrace(t *testing.T) {
	handled := []string{"dataset_entries folded Array(String)"}
	for _, column := range storetest.SQL(t, storetest.New(t), `
		SELECT table, name, type FROM system.columns
		WHERE database = currentDatabase() AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View')
			AND (name ILIKE '%trace%' OR name IN ('folded', 'examples', 'members') AND type LIKE 'Array%' OR endsWith(name, '_ids')) AND type LIKE '%String%'`) {
		if !strings.HasSuffix(column, " trace_id String") && !slices.Contains(handled, column) {
			t.Errorf("deletion does not reach %s", column)
		}
	}
}

func TestDeletionEmptiesEveryTableWithATraceID(t *testing.T) {
	t.Parallel()
	dsn := storetest.DSN(t)
	s, gone, kept := storetest.Open(t, dsn), storetest.SeedID(1), storetest.SeedID(2)
	tables := storetest.SQL(t, s, `SELECT table FROM system.columns WHERE database = currentDatabase() AND name = 'trace_id'
		AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View')`)
	fill := func() {
		for _, table := range tables {
			storetest.Exec(t, dsn, `INSERT INTO `+table+` (trace_id) VALUES ('`+gone+`'), ('`+kept+`')`)
		}
	}
	check := func(when string) {
		if holding := storetest.TablesHolding(t, s, gone); len(holding) > 0 {
			t.Errorf("%s, the id is still in %v", when, holding)
		}
		if holding := storetest.TablesHolding(t, s, kept); len(holding) != len(tables) {
			t.Errorf("%s, another trace is only in %v of %v", when, holding, tables)
		}
	}
	fill()
	succeed(t, s.Forget(t.Context(), []string{gone}))
	succeed(t, s.ForgetCases(t.Context(), []string{gone}))
	check("after a deletion")

	fill() // as slow inserts of another process would
	marks, _, err := s.MarksAfter(t.Context(), time.Time{})
	succeed(t, err)
	inCases, err := s.EraseMarked(t.Context(), marks)
	succeed(t, err)
	succeed(t, s.ForgetCases(t.Context(), inCases))
	check("after the sweep")
}

func TestNoProcessWritesWhatAnotherDeleted(t *testing.T) {
	t.Parallel()
	dsn := storetest.DSN(t)
	deleter, writer := storetest.Open(t, dsn), storetest.Open(t, dsn)
	turn := func(n int, score trace.Score) trace.Scored {
		score.Version, score.Probability = "v1", 1
		return trace.Scored{Trace: &trace.Trace{TraceID: storetest.SeedID(n), SessionID: "s", Start: time.Now()}, Scores: []trace.Score{score}}
	}
	storetest.Put(t, writer, turn(1, trace.Score{Scorer: "a", Status: trace.Pending}), turn(2, trace.Score{Scorer: "b", Status: trace.Pending, Level: trace.LevelSession}))
	succeed(t, deleter.Forget(t.Context(), []string{storetest.SeedID(1)}))

	storetest.Put(t, writer,
		turn(1, trace.Score{Scorer: "a", Status: trace.Errored, Reason: "zebra"}),
		turn(2, trace.Score{Scorer: "b", Status: trace.Errored, Reason: "turn 1 says zebra", Level: trace.LevelSession}),
		turn(2, trace.Score{Scorer: "a", Status: trace.Errored, Reason: "horse"}))
	succeed(t, writer.WriteVerdicts(t.Context(), []store.Verdict{{Key: "k", TraceID: storetest.SeedID(2), Value: []byte("zebra")}}))
	if holding := storetest.TablesHolding(t, deleter, "zebra"); len(holding) > 0 {
		t.Errorf("the text came back to %v", holding)
	}
	if holding := storetest.TablesHolding(t, deleter, "horse"); len(holding) != 1 {
		t.Errorf("the other turn's own score is in %v", holding)
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
