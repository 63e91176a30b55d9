package redact

import "regexp"

// This file finds names by where they stand: under a closing, on a ticket, or in a list of people.

// closing is a short line that ends in a comma after the body of a message, such as "Thanks in advance,".
var closing = regexp.MustCompile(`(?:^|[\n.!?] ?)\p{Lu}\pL+(?: \p{Ll}+){0,3},\s*\n *$`)

// nameAfterClosing takes the line under a closing in any language.
func (sc *scanner) nameAfterClosing(start, end int) int {
	word := sc.s[start:end]
	if at(sc.s, start-1) != '\n' || !isTitleCase(word) || !mayBeName(word) && !traitsOf(word).has(givenName) || !closing.MatchString(behind(sc.s, start, 48)) {
		return 0
	}
	parts := readName(sc.s, start, false)
	if len(parts) == 0 || !isOneOf(at(sc.s, skip(sc.s, parts[len(parts)-1].End, " ")), "\x00\r\n\"") || sc.followsAddress(start) {
		return 0
	}
	return sc.addName(parts, true)
}

// onTicket is how airlines write a passenger.
var onTicket = regexp.MustCompile(`^([A-Z]{2,})/([A-Z]{2,})(?: [A-Z]{2,})? ?(?:MRS?|MS|MISS|MSTR)\b`)

// nameInCapitals takes "QWABE/XOLO MR", and a listed family name after an initial, as cards have it.
func (sc *scanner) nameInCapitals(start, end int) int {
	s := sc.s
	if !isAllCaps(s[start:end]) {
		return 0
	}
	if at(s, end) == '/' {
		if m := onTicket.FindStringSubmatchIndex(ahead(s, start, 64)); m != nil {
			return sc.addName([]Match{{Start: start, End: end}, {Start: start + m[4], End: start + m[5]}}, true)
		}
	}
	if initial := previousWord(s, start); len(initial) == 1 && isUpper(initial[0]) && initial != "A" && initial != "I" && end-start > 3 && looksLikeFamilyName(s[start:end]) {
		return sc.addName([]Match{{Start: start, End: end}}, true)
	}
	return 0
}

var nextInList = regexp.MustCompile(`^(?:,? (?:and|or|&) |, )`)

// nextPerson takes the names of a list that goes on after the one that ends at i.
func (sc *scanner) nextPerson(i int) int {
	var listed []Match
	for end := i; len(listed) < 8 && isOneOf(at(sc.s, end), " ,"); {
		link := nextInList.FindString(ahead(sc.s, end, 6))
		word := wordAt(sc.s, end+len(link))
		parts := readName(sc.s, end+len(link), false)
		if link == "" || len(parts) != 1 || !isTitleCase(word) || !mayBeName(word) && !wordNames[fold(word)] || isCapitalised(nextWord(sc.s, parts[0].End)) {
			break
		}
		parts[0].weak, end = true, parts[0].End
		if listed = append(listed, parts[0]); link != ", " { // only its last link shows it to be a list
			return sc.addName(listed, true)
		}
	}
	return i
}
