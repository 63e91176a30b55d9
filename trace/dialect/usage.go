package dialect

import (
	"cmp"
	"strings"
)

// Usage counts a call's tokens. Input includes the cache's, Output includes Reasoning, and nil is
// a count that the library did not give.
type Usage struct {
	Input, Output, CacheRead, CacheWrite, Reasoning *int64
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
	if n := v.number(); n != nil && *n >= 0 && *n < maxCount {
		return new(int64(*n))
	}
	return nil
}

func (s *span) usage() Usage {
	f := &s.fields
	u := Usage{
		Input: f[fInputTokens].count(), Output: f[fOutputTokens].count(), Reasoning: f[fReasoningTokens].count(),
		CacheRead: f[fCacheReadTokens].count(), CacheWrite: f[fCacheWriteTokens].count(),
	}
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

// readUsage reads an object of counts. OpenAI's include their details; Langfuse's and Anthropic's,
// and Gemini's thoughts, stand beside the main counts and have to be added to them.
func readUsage(v value) (u Usage) {
	var total, moreInput, moreOutput *int64
	for key, member := range v.all() {
		n := member.count()
		switch name := strings.ToLower(strings.ReplaceAll(key, "_", "")); name {
		case "input", "inputtokens", "prompttokens", "prompttokencount":
			u.Input = cmp.Or(n, u.Input)
		case "output", "outputtokens", "completiontokens", "candidatestokencount":
			u.Output = cmp.Or(n, u.Output)
		case "total", "totaltokens", "totaltokencount":
			total = n
		case "prompttokensdetails", "inputtokensdetails", "inputtokendetails":
			u.CacheRead = cmp.Or(member.get("cached_tokens").or(member.get("cache_read")).count(), u.CacheRead)
			u.CacheWrite = cmp.Or(member.get("cache_write_tokens").or(member.get("cache_creation")).count(), u.CacheWrite)
		case "completiontokensdetails", "outputtokensdetails", "outputtokendetails":
			u.Reasoning = member.get("reasoning_tokens").or(member.get("reasoning")).count()
		case "cachedinputtokens", "cachedcontenttokencount", "cachedcontenttokens", "cachedtokens":
			u.CacheRead = n
		case "reasoningtokens":
			u.Reasoning = n
		case "inputcachedtokens", "inputcacheread", "cachereadinputtokens":
			u.CacheRead, moreInput = n, Sum(moreInput, n)
		case "inputcachecreation", "inputcachewritetokens", "cachecreationinputtokens", "cachewriteinputtokens":
			u.CacheWrite, moreInput = n, Sum(moreInput, n)
		case "outputreasoningtokens", "outputreasoning", "thoughtstokencount", "thoughtstokens":
			u.Reasoning, moreOutput = n, Sum(moreOutput, n)
		case "inputaudiotokens", "inputaudio":
			moreInput = Sum(moreInput, n)
		case "outputaudiotokens", "outputaudio", "outputacceptedpredictiontokens", "outputrejectedpredictiontokens":
			moreOutput = Sum(moreOutput, n)
		}
	}
	// A total that the main counts already make up shows that someone has added the rest to them.
	if main := Sum(u.Input, u.Output); total == nil || main == nil || *main != *total {
		u.Input, u.Output = Sum(u.Input, moreInput), Sum(u.Output, moreOutput)
	}
	return u
}
