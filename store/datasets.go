package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tracegrade/tracegrade/datasets"
)

const (
	// Every so many versions hold all entries again, so that reading one does not grow with history.
	versionsPerBase = 100
	// idsPerQuery keeps a list of ids well below the server's limit on a query's size.
	idsPerQuery = 2000
)

// DatasetVersion is a stored version. The zero value is a dataset before its first.
type DatasetVersion struct {
	datasets.Version
	Dataset string
	// Checks is JSON that is kept with the version, so that its exports do not follow later configs.
	Checks json.RawMessage
	base   uint32
}

func (s *Store) datasetVersions(ctx context.Context, checks, rest string, p params) ([]DatasetVersion, error) {
	var versions []DatasetVersion
	query := `SELECT dataset, version, base, created, note, cases, pending, ` + checks + ` FROM dataset_versions ` + rest
	err := s.each(ctx, query, p, func(rows driver.Rows) error {
		var v DatasetVersion
		var number, cases, pending uint32
		err := rows.Scan(&v.Dataset, &number, &v.base, &v.Created, &v.Note, &cases, &pending, (*[]byte)(&v.Checks))
		v.Number, v.Cases, v.Pending = int(number), int(cases), int(pending)
		versions = append(versions, v)
		return err
	})
	return versions, err
}

// Datasets returns the latest version of each dataset that has one, by name and without Checks.
func (s *Store) Datasets(ctx context.Context) ([]DatasetVersion, error) {
	return s.datasetVersions(ctx, `''`, `WHERE (dataset, version) IN (SELECT dataset, max(version) FROM dataset_versions GROUP BY dataset)
		ORDER BY dataset, change DESC LIMIT 1 BY dataset`, nil)
}

// DatasetVersions returns up to limit versions below a number, newest first and without Checks.
func (s *Store) DatasetVersions(ctx context.Context, dataset string, below, limit int) ([]DatasetVersion, error) {
	return s.datasetVersions(ctx, `''`, `WHERE dataset = {dataset:String} AND version < {below:Int64} ORDER BY version DESC LIMIT {limit:UInt32}`,
		params{"dataset": dataset, "below": below, "limit": limit})
}

// DatasetVersion returns a version by number, or the latest for 0. Its Number is 0 if there is none.
func (s *Store) DatasetVersion(ctx context.Context, dataset string, number int) (DatasetVersion, error) {
	versions, err := s.datasetVersions(ctx, `checks`, `WHERE dataset = {dataset:String} AND version =
		if({number:Int64} = 0, (SELECT max(version) FROM dataset_versions WHERE dataset = {dataset:String}), {number:Int64})
		ORDER BY change DESC LIMIT 1`, params{"dataset": dataset, "number": number})
	if len(versions) == 0 {
		return DatasetVersion{Dataset: dataset}, err
	}
	return versions[0], err
}

// DatasetEntries returns a version's entries of every status, by id.
func (s *Store) DatasetEntries(ctx context.Context, v DatasetVersion) ([]datasets.Entry, error) {
	const versions = `dataset = {dataset:String} AND version BETWEEN {base:UInt32} AND {version:UInt32}`
	var entries []datasets.Entry
	err := s.each(ctx, `
		SELECT id, status, count, scorers, tags, expected, trace_id, folded, content, kind, topic, pinned, scorers_edited
		FROM dataset_entries WHERE `+versions+` AND change IN (SELECT change FROM dataset_versions WHERE `+versions+`)
		ORDER BY id, version DESC, change DESC LIMIT 1 BY id`,
		params{"dataset": v.Dataset, "base": v.base, "version": v.Number}, func(rows driver.Rows) error {
			var e datasets.Entry
			var count uint32
			err := rows.Scan(&e.ID, (*string)(&e.Status), &count, &e.Scorers, &e.Tags, &e.Expected, &e.TraceID, &e.Folded,
				&e.Content, &e.Group.Kind, &e.Group.Topic, &e.Pinned, &e.ScorersEdited)
			e.Count = int(count)
			entries = append(entries, e)
			return err
		})
	return entries, err
}

