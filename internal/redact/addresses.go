package redact

import (
	"strings"
	"unicode"
)

// addressAround looks for a street address of which the word at s[start:end] is a sign.
func (sc *scanner) addressAround(word string, start, end int, t traits) {
	s := sc.s
	capital := isCapitalised(s[start:end])
	if t.has(streetLast | streetIfCaps) {
		from, ok := houseNumberBefore(s, start, !capital, word == "broadway")
		if ok && !capital && !t.has(streetLast) {
			lead := behind(sc.lower, from, 48)
			ok = leadsToStreet.MatchString(lead) || mayLeadToStreet.MatchString(lead) && isUnknown(previousWord(s, start)) || sc.isLowerCaseStreet(from, start, end)
		}
		if name := previousWord(s, start); !ok && isCapitalised(name) && t.has(streetLast) && livesOn.MatchString(behind(sc.lower, start-len(name), 16)) {
			from, ok = start-len(name)-1, true
		}
		if reach := behind(s, start, 64); !ok && capital && strings.Contains(reach, ", ") {
			house := houseName.FindString(reach)
			from, ok = start-len(house), house != ""
		}
		if ok && !isDigit(at(s, start-1)) {
			if direction.MatchString(ahead(s, end, 8)) {
				end += 1 + len(nextWord(s, end))
			}
			sc.addStreet(from, end)
			return
		}
	}
	numbered := isDigit(at(s, end+1)) || isDigit(at(s, end+2))
	switch {
	case numbered && hasSuffix(word, streetEndings) && (capital || len(word) > 7 || word == "utca" || word == "ulica" || word == "ulitsa"):
		sc.streetBeforeNumber(word, start, end)
	case word == "via" && !capital:
		if street := lowerCaseVia.FindString(ahead(s, start, 64)); street != "" && towns[fold(wordAt(s, skip(s, start+len(street), ", ")))] {
			sc.addStreet(start, start+len(street))
		}
	case t.has(streetFirst) && (capital || !t.has(grammar|streetIfCaps) && word != "route"):
		sc.streetAfterType(start, end)
	case word == "c" && at(s, end) == '/':
		sc.add(Address, start, start+len(spanishStreet.FindString(ahead(s, start, 80))))
	case plotWords[word] && plot.MatchString(ahead(s, start, 80)):
		sc.addStreet(start, start+len(plot.FindString(ahead(s, start, 80))))
	case t.has(unit):
		sc.unitAt(word, start, end)
	case word == "fpo" || word == "apo":
		if ship := navyShip.FindString(behind(s, start, 48)); ship != "" {
			sc.add(Address, start-len(ship), skipBack(s, start, " ,\r\n"))
		}
	case word == "no" && isOneOf(at(s, end), ":. "):
		if street, number := streetBeforeNo.FindString(behind(s, start, 64)), numberAfterNo.FindString(ahead(s, end, 16)); street != "" && number != "" {
			sc.addStreet(start-len(street), end+len(number))
		}
	case t.has(addressCue):
		sc.streetAfterCue(skip(s, end, ": "))
		sc.houseAfterCue(skip(s, end, ": "))
	case isDigit(at(s, end+1)) && (capital || !t.has(grammar) && isCapitalised(previousWord(s, start)) && len(word) <= 5) && !t.has(common) && !isMonth(word):
		if m := numberAndPostcode.FindStringSubmatch(ahead(s, end, 24)); m != nil {
			if before := previousWord(s, start); isCapitalised(before) {
				start -= len(before) + 1
			}
			sc.addStreet(start, end+len(m[1]))
		} else if number := numberAfter.FindString(ahead(s, end, 16)); capital && number != "" && isUnknown(word) && isTitleCase(s[start:end]) &&
			(unitOrTown(s, end+len(number)) || streetFollows.MatchString(ahead(s, end+len(number), 12))) {
			sc.addStreet(start, end+len(number))
		}
	}
}

// streetAfterCue reads a street of no known type at i, if the words before or after it show it to be one.
func (sc *scanner) streetAfterCue(i int) {
	s, numberFirst := sc.s, isDigit(at(sc.s, i))
	if !numberFirst && !isUpper(at(s, i)) || !hasDigit(ahead(s, i, 40)) {
		return
	}
	street, lead := anyStreet.FindString(ahead(s, i, 80)), behind(sc.lower, i, 48)
	if street == "" && numberFirst && announced.MatchString(lead) {
		street = strings.TrimSuffix(afterLead.FindString(ahead(s, i, 80)), ",")
	}
	if street == "" || hasOtherMeaning(street) {
		return
	}
	parts, end := strings.Fields(street), i+len(street)
	if leadsToStreet.MatchString(lead) || cityFollows.MatchString(ahead(s, end, 64)) ||
		numberFirst && (unitOrTown(s, end) || len(parts) > 2 && !isAllCaps(parts[1]) && mayLeadToStreet.MatchString(lead)) {
		sc.addStreet(i, end)
	}
}

