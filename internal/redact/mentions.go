package redact

import (
	"strings"
	"unicode/utf8"
)

// searchNames finds the known names in a text. A word is taken where it stands beside another part
// of a name, as in "may_price_12", or where it can be nothing else.
func (k *known) searchNames(s string) []Match {
	var candidates []Match
	lower := lowerASCII(s)
	for start, end := range words(s) {
		if _, ok := k.names[foldLower(lower[start:end])]; ok {
			candidates = append(candidates, Match{Start: start, End: end, Kind: Name})
		} else if n := k.joint(s[start:end], lower[start:end]); n > 0 {
			candidates = append(candidates, Match{Start: start, End: start + n, Kind: Name}, Match{Start: start + n, End: end, Kind: Name})
		}
	}
	var found []Match
	for i, m := range candidates {
		paired := i > 0 && arePaired(s, candidates[i-1], m) || i+1 < len(candidates) && arePaired(s, m, candidates[i+1])
		if !k.inLabel(s, m) && (paired || k.standsAlone(s, m)) {
			found = append(found, m)
		}
	}
	return found
}

// joint returns where a word such as "meipatel" parts into two known names, or zero.
func (k *known) joint(word, lower string) int {
	for n := 2; n <= len(word)-2 && mayBeJoint(word); n++ {
		if k.names[lower[:n]] && k.names[lower[n:]] {
			return n
		}
	}
	return 0
}

func mayBeJoint(word string) bool { return len(word) >= 6 && len(word) <= 32 }

func arePaired(s string, a, b Match) bool {
	first, second := s[a.Start:a.End], s[b.Start:b.End]
	switch gap := s[a.End:b.Start]; gap {
	case "", "_", ".", "-", "+", "%20":
		return !strings.EqualFold(first, second)
	case " ", ", ", "/", ",":
		// "You may price it" has no name, unlike "may patel".
		plain := isEveryday(first) && isEveryday(second)
		return !strings.EqualFold(first, second) && (isCapitalised(first) == isCapitalised(second) && (isCapitalised(first) || !plain && gap == " ") ||
			gap == " " && (traitsOf(first).has(particle) || traitsOf(second).has(particle)))
	default:
		return len(gap) <= 4 && gap[0] == ' ' && isUpper(gap[1]) && strings.Trim(gap[2:], ". ") == "" && isCapitalised(first) && isCapitalised(second) // an initial
	}
}

func isEveryday(word string) bool {
	return utf8.RuneCountInString(word) <= 2 || traitsOf(word).has(everyday|grammar|common|placeEnd|particle)
}

// inLabel reports whether m is a part of the name of a tool or a model, or a mere guess that is all of one.
func (k *known) inLabel(s string, m Match) bool {
	start, end := m.Start, m.End
	for start > max(0, m.Start-64) && inToken[s[start-1]] {
		start--
	}
	for end < min(len(s), m.End+64) && inToken[s[end]] {
		end++
	}
	return k.labels[s[start:end]] && end-start > m.End-m.Start
}

// standsAlone reports whether one word of a known name means the person here.
func (k *known) standsAlone(s string, m Match) bool {
	word := s[m.Start:m.End]
	before, after := at(s, m.Start-1), at(s, m.End)
	capital, t := isCapitalised(word), traitsOf(word)
	previous, next := previousWord(s, m.Start), nextWord(s, m.End)
	switch {
	case isDigit(before) || isDigit(after): // patel72, but not a booking code such as 4LI2T9
		return !isDigit(before) && !isAllCaps(word) && !isEveryday(word) && !isLetter(at(s, skip(s, m.End, digits)))
	case isAllCaps(word) && len(word) <= 3: // MIA is an airport
		return false
	case !isEveryday(word) && capital:
		return true
	case !isEveryday(word):
		// An unlisted name may be a word all the same, as in "the basket" or a key "basket".
		isKey := isQuote(after) && at(s, m.End+1) == ':'
		return k.names[fold(word)] && (t.has(givenName|familyName) || !isKey && !traitsOf(previous).has(determiner))
	case !capital || isAllCaps(word) || t.has(particle) || strings.HasPrefix(s[m.End:], "'t"):
		return false
	case isQuote(before) && isQuote(after): // a whole value, but neither a key nor a colour or a city
		colon := skipBack(s, m.Start-1, " ") - 1
		return at(s, m.End+1) != ':' && (at(s, colon) != ':' || roleOf(keyBefore(s, colon)) != holdsThing)
	case traitsOf(wordBefore(s, skipBack(s, m.Start, ". "))).has(title):
		return true
	case isMonth(word) && (isDigit(at(s, skip(s, m.End, " ,"))) || hasDigit(behind(s, m.Start, 5)) || monthLeads[fold(previous)] || before == '-'):
		return false
	case at(s, skip(s, m.End, "*")) == ':' || isCapitalised(next) && next != "I" || traitsOf(previous).has(determiner) || isCapitalised(previous) && !traitsOf(previous).has(grammar|nameCue):
		return false // a label, or a part of another name: "Price:", "Price Match", "Total Price"
	}
	startsSentence := previous == "" && at(s, m.Start-2) != ','
	return !startsSentence || isOneOf(after, "\x00,!") || isOneOf(after, ".\n") && t.has(givenName|familyName) || strings.HasPrefix(s[m.End:], "'s") || nameVerbs[next] && t.has(givenName)
}

var (
	monthLeads = setOf("of since until till by during early late mid next last from through before after on between")
	nameVerbs  = setOf("is was has had wants wanted asked asks said says called needs requested would will")
)
