package price

import "sync"

// Date is the month of the list prices in the Default table.
const Date = "2026-06"

// Default returns the makers' list prices for standard processing at their shortest context tier.
func Default() Table { return defaultTable() }

var defaultTable = sync.OnceValue(func() Table {
	return Table{}.With(map[string]Price{
		"gpt-5.5":      cached(5, 30, 0.5),
		"gpt-5":        cached(1.25, 10, 0.125),
		"gpt-5-mini":   cached(0.25, 2, 0.025),
		"gpt-5-nano":   cached(0.05, 0.4, 0.005),
		"gpt-4.1":      cached(2, 8, 0.5),
		"gpt-4.1-mini": cached(0.4, 1.6, 0.1),
		"gpt-4o":       cached(2.5, 10, 1.25),
		"gpt-4o-mini":  cached(0.15, 0.6, 0.075),
	})
})

func cached(input, output, read float64) Price {
	return Price{Input: input, Output: output, CacheRead: &read}
}
