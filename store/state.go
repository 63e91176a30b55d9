package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// State reads the value that SetState stored under key. It leaves value alone if there is none.
func (s *Store) State(ctx context.Context, key string, value any) error {
	const query = `SELECT value FROM state FINAL WHERE key = {key:String}`
	return s.each(ctx, query, params{"key": key}, func(rows driver.Rows) error {
		var text []byte
		if err := rows.Scan(&text); err != nil {
			return err
		}
		return json.Unmarshal(text, value)
	})
}

// SetState durably stores a small value, such as a cursor, under each of keys.
func (s *Store) SetState(ctx context.Context, key string, value any, moreKeys ...string) error {
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode state %s: %w", key, err)
	}
	return insert(ctx, s, "state (key, value)", append(moreKeys, key), func(key string) []any { return []any{key, text} })
}

// States returns the values whose keys start with prefix, by key.
func States[T any](ctx context.Context, s *Store, prefix string) (map[string]T, error) {
	values := map[string]T{}
	const query = `SELECT key, value FROM state FINAL WHERE startsWith(key, {prefix:String})`
	err := s.each(ctx, query, params{"prefix": prefix}, func(rows driver.Rows) error {
		var key string
		var text []byte
		if err := rows.Scan(&key, &text); err != nil {
			return err
		}
		var value T
		err := json.Unmarshal(text, &value)
		values[key] = value
		return err
	})
	return values, err
}
