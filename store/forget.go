package store

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// traceTables hold rows by trace id and arrival. What is derived comes last, so that a deletion that
// is cut short can be finished by asking for the same session or user again.
var traceTables = []string{"fragments", "verdicts", "scores", "revisions", "traces"}

// Expire removes what arrived before cutoff. Datasets and labels stay.
func (s *Store) Expire(ctx context.Context, cutoff time.Time) error {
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
		if table == "scores" && len(old) > 0 {
			if err := s.noteRemoval(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// TraceIDs returns the traces of a session or of a user; the other is empty.
func (s *Store) TraceIDs(ctx context.Context, sessionID, userID string) ([]string, error) {
	return collect(ctx, s, `
		SELECT DISTINCT trace_id FROM traces
		WHERE (session_id = {session:String} AND {session:String} != '') OR (user_id = {user:String} AND {user:String} != '')`,
		params{"session": sessionID, "user": userID}, func(id *string) []any { return []any{id} })
}

// Forget rewrites the files that hold the traces without them. Scores of their sessions go too, with
// the verdicts behind them, since a reason may quote any turn.
func (s *Store) Forget(ctx context.Context, traceIDs []string) error {
	for ids := range slices.Chunk(traceIDs, 2000) {
		sessionScored, err := collect(ctx, s, `
			SELECT DISTINCT trace_id FROM scores WHERE level = 'session'
			AND session_id IN (SELECT session_id FROM traces WHERE trace_id IN {ids:Array(String)} AND session_id != '')`,
			params{"ids": ids}, func(id *string) []any { return []any{id} })
		if err != nil {
			return err
		}
		also := map[string]string{
			"verdicts": ` OR trace_id IN {sessionScored:Array(String)}`,
			"scores":   ` OR (level = 'session' AND trace_id IN {sessionScored:Array(String)})`,
		}
		for _, table := range traceTables {
			statement := `ALTER TABLE {table:Identifier} DELETE WHERE trace_id IN {ids:Array(String)}` + also[table] + ` SETTINGS mutations_sync = 2`
			if err := s.exec(ctx, statement, params{"table": table, "ids": ids, "sessionScored": sessionScored}); err != nil {
				return fmt.Errorf("delete from %s: %w", table, err)
			}
		}
	}
	return s.noteRemoval(ctx)
}
