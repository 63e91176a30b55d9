package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// Revision records that fragments went into a revision of a trace. Number 0 is for fragments that
// hold no span yet. A number appears again when later fragments changed nothing.
type Revision struct {
	trace.Ref
	Number    uint32
	Digest    uint64 // of the assembled trace
	Root      bool
	Fragments []time.Time
}

// WriteRevisions must come before the revisions themselves are written, so that none goes unlisted.
func (s *Store) WriteRevisions(ctx context.Context, revisions []Revision) error {
	return insert(ctx, s, "revisions (trace_id, arrived, revision, digest, root, fragments)", revisions, func(r Revision) []any {
		return []any{r.TraceID, r.Arrived, r.Number, r.Digest, r.Root, r.Fragments}
	})
}

// Revisions returns each known trace's revisions, oldest first.
func (s *Store) Revisions(ctx context.Context, traceIDs []string) (map[string][]Revision, error) {
	all, err := collect(ctx, s, `
		SELECT trace_id, arrived, revision, digest, root, fragments FROM revisions
		WHERE trace_id IN {ids:Array(String)} ORDER BY revision, arrived`,
		params{"ids": traceIDs},
		func(r *Revision) []any {
			return []any{&r.TraceID, &r.Arrived, &r.Number, &r.Digest, &r.Root, &r.Fragments}
		})
	byTrace := map[string][]Revision{}
	for _, r := range all {
		byTrace[r.TraceID] = append(byTrace[r.TraceID], r)
	}
	return byTrace, err
}

// Refs returns where the latest revisions of traces are stored. Unknown ids are left out.
func (s *Store) Refs(ctx context.Context, traceIDs []string) ([]trace.Ref, error) {
	return collect(ctx, s, `
		SELECT trace_id, max(arrived) FROM revisions
		WHERE trace_id IN {ids:Array(String)} AND revision > 0 GROUP BY trace_id`,
		params{"ids": traceIDs}, refFields)
}

func refFields(r *trace.Ref) []any { return []any{&r.TraceID, &r.Arrived} }
