package request

import (
	"cmp"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/trace"
)

// AllTime as Period.Since puts no limit on how far back to look.
const AllTime = "all"

// Period is embedded in requests that cover a range of trace time.
type Period struct {
	Since string `json:"since,omitzero" doc:"A time back from now such as 24h or 7d, a UTC date, an RFC 3339 time, or all."`
	Until string `json:"until,omitzero" doc:"In the same forms as since, and not included. The default is now if since is a time back from now, and otherwise no end."`
}

// Resolve reads the period. fallback stands for a Since that was left out.
func (p Period) Resolve(now time.Time, fallback string) (period trace.Period, err error) {
	if p.Until != "" {
		if period.Until, err = parseMoment("until", p.Until, now); err != nil {
			return period, err
		}
	}
	from := now
	if p.Since == "" && p.Until != "" {
		from = period.Until
	}
	if since := cmp.Or(p.Since, fallback); since != AllTime {
		if period.Since, err = parseMoment("since", since, from); err != nil {
			return period, err
		}
		if back, err := config.ParseDuration(since); err == nil && p.Until == "" {
			period.Until = trace.Last(back, now).Until
		}
	}
	if p.Until != "" && !period.Since.Before(period.Until) {
		return period, Invalidf("since (%s) must be before until (%s)", p.Since, p.Until)
	}
	return period, nil
}

func parseMoment(name, text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), nil
		}
	}
	if back, err := config.ParseDuration(text); err == nil && back >= 0 {
		return now.Add(-back).Truncate(time.Second).UTC(), nil
	}
	return time.Time{}, Invalidf("%s cannot be %q: give a time back from now (24h, 7d), a date (2026-01-31) or an RFC 3339 time", name, text)
}
