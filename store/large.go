package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/semaphore"

	"github.com/tracegrade/tracegrade/internal/wait"
)

// The server bounds what it reads from disk by bytes, but gathers the rows of FINAL into blocks by
// count, and its faster JSON parser takes about ten times a document's size. Small blocks and the other
// parser would slow every query, so they are kept for one that has run out of memory.

const (
	// viewBlockRows is the max_block_size that the view scored_traces sets for itself.
	viewBlockRows = 1024
	frugalTries   = 3
)

// frugalTurn lets this process run one frugal query at a time.
var frugalTurn = semaphore.NewWeighted(1)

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

// attempt is one run of a query.
type attempt struct {
	frugal   bool
	passedOn bool
	endTurn  func()
}

// passOn must be called before a row is used. After that the query cannot run again.
func (a *attempt) passOn() {
	a.passedOn = true
	a.endTurn() // what is done with the row may be another query
}

// orFrugally calls read with some settings. While that runs out of memory, it calls it a few more times
// with frugalSettings too: the queries beside it may have run out as well, and take a moment to let go.
func (s *Store) orFrugally(ctx context.Context, settings clickhouse.Settings, read func(context.Context, *attempt) error) error {
	first, a := ctx, &attempt{endTurn: func() {}}
	if settings != nil {
		first = clickhouse.Context(ctx, clickhouse.WithSettings(settings))
	}
	err := read(first, a)
	for try := 0; try < frugalTries && !a.passedOn && outOfMemory(err); try++ {
		if err := wait.Sleep(ctx, time.Duration(try)*time.Second); err != nil {
			return err
		}
		if err := frugalTurn.Acquire(ctx, 1); err != nil {
			return err
		}
		a = &attempt{frugal: true, endTurn: sync.OnceFunc(func() { frugalTurn.Release(1) })}
		if frugal, settingsErr := s.frugalSettings(ctx); settingsErr == nil {
			maps.Copy(frugal, settings)
			err = read(clickhouse.Context(ctx, clickhouse.WithSettings(frugal)), a)
		}
		a.endTurn()
	}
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
