package post

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// Retry repeats attempt until it succeeds, returns a backoff.Permanent error or reaches a limit, and returns
// its last error. The wait doubles from firstWait up to ten seconds, with jitter.
func Retry(ctx context.Context, firstWait time.Duration, attempt backoff.Operation[[]byte], limits ...backoff.RetryOption) ([]byte, error) {
	waits := &backoff.ExponentialBackOff{InitialInterval: firstWait, RandomizationFactor: 0.25, Multiplier: 2, MaxInterval: 10 * time.Second}
	answer, err := backoff.Retry(ctx, attempt, append(limits, backoff.WithBackOff(waits))...)
	if err == nil {
		return answer, nil
	}
	return nil, cmp.Or(context.Cause(ctx), backoff.AsRetryError(err).LastErr)
}

// Later makes Retry wait as long after err as the answer's header asks, up to longest.
func Later(err error, header http.Header, longest time.Duration) error {
	if wait := RetryAfter(header, longest); wait > 0 {
		return backoff.RetryAfter(wait, err)
	}
	return err
}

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
