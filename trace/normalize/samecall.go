package normalize

import (
	"regexp"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
	"github.com/tracegrade/tracegrade/trace/price"
)

// sameCall reports whether two spans agree on something that marks a call, and disagree on nothing.
func sameCall(first, second *node) bool {
	sameID := first.ResponseID != "" && first.ResponseID == second.ResponseID
	if !sameID && !seenTwice(first, second) && !isCopy(first, second) {
		return false
	}
	// With content capture off, a client's span of a streamed call has nothing but the model.
	isBare := !dialect.HasContent(second.Prompt) && !dialect.HasContent(second.Reply) && !second.hasTokens() && !second.Failed
	bothNamed := first.Model != "" && second.Model != ""
	otherModel := bothNamed && !price.SameModel(first.Model, second.Model)
	agreed, differed := sameID, false
	if isBare && (first.raw.Scope != second.raw.Scope || dialect.HasContent(first.Prompt)) && !second.raw.End.After(first.raw.End) {
		agreed = agreed || (bothNamed && !otherModel)
	}
	compare := func(a, b string, equal bool) {
		if a != "" && b != "" {
			agreed, differed = agreed || equal, differed || !equal
		}
	}
	a, b := dialect.LastText(first.Prompt, trace.RoleUser), dialect.LastText(second.Prompt, trace.RoleUser)
	compare(a, b, sameWords(a, b))
	a, b = gist(first.Reply), gist(second.Reply)
	compare(a, b, a == b)
	if x, y := first.Usage, second.Usage; x.Output != nil && y.Output != nil && x.Input != nil && y.Input != nil {
		// Libraries differ on whether the cache and the reasoning are part of these.
		agreed, differed = agreed || (*x.Input == *y.Input && *x.Output == *y.Output), differed || (*x.Input != *y.Input && *x.Output != *y.Output)
		// One of two names may be a router's alias, but then the prompt has one size.
		cached := dialect.Sum(dialect.Sum(x.CacheRead, x.CacheWrite), dialect.Sum(y.CacheRead, y.CacheWrite))
		differed = differed || (otherModel && !sameID && (cached == nil || *cached == 0) && *x.Input != *y.Input)
	}
	if a, b = first.instructions(), second.instructions(); a != "" && b != "" && !strings.Contains(a, b) && !strings.Contains(b, a) {
		return false
	}
	if first.raw.Scope == second.raw.Scope && !sameID && ((first.ResponseID != "" && second.ResponseID != "") || otherModel) {
		return false
	}
	return agreed && !differed
}

// isCopy reports whether two recorders have the very same reply and counts. That makes up for times that only overlap.
func isCopy(first, second *node) bool {
	equal := func(a, b *int64) bool { return a != nil && b != nil && *a == *b }
	return equal(first.Usage.Input, second.Usage.Input) && equal(first.Usage.Output, second.Usage.Output) && byTwoRecorders(first, second) &&
		gist(first.Reply) != "" && gist(first.Reply) == gist(second.Reply)
}

var mediaLine = regexp.MustCompile(`(?m)^\[[\w./+-]+(?:, \d+ bytes)?\]$`)

// sameWords leaves aside the markers of media, which one library records and another does not.
func sameWords(a, b string) bool {
	words := func(text string) string { return strings.TrimSpace(mediaLine.ReplaceAllString(text, "")) }
	return a == b || words(a) == words(b)
}

func (n *node) instructions() string {
	if n.System == "" && len(n.Prompt) > 0 && n.Prompt[0].Role == trace.RoleSystem {
		return n.Prompt[0].Content
	}
	return n.System
}

// gist is what every library keeps of a reply: the first tool that it asks for, or else its text.
func gist(reply []dialect.Message) string {
	for _, m := range reply {
		if len(m.ToolCalls) > 0 {
			return m.ToolCalls[0].Name
		}
	}
	return strings.TrimSpace(dialect.LastText(reply, trace.RoleAssistant))
}

// sameRequest guards against the servers that give every response the same id.
func sameRequest(first, second *node) bool {
	if !dialect.HasContent(first.Prompt) || !dialect.HasContent(second.Prompt) {
		return byTwoRecorders(first, second)
	}
	turns := func(n *node) (count int) {
		for _, m := range n.Prompt {
			if m.Role != trace.RoleSystem {
				count++
			}
		}
		return count
	}
	return turns(first) == turns(second) && newPromptText(first.Prompt) == newPromptText(second.Prompt)
}
