package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

var (
	placeholder        = regexp.MustCompile(`\[([A-Z][A-Z0-9_]{0,39})_[0-9a-f]{6}(?:[0-9a-f]{10})?\]`)
	leadingPlaceholder = regexp.MustCompile("^" + placeholder.String())
)

func startsPlaceholder(s string) bool {
	return at(s, 0) == '[' && isUpper(at(s, 1)) && leadingPlaceholder.MatchString(ahead(s, 0, 60))
}

// Placeholders returns the placeholders in redacted text.
func Placeholders(s string) []Match {
	var found []Match
	for i := 0; ; i++ {
		n := strings.IndexByte(s[i:], '[')
		if n < 0 {
			return found
		}
		if i += n; startsPlaceholder(s[i:]) {
			end := i + strings.IndexByte(s[i:], ']') + 1
			found = append(found, Match{Start: i, End: end, Kind: s[i+1 : strings.LastIndexByte(s[:end], '_')]})
		}
	}
}

// withFixedDigits gives all of a text's placeholders the same digits. The real ones are random, and could
// pass for a word or a number, which would make what is found beside them a matter of chance.
func withFixedDigits(s string, placeholders []Match) string {
	if len(placeholders) == 0 {
		return s
	}
	fixed := []byte(s)
	for _, p := range placeholders {
		for i := p.Start + len("["+p.Kind+"_"); i < p.End-len("]"); i++ {
			fixed[i] = 'f'
		}
	}
	return string(fixed)
}

// placeholder has six digits that stand for the value within one trace.
func (r *Redactor) placeholder(traceID string, m Match) string {
	return fmt.Sprintf("[%s_%x]", m.Kind, r.hash(traceID, canonical(m))[:3])
}

// widePlaceholder is the same in every trace. It has 16 digits and takes the value as it is written,
// so that no two people share one.
func (r *Redactor) widePlaceholder(m Match) string {
	return fmt.Sprintf("[%s_%x]", m.Kind, r.hash("", m.value)[:8])
}

func (r *Redactor) hash(traceID, value string) []byte {
	mac := hmac.New(sha256.New, r.key)
	mac.Write([]byte(traceID + "\x00" + value))
	return mac.Sum(nil)
}

// phoneDigits is how many of a phone number's last digits stand for it, with or without its country code.
const phoneDigits = 9

// canonical makes the spellings of one value equal.
func canonical(m Match) string {
	switch m.Kind {
	case Email:
		return strings.ToLower(m.value)
	case Phone:
		number := alphanumerics(extension.ReplaceAllString(m.value, ""))
		return number[max(0, len(number)-phoneDigits):]
	case Card, IBAN, NationalID:
		return strings.ToUpper(alphanumerics(m.value))
	case Name:
		return fold(m.value)
	case Address:
		return canonicalAddress(m.value)
	}
	return m.value
}

// replace puts a placeholder in the place of each match. They are in order and do not overlap.
func replace(s string, found []Match, placeholderOf func(Match) string) string {
	var out strings.Builder
	out.Grow(len(s))
	done := 0
	for _, c := range cuts(s, found) {
		out.WriteString(s[done:c.Start])
		out.WriteString(c.quote + placeholderOf(c.Match) + c.quote)
		done = c.End
	}
	out.WriteString(s[done:])
	return out.String()
}
