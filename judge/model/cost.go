package model

import (
	"strings"

	"github.com/tracegrade/tracegrade/trace/price"
)

// tierFactor is the price of the model's service tier against the standard one. Groq's flex tier has no discount.
func (m *Model) tierFactor() float64 {
	if m.cfg.ServiceTier == price.TierFlex && strings.HasPrefix(m.cfg.BaseURL, "https://api.groq.com") {
		return 1
	}
	return price.TierFactor(m.cfg.Model, m.cfg.ServiceTier)
}

// Cost is in US dollars, and nil for a model with no price.
func (m *Model) Cost(u price.Usage) *float64 {
	usd, ok := m.prices.Cost(m.cfg.Model, u)
	if !ok {
		return nil
	}
	if !u.Standard {
		usd *= m.tierFactor()
	}
	return &usd
}

// UsualOutput guesses the billed tokens, with any thinking, of a reply that has this many of text.
func (m *Model) UsualOutput(text int) int64 {
	if isReasoning(m.cfg) {
		text += 500
	}
	return int64(min(text, m.cfg.MaxOutputTokens))
}

// minCached is the fewest tokens of a prefix that providers cache.
const minCached = 1024

// Cacheable is how many tokens of a prefix that was sent before are likely to be billed as cached.
// Anthropic caches nothing that comes through its Chat Completions API.
func (m *Model) Cacheable(prefix int64) int64 {
	if prefix < minCached || strings.HasPrefix(m.cfg.BaseURL, "https://api.anthropic.com") {
		return 0
	}
	return prefix
}
