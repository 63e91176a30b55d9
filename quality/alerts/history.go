package alerts

import (
	"slices"
	"time"
)

// maxHistory bounds the events that are kept of one alert.
const maxHistory = 100

// Event is a change of an alert's state.
type Event struct {
	Time     time.Time `json:"time"`
	Status   string    `json:"status" doc:"As in the notice that was sent, such as firing or resolved."`
	Text     string    `json:"text"`
	Problems []string  `json:"problems,omitempty" doc:"The ids of the problems that it told of."`
}

// remember puts an event at the head of the history.
func (s *state) remember(e Event) {
	s.History = slices.Insert(s.History[:min(len(s.History), maxHistory-1)], 0, e)
}

// JustResolved reports whether the alert was firing within the last day, and no longer is.
func (s Status) JustResolved() bool {
	return !s.Firing && !s.Since.IsZero() && time.Since(s.Since) < 24*time.Hour
}
