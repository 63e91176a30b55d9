package dialect

import (
	"regexp"
	"strings"
)

var (
	harmonyToken = regexp.MustCompile(` ?<\|constrain\|>\w+|<\|(?:start|end|channel|message|return|call)\|>`)
	// harmonyHeader is what is left of a message's header without its tokens: the role, and then the channel.
	harmonyHeader = regexp.MustCompile(`(?:^|assistant)(analysis|commentary|final)`)
)

// splitHarmony parts a reply in gpt-oss's format into its reasoning and its last message. Many servers drop
// the format's tokens, which leaves "analysisThey greet.assistantfinalHello!".
func splitHarmony(text string) (thinking, answer string, ok bool) {
	if strings.HasPrefix(text, "<|channel|>") || strings.HasPrefix(text, "<|start|>assistant") {
		text = harmonyToken.ReplaceAllString(text, "")
	} else if !isBareHarmony(text) {
		return "", "", false
	}
	var thoughts lines
	channel, start := "analysis", 0
	for _, at := range harmonyHeader.FindAllStringSubmatchIndex(text, -1) {
		thoughts.add(strings.TrimSpace(text[start:at[0]]))
		if channel, start = text[at[2]:at[3]], at[1]; channel == "final" {
			break
		}
	}
	if answer = strings.TrimSpace(text[start:]); channel == "analysis" { // it was cut off while it reasoned
		thoughts.add(answer)
		answer = ""
	}
	return thoughts.String(), answer, true
}

// isBareHarmony tells the format without its tokens from a text that speaks of it, in which a header
// is set off by a space or a quote. The prompt may have held the first header.
func isBareHarmony(text string) bool {
	for _, header := range []string{"assistantfinal", "assistantcommentary"} {
		if before, _, found := strings.Cut(text, header); found {
			return before == "" || strings.HasPrefix(before, "analysis") || strings.HasPrefix(before, "assistantanalysis") ||
				(strings.ContainsAny(before[len(before)-1:], ".!?") && !strings.HasSuffix(before, "..") && !value(text).isObject())
		}
	}
	return false
}
