package post

import (
	"net/http"
	"strconv"
	"time"
)

// RetryAfter returns how long an answer asks its caller to wait, up to longest, or zero if it does not say.
// It reads seconds, a date, and the Retry-After-Ms of model providers.
func RetryAfter(header http.Header, longest time.Duration) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = time.Until(at).Seconds()
	}
	if seconds > 0 { // false for NaN too
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	}
	return 0
}
