package redact

import (
	"regexp"
	"strings"
)

// This file tells one word to be a person's name from the sentence around it.

var (
	beforePerson = regexp.MustCompile(`(?:\b(?:tell|told|ask|asked|thank|thanked|thanks to|remind|cc|cc'd|given|gave|met|married|remember me,|said|says|signed,|dear old|` +
		`(?:spoke|spoken|speak|speaking|talk|talked|talking|chat|chatted|chatting|dealt|dealing|apologi[sz]e|explained|complained) (?:to|with)|` +
		`(?:helped|served|seen|assisted|told|collected|treated|referred|advised|booked|signed for|picked up) by|(?:me|myself) and|` +
		`(?:leave|left) (?:it|them|the \w+) with|(?:appointment|session|lesson|consultation|call|booked in) with|(?:voicemail|call|callback) from|(?:hi|hello|hey),? is (?:that|this)|` +
		`(?:transferring|passing|handing|connecting|putting) you (?:over |through )?(?:to|with)|(?:me|you|him|her) down as|go(?:es)? by|` +
		`(?:courier|driver|stylist|engineer|technician|agent|host|guide|nurse|doctor|trainer|tutor|instructor|manager|kids|children)(?: today)? (?:is|was|are|will be)|` +
		`(?:pay|paid|transfer|send|sent) [^a-z ]*\d[^a-z ]* to|(?:thanks|thank you) (?:for (?:\w+ ){1,3}(?:help|time|patience)|for (?:holding|waiting|confirming)|so much|again|a lot),?|(?:good|great) news,?|regards to|copied in|copying in|trying to reach|` +
		`(?:birthday|congratulations|congrats|apologies|morning|afternoon|evening),?) |\b(?:sur)?names? (?:\w+ ){0,4}(?:is|as|to|was|not|says|reads) ["']?|\b(?:maiden|married|first|last|middle) name, )$`)
	afterOnePerson = regexp.MustCompile(`^(?:, (?:can|could|would|will|are|do|did|have) (?:you|i|we)\b|, (?:i|i'm|i've|i'll|your|please|thanks?|sorry)\b|` +
		` (?:said|told|promised|phoned|rang|mentioned|assured|lives|lived|wants|asked|thinks|spent|speaking|here\b[,.! ]|will (?:call|ring|collect|pick|meet|sign|be (?:there|home|in touch|with you)))|` +
		`,? who\b|,? \(?(?:born|dob|aged)\b|` +
		` (?:has )?(?:joined|left) the (?:chat|conversation|call)| is typing| next door| (?:(?:from|in|at) (?:(?:our|your|the) )?|on y?our )(?:\w+ ){0,2}(?:team|department|desk|counter|customer (?:care|service)|branch|accounts|billing|reception|hr|claims|finance|sales|support|payroll|dispatch)\b|` +
		`, \w-\w-\w| as (?:an? |the |my )?(?:\w+ )?(?:guardian|driver|passenger|beneficiary|contact|user|guest)| will be your |(?: \w+){1,4} (?:his|her|himself|herself)\b| (?:is|was) (?:a |an )?(?:very|so) (?:helpful|nice|friendly|sympathetic))`)
	// kinFollows is sure enough even for June and Will.
	kinFollows = regexp.MustCompile(`^(?: is |, | \()(?:my|our|his|her) (?:\w+ )?(?:name|wife|husband|son|daughter|partner|mother|father|mum|mom|dad|sister|brother|aunt|uncle|niece|nephew|friend|neighbou?r|carer|colleague)\b`)
)

// isTreatedAsPerson reports whether the words around s[start:end] are those that go with a person.
func (sc *scanner) isTreatedAsPerson(start, end int) bool {
	after := ahead(sc.lower, end, 48)
	if kinFollows.MatchString(after) {
		return true
	}
	if strings.HasPrefix(after, ", ") && !strings.HasPrefix(after, ", who") && at(after, 3) != '-' && previousWord(sc.s, start) != "" { // "to Hull, can you…"
		after = ""
	}
	return isOneOf(at(after, 0), " ,'") && afterOnePerson.MatchString(after) ||
		isOneOf(at(sc.s, start-1), " \"'") && beforePerson.MatchString(behind(sc.lower, start, 40)) ||
		isCapitalised(sc.s[start:end]) && (sc.isCalledTo(start, end) || sc.pronounFollows(start, end) || sc.isActedOn(start, end)) || sc.acts(start, end)
}

