package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// quickCheckBytes is how much is read and held to its checksums at every start, the smallest tables
// first. Damage to the rest fails the query that meets it.
const quickCheckBytes = 256 << 20

// Damage is the error for a folder that has lost some of its data.
type Damage struct {
	DataDir string
	Found   []string
	// PastRepair means that the engine cannot open some of the tables at all.
	PastRepair bool
}

func (d *Damage) Error() string {
	const shown = 5
	text := "the data folder is damaged, or was not copied whole:\n  " + strings.Join(d.Found[:min(len(d.Found), shown)], "\n  ")
	if len(d.Found) > shown {
		text += fmt.Sprintf("\n  and %d more", len(d.Found)-shown)
	}
	text += "\nRestore it from a backup, or copy it again while its service is stopped. "
	if d.PastRepair {
		return text + "It cannot be repaired: to start with no data, move it away."
	}
	return text + "To go on without what was lost, run: tracegrade engine repair --data-dir " + d.DataDir
}

func (f folder) damage(found []string, pastRepair bool) error {
	if len(found) == 0 {
		return nil
	}
	return &Damage{DataDir: filepath.Dir(string(f)), Found: found, PastRepair: pastRepair}
}

// bootIfWhole checks the files before the engine can change them, and their contents once it runs.
func (e *Engine) bootIfWhole(ctx context.Context, opts Options) (*process, error) {
	found, err := e.folder.checkFiles()
	if err != nil || len(found) > 0 {
		return nil, errors.Join(err, e.folder.damage(found, len(e.folder.lostTables()) > 0))
	}
	return e.bootAndCheck(ctx, opts, func(parts []damagedPart, _ clickhouse.Conn) error {
		return e.folder.damage(describe(parts), false)
	})
}

// Repair deletes the damaged parts of a folder and accepts the loss of missing ones. It returns what
// was given up.
func Repair(ctx context.Context, opts Options) (lost []string, err error) {
	opts.CheckAll = true
	e, err := open(ctx, opts, func(e *Engine, ctx context.Context, opts Options) (*process, error) {
		if lost, err = e.folder.checkFiles(); err != nil {
			return nil, err
		}
		return e.bootAndCheck(ctx, opts, func(parts []damagedPart, conn clickhouse.Conn) error {
			lost = append(lost, describe(parts)...)
			return drop(ctx, conn, parts)
		})
	})
	if err != nil {
		return nil, err
	}
	return lost, e.Close()
}

// bootAndCheck gives handle the parts that are damaged, and stops the engine again if it returns an error.
func (e *Engine) bootAndCheck(ctx context.Context, opts Options, handle func([]damagedPart, clickhouse.Conn) error) (*process, error) {
	if lost := e.folder.lostTables(); len(lost) > 0 {
		return nil, e.folder.damage(lost, true)
	}
	if e.folder.has(dataDir) { // from here on the files change
		if err := e.folder.saveFileList(whileRunning); err != nil && !errors.Is(err, syscall.ENOSPC) {
			return nil, err
		}
	}
	p, err := e.boot(ctx, opts)
	if err != nil {
		return nil, err
	}
	conn, err := connect(e.dsn)
	if err == nil {
		defer conn.Close()
		budget := uint64(quickCheckBytes)
		if opts.CheckAll {
			budget = math.MaxUint64
		}
		var parts []damagedPart
		if parts, err = damagedParts(ctx, conn, budget); err == nil {
			err = handle(parts, conn)
		} else if cause, ok := errors.AsType[*clickhouse.Exception](err); ok {
			err = e.folder.damage([]string{firstLine(cause.Message)}, true)
		}
	}
	if err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

// damagedPart is some of a table's rows.
type damagedPart struct {
	Database string `ch:"database"`
	Table    string `ch:"table"`
	Name     string `ch:"name"`
	detached bool
}

func (p damagedPart) table() string { return fmt.Sprintf("%q.%q", p.Database, p.Table) }

func describe(parts []damagedPart) (lines []string) {
	for _, p := range parts {
		lines = append(lines, fmt.Sprintf("%s: the rows in part %s cannot be read", p.Table, p.Name))
	}
	return lines
}

// damagedParts returns those that the engine set aside as it started, unless a merged part holds their
// rows, and those within the budget that fail their checksums.
func damagedParts(ctx context.Context, conn clickhouse.Conn, budget uint64) (damaged []damagedPart, err error) {
	var tables []damagedPart
	err = errors.Join(
		conn.Select(ctx, &damaged, `
			SELECT database, table, name FROM system.detached_parts WHERE startsWith(reason, 'broken') AND (database, table, name) NOT IN (
				SELECT database, table, d.name FROM system.detached_parts AS d JOIN system.parts AS p USING (database, table, partition_id)
				WHERE p.active AND p.min_block_number <= d.min_block_number AND p.max_block_number >= d.max_block_number)`),
		conn.Select(ctx, &tables, `
			SELECT database, table FROM (
				SELECT database, table, sum(sum(bytes_on_disk)) OVER (ORDER BY sum(bytes_on_disk)) AS bytes FROM system.parts WHERE active GROUP BY database, table)
			WHERE bytes <= ?`, budget))
	if err != nil {
		return nil, err
	}
	for i := range damaged {
		damaged[i].detached = true
	}
	for _, t := range tables {
		var checked []struct {
			Name    string `ch:"part_path"`
			Passed  uint8  `ch:"is_passed"`
			Message string `ch:"message"`
		}
		if err := conn.Select(ctx, &checked, `CHECK TABLE `+t.table()+` SETTINGS check_query_single_value_result = 0`); err != nil && !wasDropped(err) {
			return nil, err
		}
		for _, part := range checked {
			if t.Name = part.Name; part.Passed == 0 {
				damaged = append(damaged, t)
			}
		}
	}
	return damaged, nil
}

// wasDropped reports whether a table that was just listed is gone. The engine takes clients while it is
// being checked, and a table that one of them drops is not damaged.
func wasDropped(err error) bool {
	const unknownTable, unknownDatabase, tableIsDropped = 60, 81, 218
	e, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && (e.Code == unknownTable || e.Code == unknownDatabase || e.Code == tableIsDropped)
}

func drop(ctx context.Context, conn clickhouse.Conn, parts []damagedPart) error {
	for _, p := range parts {
		statement := `ALTER TABLE ` + p.table() + ` DROP PART ?`
		if p.detached {
			statement = `ALTER TABLE ` + p.table() + ` DROP DETACHED PART ? SETTINGS allow_drop_detached = 1`
		}
		if err := conn.Exec(ctx, statement, p.Name); err != nil {
			return fmt.Errorf("drop part %s of %s: %w", p.Name, p.Table, err)
		}
	}
	return nil
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.400s", line)
}
