// Package format writes numbers for people, so that they read the same in the terminal, the console and notices.
package format

import (
	"fmt"
	"math"
	"strconv"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

var english = message.NewPrinter(language.English)

// Count writes a whole number, such as 12,345.
func Count[N int | int64 | uint64 | float64](n N) string { return english.Sprintf("%.0f", float64(n)) }

// Plural writes a count with its noun, such as "1 trace" or "2 traces".
func Plural[N int | int64 | uint64 | float64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

// Decimal writes at most two decimal places.
func Decimal(n float64) string { return rounded(n, 2) }

// Percent writes a share from 0 to 1. A rare failure does not read as none.
func Percent(share float64) string {
	switch {
	case share <= 0:
		return "0%"
	case share < 0.0001:
		return "<0.01%"
	case share < 0.01 || share > 0.999:
		return rounded(share*100, 2) + "%"
	}
	return fmt.Sprintf("%.1f%%", share*100)
}

// Points writes a difference between two shares in percentage points, with its sign.
func Points(difference float64) string { return fmt.Sprintf("%+.1f", 100*difference) }

// USD writes dollars and cents, or two significant digits of an amount under ten cents.
func USD(amount float64) string {
	switch {
	case amount == 0:
		return "$0"
	case amount < 0.1:
		return "$" + rounded(amount, 1-int(math.Floor(math.Log10(math.Abs(amount)))))
	}
	return english.Sprintf("$%.2f", amount)
}

// Millis writes a duration in milliseconds in the unit that suits it.
func Millis(ms float64) string {
	switch {
	case ms < 10:
		return rounded(ms, 1) + " ms"
	case ms < 999.5:
		return rounded(ms, 0) + " ms"
	case ms < 120_000:
		return rounded(ms/1e3, 1) + " s"
	case ms < 7_200_000:
		return rounded(ms/60e3, 1) + " min"
	}
	return rounded(ms/3600e3, 1) + " h"
}

func rounded(n float64, places int) string {
	scale := math.Pow10(places)
	return strconv.FormatFloat(math.Round(n*scale)/scale, 'f', -1, 64)
}
