package store

import (
	"fmt"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// maxUnix is the last second that a DateTime can hold.
const maxUnix = 1<<32 - 1

// seconds is a range of Unix times, from one up to another. With no end, to is past maxUnix.
type seconds struct{ from, to int64 }

// wholeSteps returns those of a period, and whether any of them has ended. Steps are counted from 1970.
func wholeSteps(p trace.Period, step time.Duration) (whole seconds, ok bool) {
	size := int64(step / time.Second)
	whole = seconds{from: (max(0, p.Since.Add(time.Second-1).Unix()) + size - 1) / size * size, to: maxUnix + 1}
	if !p.Until.IsZero() {
		whole.to = min(p.Until.Unix(), maxUnix) / size * size
	}
	return whole, whole.from+size <= min(whole.to, time.Now().Unix())
}

func (s seconds) has(second int64) bool { return s.from <= second && second < s.to }

func (s seconds) period() (p trace.Period) {
	if s.from > 0 {
		p.Since = time.Unix(s.from, 0)
	}
	if s.to <= maxUnix {
		p.Until = time.Unix(s.to, 0)
	}
	return p
}

// condition chooses the rows whose `start` is in the range.
func (s seconds) condition() string {
	return fmt.Sprintf(`(start >= toDateTime(%d, 'UTC')`, s.from) + andIf(s.to <= maxUnix, fmt.Sprintf(`start < toDateTime(%d, 'UTC')`, s.to)) + `)`
}

// stepStart returns an expression for the start of a row's step of time. It is NULL, which is read as the
// zero time, when there are no steps.
func stepStart(step time.Duration) string {
	if step < time.Second {
		return `CAST(NULL, 'Nullable(DateTime)')`
	}
	return fmt.Sprintf(`toDateTime(intDiv(toUInt32(start), %d) * %[1]d, 'UTC')`, int64(step/time.Second))
}

// startOfStep is stepStart for a time that has been read.
func startOfStep(t time.Time, step time.Duration) time.Time {
	if step < time.Second {
		return time.Time{}
	}
	return time.Unix(t.Unix()-t.Unix()%int64(step/time.Second), 0).UTC()
}

// stepTime is where stepStart is scanned to.
type stepTime time.Time

// Scan implements sql.Scanner.
func (t *stepTime) Scan(value any) error {
	start, _ := value.(time.Time)
	*t = stepTime(start.UTC())
	return nil
}
