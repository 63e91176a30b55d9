// Package redact replaces personal data and secrets with placeholders such as [EMAIL_3fa9c2].
//
// A scanner finds what a text gives away by itself: by a value's form, by its key, or by the words
// before it. A Mask scans all the texts of a trace, and then replaces what it found in any of them
// wherever it appears.
//
// A placeholder is a keyed hash of the trace id and the value. A value keeps its placeholder
// throughout a trace, so a judge can still compare, and without the key a guess cannot be tested.
package redact

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tracegrade/tracegrade/internal/config"
)

// The kinds that are built in. A user's pattern has its name in upper case as its kind.
const (
	Email      = "EMAIL"
	Phone      = "PHONE"
	Card       = "CARD"
	IBAN       = "IBAN"
	NationalID = "NATIONAL_ID"
	Secret     = "SECRET"
	Name       = "NAME"
	Address    = "ADDRESS"
	BirthDate  = "BIRTH_DATE"
)

// PeopleKinds are the kinds that an agent may rightly say to its customer. Find and ByForm leave them alone.
var PeopleKinds = []string{Name, Address, BirthDate}

func isAboutPeople(kind string) bool { return slices.Contains(PeopleKinds, kind) }

// Match is a value's place in a text, in bytes.
type Match struct {
	Start, End int
	Kind       string
	value      string // without escapes
	guess      bool   // a name that no key or phrase states to be one
	weak       bool   // a guess that rests on its words being unknown
}

// Redactor is safe for concurrent use.
type Redactor struct {
	off      bool
	key      []byte
	patterns []pattern
	clean    *cleanTexts
	analyser *analyser // nil unless the config has one
}

type pattern struct {
	kind  string
	re    *regexp.Regexp
	group int // the part of a match that is replaced
}

