package problems

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// blank stands for a value that was taken out of a message.
	blank = "…"
	// A message is read up to maxMessage bytes, and its form keeps maxTitle characters.
	maxMessage = 2000
	maxTitle   = 200

	dayOrMonth = `\b(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tue|Wed|Thu|Fri|Sat|Sun|January|February|March|April|May|June|July|` +
		`August|September|October|November|December|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b`
)

var (
	// innerMessage finds the sentence in an error that is JSON, or a Python dict.
	innerMessage = regexp.MustCompile(`["'](?:message|msg|detail|error_description|error|reason)["']\s*:\s*(?:"((?:[^"\\]|\\.)+)"|'([^']+)')`)
	errorPrefix  = regexp.MustCompile(`(?i)^(error: *)+`)
	// unindented finds the exception after the frames of a Python traceback. Its message may have more lines.
	unindented = regexp.MustCompile(`\n\S`)
	// leadIn is a first line that ends in a colon, and so leaves the cause to the next.
	leadIn = regexp.MustCompile(`^(.*:)\s*\n\s*`)

	// enclosed values are masked first, since they may hold anything.
	enclosed = regexp.MustCompile(strings.Join([]string{
		`\{.*\}`, `\[[^\[\]]*(?:\[[^\[\]]*\][^\[\]]*)*\]`, `"(?:[^"\\]|\\.)*"`, `\B'[^']*'\B`, "`[^`]*`", `“[^”]*”`, `「[^」]*」`,
		`\b[a-z][a-z0-9+]*://\S*[^\s.,;:)]`, `[\w.+-]+@[\w-]+(?:\.[\w-]+)+`, `(?:\B~?/|\b[A-Za-z]:\\)[\w.-]+(?:[/\\][\w.-]+)+`,
	}, "|"))
	// numbered is a word with a digit in it: an amount, a date, an id. An HTTP status is matched apart, and kept.
	numbered = regexp.MustCompile(`((?i:\b(?:http|status|code))[ :=]+[45]\d\d\b)|[#$€£¥+-]?(?:\w+[.:/+-])*\w*\d\w*(?:[.,:/+-]\w+)*%?`)
	// dateWord is the name of a day or a month, beside a number that has been masked.
	dateWord = regexp.MustCompile(`(?:` + dayOrMonth + `,? )*` + blank + `(?: (?:of )?` + dayOrMonth + `)?(?: [AP]M\b)?`)
	blanks   = regexp.MustCompile(blank + `(?:[ ,;/-]*` + blank + `)+`)
)

// gist returns the one line of an error that says what went wrong.
func gist(message string) string {
	message = strings.TrimSpace(message)
	if at := strings.LastIndex(message, "Traceback (most recent call last):"); at >= 0 {
		if exception := unindented.FindStringIndex(message[at:]); exception != nil {
			message = message[at+exception[0]+1:]
		}
	}
	message = strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
	if m := innerMessage.FindStringSubmatch(message); m != nil {
		before, _, _ := strings.Cut(message, "{")
		message = before + strings.NewReplacer(`\"`, `"`, `\n`, "\n").Replace(m[1]+m[2])
	}
	line, _, _ := strings.Cut(leadIn.ReplaceAllString(message, "$1 "), "\n")
	return cmp.Or(errorPrefix.ReplaceAllString(line, ""), line)
}

// maskValues blanks what differs between two cases of one failure.
func maskValues(message string) string {
	// The patterns are slow, so each runs only on a message that has one of its signs.
	if strings.ContainsAny(message, "{[\"'`“「/@\\") {
		message = enclosed.ReplaceAllString(message, blank)
	}
	if strings.ContainsAny(message, "0123456789") {
		message = numbered.ReplaceAllStringFunc(message, maskNumbered)
	}
	if message = strings.Join(strings.Fields(message), " "); !strings.Contains(message, blank) {
		return message
	}
	return blanks.ReplaceAllString(dateWord.ReplaceAllString(message, blank), blank)
}

func maskNumbered(word string) string {
	if strings.ContainsAny(word, " =") || strings.HasPrefix(strings.ToLower(word), "status:") {
		return word
	}
	return blank
}

// maskArguments blanks the words that a failed call was given, which no pattern can tell from the message's own.
func maskArguments(message, arguments string) string {
	var parsed any
	if json.Unmarshal([]byte(arguments), &parsed) != nil {
		return message
	}
	values := slices.DeleteFunc(textsIn(parsed), func(v string) bool { return len(v) < 3 || !strings.Contains(message, v) })
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, value := range values {
		message = blankWord(message, value)
	}
	return message
}

func textsIn(value any) (texts []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case []any:
		for _, item := range v {
			texts = append(texts, textsIn(item)...)
		}
	case map[string]any:
		for _, item := range v {
			texts = append(texts, textsIn(item)...)
		}
	}
	return texts
}

// blankWord blanks word wherever it is not a part of a longer one.
func blankWord(message, word string) string {
	inWord := func(b byte) bool {
		return b == '_' || b < 0x80 && (unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b)))
	}
	parts := strings.Split(message, word)
	var out strings.Builder
	for i, before := range parts[:len(parts)-1] {
		out.WriteString(before)
		if after := parts[i+1]; before != "" && inWord(before[len(before)-1]) || after != "" && inWord(after[0]) {
			out.WriteString(word)
		} else {
			out.WriteString(blank)
		}
	}
	return out.String() + parts[len(parts)-1]
}

// wording returns a masked message without its blanks, punctuation, letter case and plurals.
func wording(message string) string {
	words := strings.FieldsFunc(strings.ToLower(message), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range words {
		words[i] = strings.TrimSuffix(word, "s")
	}
	return strings.Join(words, " ")
}

// oneLine fits a text on a line of at most maxTitle characters.
func oneLine(text string) string {
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " "))
	if len(runes) > maxTitle {
		return string(runes[:maxTitle-1]) + blank
	}
	return string(runes)
}
