package store

import (
	"context"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/trace"
)

// Revision records that fragments went into a revision of a trace. Number 0 is for fragments that
// hold no span yet, or no AI run. A number appears again when later fragments changed nothing.
type Revision struct {
	trace.Ref
	Number    uint32
	Digest    uint64 // of the assembled trace
	Root      bool
	Fragments []time.Time
	// SetAside is 1 if this row sets the trace aside as no AI run, -1 if it takes that back, and else 0.
	SetAside int8
}

// WriteRevisions must come before the revisions themselves are written, so that none goes unlisted.
func (s *Store) WriteRevisions(ctx context.Context, revisions []Revision) error {
	return insert(ctx, s, "revisions (trace_id, arrived, revision, digest, root, fragments, set_aside)", revisions, func(r Revision) []any {
		return []any{r.TraceID, r.Arrived, r.Number, r.Digest, r.Root, r.Fragments, r.SetAside}
	})
}

// ofTraceIDs finds the rows of `revisions` for traceIDParams.
const ofTraceIDs = `PREWHERE id_hash IN {hashes:Array(UInt64)} WHERE trace_id IN {ids:Array(String)}`

func traceIDParams(traceIDs []string) params {
	hashes := make([]uint64, len(traceIDs))
	for i, id := range traceIDs {
		hashes[i] = xxh3.HashString(id)
	}
	return params{"hashes": hashes, "ids": traceIDs}
}

// Revisions returns each known trace's revisions, oldest first.
func (s *Store) Revisions(ctx context.Context, traceIDs []string) (map[string][]Revision, error) {
	all, err := collect(ctx, s, `
		SELECT trace_id, arrived, revision, digest, root, fragments, set_aside FROM revisions
		`+ofTraceIDs+` ORDER BY revision, arrived`, traceIDParams(traceIDs),
		func(r *Revision) []any {
			return []any{&r.TraceID, &r.Arrived, &r.Number, &r.Digest, &r.Root, &r.Fragments, &r.SetAside}
		})
	byTrace := map[string][]Revision{}
	for _, r := range all {
		byTrace[r.TraceID] = append(byTrace[r.TraceID], r)
	}
	return byTrace, err
}

// CountSetAside counts the traces that are kept only as fragments, because they are no AI runs.
func (s *Store) CountSetAside(ctx context.Context) (n uint64, err error) {
	// Retention may have taken the row that another takes back.
	err = s.row(ctx, `SELECT toUInt64(greatest(sum(set_aside), 0)) FROM revisions`, nil, &n)
	return n, err
}

// Refs returns where the latest revisions of traces are stored. Unknown ids are left out.
func (s *Store) Refs(ctx context.Context, traceIDs []string) ([]trace.Ref, error) {
	return collect(ctx, s, `
		SELECT trace_id, max(arrived) FROM revisions
		`+ofTraceIDs+` AND revision > 0 GROUP BY trace_id`, traceIDParams(traceIDs), refFields)
}

func refFields(r *trace.Ref) []any { return []any{&r.TraceID, &r.Arrived} }

// FragmentSizes returns how much OTLP the fragments at refs hold, by trace id.
func (s *Store) FragmentSizes(ctx context.Context, refs []trace.Ref) (map[string]int, error) {
	sizes := map[string]int{}
	if len(refs) == 0 {
		return sizes, nil
	}
	rows, err := collect(ctx, s, `SELECT trace_id, sum(size) FROM fragments WHERE `+atRefs+` GROUP BY trace_id`,
		newRefSet(refs).params(), func(r *keyed[uint64]) []any { return []any{&r.key, &r.item} })
	for _, r := range rows {
		sizes[r.key] = int(r.item)
	}
	return sizes, err
}
