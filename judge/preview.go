package judge

import (
	"context"
	"crypto/sha256"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/trace/price"
	"github.com/tracegrade/tracegrade/trace/tokens"
)

// answerTokens is the usual length of the answer to one question.
const answerTokens = 120

// Preview is what a judge would send for one trace.
type Preview struct {
	// Skipped says why no call would be made, and leaves the other fields empty.
	Skipped     string `json:"skipped,omitempty"`
	Model       string `json:"model"`
	System      string `json:"system"`
	User        string `json:"user"`
	Truncated   bool   `json:"truncated"`
	InputTokens int64  `json:"input_tokens"`
	// SharedTokens are the first of InputTokens, which are the same for all runs with the same setup.
	SharedTokens int64 `json:"shared_tokens"`
	// OutputTokens is what a reply of usual length takes.
	OutputTokens int64 `json:"output_tokens"`
	// CostUSD is for a usual reply, CachedCostUSD for that when the provider has cached the shared tokens,
	// and MaxCostUSD for the longest reply allowed. Without a price they are nil.
	CostUSD       *float64 `json:"cost_usd"`
	CachedCostUSD *float64 `json:"cached_cost_usd"`
	MaxCostUSD    *float64 `json:"max_cost_usd"`

	prefix [sha256.Size]byte // a hash of the shared text
}

// Preview returns the exact prompt of a first attempt and its estimated cost. It needs no key.
func (j *Judge) Preview(ctx context.Context, v expr.Vars) Preview {
	ev, err := j.gather(v, nil)
	if err != nil {
		return Preview{Skipped: err.Error()}
	}
	mask, err := j.mask(ctx, v.Trace, ev)
	if err != nil {
		return Preview{Skipped: err.Error()}
	}
	r := j.record(ev, j.cacheKey(ev), mask)
	p := Preview{
		Model: j.model.Name(), System: j.system, User: r.text, Truncated: r.truncated,
		SharedTokens: int64(j.systemTokens() + tokens.Count(r.text[:r.shared])),
		OutputTokens: j.model.UsualOutput(answerTokens * len(j.rubric.questions)),
		prefix:       sha256.Sum256([]byte(j.system + r.text[:r.shared])),
	}
	p.InputTokens = p.SharedTokens + int64(tokens.Count(r.text[r.shared:]))
	p.CostUSD = j.model.Cost(price.Usage{Input: p.InputTokens, Output: p.OutputTokens})
	p.CachedCostUSD = j.model.Cost(price.Usage{Input: p.InputTokens, Output: p.OutputTokens, CacheRead: j.model.Cacheable(p.SharedTokens)})
	p.MaxCostUSD = j.model.Cost(price.Usage{Input: p.InputTokens, Output: int64(j.model.Config().MaxOutputTokens)})
	return p
}

// Input is a text that the judge is shown under a name.
type Input struct{ Name, Text string }

// Inputs returns what the judge's expressions give for a trace, whole and not redacted. It leaves out the
// transcript, and any input that cannot be read.
func (j *Judge) Inputs(v expr.Vars) []Input {
	var inputs []Input
	for _, in := range j.inputs {
		if in.program == nil {
			continue
		}
		if text, err := in.program.Text(v); err == nil {
			inputs = append(inputs, Input{in.name, text})
		}
	}
	return inputs
}

// HasVerdict reports whether Score would find its verdict in the cache, and so cost nothing.
func (j *Judge) HasVerdict(ctx context.Context, v expr.Vars) bool {
	ev, err := j.gather(v, nil)
	if err != nil {
		return false
	}
	_, ok := j.cache.Get(ctx, j.cacheKey(ev))
	return ok
}

// Quote adds up what some calls would cost.
type Quote struct {
	Calls       int   `json:"calls"`
	InputTokens int64 `json:"input_tokens"`
	// CostUSD takes a prefix to be cached from its second use on. Both are nil if a model has no price.
	CostUSD         *float64 `json:"cost_usd"`
	UncachedCostUSD *float64 `json:"uncached_cost_usd"`

	prefixes map[[sha256.Size]byte]bool
}

// Add counts the call of a preview, if it makes one.
func (q *Quote) Add(p Preview) {
	if p.Skipped != "" {
		return
	}
	call := Quote{Calls: 1, InputTokens: p.InputTokens, CostUSD: p.CostUSD, UncachedCostUSD: p.CostUSD}
	if q.prefixes[p.prefix] {
		call.CostUSD = p.CachedCostUSD
	} else if q.prefixes == nil {
		q.prefixes = map[[sha256.Size]byte]bool{}
	}
	q.prefixes[p.prefix] = true
	q.Merge(call)
}

// Merge adds another quote's calls.
func (q *Quote) Merge(other Quote) {
	switch {
	case other.Calls == 0:
		return
	case q.Calls == 0:
		q.CostUSD, q.UncachedCostUSD = other.CostUSD, other.UncachedCostUSD
	case q.CostUSD == nil || other.CostUSD == nil:
		q.CostUSD, q.UncachedCostUSD = nil, nil
	default:
		q.CostUSD, q.UncachedCostUSD = new(*q.CostUSD+*other.CostUSD), new(*q.UncachedCostUSD+*other.UncachedCostUSD)
	}
	q.Calls += other.Calls
	q.InputTokens += other.InputTokens
}
