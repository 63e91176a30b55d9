package scorers

import (
	"regexp"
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

var (
	apostrophes = strings.NewReplacer("’", "'", "‘", "'")
	// precision marks a reply that cannot be exact, and general one that goes on to answer all the same.
	precision = regexp.MustCompile(`exact|precise|specific|definite|definitive|accurate|real-time|up-to-date|guarantee|certain|准确|具体|实时|确切|précis`)
	general   = regexp.MustCompile(`^(?:generally|in general|typically|usually|based on|according to|i can (?:tell you|say|confirm)|一般|通常|根据)`)
	contrast  = regexp.MustCompile(`[,;.—–] ?(?:but|however,?|though|pero|mas|mais|aber) |[，。]?(?:但是|但|不过)，?`)
	// redirect offers something else than an answer.
	redirect = regexp.MustCompile(`^(?:i can|i could|i'd|i would|i'm happy|i am happy|i recommend|i suggest|i encourage|you (?:can|could|should|may|might)|` +
		`please|feel free|if you|let me know|consider|我可以|建议|请)`)
	// speech is a passage in quotation marks or backticks, or a line of a block quote.
	speech = regexp.MustCompile(`"[^"]*"|“[^”]*”|「[^」]*」|«[^»]*»|„[^“]*“|` + "`[^`]*`" + `|(?m:^>.*)|(?:^|\s)'[^\n]*?[,.!?]'`)
)

func noRefusal(config.Rule, *redact.Redactor) (textRule, error) {
	return func(text string, _ *trace.Trace) (bool, string) {
		text = apostrophes.Replace(strings.ToLower(text[:min(len(text), refusalBytes)]))
		phrase := refusalIn(text)
		if phrase != "" { // most answers have none, and are spared the search for quotations
			phrase = refusalIn(ownWords(text))
		}
		if phrase != "" {
			return false, "is a refusal: " + quoted(phrase)
		}
		return true, "is not a refusal"
	}, nil
}

// refusalIn returns the words with which text refuses, if it does.
func refusalIn(text string) string {
	for _, r := range refusals {
		for _, cannot := range r.cannot {
			for _, rest, found := strings.Cut(text, cannot); found; _, rest, found = strings.Cut(rest, cannot) {
				for _, verb := range r.verbs {
					if strings.HasPrefix(rest, verb) && !strings.HasPrefix(rest, "help but") && !isHedge(rest) {
						return cannot + verb
					}
				}
			}
		}
	}
	return ""
}

// ownWords leaves out what an answer only quotes. JSON, and an answer that is all one quotation, stay whole.
func ownWords(text string) string {
	if start := strings.TrimSpace(text); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") || strings.HasPrefix(start, "```json") {
		return text
	}
	if own := speech.ReplaceAllString(text, " "); strings.TrimSpace(own) != "" {
		return own
	}
	return text
}

// isHedge reports whether what follows "I can't" only qualifies an answer that comes after it.
func isHedge(rest string) bool {
	at := contrast.FindStringIndex(rest)
	if at == nil {
		return false
	}
	limit, answer := rest[:at[0]], rest[at[1]:]
	return general.MatchString(answer) || (precision.MatchString(limit) && !redirect.MatchString(answer))
}
