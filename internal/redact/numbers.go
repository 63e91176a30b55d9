package redact

import (
	"regexp"
	"slices"
	"strings"
)

// numbers looks closer only where at least seven digits stand together, or an IBAN can start.
func (sc *scanner) numbers() {
	s := sc.s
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
			sc.addMatch(m)
			i = m.End - 1
			continue
		}
		for isAlnum(at(s, i+1)) {
			i++
		}
	}
}

func digitsAhead(s string) (n int) {
	for i, gap := 0, 0; i < len(s) && gap <= 2 && n < 19; i++ {
		switch c := s[i]; {
		case isDigit(c):
			n, gap = n+1, 0
		case c == ' ' || c == '-' || c == '.' || c == '(' || c == ')' || c == '/':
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

// countryCode tells a number that is dialled from abroad from most ids that are padded with zeros.
const countryCode = `(?:7|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|2[1-6]\d|3[578]\d|42[01]|5[09]\d|85[2-6]|88[06]|9[679]\d)`

var formats = []format{
	{NationalID, 17, regexp.MustCompile(`^[1-9]\d{16}[\dXx]`), isChineseID, false},
	{NationalID, 17, regexp.MustCompile(`^[1-9]\d{16}[\dXx]`), nil, true},
	{Card, 19, regexp.MustCompile(`^(?:\d{4}[ -]){4}\d{3}`), isCard, false},
	{Card, 13, regexp.MustCompile(`^(?:\d{13,19}|\d{4}[ -]\d{6}[ -]\d{4,5}|(?:\d{4}[ .-]){3}\d{3,4})`), isCard, false},
	{NationalID, 9, regexp.MustCompile(`^\d{3}-\d\d-\d{4}`), nil, false},
	{NationalID, 9, regexp.MustCompile(`^\d{3} ?\d\d ?\d{4}`), nil, true},
	{Phone, 8, regexp.MustCompile(`^\+1[ .-]?\(?\d{3}\)?[ .-]?\d{3}[ .-]?\d{4}`), nil, false},
	{Phone, 8, regexp.MustCompile(`^\+[2-9]\d{0,2}(?:[ .-]?\(\d{1,4}\))?(?:[ ./-]?\d){6,12}`), isPhone, false},
	{Phone, 11, regexp.MustCompile(`^(?:00|011[ -])[1-9]\d{0,2}[ .-](?:\(\d{1,4}\) ?)?\d(?:[ .-]?\d){6,11}`), nil, false}, // dialled from abroad
	{Phone, 12, regexp.MustCompile(`^00(?:1[2-9]\d\d[2-9]\d{6}|` + countryCode + `[1-9]\d{7,10})`), nil, false},
	{Phone, 9, regexp.MustCompile(`^(?:\(0\d{1,4}\) ?\d{3,4}[ -]?\d{3,4}|0[1-9]\d{1,3} ?/ ?\d{3}(?: ?\d){3,5}|0\d \d{4} \d{4}|\(\d\d\) 9?\d{4}-\d{4})`), nil, false},
	{Phone, 10, regexp.MustCompile(`^(?:(?:1[ .-]?)?\(\d{3}\)[ -]?\d{3}[ .-]\d{4}|(?:1[ .-])?[2-9]\d\d[ .-]\d{3}[ .-]\d{4}` + // North America
		`|1[3-9]\d[ -]?\d{4}[ -]?\d{4}` + // mobiles in China
		`|\(?0[1-9]\d{1,3}\)?[ -]\d{3,4}[ -]?\d{3,4}|0\d(?:[ .]\d\d){4})`), nil, false}, // with a trunk prefix
	{Phone, 10, regexp.MustCompile(`^(?:0[1-9]\d{1,3}(?: \d{2,3}){3}|06-\d{8})`), nil, false},
	{Phone, 7, regexp.MustCompile(`^\+?\(?\d{1,4}\)?(?:[ ./-]?\d){4,12}`), isPhone, true},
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
			if text != "" && f.kind == Phone {
				end += len(leadingExtension.FindString(ahead(s, end, 20)))
			}
			if text == "" || strings.Count(text, "(") != strings.Count(text, ")") || isAlnum(at(s, end)) || (at(s, end) == '-' || at(s, end) == '.') && isDigit(at(s, end+1)) ||
				f.valid != nil && !f.valid(text) {
				continue
			}
			label, labelRead = labelBefore(s, i), true
			partOfID := (at(s, start-1) == '-' || at(s, start-1) == '_') && isAlnum(at(s, start-2))
			isReference := label == reference && !strings.ContainsAny(text, "+( ")
			partOfID = partOfID || text[0] == '0' && at(s, start-1) == ' ' && isDigit(at(s, start-2)) && strings.HasPrefix(text, "00")
			isAmount := label == amount || text[0] == '+' && amountEnd.MatchString(ahead(s, end, 8))
			if label == f.kind || !isReference && !partOfID && (!isAmount || f.kind != Phone) {
				return Match{Start: start, End: end, Kind: f.kind}
			}
		}
	}
	return Match{}
}

// The labels of numbers that are no person's.
const (
	reference = "reference"
	amount    = "amount"
)

const extensionPattern = `(?i:,? ?(?:x|ext\.?|extension) ?\d{1,6})`

var (
	extension        = regexp.MustCompile(extensionPattern + "$")
	leadingExtension = regexp.MustCompile("^" + extensionPattern + `\b`)
	amountEnd        = regexp.MustCompile(`^(?:,\d\d\b| ?(?:[€$£¥%]|EUR|USD|GBP|CHF|kr\b))`)
	// contactRequest may stand some words before its number, unless those name a topic that has numbers of its own.
	contactRequest = regexp.MustCompile(`(?i)\b(?:call|text|txt|ring|phone|whatsapp) me\b[^.,;?!\n#"]*$`)
	topic          = regexp.MustCompile(`(?i)\b(?:and|about|re|regarding|for|with|order|booking|reservation|case|account|ref|reference|code|id)\b`)
	invitation     = regexp.MustCompile(`(?i)(?:\b(?:me|us|him|her|them|back|reached|reachable|contacted|answering) (?:at|on)|\b(?:messages?|texts?|calls?) to|\b(?:call|text|ring|dial|sms)(?: me| us)?|` +
		`\b(?:my|his|her|contact|callback|best|home|work|new) (?:number|no\.?)(?: is|'s)?):?\s+\(?$`)
)

var (
	labels = map[string][]string{
		Phone:      {"phone", "phonenumber", "telephone", "tel", "mobile", "cell", "fax", "whatsapp", "telefon", "telefono", "telefone", "电话", "手机"},
		Card:       {"card", "cardnumber", "visa", "mastercard", "amex", "卡号"},
		NationalID: {"ssn", "security", "身份证"},
		amount:     {"balance", "amount", "total", "lat", "latitude", "lon", "lng", "longitude"},
		reference:  {"order", "orderid", "invoice", "tracking", "ticket", "item", "product", "sku", "gtin", "ean", "upc", "barcode", "订单", "单号"},
	}
	fillers = []string{"number", "no", "num", "id", "ids", "is", "s"}
)

// labelBefore returns what the words just before s[i] call the number there, if anything.
func labelBefore(s string, i int) string {
	before := s[max(0, i-40):i]
	if word := skipBack(before, len(before), " \n(:."); word < len(before) && isLetter(at(before, word-1)) && invitation.MatchString(behind(before, len(before), 24)) {
		return Phone
	}
	for range 4 {
		newSentence := strings.HasSuffix(before, ". ") || strings.HasSuffix(before, ".\n")
		before = strings.TrimRight(before, " \t\r\n\"':=#*._-+([")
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
	if near := behind(s, i, 48); strings.ContainsAny(near, "mM") { // the pattern needs "me", and a list of numbers is spared it
		if request := contactRequest.FindString(near); request != "" && !topic.MatchString(request) {
			return Phone
		}
	}
	return ""
}

var (
	dateOrAmount = regexp.MustCompile(`^(?:\d{4}[.-]\d\d[.-]\d\d|\d\d[.-]\d\d[.-]\d{4}|\+?\d+\.\d{1,6}$|\+\d{1,3}\.\d{1,8}$|\+\d{1,3}(?: \d{3})+\.\d\d$|\d\d?/\d\d?/\d{4}|\d{4}/\d\d?/\d\d?$|(?:19|20)\d\d-(?:19|20)\d\d$)`)
	issuer       = regexp.MustCompile(`^(?:4\d{12}|[46]\d{15,18}|(?:5\d|2[2-7]|35)\d{14}|3[47]\d{13}|3[0689]\d{12})$`)
)

func isPhone(text string) bool {
	return len(alphanumerics(text)) >= 7 && !dateOrAmount.MatchString(text)
}
