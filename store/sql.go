package store

import (
	"context"
	"fmt"
	"reflect"
)

// heldBytes is how much of an answer is kept back, so that the query can still be run again.
const heldBytes = 4 << 20

// ReadOnly runs a user's query, which can neither write nor change that setting. It calls row
// with the column names and each row's values, where NULL is nil.
func (s *Store) ReadOnly(ctx context.Context, query string, row func(columns []string, values []any) error) error {
	settings := s.server.hurry()
	settings["readonly"] = 1
	return s.orFrugally(ctx, settings, func(ctx context.Context, a *attempt) (err error) {
		query := query
		if a.frugal {
			if query, err = s.withoutViewSettings(ctx, query); err != nil {
				return err
			}
		}
		var names []string
		var held [][]any
		passOn := func() error {
			for a.passOn(); len(held) > 0; held = held[1:] {
				if err := row(names, held[0]); err != nil {
					return err
				}
			}
			return nil
		}
		size := 0
		err = s.anyRows(ctx, query, func(columns []string, values []any) error {
			if names, held = columns, append(held, values); size > heldBytes {
				return passOn()
			}
			size += len(fmt.Sprint(values...))
			return nil
		})
		if err != nil {
			return err
		}
		return passOn()
	})
}

// anyRows reads a query whose columns are not known beforehand.
func (s *Store) anyRows(ctx context.Context, query string, row func(columns []string, values []any) error) error {
	rows, err := s.conn.Query(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, types := rows.Columns(), rows.ColumnTypes()
	for rows.Next() {
		values := make([]any, len(types))
		for i, t := range types {
			values[i] = new(any)
			if t.ScanType() != nil { // a bare NULL has no type
				values[i] = reflect.New(t.ScanType()).Interface()
			}
		}
		if err := rows.Scan(values...); err != nil {
			return err
		}
		for i, pointer := range values {
			v := reflect.ValueOf(pointer).Elem()
			if v.Kind() == reflect.Pointer && v.IsNil() {
				values[i] = nil
			} else {
				values[i] = reflect.Indirect(v).Interface()
			}
		}
		if err := row(columns, values); err != nil {
			return err
		}
	}
	return rows.Err()
}
