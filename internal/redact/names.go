package redact

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

var familyEndings = []string{"sson", "sen", "ski", "ska", "sky", "wicz", "ova", "ov", "enko", "escu", "vic", "oglu", "poulos", "dottir", "elli", "etti", "mann", "stein", "berg", "ez",
	"nen", "yev", "iev", "eva", "qvist", "lund", "strom", "gaard", "czyk", "wski", "chuk", "zadeh", "shvili", "moto", "mura", "awa",
	"akis", "idis", "iadis", "ovich", "evich", "ovna", "ullah", "uddin", "swamy", "appa", "erjee", "meyer", "meier", "bauer", "baum", "quist", "sdotter", "ucci", "aev", "oev", "idze", "adze", "yan", "auskas", "aitis", "ainen", "sund", "gren", "dahl", "hoff", "inho", "wala", "kar", "nathan", "singhe", "shita", "guchi", "yama"}

func looksLikeFamilyName(word string) bool {
	t := traitsOf(word)
	return t.isName(familyName) || t == 0 && len(word) > 5 && (hasSuffix(fold(word), familyEndings) || strings.HasSuffix(word, "ić") || word[:2] == "Mc" || word[:2] == "O'")
}

// nameByForm takes a name that nothing introduces: a listed given name with what follows it, a
// word before a family name or a middle initial, and an id such as mei_patel_7272.
func (sc *scanner) nameByForm(start, end int, t traits) int {
	s := sc.s
	if t.isName(givenName) && isOneOf(at(s, end), "_.-") && !isAlnum(at(s, start-1)) && (at(s, end) != '-' || !isCapitalised(s[start:end])) {
		second := wordAt(s, end+1)
		last := end + 1 + len(second)
		number := skip(s, last, "_.-")
		if len(second) > 1 && !isVocabulary(second) && (at(s, last) == '@' || number <= last+1 && isDigit(at(s, number)) || traitsOf(second).isName(familyName)) {
			return sc.addName([]Match{{Start: start, End: end}, {Start: end + 1, End: last}}, true)
		}
	}
	next := nextWord(s, end)
	if isAlnum(at(s, start-1)) || isOneOf(at(s, start-1), "_/=+") || isAlnum(at(s, end)) || at(s, end) == '_' {
		return 0
	}
	if !isCapitalised(s[start:end]) {
		return sc.nameInLowerCase(start, end, t)
	}
	if isAfterInitial(s, start, end) && !endsInPlace(s, end) || t == 0 && (isSpokenTo(s, start, end) || isSpokenOf(s, start, end)) {
		return sc.addName(readName(s, start, false), true)
	}
	if !t.isName(givenName) && !isCapitalised(next) && at(s, end) != '-' && !personFollows(s, end) && !isSignature(s, start, end) && !traitsOf(next).has(particle) {
		return 0
	}
	parts := readName(s, start, false)
	before := previousWord(s, start)
	if len(parts) == 0 || strings.HasSuffix(s[:start], "St. ") || before == "in" && len(parts) == 1 || endsInPlace(s, parts[len(parts)-1].End) || before == "the" || isCapitalised(before) && traitsOf(before).has(placeStart) {
		return 0
	}
	last := s[parts[len(parts)-1].Start:parts[len(parts)-1].End]
	switch {
	case t.isName(givenName) && (!isAllCaps(last) || len(parts) > 1 && at(s, end) == ' ' && (len(last) > 3 || traitsOf(last).has(familyName))):
	case isSignature(s, start, parts[len(parts)-1].End):
	case personFollows(s, parts[len(parts)-1].End) && (t.has(givenName) || len(parts) > 1) && !isCapitalised(before):
	case len(parts) < 2 || t.has(placeStart) || traitsOf(last).has(placeEnd):
		return 0
	case t.isName(familyName) && traitsOf(next).isName(givenName|familyName): // the family name first
	case len(parts) > 2 && traitsOf(next).has(givenName) && !t.isName(givenName): // as in "Will Ivan Smith fly?"
		return 0
	case t == 0 && otherWords[fold(s[start:end])]: // as in "Put Smith first"
		return 0
	case looksLikeFamilyName(last) && len(parts) <= 3:
	case t.has(givenName) && traitsOf(last).has(familyName) && !isMonth(s[start:end]):
	case len(next) == 1 && at(s, end+2) == '.' && len(parts) == 2 && !t.has(everyday):
	default:
		return 0
	}
	return sc.addName(parts, true)
}

// contractions are written without their apostrophe in chats.
var contractions = setOf("cant wont dont doesnt didnt isnt wasnt hasnt")

