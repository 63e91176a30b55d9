package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// Every revision holds the whole trace, so one that keeps growing would take the square of its size.
// Emptying a revision rewrites the part that it is in. That pays for revisions of at least reclaimBytes,
// once they make up reclaimShare of their part, and so rewriting costs a few times what it frees.
const (
	reclaimBytes = 256 << 10
	reclaimShare = 0.25
	reclaimRefs  = 2000 // in one call
)

// replacedRevision is a large revision whose successor is stored.
type replacedRevision struct {
	trace.Ref
	partition string
}

// Reclaim empties the text of the last days' large revisions that later ones have replaced. Their other
// columns stay, and so do the fragments from which they were made.
func (s *Store) Reclaim(ctx context.Context) error {
	const recent = `toDate(arrived) >= today() - 2`
	replaced, err := collect(ctx, s, `
		SELECT trace_id, arrived, partition FROM (
			SELECT trace_id, arrived, part, partition, size, sum(size) OVER (PARTITION BY part) AS waste FROM (
				SELECT trace_id, arrived, _part AS part, _partition_id AS partition, length(body) AS size,
					max(arrived) OVER (PARTITION BY trace_id) AS latest
				FROM traces WHERE `+recent+` AND length(body) >= {bytes:UInt64}
			) WHERE arrived < latest
		) AS replaced
		INNER JOIN (SELECT _part AS part, sum(length(body)) AS total FROM traces WHERE `+recent+` GROUP BY part) AS parts USING (part)
		WHERE waste >= total * {share:Float64} ORDER BY size DESC LIMIT {limit:UInt32}`,
		params{"bytes": reclaimBytes, "share": reclaimShare, "limit": reclaimRefs},
		func(r *replacedRevision) []any { return []any{&r.TraceID, &r.Arrived, &r.partition} })
	if err != nil {
		return fmt.Errorf("find replaced revisions: %w", err)
	}
	byPartition := map[string][]trace.Ref{}
	for _, r := range replaced {
		byPartition[r.partition] = append(byPartition[r.partition], r.Ref)
	}
	for partition, refs := range byPartition {
		if err := s.empty(ctx, partition, refs); err != nil {
			return fmt.Errorf("empty replaced revisions: %w", errors.Join(err, s.cancelEmptying(ctx)))
		}
	}
	return nil
}

// empty spares a revision that holds its conversation's score, which stands until that is decided again.
func (s *Store) empty(ctx context.Context, partition string, refs []trace.Ref) error {
	inUse, err := s.ScoresOfKind(ctx, refs, true)
	if refs = slices.DeleteFunc(refs, func(r trace.Ref) bool { return len(inUse[r.Key()]) > 0 }); err != nil || len(refs) == 0 {
		return err
	}
	times, ids := make([]time.Time, len(refs)), make([]string, len(refs))
	for i, ref := range refs {
		times[i], ids[i] = ref.Arrived, ref.TraceID
	}
	// One trace's old revision may have arrived with another's current one, so the pairs are matched too.
	return s.exec(ctx, `ALTER TABLE traces UPDATE body = '', input = '', output = '' IN PARTITION ID {partition:String}
		WHERE `+atRefs+` AND has(arrayZip({arrived:Array(DateTime64(6))}, {trace_ids:Array(String)}), (arrived, trace_id))
		SETTINGS mutations_sync = 2`, params{"partition": partition, "arrived": times, "trace_ids": ids})
}

// cancelEmptying gives up a rewrite that has failed. The server would try it again for ever, and every
// later deletion of a trace would fail behind it.
func (s *Store) cancelEmptying(ctx context.Context) error {
	return s.exec(ctx, `KILL MUTATION WHERE database = currentDatabase() AND table = 'traces' AND command LIKE '%UPDATE body = %'`, nil)
}
