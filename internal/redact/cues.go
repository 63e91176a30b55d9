package redact

import (
	"regexp"
	"slices"
	"strings"
)

// A cue says how much a phrase promises about the words after it.
type cue int

const (
	// statesName is followed by a name in any letter case: "my name is".
	statesName cue = iota + 1
	// relates is followed by a name if it is followed by any capitalised word: "my wife", "our engineer".
	relates
	// addresses is often followed by a name, even a single unknown word: "Dear".
	addresses
	// mentions is followed by many things, so the name must be a listed one or have two words: "this is".
	mentions
	// replies is followed by a name only between a comma and the end of the sentence: "Of course, Tevita."
	replies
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
	add(statesName, `my name is, name's, my names, his name is, her name is, their name is, your name is, first name is,
		last name is, full name is, middle name is, maiden name is, family name is, given name is, legal name is, surname is,
		under the name, under the name of, by the name of, name on the account is, name on the card is, name on the order is,
		name on card is, name on the ticket is, maiden name was, name was, surname was, name should be, name should read,
		sons name is, daughters name is, wifes name is, husbands name is, my name's, name change to,
		name on the booking is, me llamo, mi nombre es, m'appelle, mon nom est, ich heiße, ich heisse, mein name ist, mi chiamo,
		meu nome é, me chamo, mijn naam is, ik heet, jag heter, nazywam się, nama saya, еня зовут,
		mitt namn är, jeg heter, jeg hedder, mit navn er, mitt navn er, nimeni on, mam na imię, jmenuji se, mă numesc, benim adım, ismim,
		il mio nome è, tên là, tên tôi là, mera naam, jina langu ni, ako si, pangalan ko ay, ене звати, ε λένε, νομάζομαι, اسمي, שמי, मेरा नाम,
		a nombre de, au nom de, auf den namen, a nome di, em nome de, op naam van`)
	add(relates, `wife, husband, son, daughter, mother, father, mom, mum, dad, brother, sister, friend, colleague, coworker, spouse, aunt, uncle,
		cousin, grandmother, grandfather, grandma, grandpa, grandson, granddaughter, niece, nephew, girlfriend, boyfriend, fiancé, fiancée,
		neighbor, neighbour, roommate, flatmate, housemate, in-law, stepson, stepdaughter, my partner, landlord, landlady, my boss, my assistant, carer,
		nurse, our engineer, your engineer, technician, receptionist, pharmacist, dentist, adviser, advisor, your driver, our driver, your rep,
		policyholder, account holder, someone called, someone named, man called, woman called, lady called, guy called, man named, woman named,
		lady named, guy named, gentleman called, gentleman named, rep called, rep named, stepfather, stepmother, godson, goddaughter, granny, nan, auntie, toddler, my baby, my child, my kid,
		my ex, my carer, caregiver, caseworker, midwife, therapist, physio, plumber, electrician, installer, solicitor, accountant, next of kin, beneficiary, my tenant, my manager, your agent, your courier,
		our rep, my twins, our twins, my kids, my bf, my gf, hubby, missus, nana, granddad, grandad, my twin, my mate, my client, my lodger, my cleaner, nanny, babysitter, previous owner,
		mi esposa, mi esposo, mi marido, mi hijo, mi hija, ma femme, mon mari, mon fils, ma fille, mein mann, mein sohn, meine tochter,
		 agent called, agent named, love from, looping in`)
	add(addresses, `i am, i'm, im, myself, call me, calls me, goes by, my name, your name, 's name is, 's name, named him, named her, it's under, is under, booked under, be under, first name, last name, surname, name to, name from,
		hi, hello, hey, dear, hola, bonjour, hallo, ciao, olá, liebe, lieber, estimado, estimada, good morning, good afternoon, good evening,
		thanks, thank you, regards, sincerely, cheers, best, best wishes, yours truly, faithfully, warmly, saludos, cordialement, grüße, grüßen,
		passenger to, wife is, husband is, son is, daughter is, patient is, passenger is, holder is, recipient is, contact is, guest is, driver is,
		in the name of, full name, signed for by, left it with, you're through to, spelt, spelled, many thanks, rgds, yours, fao,
		surname, account is under, reservation under, booking under, order under, listed as, registered as, known as, attention of, care of, hiya, ta, thx, kind regards,
		partner, attn, c/o, signed, signed by, spoke to, spoke with, speaking with, talked to, chatting with, its under, thank u, mine's, husbands name, wifes name, maiden name, ta very much, last name's, first name's, atenciosamente,
		atentamente, cordiali saluti, groet, groeten, hälsningar, hilsen, pozdrawiam, уважением, hej, hoi, merhaba, namaste, salut, buongiorno`)
	add(mentions, `this is, it's, its, name is, named, called, customer, client, passenger, guest, patient, user, caller, agent, holder,
		cardholder, recipient, traveler, traveller, employee, tenant, driver, manager, on behalf of, belongs to, addressed to, registered to,
		passengers are, travelling with, traveling with, ask for, speak to, speak with, talk to, contact, written by, directed by, sent by, approved by, handled by, placed by, received by, said, follow up with, meeting with,
		appointment with, assigned to, change it to, correct it to, reservation for, booking for, is for, account for, ticket for, gift for, sorry, welcome, welcome back, soy,
		ich bin, hier ist, hier spricht, je suis, ici, habla, sou o, sou a, aqui é, sono, ik ben`)
	add(replies, `sure, of course, certainly, absolutely, no problem, perfect, great, understood, got it, hear that, patience, confirming,
		information, details, help you, right, bye, goodbye, day`)
	return cues
}()

