package store

import (
	"context"
	"reflect"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// ReadOnly runs a user's query, which can neither write nor change that setting. It calls row
// with the column names and each row's values, where NULL is nil.
func (s *Store) ReadOnly(ctx context.Context, query string, row func(columns []string, values []any) error) error {
	rows, err := s.conn.Query(clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"readonly": 1})), query)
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
