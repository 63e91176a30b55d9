package redact

import (
	"regexp"
	"slices"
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
			if text = strings.TrimRight(text, " .,"); !hasDigit(text) && !isCapitalised(text) || isVocabulary(wordAt(text, 0)) && !isDigit(at(f.key, len(f.key)-1)) || strings.Count(strings.Split(text, ",")[0], " ") > 6 {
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
	personSigns = newSigns("mail member nationality dob birth age gender passport ssn seat occupation loyalty frequent first last sur user pronouns salary job customer patient employee type role",
		`(?:mail|membership|nationality|dob|birth|birthday|birth_?date|\bage|gender|passport|ssn|\bseat|occupation|loyalty(?:_?tier|_?id)?|frequent_?flyer|(?:first|last|sur|user)_?name|pronouns|salary|job_?title|(?:user|customer|patient|member|employee)_?id)(?:_?number|_?address)?["']? ?[:=>]`+
			`|(?:type|role)["']? ?[:=>] ?["']?(?:adult|child|infant|customer|passenger|patient|guest|person|individual)\b`)
	// contactSigns are also beside the name of a shop or a hotel.
	contactSigns = newSigns("phone mobile address", `(?:phone|mobile|address)(?:_?number)?["']? ?[:=>]`)
	nameParts    = regexp.MustCompile(`(?s)\b(?:first|given)\W.*\b(?:last|family)\W|\b(?:last|family)\W.*\b(?:first|given)\W`)
	productID    = newSigns("sku version product item", `(?:sku|version|(?:product|item)_?id)["']? ?[:=>]`)
	thingSigns   = newSigns("price sku product item plan options type description quantity rating cuisine stars parameters arguments website version $",
		`(?:price|sku|(?:product|item|plan)[_ ]?id|item|product|options|type|description|quantity|rating|cuisine|stars|parameters|arguments|website|version)["'*]{0,2} ?[:=>]|\$\d`)
)

// siblings returns what stands near a field in the same object, in lower case and without the objects inside it.
func (sc *scanner) siblings(f field) string {
	gather := func(i, step int, leave, enter byte) (near []byte) {
		for depth, n := 0, 0; depth >= 0 && n < 1000 && len(near) < 200 && at(sc.lower, i) != 0; i, n = i+step, n+1 {
			switch c := sc.lower[i]; {
			case c == enter:
				depth++
			case c == leave:
				depth--
			case depth == 0:
				near = append(near, c)
			}
		}
		return near
	}
	before := gather(f.start-1, -1, '{', '}')
	slices.Reverse(before)
	return string(before) + string(gather(f.end, 1, '}', '{'))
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
	if r == holdsAnyName {
		sc.bareName(f)
		return
	}
	count, fits := looksLikeName(text, false)
	switch {
	case r == holdsNamePart && fits && f.exact && nameParts.MatchString(sc.siblings(f)):
		sc.nameValue(f.start, f.end)
	case r == holdsName && (f.exact || fits || len(text) <= 12 && strings.ContainsFunc(text, isUnspaced) || text == wordAt(text, 0) && !isVocabulary(text)):
		sc.nameValue(f.start, f.end)
	case r == holdsName:
		sc.addName(readName(sc.s, f.start, false), false)
	case r == holdsPerson && fits && (count > 1 || traitsOf(text).has(givenName)),
		r == holdsPerson && f.exact && isCapitalised(text) && isUnknown(wordAt(text, 0)) && mayBeFullName(text):
		sc.nameValue(f.start, f.end)
	}
}

// bareName takes the value of "name" where its parent, the keys beside it or its own words show it to be a person's.
func (sc *scanner) bareName(f field) {
	text := sc.s[f.start:f.end]
	count, mayFit := looksLikeName(text, f.exact)
	if !mayFit || !sc.people {
		return
	}
	_, fits := looksLikeName(text, false)
	parent, siblings := roleOf(f.parent), sc.siblings(f)
	isProduct := strings.Contains(siblings, `"product_id"`) || productID.MatchString(siblings) // the first test is the quick one
	isThing := isProduct || parent == holdsThing || thingSigns.MatchString(siblings)
	switch {
	case !isProduct && (parent == holdsPerson || parent == holdsAddress):
		sc.nameValue(f.start, f.end)
	case !isProduct && parent != holdsThing && (fits || count > 1 || !isThing && !isASCII(text)) && personSigns.MatchString(siblings):
		sc.nameValue(f.start, f.end)
	case !fits:
	case parent == holdsThing || isThing && f.exact:
		sc.things = append(sc.things, Match{Start: f.start, End: f.end})
	case contactSigns.MatchString(siblings) && !isThing || count > 1 && (traitsOf(wordAt(text, 0)).has(givenName) || traitsOf(wordAt(text, 0)).isName(familyName) && traitsOf(wordBefore(text, len(text))).isName(givenName) || looksLikeFamilyName(wordBefore(text, len(text)))):
		sc.nameValue(f.start, f.end)
	case f.key == "Name" && !f.exact && count > 1 && !isThing: // a form that someone filled in
		sc.addName(readName(sc.s, f.start, false), true)
	}
}

func mayBeFullName(text string) bool {
	count, ok := looksLikeName(text, true)
	return ok && count > 1
}
