// Package daytest is for tests of daily caps and totals, which start again at midnight UTC.
package daytest

import (
	"testing"
	"time"
)

// longestTest is what such a test may take on a slow machine.
const longestTest = 2 * time.Minute

// KeepToOneDay waits for midnight UTC to pass if the test could otherwise run across it.
// A parallel test calls it after t.Parallel.
func KeepToOneDay(tb testing.TB) {
	tb.Helper()
	const day = 24 * time.Hour
	if left := time.Until(time.Now().Truncate(day).Add(day)); left < longestTest {
		tb.Logf("waiting %v for the next day", left.Round(time.Second))
		time.Sleep(left + time.Second)
	}
}
