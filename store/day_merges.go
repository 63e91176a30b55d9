package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// MergeInterval is how often MergeQuietDays should be called, and how long a day should have been quiet.
const MergeInterval = 10 * time.Minute

const (
	// mergeShare is how much of a day must lie outside its largest part. A few late rows cost a reader little,
	// and are not worth rewriting the day for. The server's min_age_to_force_merge_seconds has no such limit.
	mergeShare = 0.05
	// maxMergeBytes, before compression, holds a merge to about a minute.
	maxMergeBytes = 8 << 30
)

// MergeQuietDays makes one part of each past day that nothing has been written to for a while. The server
// leaves a day in several, which FINAL reads more slowly. A day that the server is merging is left for the next call.
func (s *Store) MergeQuietDays(ctx context.Context, quiet time.Duration) error {
	type day struct{ table, id string }
	days, err := collect(ctx, s, `
		SELECT table, partition_id FROM system.parts
		WHERE database = currentDatabase() AND table IN ('traces', 'scores', 'failures') AND active
			AND partition_id < toString(toYYYYMMDD(now('UTC')))
		GROUP BY table, partition_id
		HAVING max(modification_time) <= now() - {quiet:UInt32} AND sum(rows) - max(rows) > sum(rows) * {share:Float64}
			AND sum(data_uncompressed_bytes) <= {bytes:UInt64}
		ORDER BY partition_id DESC, table`,
		params{"quiet": int(quiet.Seconds()), "share": mergeShare, "bytes": maxMergeBytes},
		func(d *day) []any { return []any{&d.table, &d.id} })
	failed := unlessDenied(err)
	for _, d := range days {
		err := s.exec(ctx, `OPTIMIZE TABLE `+d.table+` PARTITION ID {day:String}`, params{"day": d.id})
		if unlessDenied(err) != nil {
			failed = errors.Join(failed, fmt.Errorf("merge %s of %s: %w", d.table, d.id, err))
		}
	}
	return failed
}