// WriteDatasetVersion stores a set's changes as the version after the one it started from, whole or
// not at all. The caller holds the lock that keeps two writers from taking the same number.
func (s *Store) WriteDatasetVersion(ctx context.Context, after DatasetVersion, set *datasets.Set, note string, checks json.RawMessage) (datasets.Version, error) {
	all := set.Entries()
	entries, contents := set.Changes()
	v := datasets.Version{Number: after.Number + 1, Created: time.Now().UTC(), Note: note}
	v.Cases, v.Pending = datasets.Count(all)
	base := after.base
	if after.Number%versionsPerBase == 0 {
		base, entries = uint32(v.Number), slices.DeleteFunc(all, func(e datasets.Entry) bool { return e.Status == datasets.Displaced })
	}
	change := uint64(v.Created.UnixNano())
	err := insert(ctx, s, "dataset_contents (digest, trace_id, input, body)", contents, func(c datasets.Content) []any {
		return []any{c.Digest, c.TraceID, c.Input, c.JSON}
	})
	if err != nil {
		return v, err
	}
	err = insert(ctx, s, `dataset_entries (dataset, version, change, id, status, count, scorers, tags, expected, trace_id, folded,
		content, kind, topic, pinned, scorers_edited)`, entries, func(e datasets.Entry) []any {
		return []any{
			after.Dataset, uint32(v.Number), change, e.ID, string(e.Status), uint32(e.Count), e.Scorers, e.Tags, e.Expected, e.TraceID, e.Folded,
			e.Content, e.Group.Kind, e.Group.Topic, e.Pinned, e.ScorersEdited,
		}
	})
	if err != nil {
		return v, err
	}
	return v, insert(ctx, s, "dataset_versions (dataset, version, change, base, created, note, cases, pending, checks)",
		[]datasets.Version{v}, func(v datasets.Version) []any {
			return []any{after.Dataset, uint32(v.Number), change, base, v.Created, v.Note, uint32(v.Cases), uint32(v.Pending), []byte(checks)}
		})
}

// Cases joins entries with their content, in the same order. Forgotten content leaves its entry out.
func (s *Store) Cases(ctx context.Context, entries []datasets.Entry) ([]datasets.Case, error) {
	digests := make([]string, len(entries))
	for i, e := range entries {
		digests[i] = e.Content
	}
	bodies, err := s.contentColumn(ctx, "body", digests)
	if err != nil {
		return nil, err
	}
	cases := make([]datasets.Case, 0, len(entries))
	for _, e := range entries {
		if body, ok := bodies[e.Content]; ok {
			c, err := datasets.Decode([]byte(body))
			if err != nil {
				return nil, fmt.Errorf("read case %s: %w", e.ID, err)
			}
			cases = append(cases, e.Apply(c))
		}
	}
	return cases, nil
}

// CaseInputs returns the input of each content, by digest.
func (s *Store) CaseInputs(ctx context.Context, digests []string) (map[string]string, error) {
	return s.contentColumn(ctx, "input", digests)
}

func (s *Store) contentColumn(ctx context.Context, column string, digests []string) (map[string]string, error) {
	return lookUp[string](ctx, s, `SELECT digest, `+column+` FROM dataset_contents WHERE digest IN {ids:Array(String)}`, params{}, digests)
}

// lookUp runs a query of keys and values over any number of ids, which it reads as {ids:Array(String)}.
func lookUp[T any](ctx context.Context, s *Store, query string, p params, ids []string) (map[string]T, error) {
	found := make(map[string]T, len(ids))
	for chunk := range slices.Chunk(slices.Sorted(slices.Values(ids)), idsPerQuery) {
		p["ids"] = chunk
		err := s.each(ctx, query, p, func(rows driver.Rows) error {
			var key string
			var value T
			err := rows.Scan(&key, &value)
			found[key] = value
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// ForgetCases takes the cases that were made from these traces out of every version, text and all.
// One that a person removed stays removed.
func (s *Store) ForgetCases(ctx context.Context, traceIDs []string) error {
	const of, wait = `trace_id IN {ids:Array(String)}`, ` SETTINGS mutations_sync = 2`
	for chunk := range slices.Chunk(traceIDs, idsPerQuery) {
		for _, statement := range []string{
			`ALTER TABLE dataset_entries UPDATE status = if(status = 'removed', 'removed', 'forgotten'), expected = '', tags = [], content = '' WHERE ` + of,
			`ALTER TABLE dataset_entries UPDATE folded = arrayFilter(id -> id NOT IN {ids:Array(String)}, folded) WHERE hasAny(folded, {ids:Array(String)})`,
			`ALTER TABLE dataset_contents DELETE WHERE ` + of,
			`ALTER TABLE dataset_traces DELETE WHERE ` + of,
		} {
			if err := s.exec(ctx, statement+wait, params{"ids": chunk}); err != nil {
				return fmt.Errorf("forget cases: %w", err)
			}
		}
	}
	return nil
}
