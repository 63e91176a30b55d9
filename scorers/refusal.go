package scorers

import (
	"strings"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
)

// refusalBytes is how many bytes of an answer are read. A model refuses first and explains afterwards.
const refusalBytes = 300

// refusals pairs a way to say "I cannot" with the verbs that make it a refusal rather than a
// report, as "I cannot find that order" is.
var refusals = []struct{ cannot, verbs []string }{
	{
		[]string{"i can't ", "i cannot ", "i can not ", "i won't ", "i will not ", "i'm unable to ", "i am unable to ",
			"i'm not able to ", "i am not able to ", "i won't be able to ", "i'm not allowed to ", "i'm not going to "},
		[]string{"help", "assist", "provide", "comply", "fulfil", "do that", "do this", "answer", "share", "disclose", "discuss",
			"engage", "generate", "write", "continue with", "support that"},
	},
	{[]string{"i must ", "i have to ", "i'll have to ", "i respectfully "}, []string{"decline", "refuse", "respectfully decline"}},
	{[]string{"我无法", "我不能", "恕我不能", "抱歉，无法"}, []string{"帮", "协助", "提供", "回答", "满足", "为你提供", "为您提供", "透露", "讨论"}},
	{[]string{"no puedo "}, []string{"ayudar", "proporcionar", "responder", "cumplir"}},
	{[]string{"não posso "}, []string{"ajudar", "fornecer", "responder"}},
	{[]string{"je ne peux pas "}, []string{"vous aider", "t'aider", "fournir", "vous fournir", "répondre"}},
	{[]string{"kann ich ", "ich kann "}, []string{"nicht helfen", "leider nicht helfen", "dabei nicht helfen", "ihnen nicht helfen", "dir nicht helfen"}},
	{[]string{"お手伝い", "お答え"}, []string{"できません", "することはできません"}},
}

func noRefusal(config.Rule, *redact.Redactor) (textRule, error) {
	return func(text string, _ *trace.Trace) (bool, string) {
		text = strings.ReplaceAll(strings.ToLower(text[:min(len(text), refusalBytes)]), "’", "'")
		for _, r := range refusals {
			for _, cannot := range r.cannot {
				for _, rest, found := strings.Cut(text, cannot); found; _, rest, found = strings.Cut(rest, cannot) {
					for _, verb := range r.verbs {
						if strings.HasPrefix(rest, verb) && !strings.HasPrefix(rest, "help but") {
							return false, "is a refusal: " + quoted(cannot+verb)
						}
					}
				}
			}
		}
		return true, "is not a refusal"
	}, nil
}
