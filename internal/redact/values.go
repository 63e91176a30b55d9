package redact

import (
	"regexp"
	"strings"
)

var phoneValue = regexp.MustCompile(`^\+?\(?\d[\d ()./-]{5,22}\d`)

// value takes a field's value, if it has a form that fits the key's role.
func (sc *scanner) value(r role, f field) {
	if r == noRole || f.end <= f.start || startsPlaceholder(sc.s[f.start:]) && r != holdsCookies {
		return
	}
	text := sc.s[f.start:f.end]
	switch r {
	case holdsName, holdsAnyName, holdsNamePart, holdsPerson:
		if r == holdsPerson && f.exact && hasDigit(text) && strings.HasSuffix(strings.ToLower(f.key), "to") { // "ship_to" may hold either
			sc.addressValue(f.start, f.end, false)
		}
		sc.nameField(r, f)
	case holdsThing:
		if f.exact && len(text) < 80 {
			sc.things = append(sc.things, Match{Start: f.start, End: f.end})
		}
	case holdsStreet, holdsAddress:
		if !f.exact {
			text = strings.ReplaceAll(text[:until(text, 0, ";&|}\"", len(text))], ". ", "\n\n")
			text, _, _ = strings.Cut(text, "\n\n")
			if text = strings.TrimRight(text, " .,"); !hasDigit(text) && !isCapitalised(text) || isVocabulary(wordAt(text, 0)) || strings.Count(strings.Split(text, ",")[0], " ") > 6 {
				return
			}
			if r == holdsStreet {
				text, _, _ = strings.Cut(text, ",")
			}
		}
		sc.addressValue(f.start, f.start+len(text), r == holdsStreet)
	case holdsBirthDate:
		if number := skip(text, 0, digits); !f.exact && (hasSuffix(strings.ToLower(f.key), []string{"day", "month", "year"}) && number > 0 || number >= 4) && isOneOf(at(text, number), "\x00,}") { // a part of it, or a timestamp
			f.end, f.exact = f.start+number, true
		}
		sc.birthValue(f.start, f.end, f.exact)
	case holdsPhone:
		if number := phoneValue.FindString(text); isPhone(number) && len(alphanumerics(number)) <= 15 && !isAlnum(at(text, len(number))) {
			sc.add(Phone, f.start, f.start+len(number))
		}
	default:
		sc.secretField(r, f)
	}
}

var (
	personSigns = regexp.MustCompile(`(?:mail|membership|nationality|dob|birth|birthday|birth_?date|\bage|gender|passport|ssn|\bseat|salary|job_?title|(?:user|customer|patient|member|employee)_?id)(?:_?number|_?address)?["']? ?[:=>]`)
	// contactSigns are also beside the name of a shop or a hotel.
	contactSigns = regexp.MustCompile(`(?:phone|mobile|address)(?:_?number)?["']? ?[:=>]`)
	nameParts    = regexp.MustCompile(`(?s)\b(?:first|given)\W.*\b(?:last|family)\W|\b(?:last|family)\W.*\b(?:first|given)\W`)
	productID    = regexp.MustCompile(`(?:sku|(?:product|item)_?id)["']? ?[:=>]`)
	thingSigns   = regexp.MustCompile(`(?:price|sku|(?:product|item|plan)[_ ]?id|item|product|options|type|description|quantity|rating|cuisine|stars|parameters|arguments|website|version)["'*]{0,2} ?[:=>]|\$\d`)
)

// siblings returns what stands near a field in the same object, in lower case.
func (sc *scanner) siblings(f field) string {
	before, after := behind(sc.lower, f.start, 160), ahead(sc.lower, f.end, 160)
	return before[strings.LastIndexAny(before, "{}")+1:] + after[:until(after, 0, "{}", len(after))]
}

// nameField takes a name under a key. A key that may hold other things needs a value that looks like one.
func (sc *scanner) nameField(r role, f field) {
	text := sc.s[f.start:f.end]
	if !f.exact {
		if text = strings.TrimRight(text[:until(text, 0, ",;&|()}<\"", len(text))], " .*"); f.assigned && !isCapitalised(nextWord(text, len(wordAt(text, 0)))) {
			text, _, _ = strings.Cut(text, " ")
		}
		f.end = f.start + len(text)
	}
	parent := noRole
	if r == holdsAnyName {
		parent = roleOf(f.parent)
	}
	ofPerson := parent == holdsPerson || parent == holdsAddress
	count, fits := looksLikeName(text, ofPerson && f.exact)
	switch {
	case r == holdsNamePart && fits && f.exact && nameParts.MatchString(sc.siblings(f)):
		sc.nameValue(f.start, f.end)
	case r == holdsName && (f.exact || fits || len(text) <= 12 && strings.ContainsFunc(text, isUnspaced) || text == wordAt(text, 0) && !isVocabulary(text)):
		sc.nameValue(f.start, f.end)
	case r == holdsName:
		sc.addName(readName(sc.s, f.start, false), false)
	case r == holdsPerson && fits && (count > 1 || traitsOf(text).has(givenName)):
		sc.nameValue(f.start, f.end)
	case r == holdsAnyName && fits && sc.people:
		siblings := sc.siblings(f)
		isThing := strings.Contains(siblings, `"product_id"`) || thingSigns.MatchString(siblings) // the first test is the quick one
		switch {
		case ofPerson && !productID.MatchString(siblings):
			sc.nameValue(f.start, f.end)
		case parent == holdsThing || isThing && !personSigns.MatchString(siblings) && f.exact:
			sc.things = append(sc.things, Match{Start: f.start, End: f.end})
		case personSigns.MatchString(siblings) || contactSigns.MatchString(siblings) && !isThing || count > 1 && (traitsOf(wordAt(text, 0)).has(givenName) || looksLikeFamilyName(wordBefore(text, len(text)))):
			sc.nameValue(f.start, f.end)
		case f.key == "Name" && !f.exact && count > 1 && !isThing: // a form that someone filled in
			sc.addName(readName(sc.s, f.start, false), true)
		}
	}
}
