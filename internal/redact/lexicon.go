package redact

import (
	"embed"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// traits are what is known of a word.
type traits uint32

const (
	givenName    traits = 1 << iota
	familyName          // a frequent one
	everyday            // a name that is also a word or a place, such as May, Price or Austin
	grammar             // never part of a name or of a street's name
	common              // not taken for a name unless a key says that it is one
	placeEnd            // ends the name of a place or a company, as in "Ben Gurion Airport"
	placeStart          // starts the name of a place, as in "San Diego"
	particle            // stands inside a name, as in "van der Berg"
	determiner          // comes before things, and not before names
	title               // Mr, Dr
	nameCue             // ends a phrase that introduces a name
	birthCue            // comes before a date of birth
	addressCue          // ends a phrase that introduces an address
	streetLast          // follows a street's name, in any letter case
	streetIfCaps        // likewise, but has other meanings in lower case
	streetFirst         // comes before a street's name, as in "Rue Oberkampf"
	unit                // Apt, Suite
	addressWord         // is in addressSigns
)

//go:embed lexicon/*.txt
var wordLists embed.FS

// lexicon has the traits of words in their folded form.
var lexicon = func() map[string]traits {
	all := map[string]traits{}
	add := func(t traits, words string) {
		for word := range strings.FieldsSeq(words) {
			all[word] |= t
		}
	}
	for file, t := range map[string]traits{
		"given": givenName, "family": familyName, "everyday": everyday, "grammar": grammar, "common": common, "places": placeEnd,
	} {
		add(t, wordList(file))
	}
	add(placeStart, "san santa santo sao saint st fort port lake mount los las new hotel cafe hurricane")
	add(particle, "van von der den de del della di da dos das du la le bin binti ibn al el ter ten")
	add(determiner, "the a an this that these those your my our its their his her any each every no per in")
	add(title, "mr mrs ms miss mx dr prof professor doctor herr frau sr sra senor senora mme mlle monsieur madame signor signora sig dott dra srta mevrouw meneer dhr mevr rev revd sgt capt lt cpl pastor rabbi imam")
	add(birthCue, birthCues)
	add(streetLast, streetTypes)
	add(streetIfCaps, ambiguousStreetTypes)
	add(streetFirst, leadingStreetTypes)
	add(unit, units)
	for word := range nameCues {
		add(nameCue, word)
	}
	for word := range addressSigns {
		add(addressWord, word)
	}
	add(addressCue, "is at to on in with address")
	return all
}()

func (t traits) has(wanted traits) bool { return t&wanted != 0 }

// isName reports whether the word is a listed name of that sort, and nothing else.
func (t traits) isName(sort traits) bool { return t.has(sort) && !t.has(everyday|common|grammar) }

func traitsOf(word string) traits { return lexicon[fold(word)] }

// fold drops a word's letter case, accents and apostrophes, so that José is found in jose_17.
func fold(word string) string {
	if !isASCII(word) {
		word = strings.Map(func(r rune) rune {
			if r == '\'' || r >= '\u0300' && r <= '\u036f' {
				return -1
			}
			return r
		}, norm.NFD.String(word))
	}
	return strings.ToLower(word)
}

// foldLower is fold for a word whose ASCII letters are in lower case already.
func foldLower(word string) string {
	if isASCII(word) {
		return word
	}
	return fold(word)
}

var wordEndings = []string{"tion", "tions", "sion", "ment", "ments", "ness", "less", "ity", "ance", "ence", "able", "ible", "ous", "ful", "ive", "ing", "ed", "ly"}

// isVocabulary reports whether a word is more likely part of the language than a name.
func isVocabulary(word string) bool {
	word = fold(word)
	if t := lexicon[word]; t.has(givenName | familyName | everyday) {
		return false
	} else if t.has(grammar | common | placeEnd) {
		return true
	}
	return len(word) > 6 && hasSuffix(word, wordEndings)
}

func hasSuffix(s string, suffixes []string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// inWords reports whether r is a letter of a script that puts spaces between words.
func inWords(r rune) bool {
	if r < utf8.RuneSelf {
		return isLetter(byte(r))
	}
	return (r < 0x0E00 || r >= 0x1E00 && r < 0x2000) && (unicode.IsLetter(r) || unicode.IsMark(r))
}

// isUnspaced reports whether r is a letter of a script in which a name runs on into its sentence.
func isUnspaced(r rune) bool { return r >= 0x0E00 && !inWords(r) && unicode.IsLetter(r) }

// otherWords are ordinary English words, and the names of well-known places and brands. Unlike the
// common ones they count for a name where a phrase says so; they only keep one from being guessed.
var otherWords = setOf(wordList("ordinary") + wordList("proper") + wordList("towns"))

var towns = setOf(wordList("towns"))

func wordList(name string) string {
	words, _ := wordLists.ReadFile("lexicon/" + name + ".txt") // they are embedded
	return string(words)
}

// rarerEndings are also those of a few names, so they count only against a guess.
var rarerEndings = strings.Fields("nary tary tory ical tic phic ism ist ists ure ship ize ise ware proof logy ator ators ities ings wear board book tech ung ungen keit heit schaft cion dad")

var inflections = []string{"s", "es", "ed", "d", "er", "r", "ers", "rs", "ing", "est", "ly", "y", "al"}

// isUnknown reports whether a word is in no list, nor a form of an ordinary word. Most such words in a
// customer's message are names.
func isUnknown(word string) bool {
	word = fold(word)
	if len(word) < 3 || lexicon[word] != 0 || otherWords[word] || months[word] > 0 || isVocabulary(word) || len(word) > 6 && hasSuffix(word, rarerEndings) {
		return false
	}
	return !slices.ContainsFunc(inflections, func(ending string) bool {
		stem, ok := strings.CutSuffix(word, ending)
		return ok && len(stem) > 2 && (otherWords[stem] || lexicon[stem].has(common|placeEnd|everyday) && len(stem) > 3 || ending == "ing" && otherWords[stem+"e"])
	})
}

// mayBeName reports whether a word is a listed name and nothing else, or is unknown.
func mayBeName(word string) bool {
	return traitsOf(word).isName(givenName|familyName) && !otherWords[fold(word)] || isUnknown(word)
}
