package store

import (
	"context"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/trace"
)

const minIDPrefix = 6

// ResolveID returns the id that a request means by a whole id, or by the start of a stored trace's.
// Only a whole id can name a trace that has expired or is yet to come.
func (s *Store) ResolveID(ctx context.Context, given string) (string, error) {
	id := trace.CanonicalID(given)
	if trace.IsID(id) {
		return id, nil
	}
	if len(id) >= minIDPrefix {
		switch ids, err := s.idsStarting(ctx, id); {
		case err != nil:
			return "", err
		case len(ids) > 1:
			return "", request.Invalidf("several traces start with %s: give more of the id", id)
		case len(ids) == 1:
			return ids[0], nil
		}
	}
	return "", request.NotFoundf("no trace %.80q: give the 32 hexadecimal digits of its id, or the first %d or more", given, minIDPrefix)
}

// idsStarting returns up to two ids that start with a prefix: enough to tell whether it names one trace.
func (s *Store) idsStarting(ctx context.Context, prefix string) ([]string, error) {
	return collect(ctx, s, `SELECT DISTINCT trace_id FROM revisions WHERE startsWith(trace_id, {prefix:String}) AND revision > 0 LIMIT 2`,
		params{"prefix": prefix}, func(id *string) []any { return []any{id} })
}
