package redact

import (
	"regexp"
	"strings"
)

// This file has the addresses that neither an English street type nor a key gives away.

// An addressSign is a word of an address, with the patterns of what must stand before it and from it on.
type addressSign struct{ before, from *regexp.Regexp }

// addressSigns has them by their folded words.
var addressSigns = func() map[string][]addressSign {
	const (
		name   = `(?:\p{Lu}[\pL'.-]* ){1,3}`
		number = `(?:(?i:n[or]|nº|n°|д|дом)\.?:? ?|# ?)?` + houseNumber
	)
	all := map[string][]addressSign{}
	for _, form := range []struct{ words, before, from string }{
		// Boxes and rural routes.
		{"postfach postbus postboks apartado casella caixa bp", ``, `(?:Postfach|Postbus|Postboks|Apartado(?: [Pp]ostal| de [Cc]orreos)?|Casella [Pp]ostale|Caixa [Pp]ostal) \d{1,6}(?: \d\d){0,2}\b`},
		{"private locked gpo rr hc", ``, `(?i:(?:private|locked) bag (?:X ?)?|gpo box |(?:rr|hc) ?\d+,? box )\d{1,6}\b`},
		// Numbered roads, and the grids of American towns.
		{"county state fm cr us highway hwy route", `\b[NSEW]?\d{2,6} (?:[NSEW]\.? )?`, `(?:(?:County|State|US) (?:Road|Rd|Route|Highway|Hwy)|FM|CR|Highway|Hwy|Route) \d{1,4}\b`},
		{"n s e w north south east west ne nw se sw", `\b\d{2,5} `, `(?i:[nsew]|[ns][ew]|north|south|east|west)\.? (?:\d{1,3}(?i:st|nd|rd|th)\b(?: (?i:st|street|ave|avenue|pl)\b)?|\d{2,4}0 [NSEW]\b)`},
		{"n s e w", `\b\d{3,5} `, `[NSEW]\.?(?: \p{Lu}\p{Ll}+){1,2}`},
		// The type comes first, and a word may stand before the number.
		{"al str jl jln ul os pl av avda jiron jr gran ул пр просп пер улица", ``,
			`(?:Gran Vía|(?:(?:al|[Ss]tr|os)\. |Jln?\.?|[Uu]l\.|[Aa]v(?:da)?\.|Jirón|Gran Vía|[Уу]л(?:\.|ица)|пр(?:осп)?\.|пер\.) ?(?:` + streetName + `)),? ` + number + `(?:, (?:кв|корп|ap|bl|m)\. ?\d+)*`},
		{"av avda ul", ``, `(?:av|avda|ul)\.(?: \pL{2,}){1,3},? ` + number},
		{"calle carrera cra avenida diagonal transversal", ``, `\pL+\.? \d{1,3}[A-Za-z]? (?i:no\.?|#) ?\d{1,3}[A-Za-z]? ?- ?\d{1,3}`},
		{"chemin impasse allee quai place avenue boulevard route cours passage", `\b` + houseNumber + `(?: bis| ter)?,? `, `\pL+ (?:d[eu]s? (?:la |l')?|d')\pL[\pL-]{2,}(?: \p{Lu}[\pL-]+)*`},
		{"am im an auf in zum zur unter hinter", ``, `(?:Am|Im|Zu[mr]|(?:An|Auf|In|Unter|Hinter) de[rmn]) (?:\p{Lu}\pL+ ){1,2}\d{1,3}[a-z]?(?:, (?:\d{4,5} )?\p{Lu})`},
		// The type comes between the name and the number.
		{"ut utca ter korut alle gate gade vei tee ulice tanav", name, `\p{Ll}*(?:út|utca|tér|[Aa]llé|gade|vei|tee|ulice|tänav) \d{1,3}[A-Za-z]?\b`},
		{"soi moo", `\b` + houseNumber + ` (?:` + name + `)?`, `(?:Soi|Moo) \d{1,3}\b`},
		{"ro gil daero", `\b` + houseNumber + `,? \p{Lu}\pL+(?: \d+)?-`, `\pL+`},
		{"chome", `(?:\p{Lu}\pL+ )?\d[- ]`, `\pL+(?:[- ]\d{1,3}){1,2}`},
		// India's numbers of a door, a flat and a cross street.
		{"h d door house plot flat shop", ``, `(?:[HD]\.? ?|(?i:door|house|plot|flat|shop) )(?i:no)\b[.:]* ?[A-Z]?-?\d[\w/-]{0,11}`},
		{"cross main", `(?:(?:#|\b(?i:no)\.? ?)?\b\d{1,4}(?:/\d+)?, (?:\d{1,2}(?:st|nd|rd|th) \pL+, )?)\d{1,2}(?:st|nd|rd|th) `, `(?i:cross|main)(?: (?i:road|rd|street))?`},
		{"apartments residency towers tower enclave society heights mansions chs building colony nagar vihar bagh", `\b(?:[A-Z]-?)?\d{1,4}[A-Z]?(?:/\d+)?, ` + name, `\p{Lu}\pL+`},
		{"house", ``, `House \d{1,4}[A-Z]?, (?:Block|Road|Street|Lane|Sector) [A-Z\d]{1,3}\b`},
		{"block", ``, `(?i:block [a-z\d]{1,3},? (?:flat|apt|unit) \d{1,4}[a-z]?)\b`},
		{"lane", `\bNo\. ?\d{1,4}(?:-\d)?, (?:Alley \d+, )?`, `Lane \d+`},
		{"sector", ``, `Sector \d{1,3}[A-Z]?, (?:House|Flat|Plot) (?:No\.? )?\d+`},
		{"cottages villas buildings mansions", `\b` + houseNumber + ` ` + name, `\p{Lu}\pL+`},
		{"one two three", ``, `(?:One|Two|Three) ` + name + `(?:Square|Plaza|Place|Street|Avenue|Way),`},
	} {
		sign := addressSign{regexp.MustCompile(form.before + `$`), regexp.MustCompile(`^(?:` + form.from + `)`)}
		for word := range strings.FieldsSeq(form.words) {
			all[word] = append(all[word], sign)
		}
	}
	return all
}()

// nextLine is the start of the line after a street's, which a pattern has matched only as evidence.
var nextLine = regexp.MustCompile(`,(?: (?:\d{4,5} )?\p{Lu})?$`)

// wattage is what stands before the W of "a 1200 W Microwave" and "the Bosch 800 W Blender".
var wattage = regexp.MustCompile(`\b(?i:an?|the|this|my|your|our)(?: \p{Lu}\pL+){0,2} \d+0 $`)

// addressBySign reports whether it found an address around a word that addressSigns lists.
func (sc *scanner) addressBySign(word string, start int) bool {
	after, before := ahead(sc.s, start, 80), behind(sc.s, start, 48)
	if !hasDigit(behind(before, len(before), 40)) && !hasDigit(ahead(after, 0, 40)) && !isUpper(after[0]) {
		return false
	}
	for _, sign := range addressSigns[word] {
		if from := sign.from.FindString(after); from != "" && !isDigit(at(sc.s, start-1)) {
			if lead := sign.before.FindStringIndex(before); lead != nil && !isDateOrQuantity(strings.TrimRight(from[len(wordAt(from, 0)):], digits+"X")) &&
				(word != "w" || !wattage.MatchString(before)) {
				sc.addStreet(start-len(before)+lead[0], start+len(from)-len(nextLine.FindString(from)))
				return true
			}
		}
	}
	return false
}
