package redact

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const birthCues = "born birth dob birthday birthdate bday geboren geburtsdatum naissance nee nacimiento naci nacido nacida nascimento nascita nato nata geboortedatum рождения"

// months has each month's number by its folded names and their usual abbreviations.
//
//nolint:misspell // they are in several languages
var months = func() map[string]int {
	all := map[string]int{}
	for i, names := range []string{
		"january jan januar janvier enero janeiro gennaio", "february feb februar fevrier febrero fevereiro febbraio", "march mar marz mars marzo marco",
		"april apr avril abril aprile", "may mai mayo maio maggio", "june jun juni juin junio junho giugno",
		"july jul juli juillet julio julho luglio", "august aug aout agosto", "september sep sept septembre septiembre setembro settembre",
		"october oct oktober octobre octubre outubro ottobre", "november nov novembre noviembre novembro", "december dec dezember decembre diciembre dezembro dicembre",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = i + 1
		}
	}
	return all
}()

func isMonth(word string) bool { return months[fold(word)] > 0 }

const ordinal = `(?:st|nd|rd|th|er)?`

var pythonDate = regexp.MustCompile(`^(?:datetime\.)?date(?:time)?\(`)

var dateForms = []*regexp.Regexp{
	regexp.MustCompile(`^(?P<y>\d{4}), (?P<m>\d\d?), (?P<d>\d\d?)`), // as Python shows it
	regexp.MustCompile(`^(?P<y>\d{4}) ?[-/.年년] ?(?P<m>\d\d?) ?[-/.月월] ?(?P<d>\d\d?)[日号일]?`),
	regexp.MustCompile(`^(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)`),
	regexp.MustCompile(`^(?P<either>\d\d?)[-/. ](?P<d>\d\d?)[-/. ](?P<y>\d{4}|\d\d)`),
	regexp.MustCompile(`^(?P<d>\d\d?)` + ordinal + `\.?[ -]?(?:of |de )?(?P<m>\pL{3,10})(?:\.?,?[ -]?(?:de |of )?(?P<y>\d{4}|\d\d\b))?`),
	regexp.MustCompile(`^(?P<m>\pL{3,10})\.? (?:the )?(?P<d>\d\d?)` + ordinal + `(?:,? (?:of )?(?P<y>\d{4}))?`),
}

// A date has a year of zero where none was written.
type date struct{ year, month, day int }

func (d date) String() string { return fmt.Sprintf("%04d-%02d-%02d", d.year, d.month, d.day) }

// readDate returns the length of the date that s starts with, and its readings: 03/05/1984 has two.
func readDate(s string) (length int, readings []date) {
	s = ahead(s, 0, 36)
	for _, form := range dateForms {
		m := form.FindStringSubmatch(s)
		if m == nil || isDigit(at(s, len(m[0]))) {
			continue
		}
		part := func(name string) int {
			i := form.SubexpIndex(name)
			if i < 0 {
				return 0
			}
			n, _ := strconv.Atoi(m[i])
			return max(n, months[fold(m[i])])
		}
		year := part("y")
		if len(m[form.SubexpIndex("y")]) == 2 {
			year = 1930 + (year+70)%100
		}
		candidates := []date{{year, part("m"), part("d")}}
		if either := part("either"); either > 0 {
			candidates = []date{{year, either, part("d")}, {year, part("d"), either}}
		}
		for _, d := range candidates {
			if d.month >= 1 && d.month <= 12 && d.day >= 1 && d.day <= 31 {
				readings = append(readings, d)
			}
		}
		if readings != nil {
			return len(m[0]), readings
		}
	}
	return 0, nil
}

// startsDate is a quick test of whether readDate is worth calling at s[i].
func startsDate(s string, i int) bool {
	return !isAlnum(at(s, i-1)) && (isDigit(s[i]) || isLetter(s[i]) && isMonth(wordAt(s, i)))
}

