package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// The server bounds what it reads from disk by bytes, but gathers the rows of FINAL into blocks by
// count, and its faster JSON parser takes about ten times a document's size. Small blocks and the other
// parser would slow every query, so they are kept for one that has run out of memory.

// viewBlockRows is the max_block_size that the view scored_traces sets for itself.
const viewBlockRows = 1024

func outOfMemory(err error) bool {
	const memoryLimitExceeded = 241
	e, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && e.Code == memoryLimitExceeded
}

// frugalSettings make blocks so short that one would be within half of ReadBytes if it held the largest traces.
func (s *Store) frugalSettings(ctx context.Context) (clickhouse.Settings, error) {
	var largest []uint64
	err := s.conn.QueryRow(ctx, `SELECT groupArray(size) FROM (SELECT length(body) AS size FROM traces ORDER BY size DESC LIMIT {rows:UInt32})`,
		params{"rows": viewBlockRows}.args()...).Scan(&largest)
	rows, _ := fitting(largest, s.ReadBytes/2, func(size uint64) int { return int(size) })
	if rows == len(largest) {
		rows = viewBlockRows
	}
	return clickhouse.Settings{"max_block_size": rows, "max_threads": 1, "allow_simdjson": 0}, err
}

// orFrugally calls read again, with frugalSettings on top of its own, if it runs out of memory before it
// has passed a row on.
func (s *Store) orFrugally(ctx context.Context, settings clickhouse.Settings, read func(ctx context.Context, again bool) (passedOn bool, err error)) error {
	first := ctx
	if settings != nil {
		first = clickhouse.Context(ctx, clickhouse.WithSettings(settings))
	}
	passedOn, err := read(first, false)
	if passedOn || !outOfMemory(err) {
		return err
	}
	frugal, settingsErr := s.frugalSettings(ctx)
	if settingsErr != nil {
		return err
	}
	maps.Copy(frugal, settings)
	_, err = read(clickhouse.Context(ctx, clickhouse.WithSettings(frugal)), true)
	return err
}

var (
	viewSettings = regexp.MustCompile(`\sSETTINGS .*$`)
	queryEnd     = regexp.MustCompile(`;\s*(--.*\s*)*$`)
)

// withoutViewSettings returns a query in which scored_traces obeys the query's settings. A view's own would win.
func (s *Store) withoutViewSettings(ctx context.Context, query string) (string, error) {
	var view string
	err := s.row(ctx, `SELECT as_select FROM system.tables WHERE database = currentDatabase() AND name = 'scored_traces'`, nil, &view)
	return fmt.Sprintf("WITH scored_traces AS (%s) SELECT * FROM (\n%s\n)", viewSettings.ReplaceAllString(view, ""), queryEnd.ReplaceAllString(query, "")), err
}
