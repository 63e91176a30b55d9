package store

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
)

// Owner names a user or a session.
type Owner struct{ SessionID, UserID string }

func scanID(id *string) []any { return []any{id} }

// TraceIDs returns the traces of a session or of a user; the other is empty.
func (s *Store) TraceIDs(ctx context.Context, sessionID, userID string) ([]string, error) {
	return collect(ctx, s, `
		SELECT DISTINCT trace_id FROM `+storedOrKept+`
		WHERE (session_id = {session:String} AND {session:String} != '') OR (user_id = {user:String} AND {user:String} != '')`,
		params{"session": sessionID, "user": userID}, scanID)
}

// MarkOwnersDeleted deletes, as they are assembled, the owners' traces that have begun to arrive and
// are not stored yet. Those that are stored can be looked up once it returns.
func (s *Store) MarkOwnersDeleted(ctx context.Context, owners ...Owner) error {
	var marks []Mark
	for _, o := range owners {
		marks = slices.Concat(marks, marksOf(ofSession, o.SessionID), marksOf(ofUser, o.UserID))
	}
	return s.enforceMarks(ctx, marks)
}

// Forget marks traces as deleted and rewrites the files that hold them. Scores of their sessions go too,
// with the verdicts behind them, since a reason may quote any turn. Cases are left for ForgetCases.
func (s *Store) Forget(ctx context.Context, traceIDs []string) error {
	sessions, err := s.idsWhere(ctx, `SELECT DISTINCT session_id FROM `+storedOrKept+` WHERE trace_id IN {ids:Array(String)} AND session_id != ''`, traceIDs)
	if err == nil {
		err = s.forgetQuotes(ctx, sessions)
	}
	if err != nil {
		return err
	}
	// A session may be picked while its turn is being erased, so its scores are sought again afterwards.
	for marks := marksOf("", traceIDs...); ; marks = nil {
		scored, err := s.idsWhere(ctx, `SELECT DISTINCT trace_id FROM scores WHERE level = 'session' AND session_id IN {ids:Array(String)}`, sessions)
		if marks = append(marks, marksOf(ofSessionScores, scored...)...); err != nil || len(marks) == 0 {
			return err
		}
		if err := s.enforceMarks(ctx, marks); err != nil {
			return err
		}
		if err := s.erase(ctx, marks); err != nil {
			return err
		}
	}
}

func (s *Store) idsWhere(ctx context.Context, query string, ids []string) (found []string, err error) {
	for chunk := range slices.Chunk(ids, idsPerQuery) {
		more, err := collect(ctx, s, query, params{"ids": chunk}, scanID)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// EraseMarked erases whatever is still stored against marks, and returns the traces among them that
// cases still name, for ForgetCases.
func (s *Store) EraseMarked(ctx context.Context, marks []Mark) (inCases []string, err error) {
	if err := s.refreshDeleted(ctx, 0); err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(marks, hashesPerQuery) {
		p := params{"hashes": hashesOf(chunk)}
		if slices.ContainsFunc(chunk, func(m Mark) bool { return m.OfOwner }) {
			if err := s.forgetOwned(ctx, p); err != nil {
				return nil, err
			}
		}
		ids, err := collect(ctx, s, `SELECT DISTINCT arrayJoin(arrayPushBack(folded, trace_id)) AS named FROM dataset_entries
			WHERE `+isMarked("", "named"), p, scanID)
		if err != nil {
			return nil, err
		}
		inCases = append(inCases, ids...)
	}
	return inCases, s.erase(ctx, marks)
}

// forgetOwned deletes the traces of marked owners that were stored in spite of the marks.
func (s *Store) forgetOwned(ctx context.Context, hashes params) error {
	owned, err := collect(ctx, s, `SELECT DISTINCT trace_id, session_id, user_id FROM traces
		WHERE `+isMarked(ofSession, "session_id")+` OR `+isMarked(ofUser, "user_id"), hashes,
		func(t *ownedTrace) []any { return []any{&t.traceID, &t.sessionID, &t.userID} })
	if err != nil {
		return err
	}
	ids, err := s.arrivedBeforeOwnersMark(ctx, owned)
	if err != nil {
		return err
	}
	return s.Forget(ctx, ids)
}

// hashesPerQuery keeps a statement well below the server's limit on its size.
const hashesPerQuery = 4000

func hashesOf(marks []Mark) []uint64 {
	hashes := make([]uint64, len(marks))
	for i, m := range marks {
		hashes[i] = m.hash
	}
	return hashes
}

func isMarked(prefix, column string) string {
	return `xxh3(concat('` + prefix + `', ` + column + `)) IN {hashes:Array(UInt64)}`
}

// erase removes what is marked from every table of ours that has a trace_id.
func (s *Store) erase(ctx context.Context, marks []Mark) error {
	tables, err := s.tablesWithTraceID(ctx)
	if err != nil {
		return err
	}
	ofSessions := isMarked(ofSessionScores, "trace_id")
	also := map[string]string{
		"verdicts": ` OR ` + ofSessions,
		"scores":   ` OR level = 'session' AND ` + ofSessions,
		"failures": ` OR level = 'session' AND ` + ofSessions,
	}
	for chunk := range slices.Chunk(marks, hashesPerQuery) {
		for _, table := range tables {
			if err := s.deleteRows(ctx, table, isMarked("", "trace_id")+also[table], params{"hashes": hashesOf(chunk)}); err != nil {
				return err
			}
		}
	}
	if len(marks) == 0 {
		return nil
	}
	if err := s.noteRemoval(ctx); err != nil {
		return err
	}
	return s.PruneProblems(ctx)
}

// deleteRows rewrites the files that hold matching rows. It looks first, since that is far cheaper, and
// again afterwards, since an INSERT … SELECT may have copied a row meanwhile.
func (s *Store) deleteRows(ctx context.Context, table, where string, p params) (err error) {
	p["table"] = table
	for err == nil {
		var rows uint64
		if err = s.row(ctx, `SELECT count() FROM {table:Identifier} WHERE `+where, p, &rows); err != nil {
			break
		}
		if rows == 0 {
			return nil
		}
		err = s.exec(ctx, `ALTER TABLE {table:Identifier} DELETE WHERE `+where+` SETTINGS mutations_sync = 2`, p)
	}
	return fmt.Errorf("delete from %s: %w", table, err)
}

var createTable = regexp.MustCompile(`CREATE TABLE IF NOT EXISTS (\w+)`)

// tablesWithTraceID finds them among those that the migrations make, so that no list can fall behind
// and a user's own tables are left alone. A dataset's entries are not among them: they are blanked.
func (s *Store) tablesWithTraceID(ctx context.Context) ([]string, error) {
	files, _ := fs.Glob(migrations, "migrations/*.sql") // embedded files can always be read
	var ours []string
	for _, file := range files {
		text, _ := migrations.ReadFile(file)
		for _, match := range createTable.FindAllSubmatch(text, -1) {
			ours = append(ours, string(match[1]))
		}
	}
	return s.idsWhere(ctx, `SELECT table FROM system.columns WHERE database = currentDatabase() AND name = 'trace_id'
		AND table IN {ids:Array(String)} AND table != 'dataset_entries' ORDER BY table`, ours)
}