var (
	// sayings are verbs of which only a person is the subject. deeds may also follow a thing, as in "Copay paid at the desk".
	sayings = setOf(`called rang rung phoned emailed texted messaged wrote replied spoke speaks told tells explained suggested advised quoted
		agreed insisted apologised apologized complained forgot knows knew thought thinks believes loves hates prefers drove flew married gave`)
	deeds = setOf(`call ring tell answered recommended confirmed refused offered helped handled sorted booked ordered paid signed bought wanted likes
		decided visited attended met turned turns died took brought dropped picked collected delivered installed inspected approved
		authorised authorized requested checked hung`)
	auxiliaries = setOf("has had have hasn t did didn will would can could just never already also only finally kindly actually still then")
	// belongings are what a person has and a company has not.
	belongings = setOf(`address name surname phone number mobile email emails appointment prescription ticket tickets seat booking reservation school passport
		birthday results medication meds inhaler membership class lesson teacher mum mom dad mother father brother wife husband son daughter
		parents card account order parcel bag bags luggage suitcase room house flat place car meal flight visa licence license id details
		records file notes message advice help behalf wedding party funeral surgery vaccination insurance line voicemail`)
)

// acts reports whether a word is the subject of one of the sayings or deeds, or has one of the belongings.
func (sc *scanner) acts(start, end int) bool {
	s := sc.lower
	if strings.HasPrefix(s[end:], "'s ") {
		first := nextWord(s, end+2)
		return belongings[first] || belongings[nextWord(s, end+3+len(first))] && !lexicon[first].has(grammar)
	}
	if before := previousWord(sc.s, start); before != "" && !lexicon[fold(before)].has(grammar) || prepositions[before] {
		return false // "a flight to Hull booked in May"
	}
	// At the start of a sentence a capital says nothing, and the lists lack many ordinary words.
	mayBeWord := previousWord(s, start) == "" && !traitsOf(s[start:end]).has(givenName|familyName)
	for range 3 {
		next := nextWord(sc.s, end)
		if end += 1 + len(next); !auxiliaries[next] {
			// With nothing after it the verb may describe a thing: "Zenbo delivered."
			return (sayings[next] || deeds[next] && !mayBeWord) && at(s, end) == ' ' && !passiveLinks[nextWord(s, end)]
		}
		if strings.HasPrefix(s[end:], "'t") {
			end += 2
		}
	}
	return false
}

var (
	prepositions = setOf("to from of on at in with for about via")
	passiveLinks = setOf("by via with through")
	// actedOn has the words before and after the object of what is done to people. A dot stands for the object.
	actedOn = regexp.MustCompile(`\b(?:(?:take|took|remove|drop|add|added|put|include|enrol+|register|check|book|sign|pick) · (?:(?:off|from|to|on|onto|in|into|up|for) ` +
		`(?:the |my |our |your |this |that )?(?:\w+ )?(?:policy|booking|reservation|membership|lease|tenancy|class|flight)\b)|let · know|` +
		`(?:ring|email|text|invite|forward (?:it|this) to|pass (?:it|this|that) (?:on )?to|w/) ·|(?:have|put|got) · down\b|` +
		`(?:packed|prepared|taken|answered|reviewed|checked|inspected|signed|authori[sz]ed|requested|ordered|called|contacted|greeted) by ·|` +
		`(?:seat|room|meal|appointment|prescription|gift|present|flowers|cake)s? (?:is|are|was) for ·|(?:booking|reservation|table|order|account)(?:'s| is) under ·)`)
	personLeads = setOf("take took remove drop add added put include enrol enroll register check book sign pick let ring email text invite to have got by for under")
)

// isActedOn reports whether a word is the object of what is done to people, as in "take Xolo off the policy".
func (sc *scanner) isActedOn(start, end int) bool {
	return (personLeads[previousWord(sc.lower, start)] || strings.HasSuffix(sc.lower[:start], "w/ ")) &&
		actedOn.MatchString(behind(sc.lower, start, 28)+"·"+ahead(sc.lower, end, 36))
}

// interjections stand before the name of the one who is spoken to.
var interjections = setOf(`ok okay alright sure yes yep right worries problem sorted done welcome unfortunately course sorry well oh thanks you
	again certainly absolutely understood noted perfect great lovely brilliant goodbye bye care luck`)

// isCalledTo reports whether a word stands as Xolo does in "No worries Xolo, I have sent it."
func (sc *scanner) isCalledTo(start, end int) bool {
	gap := skipBack(sc.s, start, ", ")
	word := wordBefore(sc.lower, gap)
	return gap < start && start-gap <= 2 && interjections[word] && isTitleCase(sc.s[start:end]) &&
		(at(sc.s, end) == ',' || isOneOf(at(sc.s, end), ".!") && !isAlnum(at(sc.s, end+1)) && word != "yes")
}

