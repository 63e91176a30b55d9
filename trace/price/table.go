package price

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// Default returns the makers' list prices as of January 2027, for standard processing and the
// shortest cache lifetime. Models with open weights are left out, since their
// price depends on who hosts them.
func Default() Table { return defaultTable() }

var defaultTable = sync.OnceValue(func() Table {
	prices := map[string]entry{}
	for _, row := range listPrices {
		p := Price{Input: row.input, Output: row.output}
		if row.cacheRead > 0 {
			p.CacheRead = new(row.cacheRead)
		}
		if row.cacheWrite > 0 {
			p.CacheWrite = new(row.cacheWrite)
		}
		for model := range strings.FieldsSeq(row.models) {
			prices[spelling(model)] = entry{Price: withLongContext(model, p), listed: true}
		}
	}
	return Table{prices: prices}
})

// listPrices has zero where a maker has no price of its own for the cache.
var listPrices = []struct {
	models                               string
	input, output, cacheRead, cacheWrite float64
}{
	{"gpt-6.3-astra gpt-6.2-astra", 8, 40, 0.4, 10},
	{"gpt-6.2-sol gpt-6.1-sol", 2, 10, 0.1, 2.5},
	{"gpt-6.1-terra", 1, 5, 0.05, 1.25},
	{"gpt-6-astra gpt-6-rosalind", 10, 50, 1, 12.5},
	{"gpt-6-sol", 2, 10, 0.2, 2.5},
	{"gpt-6-luna", 0.1, 0.5, 0.01, 0.125},
	{"gpt-5.6-sol gpt-5.6", 5, 30, 0.5, 6.25},
	{"gpt-5.6-terra", 2, 12, 0.2, 2.5},
	{"gpt-5.6-luna", 0.2, 1.2, 0.02, 0.25},
	{"gpt-5.5", 5, 30, 0.5, 0},
	{"gpt-5.5-pro gpt-5.4-pro", 30, 180, 0, 0},
	{"gpt-5.4", 2.5, 15, 0.25, 0},
	{"gpt-5.4-mini", 0.75, 4.5, 0.075, 0},
	{"gpt-5.4-nano", 0.2, 1.25, 0.02, 0},
	{"gpt-5.3 gpt-5.3-codex gpt-5.2", 1.75, 14, 0.175, 0},
	{"gpt-5.2-pro", 21, 168, 0, 0},
	{"gpt-5.1 gpt-5", 1.25, 10, 0.125, 0},
	{"gpt-5-pro", 15, 120, 0, 0},
	{"gpt-5-mini gpt-5.1-codex-mini", 0.25, 2, 0.025, 0},
	{"gpt-5-nano", 0.05, 0.4, 0.005, 0},
	{"gpt-4.1 o3", 2, 8, 0.5, 0},
	{"gpt-4.1-mini", 0.4, 1.6, 0.1, 0},
	{"gpt-4.1-nano", 0.1, 0.4, 0.025, 0},
	{"gpt-4o", 2.5, 10, 1.25, 0},
	{"gpt-4o-2024-05-13", 5, 15, 0, 0},
	{"gpt-4o-mini", 0.15, 0.6, 0.075, 0},
	{"gpt-4-turbo", 10, 30, 0, 0},
	{"gpt-4", 30, 60, 0, 0},
	{"gpt-3.5-turbo", 0.5, 1.5, 0, 0},
	{"o1", 15, 60, 7.5, 0},
	{"o1-mini o3-mini", 1.1, 4.4, 0.55, 0},
	{"o1-pro", 150, 600, 0, 0},
	{"o3-pro", 20, 80, 0, 0},
	{"o4-mini", 1.1, 4.4, 0.275, 0},
	{"text-embedding-3-small", 0.02, 0, 0, 0},
	{"text-embedding-3-large", 0.13, 0, 0, 0},
	{"text-embedding-ada-002", 0.1, 0, 0, 0},

	{"claude-fable-5-2 claude-mythos-5-2", 8, 40, 0.2, 10},
	{"claude-fable-5-1", 10, 50, 0.25, 12.5},
	{"claude-fable-5", 10, 50, 1, 12.5},
	{"claude-opus-5-6 claude-opus-5-5", 4, 20, 0.2, 5},
	{"claude-opus-5 claude-opus-4-8 claude-opus-4-7 claude-opus-4-6 claude-opus-4-5", 5, 25, 0.5, 6.25},
	{"claude-opus-4-1 claude-opus-4-0 claude-opus-4 claude-3-opus", 15, 75, 1.5, 18.75},
	{"claude-sonnet-5-6 claude-sonnet-5-5", 2, 10, 0.1, 2.5},
	{"claude-sonnet-5", 2, 10, 0.2, 2.5},
	{"claude-sonnet-4-6 claude-sonnet-4-5 claude-sonnet-4-0 claude-sonnet-4 claude-3-7-sonnet claude-3-5-sonnet", 3, 15, 0.3, 3.75},
	{"claude-haiku-5-5", 0.1, 0.5, 0.01, 0.125},
	{"claude-haiku-4-5", 1, 5, 0.1, 1.25},
	{"claude-3-5-haiku", 0.8, 4, 0.08, 1},
	{"claude-3-haiku", 0.25, 1.25, 0.03, 0.3},

	{"gemini-4-argon gemini-4-carbon", 4, 20, 0.2, 0},
	{"gemini-4-neon", 3, 15, 0.15, 0},
	{"gemini-4-hydrogen", 1.5, 7.5, 0.075, 0},
	{"gemini-3.8-flash gemini-3.7-flash gemini-3.6-flash", 1.5, 7.5, 0.15, 0},
	{"gemini-3.5-flash", 1.5, 9, 0.15, 0},
	{"gemini-3.5-flash-lite gemini-2.5-flash", 0.3, 2.5, 0.03, 0},
	{"gemini-3.1-pro gemini-3-pro", 2, 12, 0.2, 0},
	{"gemini-3.1-flash-lite", 0.25, 1.5, 0.025, 0},
	{"gemini-3-flash", 0.5, 3, 0.05, 0},
	{"gemini-2.5-pro", 1.25, 10, 0.125, 0},
	{"gemini-2.5-flash-lite", 0.1, 0.4, 0.01, 0},
	{"gemini-2.0-flash", 0.1, 0.4, 0.025, 0},
	{"gemini-2.0-flash-lite", 0.075, 0.3, 0, 0},
	{"gemini-embedding-2", 0.2, 0, 0, 0},
	{"gemini-embedding-001", 0.15, 0, 0, 0},

	{"grok-4.7 grok-4.6", 2, 6, 0.5, 0},
	{"grok-4.5", 2, 6, 0.3, 0},
	{"grok-4.3 grok-4.20", 1.25, 2.5, 0.2, 0},
	{"grok-4 grok-3", 3, 15, 0.75, 0},
	{"grok-build-0.1", 1, 2, 0.2, 0},
	{"grok-3-mini", 0.3, 0.5, 0.075, 0},
}

