package trace

import (
	"cmp"
	"strings"
	"time"
)

// Round is what assembly hands to the sampler at one time.
type Round struct {
	Traces []Revised
	Coming int // how many more traces are known to be on their way
}

// Revised is a trace's new revision, which may be its first.
type Revised struct {
	*Trace
	Replaces     []Ref     // its earlier revisions
	FirstArrived time.Time // of the first of those that was stored; zero if none was
	Grew         bool      // spans have come, and not only log records such as feedback
}

// Compare orders refs as the store does: by arrival, and then by id.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(r.Arrived.Compare(other.Arrived), strings.Compare(r.TraceID, other.TraceID))
}

// Outcome is what a sampler learns from the verdict on one pick.
type Outcome struct {
	At      time.Time
	Signals []string
	Failed  bool
	USD     float64
	Tokens  int64
}

// PickCount is one minute of a scorer's past decisions, in all processes and versions.
type PickCount struct {
	At       time.Time
	Eligible int64
	Picked   int64
}
