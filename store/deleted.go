package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/trace"
)

// deletedMaxAge is how old a process's copy of the marks may be when it starts a write.
const deletedMaxAge = time.Second

// A Mark records a deletion as the hash of a trace's id, with one of the prefixes below if it is of less
// or more than a trace. Every process keeps the marks in memory, and writes nothing that has one.
type Mark struct {
	hash    uint64
	OfOwner bool // a user or a session
	Deleted time.Time
}

const (
	// ofUser and ofSession mark the traces of an owner that had begun to arrive by the time of the mark.
	ofUser    = "user/"
	ofSession = "session/"
	// ofSessionScores marks the session-level scores kept with a trace, which may quote a deleted turn.
	ofSessionScores = "session-scores/"
)

func marksOf(prefix string, ids ...string) []Mark {
	var marks []Mark
	for _, id := range ids {
		if id != "" {
			marks = append(marks, Mark{hash: xxh3.HashString(prefix + id), OfOwner: prefix == ofUser || prefix == ofSession})
		}
	}
	return marks
}

// deletedSet is a process's copy of the marks.
type deletedSet struct {
	refreshing chan struct{} // held by the one caller that reads new marks; guards the next two
	cursor     Cursor
	checked    time.Time

	mu     sync.RWMutex
	marks  map[uint64]int64 // the Unix microsecond of each hash's latest mark
	writes *sync.WaitGroup  // those that began since awaitWrites was last called
}

func newDeletedSet() *deletedSet {
	return &deletedSet{refreshing: make(chan struct{}, 1), marks: map[uint64]int64{}, writes: new(sync.WaitGroup)}
}

// markedAt returns 0 for an id that has no mark.
func (d *deletedSet) markedAt(prefix, id string) int64 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if len(d.marks) == 0 {
		return 0
	}
	return d.marks[xxh3.HashString(prefix+id)]
}

func (d *deletedSet) has(prefix, id string) bool { return d.markedAt(prefix, id) != 0 }

func (d *deletedSet) beginWrite() (end func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.writes.Add(1)
	return d.writes.Done
}

// awaitWrites waits for the writes that are under way in this process, and holds up no new one.
func (d *deletedSet) awaitWrites() {
	d.mu.Lock()
	earlier, next := d.writes, new(sync.WaitGroup)
	next.Add(1) // so that the next caller waits for the earlier writes too
	d.writes = next
	d.mu.Unlock()
	defer next.Done()
	earlier.Wait()
}

// MarksAfter returns the marks that were made after a time, and the store's clock just before they were read.
func (s *Store) MarksAfter(ctx context.Context, after time.Time) (marks []Mark, now time.Time, err error) {
	var hashes []uint64
	var owners []bool
	var times []time.Time
	err = s.row(ctx, `SELECT now64(6, 'UTC'), groupArray(hash), groupArray(owner), groupArray(deleted)
		FROM deletions WHERE deleted > {after:DateTime64(6)}`, params{"after": after}, &now, &hashes, &owners, &times)
	for i, hash := range hashes {
		marks = append(marks, Mark{hash, owners[i], times[i]})
	}
	return marks, now, err
}

