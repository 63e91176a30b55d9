package normalize

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
	"github.com/tracegrade/tracegrade/trace/price"
	"github.com/tracegrade/tracegrade/trace/tokens"
)

// countUsage sums the run's tokens and their cost. Parents repeat their children's counts, so a span
// that is not a model call counts only for what nothing below it has given.
func (r *run) countUsage(prices price.Table) {
	r.ModelCalls, r.Model = len(r.calls), r.mainModel()
	for _, n := range r.calls {
		if !n.inCheck {
			r.FinishReason = n.FinishReason
		}
	}
	r.dropRollUps()
	r.estimateTokens()

	var total dialect.Usage
	for _, n := range r.nodes {
		if !n.billed {
			continue
		}
		if n.Kind != trace.KindEmbedding {
			n.Model = cmp.Or(n.Model, r.Model)
			own := n.Usage.Counts()
			for i, sum := range total.Counts() {
				*sum = dialect.Sum(*sum, *own[i])
			}
		}
	}
	r.InputTokens, r.OutputTokens = total.Input, total.Output
	r.CacheReadTokens, r.ReasoningTokens = total.CacheRead, total.Reasoning
	r.addUpCost(prices)
}

// addUpCost prices each call from the user's own prices, or else as its library did, or else from the
// list. A parent's cost is a total, and counts only if nothing below it has one of the first two.
func (r *run) addUpCost(prices price.Table) {
	knownBelow := map[*node]bool{}
	for _, n := range slices.Backward(r.nodes) {
		if n.repeats || (knownBelow[n] && n.Kind != trace.KindModel) {
			n.CostUSD = nil
		}
		if n.billed && n.hasTokens() && prices.IsOwn(n.Model) {
			cost, _ := prices.Cost(n.Model, n.billable())
			n.CostUSD = rounded(cost)
		}
		if n.repeats || knownBelow[n] || (n.CostUSD != nil && n.Kind != trace.KindEmbedding) {
			knownBelow[n.parent] = true
		}
	}
	unpriced := false
	inTotal := map[*node]bool{}
	for _, n := range r.nodes {
		if inTotal[n.parent] || (n.CostUSD != nil && n.Kind != trace.KindModel) {
			inTotal[n] = true
		}
		if n.CostUSD == nil && n.billed && n.hasTokens() && !inTotal[n] {
			if cost, ok := prices.Cost(n.Model, n.billable()); ok {
				n.CostUSD = rounded(cost * price.TierFactor(n.Model, n.Usage.Tier))
			}
			unpriced = unpriced || (n.CostUSD == nil && n.Kind != trace.KindEmbedding)
		}
		n.billed = n.billed || n.CostUSD != nil
		r.CostUSD = dialect.Sum(r.CostUSD, n.CostUSD)
	}
	if unpriced { // part of a cost would pass for the whole
		r.CostUSD = nil
		r.flag(FlagUnpricedModel)
	} else if r.CostUSD != nil {
		r.CostUSD = rounded(*r.CostUSD)
	}
}

func (n *node) hasTokens() bool { return n.Usage.Input != nil || n.Usage.Output != nil }

// rounded drops the noise of floating point, far below the price of a token.
func rounded(usd float64) *float64 { return new(math.Round(usd*1e12) / 1e12) }

// mainModel is the model that was called most often, and of several the one called last.
func (r *run) mainModel() string {
	var model string
	calls := map[string]int{}
	for _, n := range r.calls {
		if calls[n.Model]++; n.Model != "" && (model == "" || calls[n.Model] >= calls[model]) {
			model = n.Model
		}
	}
	for _, n := range r.nodes {
		if n.Kind != trace.KindEmbedding {
			model = cmp.Or(model, n.Model)
		}
	}
	return model
}

// dropRollUps clears each count of a parent that a span below it also gives.
func (r *run) dropRollUps() {
	below := map[*node]uint8{} // a bit for each count
	for _, n := range slices.Backward(r.nodes) {
		given := below[n]
		isCall := n.Kind == trace.KindModel || n.Kind == trace.KindEmbedding
		for i, count := range n.Usage.Counts() {
			if !isCall && given&(1<<i) != 0 {
				*count = nil
			}
			if *count != nil {
				given |= 1 << i
			}
		}
		if n.repeats {
			n.Usage, given = dialect.Usage{}, math.MaxUint8
		}
		n.billed = isCall || n.Usage.HasCounts()
		if n.parent != nil && given != 0 && n.Kind != trace.KindEmbedding {
			below[n.parent] |= given
		}
	}
}

// estimateTokens counts the tokens of the calls that have content and no usage, unless a span above them
// has given a total.
func (r *run) estimateTokens() {
	covered := map[*node]bool{}
	counter := counter{}
	tools := sync.OnceValue(func() (count int64) {
		for _, tool := range r.Tools {
			count += counter.text(tool.Name) + counter.text(tool.Description) + counter.text(tool.Parameters)
		}
		return count
	})
	for _, n := range r.nodes {
		if covered[n.parent] || (n.hasTokens() && n.Kind != trace.KindModel) {
			covered[n] = true
			continue
		}
		if n.Kind != trace.KindModel || n.Failed {
			continue
		}
		if n.Usage.Input == nil && dialect.HasContent(n.Prompt) {
			count := counter.text(n.System) + tools()
			for i := range n.Prompt {
				count += perMessage + counter.message(&n.Prompt[i])
			}
			n.Usage.Input, r.TokensEstimated = &count, true
		}
		if n.Usage.Output == nil && slices.ContainsFunc(n.replies, func(t *turn) bool { return !t.Blank() }) {
			var count int64
			for _, t := range n.replies {
				count += counter.message(&t.Message) + counter.text(t.Reasoning)
			}
			n.Usage.Output, r.TokensEstimated = &count, true
		}
		if n.Usage.Input == nil || n.Usage.Output == nil {
			r.flag(FlagUsageMissing)
		}
	}
}

const (
	// perMessage is about what chat formats spend on marking a message and its role.
	perMessage = 4
	// maxSample is how many bytes of a text are tokenized. The rest is taken to be as dense.
	maxSample = 16 << 10
)

// counter tokenizes each text once, however many prompts repeat it.
type counter map[string]int64

func (c counter) text(text string) int64 {
	n, ok := c[text]
	if !ok && text != "" {
		sample := text[:min(len(text), maxSample)]
		n = int64(tokens.Count(sample)) * int64(len(text)) / int64(len(sample))
		c[text] = n
	}
	return n
}

func (c counter) message(m *dialect.Message) int64 {
	n := c.text(m.Content)
	for _, request := range m.ToolCalls {
		n += c.text(request.Name) + c.text(request.Arguments)
	}
	return n
}

func (n *node) billable() price.Usage {
	var zero, calls int64
	if n.Kind == trace.KindModel { // any other span's counts may be those of many calls
		calls = 1
	}
	u := n.Usage
	return price.Usage{
		Input: *cmp.Or(u.Input, &zero), Output: *cmp.Or(u.Output, &zero),
		CacheRead: *cmp.Or(u.CacheRead, &zero), CacheWrite: *cmp.Or(u.CacheWrite, &zero), Calls: calls,
	}
}
