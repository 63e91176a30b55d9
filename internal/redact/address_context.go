package redact

import (
	"regexp"
	"strings"
)

// This file finds a street whose own words do not give it away, by the postcode after it or the words before it.

const (
	ukPostcode = `(?i:[a-z]{1,2}\d[a-z\d]? ?\d[abd-hjlnp-uw-z]{2})\b`
	// regionAndCode is how addresses end in the United States, Australia and Canada.
	regionAndCode = `(?:[A-Z]{2},? \d{5}|(?i:nsw|vic|qld|tas|act) \d{4}|[SW]A \d{4}|(?:[A-Z]{2},? )?[A-Z]\d[A-Z] ?\d[A-Z]\d)\b`
	townLine      = `\pL[\pL.'-]*(?: \pL[\pL.'-]*){0,2}`
)

var (
	numberedLine    = regexp.MustCompile(`^\pL[\pL'.-]*(?: \pL[\pL'.-]*){0,3}`)
	blockNumber     = regexp.MustCompile(`(?:^|[\s:("])(\d{1,5}[A-Za-z]?(?:[-/]\d{1,4}){0,2},? )$`)
	postcodeFollows = regexp.MustCompile(`^(?:(?:, ?|,?\r?\n)` + townLine + `){0,2},?\s+(?:` + ukPostcode + `|` + regionAndCode + `)`)
	districtFollows = regexp.MustCompile(`^, (?:(?:District|Ward|Brgy\.?|Barangay|Dublin|Co\.) [\d\p{Lu}]|\p{Lu}\pL+-(?:ku|gu|shi|cho)\b)`)
	leadsToHouse    = regexp.MustCompile(`\b(?:pick ?up|collect(?:ion)?|moved|moving|outside|(?:we're|we are|i'm|im|i am|live|lives|living|staying|based|out|leak|outage|install\w*) at|addr\w*(?: \w+){0,3}:?|` +
		`(?:place|house|home|flat) is|going to|went to|(?:deliver|ship|sen[dt]|post|mail|redirect|forward)\w*(?: \w+){0,3} to|(?:drop|leave|left)\w*(?: \w+){0,2} at)(?: from| to)? $`)
)

// streetAfterNumber takes the words from start on, after a house number, where a postcode, a town or
// the words before show them to be a street.
func (sc *scanner) streetAfterNumber(word string, start int) {
	s := sc.s
	number := blockNumber.FindStringSubmatch(behind(s, start, 16))
	if number == nil || isMonth(word) || notInStreetNames[word] || lexicon[word].has(common) || lexicon[word].has(grammar) && word != "the" {
		return
	}
	from, line := start-len(number[1]), strings.TrimRight(numberedLine.FindString(ahead(s, start, 64)), ".")
	if end := start + len(line); line != "" && !strings.Contains(number[1], ",") {
		// The pattern may have run on into a postcode's first letters.
		if isDigit(at(s, end)) {
			end -= len(wordBefore(s, end)) + 1
		}
		if after := ahead(s, end, 80); end > start && !hasOtherMeaning(s[from:end]) && !hasGrammar(s[start:end]) &&
			(postcodeFollows.MatchString(after) || districtFollows.MatchString(after) || isTitleCase(wordAt(s, start)) && mayBeName(word) && unitOrTown(s, end)) {
			sc.addStreet(from, end)
			return
		}
	}
	name, lead := streetWords(s, start), behind(sc.lower, from, 40)
	if name != "" && !hasOtherMeaning(number[1]+name) && leadsToHouse.MatchString(lead) && !isCounted(lead, name) {
		sc.addStreet(from, start+len(name))
	}
}

// isCounted reports whether the words after a number are a plural, as in "address space: 64 kilobytes" and
// "collect 500 Avios". With a capital it may be a street, unless it is a verb's object.
func isCounted(lead, name string) bool {
	last := fold(wordBefore(name, len(name)))
	return strings.HasSuffix(last, "s") && !lexicon[last].has(streetIfCaps|givenName|familyName) &&
		(!isCapitalised(name) || hasSuffix(lead, []string{"up ", "collect ", "moved ", "moving "}))
}

