package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"testing/fstest"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/pressly/goose/v3"
)

// Every statement of a migration can be run twice, since a crash may fall between two of them.
//
//go:embed migrations/*.sql
var migrations embed.FS

var tableEngine = regexp.MustCompile(`ENGINE = (\w*MergeTree)`)

// Migrated reports whether the database is known to have the current schema.
func (s *Store) Migrated(ctx context.Context) bool {
	files, _ := fs.ReadDir(migrations, "migrations")
	var applied uint64
	err := s.row(ctx, `SELECT uniqExact(version_id) FROM goose_db_version WHERE version_id > 0`, nil, &applied)
	return err == nil && int(applied) == len(files)
}

// Migrate brings the database to the current schema. Processes that start together must take turns.
func (s *Store) Migrate(ctx context.Context) error {
	if err := s.migrate(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func (s *Store) migrate(ctx context.Context) error {
	// goose would make this table itself, but never replicated, and not safely across a crash.
	for _, statement := range []string{
		`CREATE TABLE IF NOT EXISTS goose_db_version
			(version_id Int64, is_applied UInt8, date Date DEFAULT now(), tstamp DateTime DEFAULT now())
			ENGINE = MergeTree ORDER BY version_id`,
		`INSERT INTO goose_db_version (version_id, is_applied) SELECT 0, 1 WHERE (SELECT count() FROM goose_db_version) = 0`,
	} {
		if err := s.exec(ctx, s.withEngines(statement), nil); err != nil {
			return err
		}
	}

	entries, err := fs.ReadDir(migrations, "migrations")
	if err != nil {
		return err
	}
	files := fstest.MapFS{}
	for _, entry := range entries {
		text, err := migrations.ReadFile("migrations/" + entry.Name())
		if err != nil {
			return err
		}
		files[entry.Name()] = &fstest.MapFile{Data: []byte(s.withEngines(string(text)))}
	}

	options := *s.options
	options.MaxOpenConns, options.MaxIdleConns, options.ConnMaxLifetime = 0, 0, 0 // database/sql has its own pool
	db := clickhouse.OpenDB(&options)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectClickHouse, db, files)
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("its schema is version %d and this tracegrade knows only up to %d: upgrade tracegrade", stored, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// withEngines makes tables replicate their data in a Replicated database, which by itself replicates
// only their definitions.
func (s *Store) withEngines(ddl string) string {
	if s.server.engine != "Replicated" {
		return ddl
	}
	return tableEngine.ReplaceAllString(ddl, "ENGINE = Replicated$1")
}
