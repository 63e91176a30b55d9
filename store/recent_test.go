package store

import (
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/trace"
)

func TestRecentTracesGiveWayToNewerOnesAndToDeletion(t *testing.T) {
	s := &Store{deleted: newDeletedSet()}
	var refs []trace.Ref
	for _, id := range []string{"oldest", "deleted", "newest"} {
		run := &trace.Trace{TraceID: id, Arrived: time.Now()}
		s.Remember([]Encoded{{Trace: run}}, recentBytes/2)
		refs = append(refs, run.Ref())
	}
	s.deleted.marks[xxh3.HashString("deleted")] = 1

	found, rest := s.recall(refs)
	if len(found) != 1 || found[refs[2].Key()].Trace == nil || len(rest) != 2 {
		t.Errorf("memory has %v, and %v are left to read; want only the newest in memory", found, rest)
	}
}
