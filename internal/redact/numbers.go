package redact

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// findNumbers looks closer only where at least seven digits stand together, or an IBAN can start.
func findNumbers(found []Match, s string) []Match {
	for i := 0; i < len(s); i++ {
		if !isDigit(s[i]) {
			continue
		}
		var m Match
		if prev := at(s, i-1); isLetter(prev) {
			m = ibanAt(s, i-2)
		} else if (prev != '.' || !isDigit(at(s, i-2))) && digitsAhead(s[i:]) >= 7 {
			m = numberAt(s, i)
		}
		if m.End > 0 {
			found = append(found, m)
			i = m.End - 1
			continue
		}
		for isAlnum(at(s, i+1)) {
			i++
		}
	}
	return found
}

func digitsAhead(s string) (n int) {
	for i, gap := 0, 0; i < len(s) && gap <= 2 && n < 19; i++ {
		switch c := s[i]; {
		case isDigit(c):
			n, gap = n+1, 0
		case c == ' ' || c == '-' || c == '.' || c == '(' || c == ')':
			gap++
		default:
			return n
		}
	}
	return n
}

// A format is one way to write a number. Its pattern is tried at the number's first character.
type format struct {
	kind      string
	minDigits int
	pattern   *regexp.Regexp
	valid     func(text string) bool
	labelled  bool // it counts only after a word that names its kind
}

var formats = []format{
	{NationalID, 17, regexp.MustCompile(`^[1-9]\d{16}[\dXx]`), isChineseID, false},
	{NationalID, 17, regexp.MustCompile(`^[1-9]\d{16}[\dXx]`), nil, true},
	{Card, 19, regexp.MustCompile(`^(?:\d{4}[ -]){4}\d{3}`), isCard, false},
	{Card, 13, regexp.MustCompile(`^(?:\d{13,19}|\d{4}[ -]\d{6}[ -]\d{4,5}|(?:\d{4}[ .-]){3}\d{3,4})`), isCard, false},
	{NationalID, 9, regexp.MustCompile(`^\d{3}-\d\d-\d{4}`), nil, false},
	{NationalID, 9, regexp.MustCompile(`^\d{3} ?\d\d ?\d{4}`), nil, true},
	{Phone, 8, regexp.MustCompile(`^\+1[ .-]?\(?\d{3}\)?[ .-]?\d{3}[ .-]?\d{4}`), nil, false},
	{Phone, 8, regexp.MustCompile(`^\+[1-9]\d{0,2}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){6,12}`), isPhone, false},
	{Phone, 10, regexp.MustCompile(`^(?:(?:1[ .-]?)?\(\d{3}\)[ -]?\d{3}[ .-]\d{4}|(?:1[ .-])?[2-9]\d\d[ .-]\d{3}[ .-]\d{4}` + // North America
		`|1[3-9]\d[ -]?\d{4}[ -]?\d{4}` + // mobiles in China
		`|\(?0[1-9]\d{1,3}\)?[ -]\d{3,4}[ -]?\d{3,4}|0\d(?:[ .]\d\d){4})`), nil, false}, // with a trunk prefix
	{Phone, 7, regexp.MustCompile(`^\(?\d{1,4}\)?(?:[ .-]?\d){4,12}`), isPhone, true},
}

// numberAt reads the number whose first digit is s[i].
func numberAt(s string, i int) Match {
	digits := digitsAhead(s[i:])
	label, labelRead := "", false
	starts := []int{i}
	if prev := at(s, i-1); prev == '+' || prev == '(' {
		starts = []int{i - 1, i}
	}
	for _, start := range starts {
		for _, f := range formats {
			if digits < f.minDigits {
				continue
			}
			if f.labelled && !labelRead {
				label, labelRead = labelBefore(s, i), true
			}
			if f.labelled && label != f.kind {
				continue
			}
			text := f.pattern.FindString(s[start:min(len(s), start+40)])
			end := start + len(text)
			if text == "" || isAlnum(at(s, end)) || (at(s, end) == '-' || at(s, end) == '.') && isDigit(at(s, end+1)) ||
				f.valid != nil && !f.valid(text) {
				continue
			}
			label, labelRead = labelBefore(s, i), true
			partOfID := (at(s, start-1) == '-' || at(s, start-1) == '_') && isAlnum(at(s, start-2))
			isReference := label == reference && !strings.ContainsAny(text, "+( ")
			if label == f.kind || !isReference && !partOfID {
				return Match{Start: start, End: end, Kind: f.kind}
			}
		}
	}
	return Match{}
}

// reference is the label of a number that identifies a thing rather than a person.
const reference = "reference"

