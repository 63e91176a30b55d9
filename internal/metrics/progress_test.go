package metrics

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestStuckButAliveIsNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New()
		m.Begin("idle")(nil)
		done := m.Begin("rules")
		time.Sleep(stuckAfter + time.Second)
		if err := m.Stalled(); err == nil || !strings.HasPrefix(err.Error(), "rules has finished nothing") {
			t.Errorf("while stuck: %v", err)
		}
		done(nil)
		if err := m.Stalled(); err != nil {
			t.Errorf("after moving on: %v", err)
		}
	})
}

func TestOnlyLastingFailureIsNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New()
		m.Begin("assemble")(errors.New("down"))
		if err := m.Stalled(); err != nil {
			t.Errorf("after one failure: %v", err)
		}
		time.Sleep(failingAfter + time.Second)
		m.Begin("assemble")(errors.New("down"))
		if m.Stalled() == nil {
			t.Error("still ready after failing for long")
		}
	})
}
