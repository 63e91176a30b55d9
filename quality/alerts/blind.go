package alerts

import (
	"context"
	"fmt"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/quality/stats"
)

const (
	// An alert goes blind when blindShare of its scorer's picks have no verdict, and sees again at half that.
	blindShare = 0.1
	// stalledAfter is how long picks may pile up before they count as having no verdict.
	stalledAfter = 5 * time.Minute
)

// Gaps counts a scorer's picks in an alert's window.
type Gaps struct {
	Picks   int64 `json:"picks"`
	Errors  int64 `json:"errors"`
	Skipped int64 `json:"skipped" doc:"For a spent budget or a missing key."`
	Pending int64 `json:"pending"`

	paused bool // the scorer's lane has stopped
}

func (m *meter) gapsOf(ctx context.Context, scorer string, e stats.Estimate) (Gaps, error) {
	pause, err := m.store.Pause(ctx, m.set.Get(scorer).Lane)
	return Gaps{
		Picks: e.Scored + e.Errors + e.Skipped + e.Pending, Errors: e.Errors, Skipped: e.Skipped, Pending: e.Pending,
		paused: m.now.Before(pause.Until),
	}, err
}

// watchSight tells once when so many picks have no verdict that a breach could go unseen, and once when
// that is over. It reports whether the state changed.
func (s *state) watchSight(a config.Alert, r *Reading, g Gaps, now time.Time) (changed bool) {
	many := func(missing int64) bool {
		return missing >= int64(max(a.MinTraces, 1)) && float64(missing) >= blindShare*float64(g.Picks)
	}
	lost, all := g.Errors+g.Skipped, g.Errors+g.Skipped+g.Pending
	before := s.Sight
	if !many(all) {
		s.BehindSince = time.Time{}
	} else if s.BehindSince.IsZero() {
		s.BehindSince = now
	}
	stalled := many(all) && (g.paused || now.Sub(s.BehindSince) >= stalledAfter)
	switch {
	case !s.Blind && (many(lost) || stalled):
		s.Blind, s.Gaps = true, g
		s.post(newNotice(a, "blind", blindSummary(a, g), r, now, now))
	case s.Blind && g.Picks > 0 && float64(all) < blindShare/2*float64(g.Picks):
		s.Blind, s.Gaps = false, Gaps{}
		s.post(newNotice(a, "seeing", a.Scorer+" gives verdicts again.", r, now, now))
	case s.Blind:
		s.Gaps = g
	}
	s.Gaps.paused = false // it is not stored
	return s.Sight != before
}

// Sight is the part of an alert's state that says whether its scorer gives verdicts.
type Sight struct {
	Blind       bool      `json:"blind,omitzero"`
	Gaps        Gaps      `json:"gaps,omitzero"`
	BehindSince time.Time `json:"behind_since,omitzero"`
}

func blindSummary(a config.Alert, g Gaps) string {
	return fmt.Sprintf("%s has gone blind: %d of its %d picks in the last %s have no verdict (%d errors, %d skipped, %d pending), so failures may go unseen.",
		a.Scorer, g.Errors+g.Skipped+g.Pending, g.Picks, a.Window, g.Errors, g.Skipped, g.Pending)
}
