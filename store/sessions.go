package store

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// A conversation is read as its latest traces, up to this many and this much JSON. No more than about
// sessionBytes is read at a time.
const (
	MaxSessionTraces = 200
	sessionBytes     = 64 << 20
)

// Activity is when a session last gained a trace or a revision.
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

// Turn is a revision of one of a conversation's traces.
type Turn struct {
	trace.Ref
	Revision   uint32
	Superseded bool
	Assembled  time.Time
}

// Conversation is a session's traces.
type Conversation struct {
	SessionID string
	Turns     []Turn         // every revision of every trace, in the order they started
	Traces    []*trace.Trace // the latest of the current revisions, in that order
	toRead    []trace.Ref
}

// Current returns the revision that stands for each trace, whether it was read or not.
func (c Conversation) Current() (refs []trace.Ref) {
	for _, turn := range c.Turns {
		if !turn.Superseded {
			refs = append(refs, turn.Ref)
		}
	}
	return refs
}

// EachConversation reads sessions, and hands them to use a few at a time. One with no trace is left out.
func (s *Store) EachConversation(ctx context.Context, sessionIDs []string, use func([]Conversation) error) error {
	if len(sessionIDs) == 0 {
		return nil
	}
	all, err := s.turnsOf(ctx, sessionIDs)
	if err != nil {
		return err
	}
	var latest []trace.Ref
	for i, c := range all {
		current := c.Current()
		all[i].toRead = current[max(0, len(current)-MaxSessionTraces):]
		latest = append(latest, all[i].toRead...)
	}
	sizes, err := s.traceSizes(ctx, latest)
	if err != nil {
		return err
	}
	first, size := 0, 0
	for i := range all {
		size += all[i].fit(sizes)
		if size < sessionBytes && i < len(all)-1 {
			continue
		}
		batch, err := s.withTraces(ctx, all[first:i+1])
		if err != nil {
			return err
		}
		if err := use(batch); err != nil {
			return err
		}
		first, size = i+1, 0
	}
	return nil
}

func (s *Store) turnsOf(ctx context.Context, sessionIDs []string) ([]Conversation, error) {
	type row struct {
		session string
		Turn
	}
	rows, err := collect(ctx, s, `
		SELECT session_id, trace_id, arrived, revision, superseded, assembled FROM traces FINAL
		WHERE session_id IN {ids:Array(String)} AND revision > 0 ORDER BY session_id, start, trace_id`,
		params{"ids": sessionIDs}, func(r *row) []any {
			return []any{&r.session, &r.TraceID, &r.Arrived, &r.Revision, &r.Superseded, &r.Assembled}
		})
	var all []Conversation
	for _, r := range rows {
		if len(all) == 0 || all[len(all)-1].SessionID != r.session {
			all = append(all, Conversation{SessionID: r.session})
		}
		c := &all[len(all)-1]
		c.Turns = append(c.Turns, r.Turn)
	}
	return all, err
}

// fit leaves out the oldest traces until the rest are within sessionBytes, and returns their size.
func (c *Conversation) fit(sizes map[trace.Ref]int) (size int) {
	for i, ref := range slices.Backward(c.toRead) {
		if size > 0 && size+sizes[ref.Key()] > sessionBytes {
			c.toRead = c.toRead[i+1:]
			break
		}
		size += sizes[ref.Key()]
	}
	return size
}

func (s *Store) withTraces(ctx context.Context, conversations []Conversation) ([]Conversation, error) {
	var refs []trace.Ref
	for _, c := range conversations {
		refs = append(refs, c.toRead...)
	}
	traces, err := s.Traces(ctx, refs)
	var read []Conversation
	for _, c := range conversations {
		for _, ref := range c.toRead {
			if t := traces[ref.Key()]; t != nil {
				c.Traces = append(c.Traces, t)
			}
		}
		if len(c.Traces) > 0 {
			read = append(read, c)
		}
	}
	return read, err
}

// traceSizes returns the length of the revisions' JSON, by Ref.Key.
func (s *Store) traceSizes(ctx context.Context, refs []trace.Ref) (map[trace.Ref]int, error) {
	type row struct {
		trace.Ref
		size uint64
	}
	rows, err := collect(ctx, s, `SELECT trace_id, arrived, length(body) FROM traces PREWHERE revision > 0 AND `+atRefs+byKeyOnly,
		newRefSet(refs).params(), func(r *row) []any { return []any{&r.TraceID, &r.Arrived, &r.size} })
	sizes := make(map[trace.Ref]int, len(rows))
	for _, r := range rows {
		sizes[r.Key()] = int(r.size)
	}
	return sizes, err
}
