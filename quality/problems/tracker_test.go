package problems

import (
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store"
)

func TestTheTrackerSavesItsPlaceAfterEnoughTimeOrWork(t *testing.T) {
	s := newShop(t, toolsOK)
	soon, due := time.Now().Add(time.Hour), time.Now().Add(-saveEvery) // as times of the last save
	for _, step := range []struct {
		name     string
		failures int
		lastSave time.Time
		saves    bool
	}{
		{"the first failure", 1, time.Time{}, true},
		{"one failure short of enough", saveAfter - 1, soon, false},
		{"the failure that makes enough", 1, soon, true},
		{"the next failure", 1, soon, false},
		{"nothing new, after long enough", 0, due, false},
		{"a failure, after long enough", 1, due, true},
	} {
		s.check(s.store.SetState(t.Context(), cursorKey, store.Cursor{}))
		if step.failures > 0 {
			s.score(s.many(step.failures, "lookup", "no such order")...)
		}
		s.saved, s.caughtUp = step.lastSave, soon // so that it keeps the cursor that it has, however slow the test is
		s.check(s.CatchUp(t.Context()))

		var stored store.Cursor
		s.check(s.store.State(t.Context(), cursorKey, &stored))
		if saved := stored.Settled.Equal(s.cursor.Settled); saved != step.saves {
			t.Errorf("%s: saved is %t, want %t", step.name, saved, step.saves)
		}
		if step.saves && (s.saved.Equal(step.lastSave) || len(stored.Read) != len(s.cursor.Read)) {
			t.Errorf("%s: the save is dated %v and holds %+v, want %+v", step.name, s.saved, stored, s.cursor)
		}
	}
}
