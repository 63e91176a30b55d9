package redact

import "regexp"

// This file tells a name that no phrase introduces by what stands around it.

var afterPerson = regexp.MustCompile(`^(?: here[,.!]| speaking[,.]| (?:said|says|wrote|lives|told|phoned|emailed|complained|promised|passed away|assured|helped me)\b` +
	`|,? (?:who|s?he)\b| (?:was|is|has been) (?:so |very |really )?(?:helpful|rude|patient|kind|polite|unwell)\b| (?:from|in|on) (?:our|your|the) \w+ (?:team|department|desk)|'s (?:address|birthday|passport|wife|husband|email|phone number)` +
	`|,? \(?(?:born|DOB|aged)\b| [(<][\w.+-]+@|(?:,|,? ?\r?\n) ?\d{1,5} \p{Lu}\pL+ (?:\p{Lu}\pL+ )?(?:St|Ave|R(?:oa)?d|Lane|Drive|Way|Close|Court|Gardens))`)

// personFollows reports whether the text from end on shows that a person was named just before.
func personFollows(s string, end int) bool {
	return isOneOf(at(s, end), " ',\r\n") && afterPerson.MatchString(ahead(s, end, 48))
}

var (
	speaksToSomeone = regexp.MustCompile(`(?i)\b(?:you|sorry|thanks|apologi[sz]e|apologies|worries|understand|help|done|sorted|news)\b[^,.!?\n"]*, $`)
	onlyOfPeople    = regexp.MustCompile(`^(?: here[,.!]| speaking[,.]| and I\b|'s (?:wife|husband|son|daughter|mother|father|birthday|passport|date of birth)\b` +
		`| (?:was|is) (?:so |very |really )?(?:rude|patient|kind|polite|unwell)\b| (?:from|in|on) (?:our|your) \w+ (?:team|department))`)
)

// isSpokenTo reports whether a word stands as Xolo does in "Thank you for waiting, Xolo."
func isSpokenTo(s string, start, end int) bool {
	return isOneOf(at(s, end), ".!?") && behind(s, start, 2) == ", " && !isAllCaps(s[start:end]) &&
		!isCapitalised(wordBefore(s, start-2)) && isLetter(at(s, start-3)) && speaksToSomeone.MatchString(behind(s, start, 64))
}

// isSpokenOf reports whether what follows one word is said only of people, as in "Xolo and I".
func isSpokenOf(s string, start, end int) bool {
	return previousWord(s, start) == "" && isOneOf(at(s, end), " '") && !isAllCaps(s[start:end]) && onlyOfPeople.MatchString(ahead(s, end, 40))
}

// followsInitial reports whether an initial, as in "R. Dasgupta", ends just before i.
func followsInitial(s string, i int) bool {
	return behind(s, i, 2) == ". " && isUpper(at(s, i-3)) && isOneOf(at(s, i-4), "\x00 .\"\n(")
}

// labelsLetter are words after which a capital letter is no initial.
var labelsLetter = setOf("plan option vitamin zone gate terminal type size row seat grade group class block section and or")

// isAfterInitial reports whether s[start:end] is the family name after an initial. Any unknown word may be,
// after two initials or inside a sentence.
func isAfterInitial(s string, start, end int) bool {
	if !followsInitial(s, start) {
		return false
	}
	word, initial := s[start:end], start-len("R. ")
	before := previousWord(s, initial)
	return looksLikeFamilyName(word) || !labelsLetter[fold(before)] && isTitleCase(word) && isUnknown(word) &&
		(followsInitial(s, initial) || before != "" && !isCapitalised(before) || isSpelledLikeName(word))
}

// isSignature reports whether s[start:end] ends the text, after a dash that starts no list or on a line of its own after a sentence.
func isSignature(s string, start, end int) bool {
	return skip(s, end, " \r\n") == len(s) && hasSuffix(s[:start], []string{"\n\n- ", "\n\n-", "— ", "—", "\n-- ", "! - ", ". - ", "? - ", "~", ".\n\n", "!\n\n", "?\n\n"})
}
