// Package price turns token counts into US dollars.
package price

import (
	"maps"
	"regexp"
	"strings"
)

// Price is in US dollars a million tokens. Cache reads and writes cost as much as other input
// unless they have a price of their own. Reasoning is billed as output.
type Price struct {
	Input      float64
	Output     float64
	CacheRead  *float64
	CacheWrite *float64
	// Long, if set, is the price of a whole call whose input is over LongAbove tokens.
	Long      *Price
	LongAbove int64
}

// Usage counts the tokens of a call. Input includes CacheRead and CacheWrite.
type Usage struct {
	Input, Output, CacheRead, CacheWrite int64
	// Calls is how many calls the counts are summed over. With zero, which is unknown, none counts as long.
	Calls int64
	// Standard is set where a call that asked for another service tier is billed at the standard price.
	Standard bool
}

// Plus returns the sum.
func (u Usage) Plus(o Usage) Usage {
	u.Input, u.Output, u.Calls = u.Input+o.Input, u.Output+o.Output, u.Calls+o.Calls
	u.CacheRead, u.CacheWrite = u.CacheRead+o.CacheRead, u.CacheWrite+o.CacheWrite
	u.Standard = u.Standard || o.Standard
	return u
}

// The service tiers that have a price of their own.
const (
	TierFlex     = "flex"
	TierBatch    = "batch"
	TierPriority = "priority"
)

// TierFactor is the price of a service tier against the standard one. Priority costs up to twice as
// much, except at Anthropic, where it is paid for by commitment.
func TierFactor(model, tier string) float64 {
	switch {
	case tier == TierFlex, tier == TierBatch:
		return 0.5
	case tier == TierPriority && !strings.Contains(model, "claude"):
		return 2
	}
	return 1
}

// Table holds prices by model name. The zero Table knows no model.
type Table struct {
	prices map[string]entry
	hasOwn bool // some price was given to With
}

type entry struct {
	Price
	listed bool // it is from the built-in list
}

// With returns a copy of the table in which overrides add to or replace its prices.
func (t Table) With(overrides map[string]Price) Table {
	prices := make(map[string]entry, len(t.prices)+len(overrides))
	maps.Copy(prices, t.prices)
	for model, p := range overrides {
		prices[spelling(model)] = entry{Price: p}
	}
	return Table{prices: prices, hasOwn: t.hasOwn || len(overrides) > 0}
}

// IsOwn reports whether a model's price was given to With, rather than being the list's.
func (t Table) IsOwn(model string) bool {
	if !t.hasOwn {
		return false
	}
	p, ok := t.find(model)
	return ok && !p.listed
}

// Cost returns what a call cost, and false for a model that has no price.
func (t Table) Cost(model string, u Usage) (float64, bool) {
	p, ok := t.find(model)
	if !ok {
		return 0, false
	}
	if p.Long != nil && u.Calls > 0 && u.Input/u.Calls > p.LongAbove {
		p.Price = *p.Long
	}
	cached := func(tokens int64, rate *float64) float64 {
		if rate == nil {
			rate = &p.Input
		}
		return float64(tokens) * *rate
	}
	fresh := max(u.Input-u.CacheRead-u.CacheWrite, 0)
	total := float64(fresh)*p.Input + float64(u.Output)*p.Output +
		cached(u.CacheRead, p.CacheRead) + cached(u.CacheWrite, p.CacheWrite)
	return total / 1e6, true
}

var (
	// vendor is how Bedrock names the maker and region: us.anthropic.claude-….
	vendor = regexp.MustCompile(`^([a-z]+-)?(anthropic|openai|amazon|meta)-`)
	// snapshot is an ending that names a release of a model rather than another model.
	snapshot = regexp.MustCompile(`^[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|00\d|latest|preview(-\d\d-\d{2,4})?)?(-?v\d+(:\d+)?)?$`)
)

// maxName is longer than any model's name, even an ARN. Names come from traces.
const maxName = 256

// find tries the name as given, then without a router's prefix, and each without its snapshot.
// It never falls back on a shorter name otherwise: gpt-5-turbo is not a gpt-5.
func (t Table) find(model string) (entry, bool) {
	if len(model) > maxName {
		return entry{}, false
	}
	name := spelling(model)
	if p, ok := t.findSnapshot(name); ok {
		return p, true
	}
	name = name[strings.LastIndexByte(name, '/')+1:]
	return t.findSnapshot(vendor.ReplaceAllString(name, ""))
}

func (t Table) findSnapshot(name string) (entry, bool) {
	for end := len(name); end > 0; end = strings.LastIndexAny(name[:end], "-@") {
		if p, ok := t.prices[name[:end]]; ok && (end == len(name) || snapshot.MatchString(name[end:])) {
			return p, true
		}
	}
	return entry{}, false
}

// SameModel reports whether two names differ at most by a router's prefix and a snapshot's ending.
func SameModel(a, b string) bool {
	bare := func(name string) string { return spelling(name[strings.LastIndexByte(name, '/')+1:]) }
	holds := func(long, short string) bool {
		_, ending, found := strings.Cut(long, short)
		return found && (ending == "" || snapshot.MatchString(ending))
	}
	return holds(bare(a), bare(b)) || holds(bare(b), bare(a))
}

// spelling makes claude-sonnet-4.5 and Claude-Sonnet-4-5 the same name.
func spelling(model string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(model)), ".", "-")
}
