package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a time.Duration that also takes `d` for days.
type Duration time.Duration

// ParseDuration reads a duration such as 500ms, 30d or 1d12h. It is never negative.
func ParseDuration(s string) (time.Duration, error) {
	days, rest, hasDays := strings.Cut(s, "d")
	if !hasDays {
		days, rest = "0", s
	} else if rest == "" {
		rest = "0"
	}
	n, daysErr := strconv.ParseFloat(days, 64)
	d, err := time.ParseDuration(rest)
	if daysErr != nil || err != nil || d < 0 || !(n >= 0 && n*float64(day)+float64(d) < math.MaxInt64) {
		return 0, fmt.Errorf("%q is not a duration; write it like 500ms, 10s, 5m, 2h or 30d", s)
	}
	return time.Duration(n*float64(day)) + d, nil
}

func (d Duration) String() string {
	if d > 0 && time.Duration(d)%day == 0 {
		return fmt.Sprintf("%dd", time.Duration(d)/day)
	}
	return strings.Replace(strings.Replace(time.Duration(d).String(), "m0s", "m", 1), "h0m", "h", 1)
}

// MarshalYAML writes a duration as a config file has it.
func (d Duration) MarshalYAML() ([]byte, error) { return []byte(d.String()), nil }
