package redact

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// known has the values that were found in a trace, and finds them where nothing else gives them away.
// A search takes the same time however many there are.
type known struct {
	names   map[string]bool  // by folded word; false where the name is only a guess
	numbers map[string]Match // by canonical digits
	dates   map[date]bool    // false where the day and the month could be the other way round
	years   map[string]bool  // the last two digits of each date's year
	phrases map[string]Match // all other values, by their text with ASCII in lower case
	lengths map[string][]int // the lengths of the phrases that start with these minPhrase bytes
	// labels are the names of the trace's tools, models and agents, in which a name stays.
	labels map[string]bool
	// weak has the names that are only weak guesses. Those that are also words of things stay.
	weak, things map[string]bool
}

const (
	// minPhrase is the length of the shortest value that is looked for again, in bytes.
	minPhrase = 5
	maxPhrase = 256
)

func newKnown() *known {
	return &known{
		names: map[string]bool{}, numbers: map[string]Match{}, dates: map[date]bool{}, years: map[string]bool{},
		phrases: map[string]Match{}, lengths: map[string][]int{}, labels: map[string]bool{},
		weak: map[string]bool{}, things: map[string]bool{},
	}
}

func (k *known) size() int {
	return len(k.names) + len(k.numbers) + len(k.dates) + len(k.phrases) + len(k.things)
}

func (k *known) isThing(m Match) bool {
	return m.Kind == Name && len(k.things) > 0 && k.things[fold(m.value)] && k.weak[fold(m.value)]
}

func (k *known) learn(m Match) {
	m.value = strings.Clone(strings.TrimRight(m.value, " ")) // so that a Mask does not keep whole texts alive
	value := m.value
	switch {
	case m.Kind == Email: // its form gives it away everywhere
	case m.Kind == Name && value == wordAt(value, 0):
		if word := fold(value); utf8.RuneCountInString(word) > 1 {
			_, seen := k.names[word]
			k.weak[word] = m.weak && (!seen || k.weak[word])
			k.names[word] = k.names[word] || !m.guess || lexicon[word].isName(givenName|familyName)
		}
	case m.Kind == Phone || m.Kind == Card || m.Kind == NationalID:
		k.numbers[canonical(m)] = m
	case m.Kind == BirthDate:
		_, readings := readDate(value)
		for _, d := range readings {
			if d.year > 0 {
				k.dates[d] = k.dates[d] || len(readings) == 1
				k.years[d.String()[2:4]] = true
			}
		}
	case m.Kind == Address:
		if hasLetter(value) && (strings.Contains(value, " ") || !isVocabulary(value)) && !traitsOf(wordAt(value, 0)).has(placeStart) {
			k.learnPhrase(m)
		}
		if street := strings.TrimLeft(value, digits+" ,"); street != value && strings.Contains(street, " ") {
			k.learnPhrase(Match{Kind: Address, value: street})
		}
	case m.Kind != Secret || len(value) > minPhrase && !isVocabulary(value) && roleIn("", value) == noRole || hasDigit(value) && hasLetter(value):
		k.learnPhrase(m)
	}
}

func (k *known) learnPhrase(m Match) {
	if len(m.value) < minPhrase || len(m.value) > maxPhrase {
		return
	}
	text := lowerASCII(m.value)
	k.phrases[text] = m
	if start := text[:minPhrase]; !slices.Contains(k.lengths[start], len(text)) {
		k.lengths[start] = append(k.lengths[start], len(text))
	}
}

// search returns the places of known values in a text whose escapes are resolved.
func (k *known) search(s string) []Match {
	var found []Match
	if len(k.names) > 0 {
		found = k.searchNames(s)
	}
	if len(k.phrases)+len(k.numbers)+len(k.dates) == 0 {
		return found
	}
	lower := lowerASCII(s)
	for i := range len(s) {
		if !startsValue(s, i) {
			continue
		}
		for _, length := range k.lengths[ahead(lower, i, minPhrase)] {
			if m, ok := k.phrases[ahead(lower, i, length)]; ok && endsValue(s, i+length) {
				found = append(found, Match{Start: i, End: i + length, Kind: m.Kind, value: m.value})
			}
		}
		if isDigit(s[i]) && len(k.numbers) > 0 {
			found = k.searchNumber(found, s, i)
		}
	}
	return k.searchDates(found, s)
}

// startsValue and endsValue report whether a known value can start or end at i: not inside a word.
func startsValue(s string, i int) bool {
	return s[i] != ' ' && utf8.RuneStart(s[i]) && (!isAlnum(s[i]) || !isAlnum(at(s, i-1)))
}

func endsValue(s string, i int) bool { return i <= len(s) && (!isAlnum(s[i-1]) || !isAlnum(at(s, i))) }

// digitGroups calls visit with the digits read so far at the end of each group of a number that starts at i.
func digitGroups(s string, i int, visit func(number string, end int)) {
	var number []byte
	for len(number) < 19 && isDigit(at(s, i)) {
		end := skip(ahead(s, 0, i+20), i, digits)
		if number = append(number, s[i:end]...); len(number) >= 7 && !isAlnum(at(s, end)) {
			visit(string(number), end)
		}
		if i = skip(ahead(s, 0, end+3), end, " -.()/"); i > end+2 {
			return
		}
	}
}

func (k *known) searchNumber(found []Match, s string, start int) []Match {
	digitGroups(s, start, func(number string, end int) {
		m, ok := k.numbers[number]
		if !ok {
			m, ok = k.numbers[number[max(0, len(number)-phoneDigits):]]
			// More digits than the known number has are its country code only if they look like one.
			ok = ok && m.Kind == Phone && (strings.HasSuffix(alphanumerics(m.value), number) || len(number) <= 11 && isOneOf(number[0], "01") ||
				end-start == len(number) && len(number) <= 13 || m.value == "" && len(number) == 10)
		}
		if from := start; ok {
			if at(s, start-1) == '+' || at(s, start-1) == '(' && strings.Contains(s[start:end], ")") {
				from--
			}
			found = append(found, Match{Start: from, End: end, Kind: m.Kind, value: number})
		}
	})
	return found
}

func (k *known) searchDates(found []Match, s string) []Match {
	if len(k.dates) == 0 {
		return found
	}
	datesWith(s, func(year string) bool { return k.years[year[len(year)-2:]] }, func(start, end int, readings []date) bool {
		isKnown := slices.ContainsFunc(readings, func(d date) bool { _, ok := k.dates[d]; return ok })
		if isKnown {
			found = append(found, Match{Start: start, End: end, Kind: BirthDate})
		}
		return isKnown
	})
	return found
}

// reading returns one text for all spellings of a date. Of two readings, it takes the one that the trace has in a clear form.
func (k *known) reading(value string) string {
	_, readings := readDate(value)
	if len(readings) == 0 {
		return value
	}
	return readings[max(0, slices.IndexFunc(readings, func(d date) bool { return k.dates[d] }))].String()
}
