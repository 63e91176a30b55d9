package dialect

import (
	"cmp"
	"strings"

	"github.com/tracegrade/tracegrade/trace/price"
)

// Usage counts a call's tokens. Input includes the cache's, Output includes Reasoning, and nil is
// a count that the library did not give.
type Usage struct {
	Input, Output, CacheRead, CacheWrite, Reasoning *int64
	// Tier is the provider's service tier, such as flex, where one is named.
	Tier string
	cost *float64 // in US dollars, where it is given among the counts
}

// Counts returns the five counts, for code that treats them alike.
func (u *Usage) Counts() [5]**int64 {
	return [...]**int64{&u.Input, &u.Output, &u.CacheRead, &u.CacheWrite, &u.Reasoning}
}

// Fill takes from other the counts that u lacks.
func (u *Usage) Fill(other Usage) {
	theirs := other.Counts()
	for i, count := range u.Counts() {
		*count = cmp.Or(*count, *theirs[i])
	}
	u.Tier, u.cost = cmp.Or(u.Tier, other.Tier), cmp.Or(u.cost, other.cost)
}

// HasCounts reports whether any count was given.
func (u *Usage) HasCounts() bool {
	return cmp.Or(u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Reasoning) != nil
}

// Sum adds two counts, of which either may be absent. It changes neither.
func Sum[N int64 | float64](a, b *N) *N {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

// maxCount is above any real count and far enough below the integers' limit for sums to be safe.
const maxCount = 1e12

func (v value) count() *int64 {
	if n, ok := v.float(); ok && n >= 0 && n < maxCount {
		return new(int64(n))
	}
	return nil
}

func (s *span) usage() Usage {
	f := &s.fields
	u := Usage{
		Input: f[fInputTokens].count(), Output: f[fOutputTokens].count(), Reasoning: f[fReasoningTokens].count(),
		CacheRead: f[fCacheReadTokens].count(), CacheWrite: f[fCacheWriteTokens].count(),
	}
	// Details may also come as JSON: OpenAI's own, or what the AI SDK has of each provider.
	var more Usage
	for _, a := range s.Attrs {
		switch details := value(a.Value); {
		case strings.HasSuffix(a.Key, "tokens_details"):
			more.setDetails(details)
		case a.Key == "ai.response.providerMetadata":
			more.setDetails(details.get("openai"))
			more.cost = details.get("openrouter.usage.cost").or(details.get("gateway.cost")).number()
		}
	}
	u.Fill(more)
	// A part that is larger than its whole was left out of it.
	if cached := Sum(u.CacheRead, u.CacheWrite); u.Input != nil && cached != nil && *cached > *u.Input {
		u.Input = Sum(u.Input, cached)
	}
	if u.Output != nil && u.Reasoning != nil && *u.Reasoning > *u.Output {
		u.Output = Sum(u.Output, u.Reasoning)
	}
	u.Fill(readUsage(f[fUsage]))
	return u
}

// makeUp adds the tokens that appear only in the call's total. They are the cache's where the model
// is Claude or the numbers say so, and else Gemini's or Grok's thinking.
func (u *Usage) makeUp(total *int64, model string) {
	if total == nil || u.Input == nil || u.Output == nil || *total <= *u.Input+*u.Output {
		return
	}
	missing := *total - *u.Input - *u.Output
	cached, isThinking := Sum(u.CacheRead, u.CacheWrite), u.Reasoning != nil && *u.Reasoning == missing
	if !isThinking && !strings.Contains(model, "gemini") && (strings.Contains(model, "claude") || (cached != nil && *cached == missing)) {
		u.Input = Sum(u.Input, &missing)
		return
	}
	u.Output = Sum(u.Output, &missing)
	if u.Reasoning == nil || *u.Reasoning == 0 {
		u.Reasoning = &missing
	}
}

// countField returns the field for a count of tokens under a key that no dialect lists.
func countField(key string) (field, bool) {
	for _, prefix := range []string{"gen_ai.usage.", "llm.usage.", "llm.token_count."} {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			return detailField(strings.ToLower(name))
		}
	}
	return 0, false
}