// unitOrTown reports whether a flat or a well-known town follows, which shows that a street ends at i.
func unitOrTown(s string, i int) bool {
	town := wordAt(s, skip(s, i, ", \r\n"))
	return isOneOf(at(s, i), ",\r\n") && (traitsOf(town).has(unit) && unitAfter.MatchString(ahead(s, i, 32)) || isCapitalised(town) && towns[fold(town)])
}

// streetBeforeNumber reads "Hauptstraße 5", of which word is the last before the number.
func (sc *scanner) streetBeforeNumber(word string, start, end int) {
	s := sc.s
	number := numberAfter.FindString(ahead(s, end, 16))
	if before := previousWord(s, start); isCapitalised(before) && !isVocabulary(before) && len(word) <= 7 { // as in Berliner Straße
		start -= len(before) + 1
	}
	for at(s, start-1) == '-' && wordBefore(s, start-1) != "" { // as in Karl-Marx-Allee
		start -= len(wordBefore(s, start-1)) + 1
	}
	if number != "" {
		sc.addStreet(start, end+len(number))
	}
}

// hasOtherMeaning reports whether a number with capitalised words is a date, a quantity or a label's value.
func hasOtherMeaning(street string) bool {
	for start, end := range words(street) {
		word := street[start:end]
		if isDateOrQuantity(word) || fold(word) == "address" || !hasLetter(street[:start]) && traitsOf(word).has(placeStart) || traitsOf(word).has(common|unit) && len(strings.Fields(street)) == 2 {
			return true
		}
	}
	return false
}

func isDateOrQuantity(text string) bool {
	for start, end := range words(text) {
		if word := fold(text[start:end]); months[word] > 0 || notInStreetNames[word] {
			return true
		}
	}
	return false
}

// houseNumberBefore goes back from a street's type, over its name, to the house number.
func houseNumberBefore(s string, i int, anyCase, nameless bool) (start int, ok bool) {
	for names := 0; names <= 4 && at(s, i-1) == ' '; names++ {
		reach := behind(s, i-1, 32)
		token := reach[len(strings.TrimRightFunc(reach, func(r rune) bool { return inWords(r) || unicode.IsDigit(r) || strings.ContainsRune("-/.',", r) })):]
		token = strings.TrimLeft(token, "-/.',")
		i -= len(token) + 1
		folded := fold(strings.TrimSuffix(token, "."))
		switch {
		case token == "":
			return 0, false
		case isDigit(token[0]) && hasSuffix(folded, []string{"st", "nd", "rd", "th"}): // as in 5th Avenue
		case isDigit(token[0]):
			return i, (names > 0 || nameless) && numberBefore.FindString(token+" ") == token+" " && !isOneOf(at(s, i-1), "$:")
		case !anyCase && !isCapitalised(token) && !lexicon[folded].has(particle), notInStreetNames[folded], strings.Contains(token, ","),
			lexicon[folded].has(grammar) && (anyCase || len(token) == 1 && token != "A"), len(token) > 4 && strings.HasSuffix(token, "."):
			return 0, false
		}
	}
	return 0, false
}

// streetAfterType reads "12 rue de la Paix" and "Calle Mayor, 5".
func (sc *scanner) streetAfterType(start, end int) {
	m := nameAndNumber.FindStringSubmatch(ahead(sc.s, end, 80))
	if m == nil && plainStreetTypes[sc.lower[start:end]] {
		m = anyNameAndNumber.FindStringSubmatch(ahead(sc.s, end, 80))
	}
	if m == nil {
		return
	}
	if number := numberBefore.FindString(behind(sc.s, start, 16)); number != "" {
		if strings.HasPrefix(m[2], ",") { // a postcode
			end -= len(m[2])
		}
		sc.addStreet(start-len(number), end+len(m[0]))
	} else if m[2] != "" && !isVocabulary(wordAt(m[1], 0)) || m[2] != "" && traitsOf(wordAt(m[1], 0)).has(particle) {
		sc.addStreet(start, end+len(m[0]))
	}
}