// endsInPlace reports whether the words up to end, with the next one, name a place or a company.
func endsInPlace(s string, end int) bool {
	next := nextWord(s, end)
	return isCapitalised(next) && traitsOf(next).has(placeEnd|streetLast) || traitsOf(wordBefore(s, end)).has(streetLast) && !traitsOf(wordBefore(s, end)).has(familyName)
}

// readName returns the places of the words of a name that starts at i, leaving out initials. Unless
// anyCase is set they are capitalised, except for particles such as "van".
func readName(s string, i int, anyCase bool) []Match {
	var parts []Match
	whole, count := 0, 0 // how many parts end with a word that is no particle, and how many such words there are
	for range 8 {
		word := wordAt(s, i)
		end := i + len(word)
		t := traitsOf(word)
		switch {
		case word == "" || isDigit(at(s, end)) || at(s, end) == '_' || at(s, end) == '@' || strings.HasPrefix(s[end:], "'t"):
			return parts[:whole]
		case utf8.RuneCountInString(word) == 1 && (anyCase || isCapitalised(word)) && (at(s, end) == '.' || len(word) == 1 && (!t.has(grammar) || word == "A" && count > 0 && isTitleCase(nextWord(s, end)) && mayBeName(nextWord(s, end)))):
			end = min(skip(s, end, "."), end+1)
		case t.has(particle) && nextWord(s, end) != "" && (!t.has(givenName|familyName) || !isCapitalised(word)):
			parts = append(parts, Match{Start: i, End: end})
		case count > 0 && at(s, i-1) == '-' && t.isName(givenName), // as in Amy-leigh
			count > 0 && t == 0 && (at(s, i-1) == '-' && len(word) <= 5 && (len(parts) > 1 || len(word) > 2 && isUnknown(word)) || count == 1 && isCapitalised(word) && hasSuffix(word, []string{"ing", "ly"}) && at(s, end) != ':'):
			parts = append(parts, Match{Start: i, End: end}) // as in Park Ji-woo and Dot Pickering
			whole, count = len(parts), count+1
		case isVocabulary(word) || anyCase && count > 0 && (nameVerbs[word] || contractions[word]) || t.has(title) || !anyCase && !isCapitalised(word) || count > 0 && at(s, end) == ':' && !t.has(familyName) && t != 0,
			count >= 4 || anyCase && count >= 2 && !t.has(familyName) && at(s, i-1) != '-':
			return parts[:whole]
		default:
			parts = append(parts, Match{Start: i, End: end})
			whole, count = len(parts), count+1
		}
		if at(s, end) != ' ' && at(s, end) != '-' {
			break
		}
		i = end + 1
	}
	return parts[:whole]
}

func (sc *scanner) addName(parts []Match, guess bool) (end int) {
	for _, part := range parts {
		part.Kind, part.guess, end = Name, guess, part.End
		sc.addMatch(part)
	}
	return end
}

// nameValue takes each word of s[start:end], which is known to be a person's name.
func (sc *scanner) nameValue(start, end int) {
	value := sc.s[start:end]
	if len(value) > 100 || strings.Count(value, " ") > 6 || strings.ContainsAny(value, "/@<>{}[]=:$_\n") || isBlank(value) {
		return
	}
	if strings.ContainsFunc(value, isUnspaced) {
		sc.add(Name, start, end)
		return
	}
	for from, to := range words(value) {
		if whole := to-from == len(value); whole || to-from > 1 && !traitsOf(value[from:to]).has(title) {
			sc.add(Name, start+from, start+to)
		}
	}
}

// looksLikeName reports whether a whole value could be a person's name, and how many words it has. Where
// the value is a person's, letter case and a word's ending do not count against it.
func looksLikeName(value string, ofPerson bool) (count int, ok bool) {
	if first, _ := utf8.DecodeRuneInString(value); isUnspaced(first) {
		return 2, isUnspacedName(value) || ofPerson && utf8.RuneCountInString(value) <= 12 && !hasDigit(value)
	}
	if len(value) > 80 || strings.ContainsFunc(value, func(r rune) bool { return !inWords(r) && !strings.ContainsRune(" .,'-", r) }) {
		return 0, false
	}
	listed := false
	for start, end := range words(value) {
		word := value[start:end]
		t := traitsOf(word)
		if end-start == 1 || t.has(title|particle) {
			continue
		}
		first, _ := utf8.DecodeRuneInString(word)
		if listed = listed || t.isName(givenName|familyName); isVocabulary(word) && (t != 0 || !ofPerson) || unicode.IsLower(first) && !listed && (!ofPerson || !strings.Contains(value, " ") && (word != value || !isUnknown(word))) {
			return 0, false
		}
		count++
	}
	return count, count > 0 && count <= 4
}
