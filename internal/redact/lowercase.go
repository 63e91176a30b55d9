package redact

import "strings"

// This file finds listed names that are written without capitals, as in a chat, where no phrase introduces them.

// nameInLowerCase takes a listed name with the word beside it, or alone where the sentence fits.
func (sc *scanner) nameInLowerCase(start, end int, t traits) int {
	s, word := sc.s, Match{Start: start, End: end}
	before, next := previousWord(s, start), nextWord(s, end)
	endsClause := isOneOf(at(s, end), "\x00,.!?\n") && !isAlnum(at(s, end+1))
	isFamily := t.isName(familyName) && end-start > 3 && !otherWords[s[start:end]]
	switch {
	case t.isName(givenName) && endsLowerCaseName(s, word, next):
		return sc.addName([]Match{word, {Start: end + 1, End: end + 1 + len(next)}}, true)
	case t.isName(givenName) && !traitsOf(before).has(determiner) &&
		(sc.isNameInChat(start, end) || sc.isTreatedAsPerson(start, end) || end == len(s) && hasSuffix(s[:start], []string{"\n", " - "})):
		return sc.addName([]Match{word}, true)
	case isFamily && !isCapitalised(before) && isSpelledLikeName(before) && (endsClause || at(s, end) == ' '):
		return sc.addName([]Match{{Start: start - len(before) - 1, End: start - 1}, word}, true)
	case isFamily && endsClause && (before == "for" || before == "under"),
		wordNames[s[start:end]] && start == 0 && strings.HasPrefix(s[end:], " here,"):
		return sc.addName([]Match{word}, true)
	}
	return 0
}

// endsLowerCaseName reports whether the word after a given name is the rest of the name.
func endsLowerCaseName(s string, given Match, next string) bool {
	end, t := given.End+1+len(next), traitsOf(next)
	return looksLikeFamilyName(next) || !isCapitalised(next) && isSpelledLikeName(next) ||
		t.has(familyName) && !t.has(grammar|common) && !isLetter(at(s, end+1)) ||
		len(next) > 4 && given.End-given.Start > 3 && isUnknown(next) && isOneOf(at(s, end), "\x00,.!\n")
}

// links are English words that stand beside a name. In another language a listed name may be a word.
var links = setOf("for with and or but if is was has had its im by tell ask said says will can did wants needs n")

// isNameInChat reports whether a listed given name in lower case is a word of an English sentence, as in "one for kofi".
func (sc *scanner) isNameInChat(start, end int) bool {
	s, before := sc.s, previousWord(sc.lower, start)
	if s[start:end] == "elif" && before == "" { // it opens a line of Python or of a shell script
		return false
	}
	return end-start >= 4 && !otherWords[sc.lower[start:end]] && isOneOf(at(s, start-1), "\x00 \n") && !placeLeads[before] &&
		(isOneOf(at(s, end), "\x00 ,!?\n") || at(s, end) == '.' && !isAlnum(at(s, end+1)) || strings.HasPrefix(s[end:], "'s ")) &&
		(links[before] || links[nextWord(sc.lower, end)]) && !travel.MatchString(behind(sc.lower, start, 48))
}
