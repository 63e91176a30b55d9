package redact

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return (c|0x20)-'a' <= 'z'-'a' }
func isAlnum(c byte) bool  { return isDigit(c) || isLetter(c) }
func isUpper(c byte) bool  { return c-'A' <= 'Z'-'A' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }

// at returns s[i], or zero outside s.
func at(s string, i int) byte {
	if i < 0 || i >= len(s) {
		return 0
	}
	return s[i]
}

// isOneOf reports whether c is among chars. A zero in chars stands for either end of the text.
func isOneOf(c byte, chars string) bool { return strings.IndexByte(chars, c) >= 0 }

// skip returns the first offset from i on that has none of chars.
func skip(s string, i int, chars string) int {
	for i < len(s) && isOneOf(s[i], chars) {
		i++
	}
	return i
}

// skipBack returns where the run of chars that ends at i starts.
func skipBack(s string, i int, chars string) int {
	for i > 0 && isOneOf(s[i-1], chars) {
		i--
	}
	return i
}

// ahead and behind return up to n bytes on one side of i. They keep the work for each find bounded.
func ahead(s string, i, n int) string  { return s[min(i, len(s)):min(i+n, len(s))] }
func behind(s string, i, n int) string { return s[max(0, i-n):i] }

// until returns the offset of the first of chars within limit bytes of i, or else where that reach ends.
func until(s string, i int, chars string, limit int) int {
	reach := ahead(s, i, limit)
	if n := strings.IndexAny(reach, chars); n >= 0 {
		return i + n
	}
	return i + len(reach)
}

const digits = "0123456789"

func hasDigit(s string) bool  { return strings.ContainsAny(s, digits) }
func hasLetter(s string) bool { return strings.ContainsFunc(s, unicode.IsLetter) }

func alphanumerics(s string) string {
	kept := make([]byte, 0, len(s))
	for _, c := range []byte(s) {
		if isAlnum(c) {
			kept = append(kept, c)
		}
	}
	return string(kept)
}

// lowerASCII keeps every byte in its place, which strings.ToLower does not.
func lowerASCII(s string) string {
	lower := []byte(s)
	for i, c := range lower {
		if isUpper(c) {
			lower[i] = c | 0x20
		}
	}
	return string(lower)
}

func isCapitalised(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return unicode.IsUpper(first)
}

func isAllCaps(word string) bool {
	return isCapitalised(word) && !strings.ContainsFunc(word, unicode.IsLower)
}

// wordEnd returns where the letters from i on end. O'Neil is one word.
func wordEnd(s string, i int) int {
	if isOneOf(at(s, i), "OD") && at(s, i+1) == '\'' && isUpper(at(s, i+2)) {
		i += 2
	}
	for i < len(s) {
		if isLetter(s[i]) {
			i++
		} else if r, size := utf8.DecodeRuneInString(s[i:]); inWords(r) {
			i += size
		} else {
			break
		}
	}
	return i
}

func wordAt(s string, i int) string {
	reach := ahead(s, i, 64)
	return reach[:wordEnd(reach, 0)]
}

// wordBefore returns the letters that end at i.
func wordBefore(s string, i int) string {
	reach := behind(s, max(i, 0), 64)
	return reach[len(strings.TrimRightFunc(reach, inWords)):]
}

// previousWord returns the word that one space parts from offset i, if there is one.
func previousWord(s string, i int) string {
	if at(s, i-1) != ' ' {
		return ""
	}
	return wordBefore(s, i-1)
}

// nextWord returns the word that one space parts from offset i, if there is one.
func nextWord(s string, i int) string {
	if at(s, i) != ' ' {
		return ""
	}
	return wordAt(s, i+1)
}

// words yields where each run of letters starts and ends.
func words(s string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i := 0; i < len(s); i++ {
			if c := s[i]; !isLetter(c) && c < 0xC0 {
				continue
			}
			if end := wordEnd(s, i); end > i {
				if !yield(i, end) {
					return
				}
				i = end - 1
			}
		}
	}
}