// streetWords returns up to three words from i on that end a clause, if they read as a street's name
// and not as things that are counted.
func streetWords(s string, i int) string {
	end, named := i-1, false
	for range 3 {
		word := nextWord(s, end)
		if t := traitsOf(word); word == "" || t.has(grammar|unit) && (end > i || word != "The") || end > i && isCapitalised(word) != isCapitalised(s[i:]) || isAllCaps(word) && len(word) > 1 {
			break
		}
		named = named || word == "The" || mayBeName(word) && (len(word) > 4 || !strings.HasSuffix(word, "s")) || isCapitalised(word) && traitsOf(word).has(familyName|streetIfCaps|everyday)
		end += 1 + len(word)
	}
	if next := nextWord(s, end); !named || isAlnum(at(s, end)) || next != "" && !traitsOf(next).has(grammar|unit) {
		return ""
	}
	return s[i:end]
}

// hasGrammar reports whether words that could be a street's name are rather a part of a sentence.
func hasGrammar(name string) bool {
	for start, end := range words(name) {
		if word := name[start:end]; traitsOf(word).has(grammar) && !traitsOf(word).has(particle) && len(word) > 1 && (start > 0 || fold(word) != "the") {
			return true
		}
	}
	return false
}

var (
	namedHouse    = regexp.MustCompile(`^(` + capitalised + `(?: ` + capitalised + `){0,3})(, (?:\p{Lu}\pL+ ){1,2}(?:Lane|Road|Street|Hill|Way|Drive|Close|Avenue)\b)?`)
	leadsToNamed  = regexp.MustCompile(`(?:address(?: is| to)?:?|(?:property|house|home) is|\b(?:we're|we are|i'm|im|i am|live|lives|living) at|\b(?:ship|deliver|send|post)\w*(?: it| them)? to) $`)
	countyFollows = regexp.MustCompile(`^(?:, ` + townLine + `)?, (?:Co\.|County) \p{Lu}`)
)

// houseAfterCue takes a house that has a name and no number, as in "deliver to The Old Forge, Church Lane".
func (sc *scanner) houseAfterCue(i int) {
	if !isCapitalised(sc.s[i:]) || !leadsToNamed.MatchString(behind(sc.lower, i, 32)) {
		return
	}
	m := namedHouse.FindStringSubmatch(ahead(sc.s, i, 96))
	after := ahead(sc.s, i+len(m[0]), 80)
	if towns[fold(m[1])] || traitsOf(wordAt(m[1], 0)).has(placeStart|givenName) && m[2] == "" {
		return
	}
	if m[2] != "" || countyFollows.MatchString(after) || strings.HasPrefix(after, ", ") && !wholePostcode.MatchString(after) && postcodeFollows.MatchString(after) {
		sc.add(Address, i, i+len(m[0]))
	}
}

// wholePostcode follows a town, which stays.
var wholePostcode = regexp.MustCompile(`^, (?:` + ukPostcode + `|` + regionAndCode + `)`)

// homeTypes are the ambiguous street types that follow a number and a noun in few other sentences.
var homeTypes = setOf(`way place pl court ct circle cir square sq trl close gardens grove row walk mews parade meadow meadows manor quay wharf
	cres ter heights hill ridge cove creek croft vale green rise view park`)

var leadsToNumber = regexp.MustCompile(`(?:^|[,:\n] ?|\b(?:to|at|is|its|it's|im|i'm|from|of|for|not|outside|now) )$`)

// isLowerCaseStreet reports whether s[from:end], whose type starts at i, is a street as in "it went to 19 birch grove".
func (sc *scanner) isLowerCaseStreet(from, i, end int) bool {
	name, next := previousWord(sc.lower, i), nextWord(sc.lower, end)
	isPlural := strings.HasSuffix(name, "s") && !mayBeName(name) && !lexicon[name].has(everyday) && !lexicon[strings.TrimSuffix(name, "s")].has(everyday)
	endsThere := next == "" || lexicon[next].has(grammar) || towns[next] || isUnknown(next) || lexicon[next].has(unit) || isDigit(at(sc.s, end+1+len(next)))
	return homeTypes[sc.lower[i:end]] && name != "" && !isPlural && !isVocabulary(name) && endsThere && leadsToNumber.MatchString(behind(sc.lower, from, 12))
}
