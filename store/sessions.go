package store

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// MaxSessionTraces is how many of a conversation's latest traces are read, as far as Store.ReadBytes allows.
const MaxSessionTraces = 200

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
	toRead    Batch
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

// IsLaterTurn reports whether a turn came after t, and so is no part of a verdict or a label that is kept with t.
func IsLaterTurn(turn, t *trace.Trace) bool {
	return turn.Start.After(t.Start) && turn.Arrived.After(t.Arrived)
}

// EachConversation reads sessions, and hands them to use a batch at a time. One with no trace is left out.
func (s *Store) EachConversation(ctx context.Context, sessionIDs []string, use func([]Conversation) error) error {
	return s.EachConversationWithin(ctx, s.NewAllowance(), sessionIDs, use)
}

// EachConversationWithin is EachConversation for one of many readers that share an allowance.
func (s *Store) EachConversationWithin(ctx context.Context, a *Allowance, sessionIDs []string, use func([]Conversation) error) error {
	if len(sessionIDs) == 0 {
		return nil
	}
	all, err := s.turnsOf(ctx, sessionIDs)
	if err != nil {
		return err
	}
	var latest []trace.Ref
	for _, c := range all {
		current := c.Current()
		latest = append(latest, current[max(0, len(current)-MaxSessionTraces):]...)
	}
	sizes, err := s.traceSizes(ctx, latest)
	for i, c := range all {
		all[i].toRead = s.latestFitting(c.Current(), sizes)
	}
	for err == nil && len(all) > 0 {
		n, bytes := fitting(all, s.ReadBytes, func(c Conversation) int { return c.toRead.Bytes })
		err = a.Hold(ctx, bytes, func() error {
			read, err := s.withTraces(ctx, all[:n])
			if err != nil {
				return err
			}
			return use(read)
		})
		all = all[n:]
	}
	return err
}

// latestFitting returns the end of a conversation, as much of it as is read.
func (s *Store) latestFitting(turns []trace.Ref, sizes refSizes) Batch {
	backwards := slices.Clone(turns[max(0, len(turns)-MaxSessionTraces):])
	slices.Reverse(backwards)
	n, bytes := fitting(backwards, s.ReadBytes, sizes.of)
	return Batch{Refs: turns[len(turns)-n:], Bytes: bytes}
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

func (s *Store) withTraces(ctx context.Context, conversations []Conversation) ([]Conversation, error) {
	var refs []trace.Ref
	for _, c := range conversations {
		refs = append(refs, c.toRead.Refs...)
	}
	traces, err := s.Traces(ctx, Batch{Refs: refs})
	var read []Conversation
	for _, c := range conversations {
		for _, ref := range c.toRead.Refs {
			if t := traces[ref.Key()]; t != nil {
				c.Traces = append(c.Traces, t.Clone())
			}
		}
		if len(c.Traces) > 0 {
			read = append(read, c)
		}
	}
	return read, err
}