// refreshDeleted brings this process's copy of the marks up to date, if it is older than maxAge.
func (s *Store) refreshDeleted(ctx context.Context, maxAge time.Duration) error {
	d, asked := s.deleted, time.Now()
	select {
	case d.refreshing <- struct{}{}:
		defer func() { <-d.refreshing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if asked.Sub(d.checked) < maxAge {
		return nil
	}
	began := time.Now()
	marks, now, err := s.MarksAfter(ctx, d.cursor.Settled)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range marks {
		d.marks[m.hash] = max(d.marks[m.hash], m.Deleted.UnixMicro())
	}
	d.cursor.Advance(now, now)
	d.checked = began
	return nil
}

// DeletedAmong returns a test of whether a trace has been deleted. It is for use at once.
func (s *Store) DeletedAmong(ctx context.Context) (isDeleted func(traceID string) bool, err error) {
	return func(traceID string) bool { return s.deleted.has("", traceID) }, s.refreshDeleted(ctx, deletedMaxAge)
}

// deletedRows returns a test of whether a row for a table's columns holds something that has been deleted.
func (s *Store) deletedRows(ctx context.Context, table string, columns []string) (func(row []any) bool, error) {
	idAt, levelAt := slices.Index(columns, "trace_id"), slices.Index(columns, "level")
	if idAt < 0 {
		return func([]any) bool { return false }, nil
	}
	return func(row []any) bool {
		id, _ := row[idAt].(string)
		if field, ok := row[idAt].(*string); ok {
			id = *field
		}
		mayQuoteSession := table == "verdicts" || levelAt >= 0 && row[levelAt] == string(trace.LevelSession)
		return s.deleted.has("", id) || mayQuoteSession && s.deleted.has(ofSessionScores, id)
	}, s.refreshDeleted(ctx, deletedMaxAge)
}

// writeMarks stores marks, which hold in this process once it returns.
func (s *Store) writeMarks(ctx context.Context, marks []Mark) error {
	if len(marks) == 0 {
		return nil
	}
	if err := insert(ctx, s, "deletions (hash, owner)", marks, func(m Mark) []any { return []any{m.hash, m.OfOwner} }); err != nil {
		return err
	}
	return s.refreshDeleted(ctx, 0)
}

// enforceMarks stores marks, and returns once no process starts a write against them and this one has
// ended those it had begun. Another process's slow insert may still land, within Lateness.
func (s *Store) enforceMarks(ctx context.Context, marks []Mark) error {
	if err := s.writeMarks(ctx, marks); err != nil || len(marks) == 0 {
		return err
	}
	s.deleted.awaitWrites()
	return wait.Sleep(ctx, deletedMaxAge)
}

// markOfDeletedOwners marks the traces that were being assembled when their user or session was deleted.
func (s *Store) markOfDeletedOwners(ctx context.Context, traces []Encoded) error {
	if err := s.refreshDeleted(ctx, deletedMaxAge); err != nil {
		return err
	}
	var owned []ownedTrace
	for _, t := range traces {
		owned = append(owned, ownedTrace{t.TraceID, t.SessionID, t.UserID})
	}
	ids, err := s.arrivedBeforeOwnersMark(ctx, owned)
	if err != nil {
		return err
	}
	return s.writeMarks(ctx, marksOf("", ids...))
}

type ownedTrace struct{ traceID, sessionID, userID string }

// arrivedBeforeOwnersMark returns those of the traces whose first fragment came before their user or
// session was deleted.
func (s *Store) arrivedBeforeOwnersMark(ctx context.Context, traces []ownedTrace) ([]string, error) {
	marked := map[string]int64{}
	var ids, found []string
	for _, t := range traces {
		if at := max(s.deleted.markedAt(ofSession, t.sessionID), s.deleted.markedAt(ofUser, t.userID)); at != 0 {
			marked[t.traceID], ids = at, append(ids, t.traceID)
		}
	}
	for chunk := range slices.Chunk(ids, idsPerQuery) {
		revisions, err := s.Revisions(ctx, chunk)
		if err != nil {
			return nil, err
		}
		for id, list := range revisions {
			early := func(arrived time.Time) bool { return arrived.UnixMicro() <= marked[id] }
			if slices.ContainsFunc(list, func(r Revision) bool { return early(r.Arrived) || slices.ContainsFunc(r.Fragments, early) }) {
				found = append(found, id)
			}
		}
	}
	return found, nil
}

// expireOwners drops the marks of users and sessions once every trace that they could apply to has expired.
func (s *Store) expireOwners(ctx context.Context, cutoff time.Time) error {
	return s.deleteRows(ctx, "deletions", `owner AND deleted < {cutoff:DateTime64(6)}`, params{"cutoff": cutoff})
}
