package trace

import "time"

// Period is a range of trace time that includes Since and not Until. A zero end is open.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Last returns the period of length d up to now. It ends a minute later, for senders whose clocks are a
// little ahead. A trace dated further ahead is in it only when its time has come.
func Last(d time.Duration, now time.Time) Period {
	return Period{Since: now.Add(-d), Until: now.Add(time.Minute).Truncate(time.Second).UTC()}
}
