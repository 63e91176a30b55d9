package price

import (
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// Charge is what one request to a model is billed. It is recorded before the request is made, with the
// most that it can use, and again under the same Called and ID once it is Settled.
type Charge struct {
	Called  time.Time
	ID      uint64
	Model   string // its name in the config
	Purpose string // what was asked for, such as "verdict"
	Payer   Payer

	Settled bool
	Usage   Usage
	USD     *float64 // nil for a model with no price
	// Estimated means that the provider has not said what was used.
	Estimated bool
}

// Payer is the stored score that a request is made for. It is zero for any other request.
type Payer struct {
	Scorer, Version string
	Trace           *trace.Trace
}
