// Package store keeps everything in ClickHouse, and holds every line of SQL.
package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

const (
	insertTimeout   = Lateness - 5*time.Second
	defaultDatabase = "tracegrade"
)

// ErrNotFound means that nothing is stored under the id.
var ErrNotFound = errors.New("not found")

// Store is a connection pool to one database. It is safe for concurrent use.
type Store struct {
	// OnScores is called after results were written, or any scores were hidden. Set it before the first write.
	OnScores func()
	// ReadBytes is how much of traces' JSON one reader holds at a time. Set it before the first read.
	ReadBytes int

	conn    driver.Conn
	options *clickhouse.Options
	server  serverFacts
	rates   stepCache[RateSum]
	runs    stepCache[RunSums]
	recent  recentTraces
	deleted *deletedSet
}

// Open connects to the DSN's database, "tracegrade" if it names none, and creates it if it is missing.
func Open(ctx context.Context, dsn string) (*Store, error) {
	options, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	if options.Auth.Database == "" {
		options.Auth.Database = defaultDatabase
	}
	server, err := inspect(ctx, *options)
	if err != nil {
		return nil, fmt.Errorf("connect to ClickHouse at %s: %w", options.Addr[0], err)
	}
	settings := server.settings()
	maps.Copy(settings, options.Settings)
	options.Settings = settings

	conn, err := clickhouse.Open(options)
	if err != nil {
		return nil, fmt.Errorf("connect to ClickHouse: %w", err)
	}
	s := &Store{OnScores: func() {}, ReadBytes: 64 << 20, conn: conn, options: options, server: server, deleted: newDeletedSet()}
	s.rates.changesQuery, s.rates.read, s.rates.mayHide = scoreChanges, s.readAllRateSums, sharesArrivals
	s.runs.changesQuery, s.runs.read = traceChanges, s.readRunSums
	return s, nil
}

// parseDSN reads a DSN and sizes its pool. Its errors never repeat the DSN, which holds a password.
func parseDSN(dsn string) (*clickhouse.Options, error) {
	options, err := clickhouse.ParseDSN(dsn)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("the ClickHouse DSN is not like clickhouse://user:password@host:9000/database: %w", err)
	}
	if options.MaxOpenConns == 0 {
		options.MaxOpenConns, options.MaxIdleConns = 32, 12
	}
	options.FreeBufOnConnRelease = true // or every pooled connection keeps the largest batch it has written
	if options.DialTimeout == 0 {
		options.DialTimeout = 5 * time.Second
	}
	return options, nil
}

// Close ends the pool's connections.
func (s *Store) Close() error { return s.conn.Close() }

// Now reads the store's clock, which every process shares. It also shows that the store answers.
func (s *Store) Now(ctx context.Context) (now time.Time, err error) {
	err = s.row(ctx, `SELECT now64(6, 'UTC')`, nil, &now)
	return now, err
}
