package store

import (
	"slices"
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

func TestRecentTracesExpireRoundByRound(t *testing.T) {
	s := &Store{deleted: newDeletedSet()}
	var expire []func()
	s.recent.afterFunc = func(after time.Duration, f func()) *time.Timer {
		if after != recentFor {
			t.Errorf("a round is kept for %v, want %v", after, recentFor)
		}
		expire = append(expire, f)
		return nil
	}
	var refs []trace.Ref
	for _, id := range []string{"a", "b", "c", "d"} {
		run := &trace.Trace{TraceID: id, Arrived: time.Now()}
		s.Remember([]Encoded{{Trace: run}}, recentBytes/3)
		refs = append(refs, run.Ref())
	}
	want := func(when string, gone int) {
		t.Helper()
		if _, rest := s.recall(refs); !slices.Equal(rest, refs[:gone]) || s.recent.bytes != (len(refs)-gone)*(recentBytes/3) {
			t.Errorf("%s, %v are gone and %d bytes are counted; want the first %d gone", when, rest, s.recent.bytes, gone)
		}
	}
	want("before any time is up", 1)
	expire[0]()
	want("after the time of a round that had already made room", 1)
	expire[2]()
	want("after the third round's time", 3)
	expire[1]()
	want("after a timer that fired late", 3)
	expire[3]()
	want("after the last round's time", 4)
}
