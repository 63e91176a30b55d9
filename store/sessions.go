package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// MaxSessionTraces is how many of a conversation's latest traces are read.
const MaxSessionTraces = 200

// Activity is when a session last gained a trace.
type Activity struct {
	SessionID string
	At        time.Time
}

// IdleSessions returns the sessions whose last activity is in (after, until], oldest first.
func (s *Store) IdleSessions(ctx context.Context, after, until time.Time) ([]Activity, error) {
	return collect(ctx, s, `
		SELECT session_id, max(assembled) AS last FROM traces
		WHERE assembled > {after:DateTime64(6)} AND session_id != ''
		GROUP BY session_id HAVING last <= {until:DateTime64(6)} ORDER BY last`,
		params{"after": after, "until": until}, func(a *Activity) []any { return []any{&a.SessionID, &a.At} })
}

// Conversations returns the current traces of each session in the order they started.
func (s *Store) Conversations(ctx context.Context, sessionIDs []string) (map[string][]*trace.Trace, error) {
	refs, err := collect(ctx, s, `
		SELECT trace_id, arrived FROM (
			SELECT trace_id, arrived, start FROM traces FINAL
			WHERE session_id IN {ids:Array(String)} AND revision > 0 AND NOT superseded
			ORDER BY start DESC, trace_id DESC LIMIT {limit:UInt32} BY session_id)
		ORDER BY start, trace_id`,
		params{"ids": sessionIDs, "limit": MaxSessionTraces}, refFields)
	if err != nil {
		return nil, err
	}
	traces, err := s.Traces(ctx, refs)
	sessions := make(map[string][]*trace.Trace, len(sessionIDs))
	for _, ref := range refs {
		if t := traces[ref.Key()]; t != nil {
			sessions[t.SessionID] = append(sessions[t.SessionID], t)
		}
	}
	return sessions, err
}
