package trace

import "time"

// Period is a range of trace time that includes Since and not Until. A zero end is open.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}
