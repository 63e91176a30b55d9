package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/go-json-experiment/json"

	"github.com/tracegrade/tracegrade/trace"
)

// A labelled trace is copied to kept_traces as it expires, with its verdicts. It is then in no rate or
// list, and is still there for trials and calibration. So are the other turns of a labelled conversation.

// storedOrKept is a table of the traces that a deletion must find by their owners.
const storedOrKept = `(SELECT trace_id, session_id, user_id FROM traces UNION ALL SELECT trace_id, session_id, user_id FROM kept_traces)`

// labelledSessions selects the conversations that have a label for a scorer of sessions.
const labelledSessions = `
	SELECT session_id FROM scores WHERE level = 'session' AND (scorer, trace_id) IN (SELECT scorer, trace_id FROM labels)
	UNION ALL
	SELECT session_id FROM kept_traces WHERE session_scores != '' AND trace_id IN (SELECT trace_id FROM labels)`

// keepLabelled copies the labelled traces that arrived before cutoff, and drops the copies whose labels have gone.
func (s *Store) keepLabelled(ctx context.Context, cutoff time.Time) error {
	const wanted = `(trace_id IN (SELECT trace_id FROM labels) OR session_id != '' AND session_id IN (` + labelledSessions + `))`
	expiring, err := collect(ctx, s, `SELECT DISTINCT trace_id FROM traces WHERE arrived < {cutoff:DateTime64(6)} AND revision > 0 AND `+wanted,
		params{"cutoff": cutoff}, scanID)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(expiring, refsPerQuery) {
		if err := s.keep(ctx, some, cutoff); err != nil {
			return err
		}
	}
	unwanted, err := collect(ctx, s, `SELECT DISTINCT trace_id FROM kept_traces WHERE NOT `+wanted, nil, scanID)
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(unwanted, idsPerQuery) {
		if err := s.deleteRows(ctx, "kept_traces", `trace_id IN {ids:Array(String)}`, params{"ids": ids}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) keep(ctx context.Context, traceIDs []string, cutoff time.Time) error {
	refs, err := s.Refs(ctx, traceIDs)
	if err != nil {
		return err
	}
	// If expiry was cut short, the trace may have lost its scores since it was first copied.
	copied, err := s.keptSizes(ctx, traceIDs)
	if err != nil {
		return err
	}
	refs = slices.DeleteFunc(refs, func(r trace.Ref) bool { return !r.Arrived.Before(cutoff) || copied.of(r) > 0 })
	return s.EachScored(ctx, refs, func(scored []trace.Scored) error { return s.writeKept(ctx, scored) })
}

func (s *Store) keptSizes(ctx context.Context, traceIDs []string) (refSizes, error) {
	return s.sizes(ctx, `kept_traces WHERE trace_id IN {ids:Array(String)}`, params{"ids": traceIDs})
}

func (s *Store) writeKept(ctx context.Context, scored []trace.Scored) error {
	return insert(ctx, s, "kept_traces (trace_id, arrived, start, session_id, user_id, body, scores, session_scores)", scored, func(one trace.Scored) []any {
		t := one.Trace
		body, _ := json.Marshal(t, bodyFormat) // it was read from JSON
		return []any{t.TraceID, t.Arrived, startColumn(t), t.SessionID, t.UserID, body, scoresJSON(one.Scores, false), scoresJSON(one.Scores, true)}
	})
}

// scoresJSON is empty if there are none.
func scoresJSON(scores []trace.Score, ofSessions bool) (text []byte) {
	scores = slices.DeleteFunc(slices.Clone(scores), func(s trace.Score) bool { return (s.Level == trace.LevelSession) != ofSessions })
	if len(scores) > 0 {
		text, _ = json.Marshal(scores, bodyFormat) // strings and finite numbers
	}
	return text
}

// keptWhere reads kept traces in the order they started.
func (s *Store) keptWhere(ctx context.Context, where string, p params) ([]trace.Scored, error) {
	return s.readKept(ctx, "body", where, p)
}

// readKept takes each trace from the expression body.
func (s *Store) readKept(ctx context.Context, body, where string, p params) (kept []trace.Scored, err error) {
	query := `SELECT ` + body + `, scores, session_scores FROM kept_traces FINAL WHERE ` + where + ` ORDER BY start, trace_id`
	err = s.each(ctx, query, p, func(rows driver.Rows) error {
		var body, own, ofSession []byte
		if err := rows.Scan(&body, &own, &ofSession); err != nil {
			return err
		}
		one := trace.Scored{Scores: []trace.Score{}}
		for _, text := range [][]byte{own, ofSession} {
			var scores []trace.Score
			if len(text) > 0 {
				if err := json.Unmarshal(text, &scores, bodyFormat); err != nil {
					return fmt.Errorf("read a kept trace's scores: %w", err)
				}
			}
			one.Scores = append(one.Scores, scores...)
		}
		err := json.Unmarshal(body, &one.Trace, bodyFormat)
		kept = append(kept, one)
		return err
	})
	return kept, err
}

// LatestOrKept returns the latest revisions of traces, and the kept copies of those that have expired.
// It takes only the first ids, as many as make a batch, and says how many those are. With conversations,
// it leaves room for the TurnsBefore each.
func (s *Store) LatestOrKept(ctx context.Context, traceIDs []string, conversations bool) (scored []trace.Scored, taken int, err error) {
	refs, err := s.Refs(ctx, traceIDs)
	if err != nil {
		return nil, 0, err
	}
	sizes, err := s.sizesByID(ctx, traceIDs, refs, conversations)
	if err != nil {
		return nil, 0, err
	}
	taken, _ = fitting(traceIDs, s.ReadBytes, func(id string) int { return int(sizes[id]) })
	traceIDs = traceIDs[:taken]
	scored, err = s.Scored(ctx, Batch{Refs: slices.DeleteFunc(refs, func(r trace.Ref) bool { return !slices.Contains(traceIDs, r.TraceID) })})
	missing := slices.DeleteFunc(slices.Clone(traceIDs), func(id string) bool {
		return slices.ContainsFunc(scored, func(one trace.Scored) bool { return one.Trace.TraceID == id })
	})
	if err != nil || len(missing) == 0 {
		return scored, taken, err
	}
	kept, err := s.keptWhere(ctx, `trace_id IN {ids:Array(String)}`, params{"ids": missing})
	return append(scored, kept...), taken, err
}

// sizesByID weighs traces, of which those at refs are stored, or else the conversations that they are in.
func (s *Store) sizesByID(ctx context.Context, traceIDs []string, refs []trace.Ref, conversations bool) (map[string]uint64, error) {
	const columns = `SELECT trace_id, session_id, length(body) AS size FROM `
	const own = `(` + columns + `traces WHERE arrived IN {arrived:Array(DateTime64(6))} AND trace_id IN {ids:Array(String)}
		UNION ALL ` + columns + `kept_traces WHERE trace_id IN {ids:Array(String)})`
	query := `SELECT trace_id, max(size) FROM ` + own + ` GROUP BY trace_id`
	if conversations {
		const turns = ` WHERE session_id IN (SELECT session_id FROM ` + own + ` WHERE session_id != '')`
		query = `SELECT trace_id, max(greatest(size, total)) FROM ` + own + ` AS own LEFT JOIN (
			SELECT session_id, sum(size) AS total FROM (` + columns + `traces` + turns + ` UNION ALL ` + columns + `kept_traces` + turns + `)
			GROUP BY session_id) AS whole USING (session_id) GROUP BY trace_id`
	}
	return lookUp[uint64](ctx, s, query, newRefSet(refs).params(), traceIDs)
}

// TurnsBefore returns the traces of t's conversation that started or arrived before it, kept ones included.
func (s *Store) TurnsBefore(ctx context.Context, t *trace.Trace) ([]*trace.Trace, error) {
	var turns []*trace.Trace
	err := s.EachConversation(ctx, []string{t.SessionID}, func(one []Conversation) error {
		for _, c := range one {
			turns = c.Traces
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Of the kept turns, too, only the latest are read.
	kept, err := s.keptWhere(ctx, `trace_id IN (SELECT trace_id FROM (
			SELECT trace_id, sum(length(body)) OVER (ORDER BY start DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS later
			FROM kept_traces WHERE session_id = {id:String} AND (start <= {start:DateTime64(6)} OR arrived <= {arrived:DateTime64(6)})
		) WHERE later < {bytes:UInt64})`, params{"id": t.SessionID, "start": startColumn(t), "arrived": t.Arrived, "bytes": s.ReadBytes})
	for _, one := range kept {
		if !slices.ContainsFunc(turns, func(turn *trace.Trace) bool { return turn.TraceID == one.Trace.TraceID }) {
			turns = append(turns, one.Trace)
		}
	}
	turns = slices.DeleteFunc(turns, func(turn *trace.Trace) bool {
		return turn.TraceID == t.TraceID || IsLaterTurn(turn, t)
	})
	slices.SortFunc(turns, func(a, b *trace.Trace) int { return a.Start.Compare(b.Start) })
	return turns[max(len(turns)-MaxSessionTraces+1, 0):], err
}

// KeptPairs is Pairs for the traces that have expired. They stand for no rate, so none counts as random.
func (s *Store) KeptPairs(ctx context.Context, q VerdictQuery) (pairs []Pair, err error) {
	p := params{"scorer": q.Scorer}
	inBody := func(field string) string { return `JSONExtractString(body, '` + field + `')` }
	kept, err := s.readKept(ctx, `toJSONString(map('trace_id', trace_id))`,
		startsIn(q.Period, p)+inScope(q.Scope, p, inBody)+` AND trace_id IN (SELECT trace_id FROM labels WHERE scorer = {scorer:String})
		AND trace_id NOT IN (SELECT trace_id FROM scores WHERE scorer = {scorer:String} AND trace_id IN (SELECT trace_id FROM kept_traces))`, p)
	if err != nil || len(kept) == 0 {
		return nil, err
	}
	verdicts := map[string]*trace.Score{}
	for _, one := range kept {
		verdicts[one.Trace.TraceID] = one.Verdict(q.Scorer, q.Version)
	}
	labels, err := s.SettledLabels(ctx, q.Scorer)
	for _, l := range labels {
		if v := verdicts[l.TraceID]; v != nil {
			pairs = append(pairs, Pair{TraceID: l.TraceID, ScorerPassed: !v.Failed(), Reason: v.Reason, LabelPassed: l.Passed, Comment: l.Comment, Probability: 1})
		}
	}
	return pairs, err
}

// forgetQuotes removes what may quote a deleted turn and is not with a stored score: the kept scores of
// its conversation, and the verdicts that trials have cached on the other turns.
func (s *Store) forgetQuotes(ctx context.Context, sessionIDs []string) error {
	turns, err := s.idsWhere(ctx, `SELECT DISTINCT trace_id FROM `+storedOrKept+` WHERE session_id IN {ids:Array(String)}`, sessionIDs)
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(turns, idsPerQuery) {
		if err := s.deleteRows(ctx, "verdicts", `trace_id IN {ids:Array(String)}`, params{"ids": ids}); err != nil {
			return err
		}
	}
	scored, err := s.idsWhere(ctx, `SELECT trace_id FROM kept_traces WHERE trace_id IN {ids:Array(String)} AND session_scores != ''`, turns)
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(scored, idsPerQuery) {
		// An empty list still shows that the conversation is a labelled one.
		const blank = `ALTER TABLE kept_traces UPDATE session_scores = '[]' WHERE trace_id IN {ids:Array(String)} SETTINGS mutations_sync = 2`
		if err := s.exec(ctx, blank, params{"ids": ids}); err != nil {
			return err
		}
	}
	return nil
}
