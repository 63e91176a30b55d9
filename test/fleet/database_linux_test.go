package fleet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tracegrade/tracegrade/store/engine"
)

// database is the test's own connection, which no fault of a link touches.
type database struct {
	t    *testing.T
	dsn  string
	conn clickhouse.Conn
}

func connect(t *testing.T, dataDir string) database {
	db := database{t: t}
	await(t, patience, func() error {
		var ok bool
		if db.dsn, ok = engine.Running(filepath.Join(dataDir, "clickhouse")); !ok {
			return errors.New("no engine runs in " + dataDir)
		}
		return nil
	})
	options, err := clickhouse.ParseDSN(db.dsn)
	must(t, err)
	db.conn, err = clickhouse.Open(options)
	must(t, err)
	t.Cleanup(func() { db.conn.Close() })
	return db
}

// count runs a query that gives one whole number, waiting for an engine that is starting.
func (db database) count(query string) int {
	db.t.Helper()
	var n uint64
	await(db.t, patience, func() error { return db.conn.QueryRow(context.Background(), "SELECT toUInt64(("+query+"))").Scan(&n) })
	return int(n)
}

// expect returns an error unless the query gives want.
func (db database) expect(what string, want int, query string) error {
	db.t.Helper()
	if got := db.count(query); got != want {
		return fmt.Errorf("%s: %d, want %d", what, got, want)
	}
	return nil
}

const (
	countRuleScores  = `SELECT count() FROM tracegrade.trace_scores WHERE scorer = 'tools_ok' AND status = 'ok'`
	countJudgeScores = `SELECT count() FROM tracegrade.trace_scores WHERE scorer = 'helpful'`
	countPending     = `SELECT count() FROM tracegrade.scores FINAL WHERE status = 'pending'`
)

// awaitDrained waits for as long as the backlog shrinks, and so tells work that is stuck from a slow machine.
func (db database) awaitDrained(traces int) {
	db.t.Helper()
	left := func() int {
		// A trace with no rule score yet counts for more than the two picks that it may still bring.
		return 3*max(0, traces-db.count(countRuleScores)) + db.count(countPending)
	}
	for least := left(); least > 0; {
		db.t.Logf("%s a backlog of %d", time.Now().Format(time.TimeOnly), least)
		time.Sleep(3 * time.Second)
		await(db.t, patience, func() error {
			now := left()
			if now >= least {
				return fmt.Errorf("the backlog is stuck at %d", now)
			}
			least = now
			return nil
		})
	}
	db.awaitScored(traces, patience)
}

// awaitScored waits until n traces have their rule's score and no decision lacks its result.
func (db database) awaitScored(n int, limit time.Duration) {
	db.t.Helper()
	await(db.t, limit, func() error { return db.checkScored(n) })
}

func (db database) checkScored(n int) error {
	return errors.Join(
		db.expect("rule scores", n, countRuleScores),
		db.expect("traces with the rule's score as a field", n, `SELECT count() FROM tracegrade.scored_traces WHERE scores['tools_ok'] IS NOT NULL`),
		db.expect("decisions with no result", 0, countPending))
}
