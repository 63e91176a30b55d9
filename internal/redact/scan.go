package redact

import (
	"slices"
)

// A scanner finds what one text gives away by itself: by a value's form, its key or the words before it.
type scanner struct {
	s     string
	lower string // s with its ASCII letters in lower case
	// people turns on names, addresses and dates of birth.
	people bool
	found  []Match
	// things are places where no name is guessed, such as the value of "product".
	things []Match
}

// scan reads a text whose escapes are resolved. key is the attribute that holds it, or empty.
// things are the unknown words in the names of its products and places.
func scan(key, s string, people bool) (found []Match, things []string) {
	sc := &scanner{s: s, lower: lowerASCII(s), people: people}
	if key != "" {
		sc.attribute(key)
	}
	sc.emails()
	sc.secrets()
	sc.numbers()
	sc.fields()
	sc.tables()
	if people {
		things = sc.wordsOfThings()
		sc.prose()
		sc.unspacedProse()
		sc.dropGuessesInThings()
	}
	return sc.found, things
}

func (sc *scanner) add(kind string, start, end int) {
	sc.addMatch(Match{Start: start, End: end, Kind: kind})
}

func (sc *scanner) addMatch(m Match) {
	if m.End > m.Start && (sc.people || !isAboutPeople(m.Kind)) {
		sc.found = append(sc.found, m)
	}
}

// prose goes word by word, and looks closer only where the lexicon knows the word or it may be a name.
func (sc *scanner) prose() {
	named := 0 // where the last name ended
	for start, end := range words(sc.s) {
		word := foldLower(sc.lower[start:end])
		t := lexicon[word]
		if t.has(nameCue) {
			named = max(named, sc.nameAfterCue(word, end))
		}
		named = max(named, sc.brandAt(word, start))
		if t.has(title) && sc.brandAt(word, start) == 0 {
			named = max(named, sc.nameAfterTitle(start, end))
		}
		if start >= named && (t.has(givenName) || t.isName(familyName) || !t.has(grammar|common) && isCapitalised(sc.s[start:end])) {
			if named = sc.nameByForm(start, end, t); named == 0 {
				named = max(sc.unknownName(start, end, t), sc.nameAfterClosing(start, end), sc.nameInCapitals(start, end))
			}
		}
		if t.has(birthCue) || word == "b" && hasSuffix(sc.lower[:end], []string{"d.o.b", "d/o/b"}) {
			sc.birthAfterCue(end)
			sc.birthBeforeCue(start)
		}
		if end == named {
			sc.birthAfterName(end)
			named = sc.nextPerson(end)
		}
		if !t.has(addressWord) || !sc.addressBySign(word, start) {
			sc.addressAround(word, start, end, t)
		}
		if at(sc.s, start-1) == ' ' && (isDigit(at(sc.s, start-2)) || isDigit(at(sc.s, start-3))) {
			sc.streetAfterNumber(word, start)
		}
	}
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= 0x80 || s[i] == '\'' {
			return false
		}
	}
	return true
}

// dropGuessesInThings keeps the Victor Hugo of a street or of a book's title from being learned as a customer.
func (sc *scanner) dropGuessesInThings() {
	for _, m := range sc.found {
		if m.Kind == Address {
			sc.things = append(sc.things, m)
		}
	}
	things := merge(sc.things)
	sc.found = slices.DeleteFunc(sc.found, func(m Match) bool { return m.guess && isInside(m, things) })
}

// merge sorts matches and joins those that overlap. Of two that start together, the longer or else the earlier names both.
func merge(found []Match) []Match {
	slices.SortStableFunc(found, func(a, b Match) int {
		if a.Start != b.Start {
			return a.Start - b.Start
		}
		return b.End - a.End
	})
	merged := found[:0]
	for _, m := range found {
		if last := len(merged) - 1; last >= 0 && m.Start < merged[last].End {
			merged[last].End = max(merged[last].End, m.End)
		} else {
			merged = append(merged, m)
		}
	}
	return merged
}

// isInside reports whether m lies within one of the places, which are in order and do not overlap.
func isInside(m Match, places []Match) bool {
	i, _ := slices.BinarySearchFunc(places, m.End, func(place Match, end int) int { return place.End - end })
	return i < len(places) && places[i].Start <= m.Start
}
