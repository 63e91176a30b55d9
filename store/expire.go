package store

import (
	"context"
	"fmt"
	"time"
)

// traceTables hold rows by trace id and arrival, and are those that retention reaches.
var traceTables = []string{"fragments", "verdicts", "failures", "scores", "revisions", "traces"}

// Expire removes what arrived before cutoff. Datasets and labels stay, and so do copies of labelled traces.
func (s *Store) Expire(ctx context.Context, cutoff time.Time) error {
	if err := s.keepLabelled(ctx, cutoff); err != nil {
		return fmt.Errorf("keep the labelled traces: %w", err)
	}
	for _, table := range traceTables {
		type partition struct {
			id    string
			whole bool
		}
		p := params{"table": table, "cutoff": cutoff}
		old, err := collect(ctx, s, `
			SELECT _partition_id, toBool(max(arrived) < {cutoff:DateTime64(6)}) FROM {table:Identifier}
			GROUP BY _partition_id HAVING min(arrived) < {cutoff:DateTime64(6)}`,
			p, func(part *partition) []any { return []any{&part.id, &part.whole} })
		if err != nil {
			return fmt.Errorf("expire %s: %w", table, err)
		}
		for _, part := range old {
			statement := `DELETE FROM {table:Identifier} IN PARTITION ID {id:String} WHERE arrived < {cutoff:DateTime64(6)}`
			if part.whole {
				statement = `ALTER TABLE {table:Identifier} DROP PARTITION ID {id:String}`
			}
			p["id"] = part.id
			if err := s.exec(ctx, statement, p); err != nil {
				return fmt.Errorf("expire %s: %w", table, err)
			}
		}
		if table == "failures" && len(old) > 0 {
			if err := s.PruneProblems(ctx); err != nil {
				return err
			}
		}
	}
	if err := s.noteRemoval(ctx); err != nil {
		return err
	}
	return s.expireOwners(ctx, cutoff)
}
