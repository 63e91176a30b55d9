package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A cue says how much a phrase promises about the words after it.
type cue int

const (
	// statesName is followed by a name in any letter case: "my name is".
	statesName cue = iota + 1
	// addresses is often followed by a name, even a single unknown word: "Dear", "my wife".
	addresses
	// mentions is followed by many things, so the name must be a listed one or have two words: "this is".
	mentions
)

type phrase struct {
	text string
	cue  cue
}

// nameCues has the phrases by their folded last word.
var nameCues = func() map[string][]phrase {
	cues := map[string][]phrase{}
	add := func(c cue, list string) {
		for text := range strings.SplitSeq(list, ",") {
			text = strings.TrimSpace(text)
			last := fold(wordBefore(text, len(text)))
			cues[last] = append(cues[last], phrase{text, c})
		}
	}
	add(statesName, `my name is, my name's, my names, his name is, her name is, their name is, your name is, first name is,
		last name is, full name is, middle name is, maiden name is, family name is, given name is, legal name is, surname is,
		under the name, under the name of, by the name of, name on the account is, name on the card is, name on the order is,
		name on the booking is, me llamo, mi nombre es, m'appelle, mon nom est, ich heiße, ich heisse, mein name ist, mi chiamo,
		meu nome é, me chamo, mijn naam is, ik heet, jag heter, nazywam się, nama saya, еня зовут`)
	add(addresses, `i am, i'm, im, call me, calls me, goes by, my name, your name, 's name is, 's name, named him, named her, it's under, is under, booked under, be under, first name, last name, surname, name to, name from,
		hi, hello, hey, dear, hola, bonjour, hallo, ciao, olá, liebe, lieber, estimado, estimada, good morning, good afternoon, good evening,
		thanks, thank you, regards, sincerely, cheers, best, best wishes, yours truly, faithfully, warmly, saludos, cordialement, grüße, grüßen,
		wife, husband, son, daughter, mother, father, mom, mum, dad, brother, sister, friend, partner, colleague, spouse, aunt, uncle,
		cousin, grandmother, grandfather, grandson, granddaughter, niece, nephew, girlfriend, boyfriend, fiancé, fiancée, neighbor,
		neighbour, roommate, attn, c/o, signed, signed by, spoke to, spoke with, speaking with, talked to, chatting with, ich bin, je suis`)
	add(mentions, `this is, it's, name is, named, called, customer, client, passenger, guest, patient, user, caller, agent, holder,
		cardholder, recipient, traveler, traveller, employee, tenant, driver, manager, on behalf of, belongs to, addressed to, registered to,
		ask for, speak to, speak with, talk to, contact, written by, directed by, sent by, approved by, handled by, placed by, received by, said, follow up with, meeting with,
		appointment with, assigned to, change it to, correct it to, reservation for, booking for, account for, ticket for, gift for, sorry, welcome, welcome back, soy`)
	return cues
}()

// nameAfterCue reads the name after a phrase that ends in word. Like the others here, it returns where the name ends, or zero.
func (sc *scanner) nameAfterCue(word string, end int) int {
	i := slices.IndexFunc(nameCues[word], func(p phrase) bool {
		return strings.HasSuffix(sc.lower[:end], p.text) && (p.text[0] == '\'' || !isAlnum(at(sc.s, end-len(p.text)-1)))
	})
	if i < 0 {
		return 0
	}
	c, s := nameCues[word][i].cue, sc.s
	start := skip(s, end, ",:!.? *\r\n-")
	gap := s[end:start]
	if isQuote(at(s, start)) && gap != "" {
		start++
	}
	if gap == "" || len(gap) > 8 || c == mentions && strings.ContainsAny(gap, ".!?\n") {
		return 0
	}
	parts := readName(s, start, c == statesName && !isCapitalised(wordAt(s, start)) && !strings.ContainsAny(gap, ".,\n"))
	if len(parts) == 0 {
		return sc.lowerCaseName(start, c)
	}
	last, first := parts[len(parts)-1].End, traitsOf(s[parts[0].Start:parts[0].End])
	endsLine := isOneOf(at(s, skip(s, last, " *.")), "\x00\r\n\"")
	endsClause := endsLine || isOneOf(at(s, last), ",.!?;)'*") || strings.HasPrefix(s[last:], " (") || traitsOf(nextWord(s, last)).has(grammar) ||
		nextWord(s, last) == "calling" || nextWord(s, last) == "speaking"
	switch {
	case strings.ContainsAny(gap, ".!?\n") && !endsLine: // after a closing line, only a signature counts
		return 0
	case c == statesName:
	case endsInPlace(s, last) || first.has(placeStart) || len(parts) == 1 && first.has(everyday) && !first.has(givenName|familyName):
		return 0
	case first.has(givenName) && !isAllCaps(s[start:last]) && (len(parts) > 1 || !first.has(everyday) || endsClause && !isDigit(at(s, last+1))):
	case !endsClause || c == mentions && len(parts) < 2 || isAllCaps(s[start:last]) && last-start < 5:
		return 0
	}
	return sc.addName(parts, c != statesName)
}