var (
	pronouns = setOf("he she him her his himself herself")
	// people can be what a later "she" means.
	people = setOf(`wife husband son daughter mother father mum mom dad sister brother friend partner baby kid child nan grandma grandpa aunt uncle
		boss doctor driver customer user man woman lady guy dog cat mr mrs ms dr`)
)

// pronounFollows reports whether "he" or "she" soon follows a capitalised word, with nobody else whom it could mean.
func (sc *scanner) pronounFollows(start, end int) bool {
	before, after := behind(sc.s, start, 100), ahead(sc.s, end, until(sc.s, end, "\n", 64)-end)
	for from, to := range words(before) {
		if word := fold(before[from:to]); people[word] || pronouns[word] || lexicon[word].isName(givenName) {
			return false
		}
	}
	for from, to := range words(after) {
		switch word := fold(after[from:to]); {
		case pronouns[word]:
			return !isLetter(at(sc.s, end+to)) && (word == "he" || word == "she" || !strings.ContainsAny(after[:from], ".?!"))
		case people[word] || isCapitalised(after[from:to]) && !lexicon[word].has(grammar|common):
			return false
		}
	}
	return false
}

// wordNames are given names that are also words, but name few places.
var wordNames = setOf(`bill bob carol charity chip chuck daisy dawn dean deb destiny dolly don drew earl eve faith frank gene glen grace grant gus hal heather
	holly hope hunter iris ivy jack jay jean joy kit lance lily mark melody mercy nick paige pat patience patty penny poppy precious prudence ray rob
	robin rose rosemary rusty dusty misty basil fern sandy sue sunny verity wade will wren`)

// thingNames are those of wordNames that are as often a colour, a plant, a product or the weather.
var thingNames = setOf("basil chip dusty fern heather iris ivy kit misty ray rose rosemary rusty sandy sunny")

// isLoneGivenName reports whether one of wordNames has a capital that nothing else explains, as in "put Grace on the booking".
func (sc *scanner) isLoneGivenName(start, end int) bool {
	before, next := previousWord(sc.s, start), nextWord(sc.s, end)
	if thingNames[sc.lower[start:end]] && before != "for" && before != "from" {
		return false
	}
	return wordNames[sc.lower[start:end]] && before != "" && (!isCapitalised(before) || traitsOf(before).has(grammar)) && before != "on" && !buttonVerbs[before] &&
		at(sc.s, end) != ':' && !isDigit(at(sc.s, end+1)) && next != "as" && next != "period"
}

var buttonVerbs = setOf("click tap press select choose under")

// clauseOpeners come before the subject of a verb, and objects after a verb that says what someone did.
var (
	clauseOpeners = setOf("that if whether when because since so but think thought believe know hope said")
	objects       = setOf("it me us them my our")
)

// sentToPeople come before "for" and a person. A timetable, a forecast or a ticket is as often for a town.
var sentToPeople = setOf("parcel package letter message gift present prescription appointment")

// standsAsPerson reports whether a word is where a person more often stands than a product or a
// place: as the one whom a parcel is for, or as the one who did something.
func (sc *scanner) standsAsPerson(start, end int) bool {
	before, next := previousWord(sc.lower, start), nextWord(sc.s, end)
	if before == "for" {
		return sentToPeople[previousWord(sc.lower, start-len("for "))] && (next == "" || traitsOf(next).has(grammar))
	}
	return clauseOpeners[before] && strings.HasSuffix(next, "ed") && objects[nextWord(sc.s, end+1+len(next))]
}

// isLoneFamilyName reports whether s[start:end] looks like one, or like a name in no list, inside a sentence, and describes no thing or place.
func (sc *scanner) isLoneFamilyName(start, end int) bool {
	word, before := sc.s[start:end], previousWord(sc.s, start)
	if sc.standsAsPerson(start, end) && isSpelledLikeName(word) {
		return true
	}
	return looksLikeFamilyName(word) && mayBeName(word) && before != "" && (!isCapitalised(before) || isVocabulary(before) || otherWords[fold(before)]) &&
		!traitsOf(before).has(determiner) && before != "from" && before != "to" &&
		(isOneOf(at(sc.s, end), "\x00,.!?'") || traitsOf(nextWord(sc.s, end)).has(grammar))
}