var greets = regexp.MustCompile(`\b(?:hi|hello|hey|morning|afternoon|evening|yes|hallo|tag|bonjour|hola|tardes|ciao|buongiorno|hoi|oi)\b[\w ]{0,8}[,.!]? ` +
	`(?:this is|it'?s|ich bin|hier ist|je suis|ici|soy|habla|sou [oa]|sono|ik ben)$`)

var namesAPerson = regexp.MustCompile(`\bname (?:on|for) (?:the|my|your|our|his|her) (?:\w+ )?(?:package|parcel|label|bill|policy|reservation|passport|licen[cs]e|lease|prescription|invoice|account|card) is$`)

// nameAfterCue reads the name after a phrase that ends in word. Like the others here, it returns where the name ends, or zero.
func (sc *scanner) nameAfterCue(word string, end int) int {
	i := slices.IndexFunc(nameCues[word], func(p phrase) bool {
		return strings.HasSuffix(sc.lower[:end], p.text) && (p.text[0] == '\'' || !isAlnum(at(sc.s, end-len(p.text)-1)))
	})
	c, s := addresses, sc.s
	if i >= 0 {
		c = nameCues[word][i].cue
	} else if near := behind(sc.lower, end, 40); word != "is" || !strings.Contains(near, "name ") || !namesAPerson.MatchString(near) {
		return 0
	}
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
		return sc.lowerCaseName(start, c, gap)
	}
	last, first := parts[len(parts)-1].End, traitsOf(s[parts[0].Start:parts[0].End])
	endsLine := isOneOf(at(s, skip(s, last, " *.")), "\x00\r\n\"")
	endsClause := endsLine || isOneOf(at(s, last), ",.!?;)'*") || strings.HasPrefix(s[last:], " (") || traitsOf(nextWord(s, last)).has(grammar) ||
		nextWord(s, last) == "calling" || nextWord(s, last) == "speaking"
	switch {
	case strings.ContainsAny(gap, ".!?\n") && !endsLine: // after a closing line, only a signature counts
		return 0
	case c == statesName:
	case c == relates && (gap == " " || endsClause) && !endsInPlace(s, last) && !first.has(placeStart) && !isAllCaps(s[start:last]) && !isMonth(s[start:last]):
	case c == replies && (gap != ", " || !isOneOf(at(s, last), ".!?")):
		return 0
	case endsInPlace(s, last) || first.has(placeStart) || len(parts) == 1 && first.has(everyday) && !first.has(givenName|familyName):
		return 0
	case first.has(givenName) && !isAllCaps(s[start:last]) && (len(parts) > 1 || !first.has(everyday) || endsClause && !isDigit(at(s, last+1))):
	case len(parts) > 1 && c != replies && traitsOf(s[parts[1].Start:parts[1].End]).isName(givenName|familyName):
	case c == mentions && len(parts) == 1 && endsClause && isUnknown(s[start:last]) && isTitleCase(s[start:last]) && greets.MatchString(behind(sc.lower, end, 32)):
	case !endsClause || c == mentions && len(parts) < 2 || isAllCaps(s[start:last]) && last-start < 5:
		return 0
	}
	if len(parts) > 1 && strings.HasPrefix(s[last:], " and ") { // a second person
		if second := readName(s, last+len(" and "), false); len(second) > 1 && !endsInPlace(s, second[len(second)-1].End) {
			sc.addName(second, true)
		}
	}
	return sc.addName(parts, c != statesName)
}