// datesWith reads dates only around the digits of a wanted year, which has two or four. It offers
// each way to read one until take accepts.
func datesWith(s string, wanted func(year string) bool, take func(start, end int, readings []date) bool) {
	for i := 0; i < len(s); i++ {
		if !isDigit(s[i]) {
			continue
		}
		end := skip(s, i, digits)
		run := s[i:end]
		long := (len(run) == 4 || len(run) == 8) && (run[:2] == "19" || run[:2] == "20")
		short := len(run) == 2 && isOneOf(at(s, i-1), "/.-") && isOneOf(at(s, i-3), "/.-"+digits) && !isOneOf(at(s, end), "-:T")
		for from := max(0, i-24); from <= i && (long || short) && wanted(ahead(run, 0, 4)); from++ {
			if !startsDate(s, from) {
				continue
			}
			if length, readings := readDate(s[from:]); from+length >= end && take(from, from+length, readings) {
				break
			}
		}
		i = end
	}
}

var (
	birthFillers = setOf("is was on in the date it its s of am le el il em es ist est yyyy mm dd")
	otherDate    = regexp.MustCompile(`\b(?:and|such|example|e\.g|format|flight|order|date|since|until|before|after)\b|[.?!] `)
)

// recentYear is the first year in which a date near the word "birth" may as well be a booking's.
const recentYear = 2020

// birthAfterCue takes the first date after a word such as "born".
func (sc *scanner) birthAfterCue(end int) {
	for i := end; i < min(len(sc.s), end+56); i++ {
		if sc.s[i] == '[' && placeholder.MatchString(ahead(sc.s, i, 20)) && strings.HasPrefix(sc.s[i+1:], BirthDate) {
			return
		}
		if !startsDate(sc.s, i) {
			continue
		}
		length, readings := readDate(sc.s[i:])
		if length == 0 {
			continue
		}
		gap := sc.lower[end:i]
		direct := !strings.ContainsAny(gap, ",?!{}") && !hasDigit(gap)
		for from, to := range words(gap) {
			direct = direct && birthFillers[gap[from:to]]
		}
		if year := readings[0].year; direct || year > 1900 && year < recentYear && !otherDate.MatchString(gap) && !strings.Contains(gap, `",`) {
			sc.add(BirthDate, i, i+length)
		}
		return
	}
}

var callsItBirth = regexp.MustCompile(`\d (?:is|as|was) (?:my|his|her|your|the) (?:correct |right )?(?:date of )?$`)

// birthBeforeCue takes the date in "5 March 1984 is my birthday".
func (sc *scanner) birthBeforeCue(start int) {
	link := callsItBirth.FindString(behind(sc.lower, start, 32))
	if link == "" {
		return
	}
	end := start - len(link) + 1
	for i := max(0, end-24); i < end; i++ {
		if length, _ := readDate(sc.s[i:]); i+length == end && startsDate(sc.s, i) {
			sc.add(BirthDate, i, end)
			return
		}
	}
}

// adultYear is the first year in which a date right after a name may as well be a record's.
const adultYear = 2010

// birthAfterName takes the date in "Ann Lee, 07.12.1983", and a later one if it is in brackets.
func (sc *scanner) birthAfterName(end int) {
	i := skip(sc.s, end, " ,(-")
	if i == end || i > end+3 || i == len(sc.s) || !startsDate(sc.s, i) {
		return
	}
	length, readings := readDate(sc.s[i:])
	if length > 0 && readings[0].year > 1900 && (readings[0].year < adultYear || readings[0].year < recentYear && sc.s[i-1] == '(') {
		sc.add(BirthDate, i, i+length)
	}
}

// birthValue takes s[start:end], which a key calls a date of birth.
func (sc *scanner) birthValue(start, end int, exact bool) {
	start += len(pythonDate.FindString(sc.s[start:end]))
	value := sc.s[start:end]
	if length, _ := readDate(value); length > 0 {
		sc.add(BirthDate, start, start+length)
	} else if exact && len(value) <= 32 && (hasDigit(value) || isMonth(value)) && !placeholder.MatchString(value) {
		sc.add(BirthDate, start, end)
	}
}
