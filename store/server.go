package store

import (
	"context"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// serverFacts are what decides the settings of a connection.
type serverFacts struct {
	engine     string   // of the database
	changeable []string // the settings that the server knows and lets this user change
}

// inspect asks with none of our settings, and creates the database if it is missing. It asks before it
// creates, so that a user without the right to create databases can use one made for it.
func inspect(ctx context.Context, options clickhouse.Options) (facts serverFacts, err error) {
	name := params{"name": options.Auth.Database}
	options.Auth.Database = ""
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return facts, err
	}
	server := &Store{conn: conn}
	defer server.Close()

	const ask = `SELECT (SELECT max(engine) FROM system.databases WHERE name = {name:String}),
		(SELECT groupArray(name) FROM system.settings WHERE NOT readonly)`
	if err := server.row(ctx, ask, name, &facts.engine, &facts.changeable); err != nil || facts.engine != "" {
		return facts, err
	}
	if err := server.exec(ctx, `CREATE DATABASE IF NOT EXISTS {name:Identifier}`, name); err != nil {
		return facts, err
	}
	return facts, server.row(ctx, ask, name, &facts.engine, &facts.changeable)
}

// settings leaves out those that the server is too old for, and those that the user may not change.
func (f serverFacts) settings() clickhouse.Settings {
	wanted := clickhouse.Settings{
		"async_insert":                0, // writes are batched here, and must be durable when they return
		"min_insert_block_size_bytes": 64 << 20,
		"optimize_on_insert":          0,
		"send_profile_events":         0, // nothing reads them, and they outweigh a small query's answer
		// A new part is too small to gain from a skip index, whose files would each cost an fsync. Merges build them.
		"materialize_skip_indexes_on_insert": 0,
		"max_block_size":                     4096, // FINAL holds a block for each day that it reads, and bounds it only by rows

		// A block that equals an earlier one is no retry: a cursor may return to an old value, and a trace
		// may be sent again after it has expired. From 26.2 on, the later two override the first.
		"insert_deduplicate":        0,
		"deduplicate_insert":        "disable",
		"deduplicate_insert_select": "disable",

		"optimize_move_to_prewhere_if_final":          1,
		"do_not_merge_across_partitions_select_final": 1,
	}
	// Every stage reads what the one before has just written, perhaps through another replica.
	switch f.engine {
	case "Replicated":
		wanted["insert_quorum"], wanted["insert_quorum_parallel"] = "auto", 0 // see untilQuorumIsFree
		wanted["select_sequential_consistency"] = 1
	case "Shared":
		wanted["select_sequential_consistency"] = 1
	}
	settings := clickhouse.Settings{}
	for name, value := range wanted {
		if slices.Contains(f.changeable, name) {
			settings[name] = value
		}
	}
	return settings
}

// hurry returns the settings of a query that a person waits for. The server gives a query one thread for each
// free gigabyte, and so only one under the embedded engine's usual cap. That suits the stages' small queries.
func (f serverFacts) hurry() clickhouse.Settings {
	const name = "max_threads_min_free_memory_per_thread"
	if !slices.Contains(f.changeable, name) {
		return clickhouse.Settings{}
	}
	return clickhouse.Settings{name: 256 << 20}
}

// Hurry returns a context whose queries use more cores, at some cost in CPU time.
func (s *Store) Hurry(ctx context.Context) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(s.server.hurry()))
}