// unitAt reads "Apt 4B" and "PO Box 12". The words before a unit are a street even if their type is unknown.
func (sc *scanner) unitAt(word string, start, end int) {
	s := sc.s
	if word == "box" {
		from := max(0, start-12)
		if at := postBox.FindStringIndex(s[from:min(len(s), end+9)]); at != nil {
			sc.add(Address, from+at[0], from+at[1])
		}
		return
	}
	found := unitAlone.FindString(ahead(s, start, 24))
	if !hasDigit(found) {
		return
	}
	streetEnd := skipBack(s, start, " ,\n")
	from, afterStreet := houseNumberBefore(behind(s, streetEnd, 80)+" ", min(streetEnd, 80)+1, false, false)
	if afterStreet = afterStreet && start-streetEnd <= 3; afterStreet {
		sc.add(Address, max(0, streetEnd-80)+from, streetEnd)
	}
	beforeStreet := isDigit(at(s, skip(s, start+len(found), ", "))) && isCapitalised(s[start:end])
	if afterStreet || beforeStreet || word == "apt" || word == "apartment" || word == "house" || s[start:end] == "Flat" || s[start:end] == "Suite" && traitsOf(previousWord(s, start))&^grammar == 0 && !isCapitalised(previousWord(s, start)) {
		sc.add(Address, start, start+len(found))
	}
}

// addStreet takes a street, and each unit or building beside it as a value of its own.
func (sc *scanner) addStreet(start, end int) {
	sc.add(Address, start, end)
	if reach := behind(sc.s, start, 48); hasSuffix(reach, []string{", ", "\n"}) {
		if m := buildingBefore.FindStringSubmatchIndex(reach); m != nil {
			sc.add(Address, start-len(reach)+m[2], start-len(reach)+m[3])
		}
	}
	for range 3 {
		m := unitAfter.FindStringSubmatchIndex(ahead(sc.s, end, 32))
		if m == nil {
			m = buildingAfter.FindStringSubmatchIndex(ahead(sc.s, end, 56))
		}
		if m == nil {
			return
		}
		sc.add(Address, end+m[2], end+m[3])
		end += m[3]
	}
}

// addressValue takes the lines of s[start:end], which a key calls an address. Unless the key says
// that all of it is the street, it stops after the line with the house number, so the city stays.
func (sc *scanner) addressValue(start, end int, onlyStreet bool) {
	value := sc.s[start:end]
	if len(value) > 300 || isBlank(value) || strings.ContainsAny(value, "@{}<>=") || strings.Contains(value, "://") || placeholder.MatchString(value) {
		return
	}
	if first := fold(wordAt(value, 0)); first == "address" || first == "street" || first == "city" { // a form that asks for them
		return
	}
	if first, rest, ok := strings.Cut(value, "\n"); ok && onlyStreet { // each line is the street's, up to the one with a postcode
		sc.addressValue(start, start+len(first), true)
		if !cityLine.MatchString(rest) {
			sc.addressValue(end-len(rest), end, true)
		}
		return
	}
	byForm := &scanner{s: value, lower: sc.lower[start:end], people: true}
	byForm.prose()
	byForm.unspacedProse()
	lines := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == '\n' })
	for _, m := range byForm.found {
		if m.Kind == Address && (!onlyStreet || len(lines) > 1) {
			return // the scan of the whole text finds the same
		}
	}
	if !onlyStreet {
		lines = streetLines(lines)
	}
	for _, line := range lines {
		line = strings.TrimSpace(line)
		start += strings.Index(sc.s[start:end], line)
		sc.add(Address, start, start+len(line))
		start += len(line)
	}
}

// streetLines returns the first lines of an address whose form is unknown, or none for an IP address or a city.
func streetLines(lines []string) []string {
	if len(lines) == 0 || !strings.Contains(lines[0], " ") && len(lines) == 1 && !strings.ContainsFunc(lines[0], isUnspaced) || !hasLetter(strings.Join(lines, "")) {
		return nil
	}
	switch {
	case strings.Count(lines[0], " ") > 8 || strings.Contains(lines[0], ":"):
		return nil
	case hasDigit(lines[0]) && hasLetter(lines[0]):
		return lines[:1]
	case len(lines) > 1 && postcode.MatchString(lines[1]): // the city's line of an address that has several
		return nil
	case len(lines) > 2 && (hasDigit(lines[0]) || hasDigit(lines[1])):
		return lines[:2]
	case len(lines) > 2 || traitsOf(wordBefore(lines[0], len(lines[0]))).has(streetLast):
		return lines[:1]
	}
	return nil
}

var abbreviations = map[string]string{
	"street": "st", "avenue": "ave", "road": "rd", "boulevard": "blvd", "lane": "ln", "drive": "dr", "court": "ct", "place": "pl",
	"parkway": "pkwy", "highway": "hwy", "suite": "ste", "apartment": "apt", "north": "n", "south": "s", "east": "e", "west": "w",
}

// canonicalAddress makes "12 Elm Street" and "12 elm st." equal.
func canonicalAddress(address string) string {
	parts := strings.FieldsFunc(fold(address), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, part := range parts {
		if short, ok := abbreviations[part]; ok {
			parts[i] = short
		}
	}
	return strings.Join(parts, " ")
}