var (
	labels = map[string][]string{
		Phone:      {"phone", "phonenumber", "telephone", "tel", "mobile", "cell", "fax", "whatsapp", "电话", "手机"},
		Card:       {"card", "cardnumber", "visa", "mastercard", "amex", "卡号"},
		NationalID: {"ssn", "security", "身份证"},
		reference:  {"order", "orderid", "invoice", "tracking", "ticket", "item", "product", "sku", "订单", "单号"},
	}
	fillers = []string{"number", "no", "num", "id", "ids", "is", "s"}
	// invitations end phrases such as "call me at". They have one length.
	invitations = []string{" me at ", " me on ", " us at ", " us on "}
)

// labelBefore returns what the words just before s[i] call the number there, if anything.
func labelBefore(s string, i int) string {
	before := s[max(0, i-40):i]
	if slices.Contains(invitations, before[max(0, len(before)-len(invitations[0])):]) {
		return Phone
	}
	for range 4 {
		newSentence := strings.HasSuffix(before, ". ")
		before = strings.TrimRight(before, " \"':=#*._-+([")
		word := before[len(strings.TrimRightFunc(before, func(r rune) bool { return r < 0x80 && isLetter(byte(r)) })):]
		before = before[:len(before)-len(word)]
		if word = strings.ToLower(word); slices.Contains(fillers, word) {
			continue
		}
		if word == "" { // Chinese has no spaces
			before = strings.TrimRight(before, "是为码号")
		}
		for kind, names := range labels {
			if slices.ContainsFunc(names, func(name string) bool {
				return word == name || word == "" && name[0] >= 0x80 && strings.HasSuffix(before, strings.TrimSuffix(name, "号"))
			}) {
				if kind == reference && newSentence {
					return ""
				}
				return kind
			}
		}
		break
	}
	return ""
}

var (
	dateOrAmount = regexp.MustCompile(`^(?:\d{4}[.-]\d\d[.-]\d\d|\d\d[.-]\d\d[.-]\d{4}|\+?\d+\.\d{1,6}$|(?:19|20)\d\d-(?:19|20)\d\d$)`)
	issuer       = regexp.MustCompile(`^(?:4\d{12}|[46]\d{15,18}|(?:5\d|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12})$`)
)

func isPhone(text string) bool {
	return len(alphanumerics(text)) >= 7 && !dateOrAmount.MatchString(text)
}

// isCard checks the issuer's prefix and length, and the Luhn digit.
func isCard(text string) bool {
	digits, sum := alphanumerics(text), 0
	for i := range len(digits) {
		d := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0 && issuer.MatchString(digits)
}

// isChineseID checks the date of birth and the ISO 7064 check character.
func isChineseID(id string) bool {
	sum := 0
	for _, c := range []byte(id[:17]) {
		sum = (sum + int(c-'0')) * 2 % 11
	}
	born, err := time.Parse("20060102", id[6:14])
	return err == nil && born.Year() >= 1900 && born.Year() < 2100 && strings.EqualFold(id[17:], "10X98765432"[sum:sum+1])
}

// ibanLengths has each country's code followed by the length of its IBANs.
const ibanLengths = "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DK18 DO28 EE20 EG29 " +
	"ES24 FI18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27 JO30 KW30 KZ20 LB28 LC32 LI21 " +
	"LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MR27 MT31 MU30 NL18 NO15 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 SC31 " +
	"SE24 SI19 SK24 SM27 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20"

func ibanAt(s string, start int) Match {
	if !isLetter(at(s, start)) || isAlnum(at(s, start-1)) || !isDigit(at(s, start+3)) {
		return Match{}
	}
	_, rest, known := strings.Cut(ibanLengths, strings.ToUpper(s[start:start+2]))
	if !known {
		return Match{}
	}
	length, _ := strconv.Atoi(rest[:2])
	var chars []byte
	end := start
	for ; len(chars) < length; end++ {
		if c := at(s, end); isAlnum(c) {
			chars = append(chars, c)
		} else if c != ' ' && c != '-' || !isAlnum(at(s, end+1)) {
			return Match{}
		}
	}
	remainder := 0
	for _, c := range slices.Concat(chars[4:], chars[:4]) {
		if isDigit(c) {
			remainder = (remainder*10 + int(c-'0')) % 97
		} else {
			remainder = (remainder*100 + int(c|0x20-'a') + 10) % 97
		}
	}
	if remainder != 1 || isAlnum(at(s, end)) {
		return Match{}
	}
	return Match{Start: start, End: end, Kind: IBAN}
}
