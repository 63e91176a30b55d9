// Package wait sleeps for no longer than a context lasts.
package wait

import (
	"context"
	"time"
)

// Sleep waits for d. It returns ctx's error, at once, if ctx ends.
func Sleep(ctx context.Context, d time.Duration) error { return SleepOrWake(ctx, d, nil) }

// SleepOrWake is a Sleep that also ends, with no error, when wake is ready.
func SleepOrWake(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err()
}
