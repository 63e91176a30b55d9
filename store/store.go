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
	conn       driver.Conn
	options    *clickhouse.Options
	replicated bool
	rates      rateCache
	deleted    *deletedSet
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
	engine, err := ensureDatabase(ctx, *options)
	if err != nil {
		return nil, fmt.Errorf("connect to ClickHouse at %s: %w", options.Addr[0], err)
	}

	settings := clickhouse.Settings{
		"async_insert":                0, // writes are batched here, and must be durable when they return
		"insert_deduplicate":          0, // they are idempotent by key; this would drop a trace sent again after deletion
		"min_insert_block_size_bytes": 64 << 20,
		"optimize_on_insert":          0,
		"max_block_size":              4096, // FINAL holds a block for each day that it reads, and bounds it only by rows

		"optimize_move_to_prewhere_if_final":          1,
		"do_not_merge_across_partitions_select_final": 1,
	}
	// Every stage reads what the one before has just written, perhaps through another replica.
	switch engine {
	case "Replicated":
		settings["insert_quorum"], settings["insert_quorum_parallel"] = "auto", 0
		settings["select_sequential_consistency"] = 1
	case "Shared":
		settings["select_sequential_consistency"] = 1
	}
	maps.Copy(settings, options.Settings)
	options.Settings = settings

	conn, err := clickhouse.Open(options)
	if err != nil {
		return nil, fmt.Errorf("connect to ClickHouse: %w", err)
	}
	return &Store{conn: conn, options: options, replicated: engine == "Replicated", deleted: newDeletedSet()}, nil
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

// ensureDatabase returns the database's engine. It asks before it creates, so that a user without
// the right to create databases can use one made for it.
func ensureDatabase(ctx context.Context, options clickhouse.Options) (string, error) {
	name := params{"name": options.Auth.Database}
	options.Auth.Database = ""
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return "", err
	}
	server := &Store{conn: conn}
	defer server.Close()

	var engine string
	const ask = `SELECT max(engine) FROM system.databases WHERE name = {name:String}`
	if err := server.row(ctx, ask, name, &engine); err != nil || engine != "" {
		return engine, err
	}
	if err := server.exec(ctx, `CREATE DATABASE IF NOT EXISTS {name:Identifier}`, name); err != nil {
		return "", err
	}
	return engine, server.row(ctx, ask, name, &engine)
}

// Close ends the pool's connections.
func (s *Store) Close() error { return s.conn.Close() }

// Now reads the store's clock, which every process shares. It also shows that the store answers.
func (s *Store) Now(ctx context.Context) (now time.Time, err error) {
	err = s.row(ctx, `SELECT now64(6, 'UTC')`, nil, &now)
	return now, err
}
