package dialect

import (
	"regexp"
	"strings"
)

var (
	// harmonyOpening is a header with its tokens. The prompt usually holds its role.
	harmonyOpening = regexp.MustCompile(`^(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary|final)`)
	harmonyToken   = regexp.MustCompile(` ?<\|constrain\|>\w+|<\|(?:start|end|channel|message|return|call)\|>`)
	// harmonyHeader is what is left of a message's header without its tokens: the role, and then the channel.
	harmonyHeader = regexp.MustCompile(`assistant(analysis|commentary|final)`)
	// gluedAnalysis is a header that runs into the reasoning, as the word in a sentence does not.
	gluedAnalysis = regexp.MustCompile(`analysis[^\s[:punct:]]`)
	// sentenceGoesOn is what follows a header that is only spoken of, or is a part of a longer name.
	sentenceGoesOn = regexp.MustCompile(`^(?:$|[_.,;:()]| ?[a-z])`)
)

// splitHarmony parts a reply in gpt-oss's format into its reasoning and its last message. Many servers drop
// the format's tokens, which leaves "analysisThey greet.assistantfinalHello!".
func splitHarmony(text string) (thinking, answer string, ok bool) {
	switch {
	case strings.HasPrefix(text, "<|") && harmonyOpening.MatchString(text):
		text = "assistant" + strings.TrimPrefix(harmonyToken.ReplaceAllString(text, ""), "assistant")
	case isBareHarmony(text):
		text = strings.TrimPrefix(text, "analysis")
	default:
		return "", "", false
	}
	var thoughts lines
	channel := "analysis"
	for channel != "final" {
		at := harmonyHeader.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		thoughts.add(strings.TrimSpace(text[:at[0]]))
		channel, text = text[at[2]:at[3]], text[at[1]:]
	}
	if answer = strings.TrimSpace(text); channel == "analysis" { // it was cut off while it reasoned
		thoughts.add(answer)
		answer = ""
	}
	return thoughts.String(), answer, true
}

// isBareHarmony tells the format without its tokens from a text that quotes it or speaks of it.
func isBareHarmony(text string) bool {
	before, after, found := strings.Cut(text, "assistantfinal")
	if !found {
		before, after, found = strings.Cut(text, "assistantcommentary")
		after = strings.Replace(after, " to=", "=", 1) // a call's recipient is no sentence
	}
	if !found {
		return false
	}
	first := strings.TrimPrefix(before, "assistant")
	if at := gluedAnalysis.FindStringIndex(first); at != nil {
		return at[0] == 0 && !endsInSpaceOrQuote(before)
	}
	// The prompt held the first header, or there was no reasoning.
	endsSentence := before == "" || strings.ContainsAny(before[len(before)-1:], ".!?") && !strings.HasSuffix(before, "..")
	return endsSentence && !sentenceGoesOn.MatchString(after) && !opensQuote(before)
}

func endsInSpaceOrQuote(text string) bool {
	return strings.HasSuffix(text, " ") || opensQuote(text) && strings.ContainsAny(text[len(text)-1:], "\"`")
}

// opensQuote reports whether text leaves a quotation, a JSON string or a piece of code open.
func opensQuote(text string) bool {
	return strings.Count(text, `"`)%2 == 1 || strings.Count(text, "`")%2 == 1 || strings.Count(text, "“") > strings.Count(text, "”")
}