// lowerCaseName takes "hi i'm priya" and "this is priya nair", where the first word is a listed name or no word is an ordinary one.
func (sc *scanner) lowerCaseName(start int, c cue, gap string) int {
	word := wordAt(sc.s, start)
	if parts := lowerCaseWords(sc.s, start); len(parts) > 0 && c != replies && !strings.ContainsAny(gap, ".!?") && !isCapitalised(word) {
		end := parts[len(parts)-1].End
		next := nextWord(sc.s, end)
		if len(parts) > 1 && (c != mentions || looksLikeFamilyName(wordBefore(sc.s, end)) || greets.MatchString(behind(sc.lower, start-len(gap), 32))) ||
			c != mentions && (isOneOf(at(sc.s, end), "\x00,.!\n") || next == "here" || next == "btw" || c == relates && gap == " " && traitsOf(next).has(grammar)) ||
			len(parts) == 1 && gap == " " && c != mentions && isSpelledLikeName(word) && !hasSuffix(sc.lower[:start], []string{" to ", " from "}) ||
			next == "from" || next == "btw" || next == "speaking" || next == "again" || next == "i" && c == addresses {
			return sc.addName(parts, true)
		}
	}
	if !traitsOf(word).isName(givenName) && (gap != " " || !looksLikeFamilyName(word)) || c == statesName || c == replies {
		return 0
	}
	return sc.addName(readName(sc.s, start, true), true)
}

func (sc *scanner) nameAfterTitle(start, end int) int {
	s, word := sc.s, sc.lower[start:end]
	plain := word == "mr" || word == "mrs" || word == "ms" && at(s, end) == '.' && !hasDigit(behind(s, start, 2)) // the others have more meanings: 20 ms, MS Word, Elm Dr
	before := previousWord(s, start)
	if next := wordAt(s, skip(s, end, ". ")); s[start:end] == word && (word == "dr" || word == "ms" || word == "miss") && !hasDigit(behind(s, start, 24)) {
		plain = plain || mayBeName(next) && (word != "miss" || looksLikeFamilyName(next)) // "dr patel", but not "20 ms later" or "miss connection"
	}
	if !plain && (!isCapitalised(s[start:end]) || isAllCaps(s[start:end])) ||
		word == "dr" && isCapitalised(before) && !traitsOf(before).has(grammar|common|nameCue) && hasDigit(behind(s, start, 32)) {
		return 0
	}
	from := skip(s, end, ". ")
	if from == end || from > end+2 {
		return 0
	}
	return sc.addName(readName(s, from, plain && !isUpper(s[start]) && !isCapitalised(wordAt(s, from))), false)
}