// lowerCaseName takes "hi i'm priya" and "this is priya nair", where the given name is a listed one.
func (sc *scanner) lowerCaseName(start int, c cue) int {
	word := wordAt(sc.s, start)
	if !traitsOf(word).isName(givenName) || c == statesName {
		return 0
	}
	return sc.addName(readName(sc.s, start, true), true)
}

func (sc *scanner) nameAfterTitle(start, end int) int {
	s, word := sc.s, sc.lower[start:end]
	plain := word == "mr" || word == "mrs" || word == "ms" && at(s, end) == '.' && !hasDigit(behind(s, start, 2)) // the others have more meanings: 20 ms, MS Word, Elm Dr
	before := previousWord(s, start)
	if !plain && (!isCapitalised(s[start:end]) || isAllCaps(s[start:end])) ||
		word == "dr" && isCapitalised(before) && !traitsOf(before).has(grammar|common|nameCue) && hasDigit(behind(s, start, 32)) {
		return 0
	}
	from := skip(s, end, ". ")
	if from == end || from > end+2 {
		return 0
	}
	return sc.addName(readName(s, from, plain && s[start] == 'm' && !isCapitalised(wordAt(s, from))), false)
}

var familyEndings = []string{"sson", "sen", "ski", "ska", "sky", "wicz", "ova", "ov", "enko", "escu", "vic", "oglu", "poulos", "dottir", "elli", "etti", "mann", "stein", "berg", "ez",
	"nen", "yev", "iev", "eva", "qvist", "lund", "strom", "gaard", "czyk", "wski", "chuk", "zadeh", "shvili", "moto", "mura", "awa"}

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
		if t.isName(givenName) && traitsOf(next).isName(familyName) {
			return sc.addName([]Match{{Start: start, End: end}, {Start: end + 1, End: end + 1 + len(next)}}, true)
		}
		return 0
	}
	if !t.isName(givenName) && !isCapitalised(next) && !personFollows(s, end) && !traitsOf(next).has(particle) {
		return 0
	}
	parts := readName(s, start, false)
	before := previousWord(s, start)
	if len(parts) == 0 || endsInPlace(s, parts[len(parts)-1].End) || before == "the" || isCapitalised(before) && traitsOf(before).has(placeStart) {
		return 0
	}
	last := s[parts[len(parts)-1].Start:parts[len(parts)-1].End]
	switch {
	case t.isName(givenName) && (!isAllCaps(last) || len(parts) > 1 && at(s, end) == ' ' && (len(last) > 3 || traitsOf(last).has(familyName))):
	case personFollows(s, parts[len(parts)-1].End) && (t.has(givenName) || len(parts) > 1) && !isCapitalised(before):
	case len(parts) < 2 || t.has(placeStart) || traitsOf(last).has(placeEnd):
		return 0
	case len(parts) > 2 && traitsOf(next).has(givenName) && !t.isName(givenName): // as in "Will Ivan Smith fly?"
		return 0
	case looksLikeFamilyName(last) && len(parts) <= 3:
	case t.has(givenName) && traitsOf(last).has(familyName) && !isMonth(s[start:end]):
	case len(next) == 1 && at(s, end+2) == '.' && len(parts) == 2 && !t.has(everyday):
	default:
		return 0
	}
	return sc.addName(parts, true)
}

var afterPerson = regexp.MustCompile(`^(?: here[,.!]| speaking[,.]| (?:said|says|wrote|lives|told|phoned|emailed|complained)\b|'s (?:address|birthday|passport|wife|husband|email|phone number)` +
	`|,? \(?(?:born|DOB|aged)\b| [(<][\w.+-]+@|,? ?\r?\n ?\d{1,5} \p{Lu}\pL+ (?:\p{Lu}\pL+ )?(?:St|Ave|R(?:oa)?d|Lane|Drive|Way))`)

// personFollows reports whether the text from end on shows that a person was named just before.
func personFollows(s string, end int) bool {
	return isOneOf(at(s, end), " ',\r\n") && afterPerson.MatchString(ahead(s, end, 48))
}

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
		case utf8.RuneCountInString(word) == 1 && isCapitalised(word) && (at(s, end) == '.' || word != "I" && word != "A"):
			end = min(skip(s, end, "."), end+1)
		case t.has(particle) && nextWord(s, end) != "" && (!t.has(givenName|familyName) || !isCapitalised(word)):
			parts = append(parts, Match{Start: i, End: end})
		case isVocabulary(word) || t.has(title) || !anyCase && !isCapitalised(word) || count > 0 && at(s, end) == ':' && !t.has(familyName) && t != 0,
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

// looksLikeName reports whether a whole value could be a person's name, and how many words it has.
func looksLikeName(value string) (count int, ok bool) {
	if first, _ := utf8.DecodeRuneInString(value); isUnspaced(first) {
		return 2, isUnspacedName(value)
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
		if listed = listed || t.isName(givenName|familyName); isVocabulary(word) || unicode.IsLower(first) && !listed {
			return 0, false
		}
		count++
	}
	return count, count > 0 && count <= 4
}