// longContext says by how much a whole call costs more once its input is over a number of tokens.
// The cache's prices rise with the input's.
var longContext = []struct {
	models        string
	above         int64
	input, output float64
}{
	{"gpt-6.3-astra gpt-6.2-astra gpt-6.2-sol gpt-6.1-sol gpt-6.1-terra gpt-6-astra gpt-6-rosalind gpt-6-sol gpt-6-luna", 272_000, 2, 1.5},
	{"gpt-5.6 gpt-5.6-sol gpt-5.6-terra gpt-5.6-luna gpt-5.5 gpt-5.5-pro gpt-5.4 gpt-5.4-pro", 272_000, 2, 1.5},
	{"claude-sonnet-4-5 gemini-3.1-pro gemini-3-pro gemini-2.5-pro", 200_000, 2, 1.5},
	{"claude-haiku-5-5", 100_000, 5, 5},
	{"grok-4.7 grok-4.6 grok-4.5 grok-4.3 grok-4.20 grok-build-0.1", 199_999, 2, 2},
}

// withLongContext adds the model's second tier to its price, if it has one.
func withLongContext(model string, p Price) Price {
	for _, tier := range longContext {
		if !slices.Contains(strings.Fields(tier.models), model) {
			continue
		}
		dearer := func(rate *float64) *float64 { return new(*cmp.Or(rate, &p.Input) * tier.input) }
		p.LongAbove = tier.above
		p.Long = &Price{Input: p.Input * tier.input, Output: p.Output * tier.output, CacheRead: dearer(p.CacheRead), CacheWrite: dearer(p.CacheWrite)}
	}
	return p
}
