package store

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
)

// What a keyboard types, and what models and phones write in its place.
var lookAlikes = []string{"'‘’ʼ", `"“”„`, "-‐‑–—"}

// withEllipses writes three dots as one character, which then stands for both spellings.
func withEllipses(text string) string { return strings.ReplaceAll(text, "...", "…") }

var idPrefix = regexp.MustCompile(`^[0-9a-f]{6,32}$`)

// textCondition matches a trace that has the filter's text in its input, its output or any message, or
// whose user or session id it is, or whose id starts with it. Letter case, the kind of quotation mark,
// dash or ellipsis, and the amount of white space do not matter.
func (f TraceFilter) textCondition(p params) string {
	if f.Text == "" {
		return ""
	}
	p["text"], p["text_id"], p["text_prefix"] = f.Text, cmp.Or(f.TextAsID, f.Text), strings.ToLower(f.Text)
	p["text_pattern"], p["text_part"] = TextPattern(f.Text), longestPlainPart(f.Text)
	byID := `user_id IN ({text:String}, {text_id:String}) OR session_id IN ({text:String}, {text_id:String})`
	if idPrefix.MatchString(strings.ToLower(f.Text)) {
		byID += ` OR startsWith(trace_id, {text_prefix:String})`
	}
	// The quick look for one part spares most traces the pattern, and the parsing of their JSON.
	return ` AND (` + byID + ` OR positionCaseInsensitiveUTF8(body, {text_part:String}) > 0 AND (
		match(input, {text_pattern:String}) OR match(output, {text_pattern:String})
		OR arrayExists(m -> match(m.1, {text_pattern:String}), JSONExtract(body, 'messages', 'Array(Tuple(content String))'))))`
}

// TextPattern returns the regular expression by which text is searched for.
func TextPattern(text string) string {
	words := strings.Fields(withEllipses(text))
	for i, word := range words {
		words[i] = ""
		for _, r := range word {
			switch alike := lookAlikesOf(r); {
			case r == '…':
				words[i] += `(?:…|\.\.\.)`
			case alike != "":
				words[i] += "[" + alike + "]"
			default:
				words[i] += regexp.QuoteMeta(string(r))
			}
		}
	}
	return `(?i)` + strings.Join(words, `[\s\pZ]+`)
}

func lookAlikesOf(r rune) string {
	for _, alike := range lookAlikes {
		if strings.ContainsRune(alike, r) {
			return alike
		}
	}
	return ""
}

// longestPlainPart returns a part of the text that any match holds as it is, even inside JSON.
func longestPlainPart(text string) (longest string) {
	varies := func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\\' || r == '…' || lookAlikesOf(r) != ""
	}
	for part := range strings.FieldsFuncSeq(withEllipses(text), varies) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return longest
}
