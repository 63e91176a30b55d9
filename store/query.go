package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"unicode"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tracegrade/tracegrade/internal/wait"
)

// params are the values of a query's {name:Type} placeholders, which the server binds.
// Give a time the type DateTime64(6), and a list of times Array(DateTime64(6)).
type params map[string]any

func (p params) args() []any {
	args := make([]any, 0, len(p))
	for name, value := range p {
		switch v := value.(type) {
		case time.Time:
			value = epoch(v)
		case []time.Time:
			times := make([]string, len(v))
			for i, t := range v {
				times[i] = "'" + epoch(t) + "'"
			}
			value = "[" + strings.Join(times, ",") + "]"
		}
		args = append(args, clickhouse.Named(name, value))
	}
	return args
}

// epoch keeps microseconds, which the driver drops inside lists. The zero time becomes 1970.
func epoch(t time.Time) string {
	micros := max(t.UnixMicro(), 0)
	return fmt.Sprintf("%010d.%06d", micros/1e6, micros%1e6)
}

func (s *Store) exec(ctx context.Context, query string, p params) error {
	return untilQuorumIsFree(ctx, func() error { return s.conn.Exec(ctx, query, p.args()...) })
}

// untilQuorumIsFree repeats a write that a replicated table refuses because an earlier write to it, from
// any process, has not reached its quorum yet. Sequential consistency allows only one at a time.
func untilQuorumIsFree(ctx context.Context, write func() error) error {
	const unsatisfiedQuorumForPreviousWrite = 286
	for began := time.Now(); ; {
		err := write()
		e, ok := errors.AsType[*clickhouse.Exception](err)
		if !ok || e.Code != unsatisfiedQuorumForPreviousWrite || time.Since(began) > insertTimeout {
			return err
		}
		if wait.Sleep(ctx, 10*time.Millisecond+rand.N(100*time.Millisecond)) != nil {
			return err
		}
	}
}

// row scans a query's first row, and returns sql.ErrNoRows if it has none.
func (s *Store) row(ctx context.Context, query string, p params, dest ...any) error {
	return s.orFrugally(ctx, nil, func(ctx context.Context, _ *attempt) error {
		return s.conn.QueryRow(ctx, query, p.args()...).Scan(dest...)
	})
}

// each calls scan for every row of a query.
func (s *Store) each(ctx context.Context, query string, p params, scan func(driver.Rows) error) error {
	return s.orFrugally(ctx, nil, func(ctx context.Context, a *attempt) error {
		rows, err := s.conn.Query(ctx, query, p.args()...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			a.passOn()
			if err := scan(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// collect returns a query's rows. fields says where in a T each column goes.
func collect[T any](ctx context.Context, s *Store, query string, p params, fields func(*T) []any) ([]T, error) {
	var all []T
	err := s.each(ctx, query, p, func(rows driver.Rows) error {
		var item T
		all = append(all, item)
		return rows.Scan(fields(&all[len(all)-1])...)
	})
	return all, err
}

// insert writes items to "table (columns)" in one durable insert. values gives an item's columns.
// Rows whose trace_id is that of a deleted trace are left out.
func insert[T any](ctx context.Context, s *Store, into string, items []T, values func(T) []any) error {
	if len(items) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	defer s.deleted.beginWrite()()
	names := strings.FieldsFunc(into, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("(,)", r) })
	table, columns := names[0], names[1:]
	err := untilQuorumIsFree(ctx, func() error {
		isDeleted, err := s.deletedRows(ctx, table, columns)
		if err != nil {
			return err
		}
		batch, err := s.conn.PrepareBatch(ctx, "INSERT INTO "+into)
		if err != nil {
			return err
		}
		defer batch.Close()
		unsent := 0
		for _, item := range items {
			row := values(item)
			if isDeleted(row) {
				continue
			}
			if err := batch.Append(row...); err != nil {
				return err
			}
			if unsent += blobSize(row); unsent > blockBytes {
				if err := batch.Flush(); err != nil {
					return err
				}
				unsent = 0
			}
		}
		return batch.Send()
	})
	if err != nil {
		return fmt.Errorf("write %s: %w", table, err)
	}
	return nil
}

// blockBytes is how much is sent at a time, so that the driver reuses a small buffer and does not grow
// a large one. The server joins the blocks into one part.
const blockBytes = 1 << 20

func blobSize(row []any) (size int) {
	for _, value := range row {
		if blob, ok := value.([]byte); ok {
			size += len(blob)
		}
	}
	return size
}
