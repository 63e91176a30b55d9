package price_test

import (
	"math"
	"testing"

	"github.com/tracegrade/tracegrade/trace/price"
)

func TestNames(t *testing.T) {
	const unknown = -1
	for model, want := range map[string]float64{
		"gpt-5-mini-2025-08-07":                       0.25,
		"GPT-5":                                       1.25,
		"openai/gpt-4o":                               2.5,
		"gpt-4o-2024-05-13":                           5, // a snapshot with a price of its own
		"anthropic/claude-sonnet-4.5":                 3,
		"claude-opus-4-20250514":                      15,
		"claude-opus-4-5@20251101":                    5,
		"us.anthropic.claude-haiku-4-5-20251001-v1:0": 1,
		"models/gemini-3-flash-preview":               0.5,
		"gemini-2.0-flash-001":                        0.1,
		"claude-opus-4-9":                             unknown,
		"gpt-5-turbo":                                 unknown,
		"gpt-4o-audio-preview":                        unknown,
		"ft:gpt-4.1-2025-04-14:acme::x":               unknown,
		"":                                            unknown,
	} {
		got, ok := price.Default().Cost(model, price.Usage{Input: 1e6})
		if ok != (want != unknown) || (ok && got != want) {
			t.Errorf("%q costs %v, %v; want %v", model, got, ok, want)
		}
	}
}

func TestCost(t *testing.T) {
	table := price.Default().With(map[string]price.Price{
		"gpt-5-mini": {Input: 1, Output: 10, CacheRead: new(0.1)},
		"Local/Qwen": {},
	})
	usage := price.Usage{Input: 1000, Output: 100, CacheRead: 600, CacheWrite: 100}
	for model, want := range map[string]float64{
		"gpt-5-mini-2025-08-07": 300 + 60 + 100 + 1000,
		"claude-haiku-4-5":      300 + 60 + 125 + 500,
		"local/qwen":            0,
	} {
		if got, ok := table.Cost(model, usage); !ok || math.Abs(got*1e6-want) > 1e-6 {
			t.Errorf("%s costs %v, %v; want %v millionths", model, got, ok, want)
		}
	}
	if got, _ := price.Default().Cost("gpt-5-mini", price.Usage{Input: 1e6}); got != 0.25 {
		t.Errorf("an override changed the default table to %v", got)
	}
}

func TestALongCallCostsMoreAsAWhole(t *testing.T) {
	for _, c := range []struct {
		usage price.Usage
		want  float64
	}{
		{price.Usage{Input: 272_000, Output: 1000, Calls: 1}, 272_000*2 + 1000*10},
		{price.Usage{Input: 300_000, CacheRead: 100_000, CacheWrite: 50_000, Output: 1000, Calls: 1}, 150_000*4 + 100_000*0.4 + 50_000*5 + 1000*15},
		{price.Usage{Input: 300_000, Calls: 2}, 300_000 * 2},
		{price.Usage{Input: 300_000}, 300_000 * 2}, // the total of an agent's span
	} {
		if got, _ := price.Default().Cost("gpt-6-sol", c.usage); math.Abs(got*1e6-c.want) > 1e-6 {
			t.Errorf("%+v costs %v, want %v millionths", c.usage, got, c.want)
		}
	}
}