var (
	patternName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,39}$`)
	processKey  = sync.OnceValue(rand.Text)
)

// New returns config.FieldErrors for patterns that cannot be used.
func New(p config.Privacy) (*Redactor, error) {
	r := &Redactor{off: p.Redact != nil && !*p.Redact, key: []byte(cmp.Or(p.Key, processKey())), clean: &cleanTexts{seed: maphash.MakeSeed()}}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(p.Patterns)) {
		re, err := regexp.Compile(p.Patterns[name])
		switch path := "patterns." + name; {
		case !patternName.MatchString(name):
			errs = append(errs, config.Fieldf(path, "a pattern's name is up to 40 letters, digits and _, and starts with a letter"))
		case err != nil:
			errs = append(errs, config.Fieldf(path, "%w", err))
		case re.MatchString(""):
			errs = append(errs, config.Fieldf(path, "the pattern matches empty text"))
		default:
			r.patterns = append(r.patterns, pattern{strings.ToUpper(name), re, max(0, re.SubexpIndex("value"))})
		}
	}
	if p.Analyser != nil {
		var err error
		r.analyser, err = newAnalyser(*p.Analyser)
		errs = append(errs, config.Within("analyser", err))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return r, nil
}

// Always returns a Redactor that works even under `redact: false`, for redaction before storage.
func (r *Redactor) Always() *Redactor {
	on := *r
	on.off = false
	return &on
}

// Fingerprint changes with the settings that decide what is redacted.
func (r *Redactor) Fingerprint() string {
	settings := fmt.Sprint("people ", r.off) // verdicts that were cached before names were redacted may quote them
	for _, p := range r.patterns {
		settings += fmt.Sprintf(" %s=%q", p.kind, p.re)
	}
	if a := r.analyser; a != nil {
		settings += fmt.Sprint(a.URL, a.Language, a.Entities, *a.MinScore)
	}
	return settings
}

// Kinds lists the kinds that Find can return.
func (r *Redactor) Kinds() []string {
	kinds := []string{Email, Phone, Card, IBAN, NationalID, Secret}
	for _, p := range r.patterns {
		kinds = append(kinds, p.kind)
	}
	return kinds
}

// Text redacts a text whose trace is not at hand. With the trace, use Learn.
func (r *Redactor) Text(traceID, s string) string { return r.Attribute(traceID, "", s) }

// Attribute is Text for a value whose key can give it away, such as "db.password" or "user.phone".
func (r *Redactor) Attribute(traceID, key, value string) string {
	return r.NewMask(traceID).Attribute(key, value)
}

// ByForm replaces only what Find returns. Its result depends on nothing but s, and names stay.
func (r *Redactor) ByForm(traceID, s string) string {
	if r.off {
		return s
	}
	return untilStable(s, func(m Match) string { return r.placeholder(traceID, m) }, r.Find)
}

// Find returns what s gives away by itself, apart from PeopleKinds, in order and without overlaps.
// It ignores `redact: false`.
func (r *Redactor) Find(s string) []Match { return r.scan("", s, false).with(nil) }

// Identity returns a session or user id as it is stored under `store: redacted` or `none`. Its
// placeholders are the same in every trace, so that traces still group by it, and are long enough
// that no two people share one. key is the attribute that holds it, if that is known.
func (r *Redactor) Identity(key, id string) string {
	redacted := untilStable(id, r.widePlaceholder, func(s string) []Match { return r.scan(key, s, false).with(nil) })
	if len(Placeholders(redacted)) == 0 && mayHoldName(id) {
		return r.widePlaceholder(Match{Kind: Name, value: id})
	}
	return redacted
}

// idWords are what ids are made of besides names.
var idWords = setOf("sess conv conversation thread usr cust acct anon prod demo bench load trace req msg org tenant workspace project channel room")

// mayHoldName reports whether an id has a listed name in it, or two words in a row that could be
// names. It goes by the id alone, since the answer must be the same in every trace.
func mayHoldName(id string) bool {
	inARow := 0
	for _, part := range strings.FieldsFunc(id, func(r rune) bool { return strings.ContainsRune("_.-:/ ", r) }) {
		word := fold(strings.TrimRight(part, digits))
		isHex := strings.Trim(word, "abcdef") == ""
		if inARow++; isHex || word != wordAt(word, 0) || isVocabulary(word) || idWords[word] || len(word) < 4 && !lexicon[word].has(givenName|familyName) {
			inARow = 0
		}
		if inARow == 2 || inARow == 1 && lexicon[word].isName(givenName|familyName) {
			return true
		}
	}
	return false
}

// isCredentialHeader reports whether key names an HTTP header or gRPC metadata that is secret whatever it holds.
func isCredentialHeader(key string) bool {
	key = strings.ToLower(key)
	return (strings.HasSuffix(key, "authorization") || strings.HasSuffix(key, "cookie")) &&
		(strings.Contains(key, "header") || strings.Contains(key, "request.metadata"))
}

// scan finds what one text gives away by itself. The config's patterns come first, so they name what both find.
func (r *Redactor) scan(key, s string, people bool) *scanned {
	t := &scanned{view: newView(s, true)}
	t.placeholders = Placeholders(t.view.text)
	slot, hash := r.clean.slot(scanID{key, s, people})
	if slot.Load() == hash {
		return t
	}
	if len(r.patterns) > 0 {
		written := view{text: s}
		if looksLikeJSON(s) {
			written = newView(s, false)
		}
		t.found = written.locate(r.matchPatterns(written.text))
	}
	found, things := scan(key, withFixedDigits(t.view.text, t.placeholders), people)
	t.things = things
	if isCredentialHeader(key) {
		found = append(found, Match{End: len(t.view.text), Kind: Secret})
	}
	found = slices.DeleteFunc(found, func(m Match) bool { return isInside(m, t.placeholders) })
	if t.found = append(t.found, t.view.locate(found)...); len(t.found)+len(things) == 0 {
		slot.Store(hash)
	}
	return t
}

func (r *Redactor) matchPatterns(s string) []Match {
	s = placeholder.ReplaceAllStringFunc(s, func(p string) string { return strings.Repeat("\x00", len(p)) })
	var found []Match
	for _, p := range r.patterns {
		for _, at := range p.re.FindAllStringSubmatchIndex(s, -1) {
			if start, end := at[2*p.group], at[2*p.group+1]; start >= 0 && strings.Trim(s[start:end], "\x00") != "" {
				found = append(found, Match{Start: start, End: end, Kind: p.kind})
			}
		}
	}
	return found
}
