package redact

import (
	"regexp"
	"strings"
	"unicode"
)

// This file guesses names that are in no list, from their being no ordinary words either.

var (
	// placeLeads come before places and things more often than before people.
	placeLeads      = setOf("in at near via into onto using use uses bought buy ordered install installed visit visiting order sell stock der die das eine meine")
	nounsAfterPlace = setOf("bridge airport station branch store shop office hotel area region model range brand app plan")
	travel          = regexp.MustCompile(`\b(?:fl(?:y|ies|ying|ight|ights|ew)|trains?|bus|ferry|trips?|travel\w*|mov(?:e|ed|ing)|go(?:ing)?|back|route|driv\w+|return\w*|ship\w*|deliver\w*|i'm|i am)\b[^.!?\n]{0,32}\b(?:to|from) $`)
	company         = regexp.MustCompile(`^,? (?:&|(?:Inc|Ltd|LLC|GmbH|AG|SA|S\.A|BV|AB|Oy|SpA|Pty)\b)`)
	// brandsOfPeople are brands that read as a person's name.
	brandsOfPeople = regexp.MustCompile(`^(?:ralph lauren|calvin klein|tommy hilfiger|hugo boss|michael kors|kate spade|marc jacobs|louis vuitton|tom ford|paul smith|ted baker|` +
		`herman miller|john lewis|john deere|tim hortons|harley.davidson|jack daniel|johnnie walker|estee lauder|giorgio armani|jimmy choo|steve madden|eddie bauer|` +
		`charles schwab|morgan stanley|wells fargo|aston martin|trader joe|papa john|ben & jerry|dr\.? martens|dr\.? pepper|russell hobbs|harry potter|jo malone)`)
	brandOpeners = setOf("ralph calvin tommy hugo michael kate marc louis tom paul ted herman john tim harley jack johnnie estee giorgio jimmy steve eddie charles morgan wells aston trader papa ben dr russell harry jo")
)

// brandAt returns where a brand such as Ralph Lauren ends, if one starts with the word.
func (sc *scanner) brandAt(word string, start int) int {
	if !brandOpeners[word] {
		return 0
	}
	if brand := brandsOfPeople.FindString(ahead(sc.lower, start, 20)); brand != "" {
		return start + len(brand)
	}
	return 0
}

// isTitleCase rules out abbreviations and names in code, such as PayFlex.
func isTitleCase(word string) bool {
	rest := strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(word, "Mc"), "Mac"), "O'")
	return isCapitalised(word) && !strings.ContainsFunc(strings.TrimLeftFunc(rest, unicode.IsUpper), unicode.IsUpper) && !isAllCaps(word) &&
		(len(word) < 3 || !isUpper(word[1])) // as in CLIs
}

// unknownName takes capitalised words that are no ordinary ones: two or more together, or one that
// the sentence treats as a person.
func (sc *scanner) unknownName(start, end int, t traits) int {
	s := sc.s
	if !isOneOf(at(s, start-1), "\x00 \n\t\"'(*>,:") || !isTitleCase(s[start:end]) || !t.has(givenName) && !mayBeName(s[start:end]) {
		return 0
	}
	if kinFollows.MatchString(ahead(sc.lower, end, 32)) && t.has(givenName) && !isCapitalised(previousWord(s, start)) && !placeLeads[previousWord(s, start)] {
		return sc.addName([]Match{{Start: start, End: end}}, true)
	}
	if word := s[start:end]; (word == "Will" || word == "May") && previousWord(s, start) == "" && !sc.isTreatedAsPerson(start, end) { // they open a question
		return 0
	}
	parts := readName(s, start, false)
	for i, part := range parts {
		if word := s[part.Start:part.End]; i > 0 && !traitsOf(word).has(particle|familyName) && (!mayBeName(word) || !isTitleCase(word) && at(s, part.Start-1) != '-') {
			return 0
		}
	}
	if len(parts) == 0 {
		return 0
	}
	last, before := parts[len(parts)-1].End, previousWord(s, start)
	leadsToThing := traitsOf(before).has(determiner|placeStart|streetFirst) || placeLeads[fold(before)]
	if hasSuffix(sc.lower[:start], []string{"is that ", "is this ", "copied in ", "copying in "}) || strings.HasPrefix(s[last:], "'s name") {
		leadsToThing = false
	}
	if leadsToThing || endsInPlace(s, last) || company.MatchString(ahead(s, last, 8)) {
		return 0
	}
	if !strings.Contains(s[start:last], " ") {
		if t.has(placeStart) || isMonth(s[start:last]) && (before != "" || nextWord(s, last) != "from") || len(nextWord(s, last)) > 1 && isCapitalised(nextWord(s, last)) ||
			!sc.isTreatedAsPerson(start, last) && !sc.isLoneFamilyName(start, last) && !sc.isLoneGivenName(start, last) {
			return 0
		}
		parts[0].weak = true
		return sc.addName(parts, true)
	}
	next := nextWord(s, last)
	inLongerName := nounsAfterPlace[next] || isCapitalised(next) && next != "I" && len(next) > 3 || isDigit(at(s, last+1)) && at(s, last) == ' ' && digitsAhead(s[last+1:]) < 6 ||
		isCapitalised(before) && !isAllCaps(before) && previousWord(s, start-len(before)-1) != ""
	afterNumber := at(s, start-1) == ' ' && isDigit(at(s, start-2)) && digitsAhead(behind(s, start, 5)) < 4
	if inLongerName || afterNumber || t.has(placeStart) || traitsOf(s[parts[len(parts)-1].Start:last]).has(streetIfCaps) || travel.MatchString(behind(sc.lower, start, 48)) || sc.followsAddress(start) {
		return 0
	}
	for i := range parts {
		parts[i].weak = true
	}
	return sc.addName(parts, true)
}

// followsAddress reports whether i is where the town of the last address would stand.
func (sc *scanner) followsAddress(i int) bool {
	reach := behind(sc.s, i, 40)
	end := i - len(reach) + skipBack(reach, len(reach), " ,\r\n"+digits)
	if at(sc.s, end-1) == ']' {
		return strings.Contains(behind(sc.s, end, 20), "["+Address+"_")
	}
	last := len(sc.found) - 1
	return last >= 0 && sc.found[last].Kind == Address && sc.found[last].End >= end
}

// wordsOfThings returns the words of products and places that could be guessed to be names elsewhere.
func (sc *scanner) wordsOfThings() (unknown []string) {
	for _, thing := range sc.things {
		for start, end := range words(sc.s[thing.Start:thing.End]) {
			if word := sc.s[thing.Start+start : thing.Start+end]; isTitleCase(word) && isUnknown(word) {
				unknown = append(unknown, strings.Clone(fold(word)))
			}
		}
	}
	return unknown
}

// lowerCaseWords returns the words from i on that may be a name although they have no capitals.
func lowerCaseWords(s string, i int) []Match {
	parts := readName(s, i, true)
	for n, part := range parts {
		if word := s[part.Start:part.End]; (!mayBeName(word) || isAllCaps(word) || traitsOf(word) == 0 && hasSuffix(word, []string{"ed", "ing", "ly"})) && !traitsOf(word).has(particle) && (n == 0 || !traitsOf(word).has(familyName)) {
			return parts[:n]
		}
	}
	return parts
}
