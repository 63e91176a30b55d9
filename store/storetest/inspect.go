package storetest

import (
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/tracegrade/tracegrade/store"
)

// TablesHolding returns the tables in which any column of any row has a plain word or id, in any letter case.
func TablesHolding(tb testing.TB, s *store.Store, text string) (tables []string) {
	tb.Helper()
	for _, table := range SQL(tb, s, `SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View'`) {
		if len(SQL(tb, s, `SELECT 1 FROM `+table+` WHERE toString(tuple(*)) ILIKE '%`+text+`%' LIMIT 1`)) > 0 {
			tables = append(tables, table)
		}
	}
	return tables
}

// Exec runs statements on a connection of their own, past the store and its checks.
func Exec(tb testing.TB, dsn string, statements ...string) {
	tb.Helper()
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		tb.Fatal(err)
	}
	db := clickhouse.OpenDB(options)
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(tb.Context(), statement); err != nil {
			tb.Fatalf("%s: %v", statement, err)
		}
	}
}
