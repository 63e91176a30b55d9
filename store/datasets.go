package store

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/tracegrade/tracegrade/internal/request"
)

const (
	// Every so many versions hold all entries again, so that reading one does not grow with history.
	versionsPerBase = 100
	// idsPerQuery keeps a list of ids well below the server's limit on a query's size.
	idsPerQuery = 2000
)

// DatasetVersion is one state of a dataset. Every change makes a new one, numbered from 1.
type DatasetVersion struct {
	Dataset string    `json:"-"`
	Number  int       `json:"version"`
	Created time.Time `json:"created"`
	Note    string    `json:"note"`
	Author  string    `json:"author,omitzero" doc:"Absent where the service made the version, as promotion does."`
	Cases   int       `json:"cases"`
	Pending int       `json:"pending"`
	// Checks is JSON that is kept with the version, so that its exports do not follow later configs.
	Checks []byte `json:"-"`
	base   uint32 // the latest version that holds all entries
}

// DatasetEntry is the part of a case that changes from version to version.
type DatasetEntry struct {
	ID, Status, Expected, TraceID, Content, Kind, Topic string
	Scorers, Tags, Folded                               []string
	Expect, HeldBack                                    string
	Problem, ProblemTitle                               string
	DraftTries                                          uint8
	Count                                               uint32
	Pinned, ScorersEdited                               bool
}

const entryColumns = `id, status, expected, trace_id, content, kind, topic, scorers, tags, folded, count, pinned, scorers_edited,
	expect, held_back, draft_tries, problem, problem_title`

func (e *DatasetEntry) fields() []any {
	return []any{
		&e.ID, &e.Status, &e.Expected, &e.TraceID, &e.Content, &e.Kind, &e.Topic, &e.Scorers, &e.Tags, &e.Folded, &e.Count, &e.Pinned, &e.ScorersEdited,
		&e.Expect, &e.HeldBack, &e.DraftTries, &e.Problem, &e.ProblemTitle,
	}
}

// CaseContent is the part of a case that comes from its trace. Entries name it by its digest.
type CaseContent struct {
	Digest, TraceID, Input string
	JSON                   []byte
}

func (s *Store) datasetVersions(ctx context.Context, checks, rest string, p params) ([]DatasetVersion, error) {
	var versions []DatasetVersion
	query := `SELECT dataset, version, base, created, note, author, cases, pending, ` + checks + ` FROM dataset_versions ` + rest
	err := s.each(ctx, query, p, func(rows driver.Rows) error {
		var v DatasetVersion
		var number, cases, pending uint32
		err := rows.Scan(&v.Dataset, &number, &v.base, &v.Created, &v.Note, &v.Author, &cases, &pending, &v.Checks)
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

// DatasetEntries returns a version's entries of every status, by id: all of them, or only those named.
func (s *Store) DatasetEntries(ctx context.Context, v DatasetVersion, only ...string) ([]DatasetEntry, error) {
	const versions = `dataset = {dataset:String} AND version BETWEEN {base:UInt32} AND {version:UInt32}`
	return collect(ctx, s, `SELECT `+entryColumns+` FROM dataset_entries
		WHERE `+versions+` AND change IN (SELECT change FROM dataset_versions WHERE `+versions+`)
			AND (empty({only:Array(String)}) OR id IN {only:Array(String)})
		ORDER BY id, version DESC, change DESC LIMIT 1 BY id`,
		params{"dataset": v.Dataset, "base": v.base, "version": v.Number, "only": only}, (*DatasetEntry).fields)
}

// WriteDatasetVersion stores v, which is the version before it with a new number and totals, whole or not at all.
// Of its entries, most versions store only the changed ones. The caller holds the lock that makes
// writers take turns. One that lost the lock unawares gets a conflict if another has taken the number.
func (s *Store) WriteDatasetVersion(ctx context.Context, v DatasetVersion, all, changed []DatasetEntry, contents []CaseContent) error {
	if v.Number%versionsPerBase == 1 {
		v.base, changed = uint32(v.Number), all
	}
	change := uint64(v.Created.UnixNano())
	err := insert(ctx, s, "dataset_contents (digest, trace_id, input, body)", contents, func(c CaseContent) []any {
		return []any{c.Digest, c.TraceID, c.Input, c.JSON}
	})
	if err != nil {
		return err
	}
	err = insert(ctx, s, `dataset_entries (`+entryColumns+`, dataset, version, change)`, changed, func(e DatasetEntry) []any {
		return append(e.fields(), v.Dataset, uint32(v.Number), change)
	})
	if err != nil {
		return err
	}
	p := params{
		"dataset": v.Dataset, "version": v.Number, "change": change, "base": v.base, "created": v.Created,
		"note": hex.EncodeToString([]byte(v.Note)), "author": v.Author,
		"cases": v.Cases, "pending": v.Pending, "checks": hex.EncodeToString(v.Checks),
	}
	const sameNumber = ` FROM dataset_versions WHERE dataset = {dataset:String} AND version = {version:UInt32}`
	err = s.exec(ctx, `INSERT INTO dataset_versions (dataset, version, change, base, created, note, author, cases, pending, checks)
		SELECT {dataset:String}, {version:UInt32}, {change:UInt64}, {base:UInt32}, {created:DateTime64(6)},
			unhex({note:String}), {author:String}, {cases:UInt32}, {pending:UInt32}, unhex({checks:String})
		WHERE (SELECT count()`+sameNumber+`) = 0`, p)
	if err != nil {
		return err
	}
	var written uint64
	if err := s.row(ctx, `SELECT count()`+sameNumber+` AND change = {change:UInt64}`, p, &written); err != nil || written > 0 {
		return err
	}
	return request.Conflictf("another process changed dataset %s meanwhile: try again", v.Dataset)
}

// CaseBodies returns the JSON of each content, by digest. Forgotten content is left out.
func (s *Store) CaseBodies(ctx context.Context, digests []string) (map[string]string, error) {
	return lookUp[string](ctx, s, `SELECT digest, body FROM dataset_contents WHERE digest IN {ids:Array(String)}`, params{}, digests)
}

// CaseBatches divides contents into batches of at most so many bytes, or of one, and returns how many each has.
func (s *Store) CaseBatches(ctx context.Context, digests []string, bytes int) (lengths []int, err error) {
	sizes, err := lookUp[uint64](ctx, s, `SELECT digest, length(body) FROM dataset_contents WHERE digest IN {ids:Array(String)}`, params{}, digests)
	for err == nil && len(digests) > 0 {
		n, _ := fitting(digests, bytes, func(digest string) int { return int(sizes[digest]) })
		lengths, digests = append(lengths, n), digests[n:]
	}
	return lengths, err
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
			`ALTER TABLE dataset_entries UPDATE status = if(status = 'removed', 'removed', 'forgotten'), expected = '', expect = '', held_back = '', problem_title = '', tags = [], content = '', trace_id = '' WHERE ` + of,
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