// detailField tells from the words in a count's name which part of the input or output it is.
func detailField(name string) (field, bool) {
	switch {
	case !containsAny(name, "cache", "reasoning", "thinking", "thought"), containsAny(name, "cost", "miss", "uncached", "nocache", "no_cache", "non", "audio", "image", "text", "ephemeral", "5m", "1h"):
		return 0, false
	case containsAny(name, "cache") && containsAny(name, "write", "creation"):
		return fCacheWriteTokens, true
	case containsAny(name, "cache"):
		return fCacheReadTokens, true
	}
	return fReasoningTokens, true
}

// setDetail takes a count whose name says that it is the cache's or the reasoning's.
// LangChain also names there the tier that the tokens were billed on.
func (u *Usage) setDetail(name string, n *int64) {
	for _, tier := range []string{price.TierFlex, price.TierPriority} {
		if strings.Contains(name, tier) {
			u.Tier = tier
		}
	}
	switch f, _ := detailField(name); f {
	case fCacheReadTokens:
		u.CacheRead = larger(u.CacheRead, n)
	case fCacheWriteTokens:
		u.CacheWrite = larger(u.CacheWrite, n)
	case fReasoningTokens:
		u.Reasoning = larger(u.Reasoning, n)
	}
}

func (u *Usage) setDetails(details value) {
	for name, count := range details.all() {
		u.setDetail(strings.ToLower(name), count.count())
	}
}

// larger chooses between two counts of one thing, of which a library may have left one at zero.
func larger(a, b *int64) *int64 {
	if a == nil || (b != nil && *b > *a) {
		return b
	}
	return a
}

// readUsage reads an object of counts. OpenAI's include their details; Langfuse's and Anthropic's,
// and Gemini's thoughts, stand beside the main counts and have to be added to them.
func readUsage(v value) (u Usage) {
	var total, moreInput, moreOutput *int64
	// Pydantic AI names its details as Langfuse does, and includes them.
	included := strings.Contains(string(v), `"cache_read_tokens"`) && v.get("details") != ""
	for key, member := range v.all() {
		n := member.count()
		switch name := strings.ToLower(strings.ReplaceAll(key, "_", "")); name {
		case "input", "inputtokens", "prompttokens", "prompttokencount", "promptevalcount", "requesttokens", "totalinputtokens":
			u.Input = cmp.Or(n, member.get("total").count(), u.Input) // the AI SDK has the total among the details
			u.setDetails(member)
		case "output", "outputtokens", "completiontokens", "candidatestokencount", "evalcount", "responsetokens", "totaloutputtokens":
			u.Output = cmp.Or(n, member.get("total").count(), u.Output)
			u.setDetails(member)
		case "total", "totaltokens", "totaltokencount":
			total = n
		case "cost", "totalcost":
			u.cost = member.first("total_cost", "total").or(member).number()
		case "costinusdticks": // xAI's
			if ticks := member.number(); ticks != nil {
				u.cost = new(*ticks / 1e10)
			}
		case "servicetier":
			u.Tier = member.text()
		case "prompttokensdetails", "inputtokensdetails", "inputtokendetails", "completiontokensdetails", "outputtokensdetails", "outputtokendetails":
			u.setDetails(member)
			included = included || (name == "prompttokensdetails" && member.isObject()) // LiteLLM repeats Anthropic's beside them
		case "billedunits": // Cohere's
			u.Input, u.Output = member.get("input_tokens").count(), member.get("output_tokens").count()
		default:
			u.setDetail(name, n)
			switch {
			case strings.Contains(name, "cost"), name == "cachedinputtokens", strings.HasSuffix(name, "characters"), strings.HasSuffix(name, "images"):
			case strings.HasPrefix(name, "input"), name == "tooluseprompttokencount", strings.HasPrefix(name, "cache") && strings.HasSuffix(name, "inputtokens"):
				moreInput = Sum(moreInput, n)
			case strings.HasPrefix(name, "output"), strings.Contains(name, "thought"):
				moreOutput = Sum(moreOutput, n)
			}
		}
	}
	// A total that the main counts already make up shows that someone has added the rest to them.
	if main := Sum(u.Input, u.Output); !included && (total == nil || main == nil || *main != *total) {
		u.Input, u.Output = Sum(u.Input, moreInput), Sum(u.Output, moreOutput)
	}
	u.makeUp(total, "")
	return u
}
