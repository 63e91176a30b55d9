package datasets

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// canonical reduces a request to what it asks. Letter case, character width, spacing, punctuation,
// greetings and identifiers go; every word, quantity, date and operator stays, in order. A wrong
// fold loses a case and a missed one only repeats it, so whatever is in doubt stays.
func canonical(request string) string {
	text := cases.Fold().String(norm.NFKC.String(maskPersonal(request)))
	tokens := dropCourtesies(tokenize(text))
	var out strings.Builder
	var last token
	for i, t := range tokens {
		if leadsToID(tokens, i) {
			continue
		}
		prefix, isID := identifier(tokens, i)
		if isID {
			t.text = prefix + idMark
		}
		kept := keptOfGap(last, t)
		if kept != "" || t.text != idMark || !strings.HasSuffix(last.text, idMark) {
			out.WriteString(kept)
			out.WriteString(unjoin(t.text))
		}
		last = t
	}
	if out.Len() == 0 {
		return strings.Join(strings.Fields(text), "")
	}
	return out.String()
}

// token is a word, or a run of Chinese or Japanese text, with what stood before it.
// The last token of a text has only a gap.
type token struct{ gap, text string }

type script int

const (
	noScript script = iota
	spaced
	unspaced
)

func scriptOf(r rune) script {
	const cjkStart = 0x2E80
	switch {
	case !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r), unicode.Is(unicode.Variation_Selector, r):
		return noScript
	case r >= cjkStart:
		return unspaced
	}
	return spaced
}

// tokenize keeps words joined by - or _ together, since identifiers are written that way.
func tokenize(text string) []token {
	var tokens []token
	gap, start, in := 0, 0, noScript
	for i, r := range text {
		s := scriptOf(r)
		if in == spaced && isJoiner(r) {
			if next, _ := utf8.DecodeRuneInString(text[i+1:]); scriptOf(next) == spaced {
				continue
			}
		}
		if s == in {
			continue
		}
		if in != noScript {
			tokens = append(tokens, token{text[gap:start], text[start:i]})
			gap = i
		}
		start, in = i, s
	}
	if in != noScript {
		return append(tokens, token{text[gap:start], text[start:]}, token{})
	}
	return append(tokens, token{gap: text[gap:]})
}

func isJoiner(r rune) bool { return r == '-' || r == '_' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }

func startsWithDigit(s string) bool { return s != "" && isDigit(rune(s[0])) }
func endsWithDigit(s string) bool   { return s != "" && isDigit(rune(s[len(s)-1])) }

// unjoin drops the joiners of a word, except between digits, where they make a range or a date.
func unjoin(word string) string {
	if !strings.ContainsAny(word, "-_") {
		return word
	}
	var out strings.Builder
	for part := range strings.FieldsFuncSeq(word, isJoiner) {
		if endsWithDigit(out.String()) && startsWithDigit(part) {
			out.WriteByte('-')
		}
		out.WriteString(part)
	}
	return out.String()
}

// keptOfGap returns the part of the gap between two tokens that carries meaning.
func keptOfGap(before, after token) string {
	gap := after.gap
	numbers := endsWithDigit(before.text) && startsWithDigit(after.text)
	switch {
	case numbers && gap == "," && len(after.text) == len("000"):
		return ""
	case numbers && (gap == "." || gap == "," || gap == ":"):
		return gap
	case isOperand(before.text) && isOperand(after.text) && strings.ContainsAny(gap, operators), numbers && strings.TrimSpace(gap) == "-":
		return strings.Join(strings.Fields(gap), "")
	case len(before.text) == 1 && !endsWithDigit(before.text) && strings.HasPrefix(gap, "#") && !startsWithDigit(after.text):
		return "#" // C#
	}
	kept := strings.Map(func(r rune) rune {
		if r == '%' || unicode.IsSymbol(r) && !strings.ContainsRune("`~|´", r) {
			return r
		}
		return -1
	}, strings.ReplaceAll(gap, "!=", "≠"))
	if sign := strings.TrimRightFunc(gap, isCurrency); startsWithDigit(after.text) {
		for _, lead := range []string{"-", "."} { // -5 and .5
			if strings.HasSuffix(sign, " "+lead) || sign == lead && (before.text == "" || lead == "-") {
				kept += lead
			}
		}
	}
	if numbers && kept == "" {
		return " "
	}
	return kept
}

const operators = "+*/^=<>×÷"

func isOperand(word string) bool { return len(word) == 1 || startsWithDigit(word) }
func isCurrency(r rune) bool     { return unicode.Is(unicode.Sc, r) }

var (
	greetings = wordSet("hi hello hey please pls kindly 你好 您好 请问 請問 こんにちは すみません")
	closings  = wordSet("please pls thanks thx 谢谢 謝謝 ありがとう ありがとうございます")
	// A courtesy beside one of these is what the request is about.
	mentions = wordSet("say says translate spell define word for of in mean means")
)

func dropCourtesies(tokens []token) []token {
	for len(tokens) > 2 && greetings[tokens[0].text] && !mentions[tokens[1].text] {
		tokens = tokens[1:]
	}
	for {
		end := len(tokens) - 1
		cut := end
		if end >= 2 && tokens[end-2].text == "thank" && tokens[end-1].text == "you" {
			cut = end - 2
		} else if end >= 1 && closings[tokens[end-1].text] {
			cut = end - 1
		}
		if cut == end || cut == 0 || mentions[tokens[cut-1].text] {
			return tokens
		}
		tokens[cut].text = ""
		tokens = tokens[:cut+1]
	}
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(words) {
		set[w] = true
	}
	return set
}

// opening returns the first few words of a canonical request.
func opening(canonical string) string {
	const length = 18 // bytes: about four English words, or six Chinese characters
	return canonical[:min(len(canonical), length)]
}

// digest returns 64 bits of a hash over the parts.
func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
