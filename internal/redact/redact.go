// Package redact replaces personal data and secrets with placeholders such as [EMAIL_3fa9c2].
//
// A placeholder is a keyed hash of the trace id and the value. A value keeps its placeholder
// throughout a trace, so a judge can still compare, and without the key a guess cannot be tested.
package redact

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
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
)

// Match is a value's place in a text, in bytes.
type Match struct {
	Start, End int
	Kind       string
	value      string // without escapes
}

// Redactor is safe for concurrent use.
type Redactor struct {
	off      bool
	wide     bool // placeholders have 16 digits, not 6
	key      []byte
	patterns []pattern
}

type pattern struct {
	kind  string
	re    *regexp.Regexp
	group int // the part of a match that is replaced
}

var (
	patternName       = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,39}$`)
	placeholder       = regexp.MustCompile(`\[([A-Z][A-Z0-9_]{0,39})_[0-9a-f]{6}(?:[0-9a-f]{10})?\]`)
	endsInPlaceholder = regexp.MustCompile(placeholder.String() + "$")
	processKey        = sync.OnceValue(rand.Text)
)

// New returns config.FieldErrors for patterns that cannot be used.
func New(p config.Privacy) (*Redactor, error) {
	r := &Redactor{off: p.Redact != nil && !*p.Redact, key: []byte(cmp.Or(p.Key, processKey()))}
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
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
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
	settings := fmt.Sprint(r.off)
	for _, p := range r.patterns {
		settings += fmt.Sprintf(" %s=%q", p.kind, p.re)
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

// Text redacts s. JSON stays valid JSON, and text that is already redacted stays as it is.
func (r *Redactor) Text(traceID, s string) string {
	if r.off {
		return s
	}
	// A replacement can uncover a neighbour that it was joined to.
	for range 4 {
		found := r.Find(s)
		if len(found) == 0 {
			break
		}
		s = r.replace(traceID, s, found)
	}
	return s
}

// Attribute is Text for a value whose key can give it away, such as "db.password" or "user.phone".
func (r *Redactor) Attribute(traceID, key, value string) string {
	if r.off {
		return value
	}
	if isCredentialHeader(key) && placeholder.FindString(value) != value {
		return r.placeholder(traceID, Match{Kind: Secret, value: value})
	}
	open, only, end := "", value, ""
	if len(value) > 4 && strings.HasPrefix(value, `["`) && strings.HasSuffix(value, `"]`) { // a header is a list of one
		open, only, end = `["`, value[2:len(value)-2], `"]`
	}
	if len(only) < 256 && !looksLikeJSON(only) {
		label := key + `: "`
		for _, m := range scan(label + only + `"`) {
			if m.Start == len(label) && m.End == len(label)+len(only) && len(Placeholders(only)) == 0 {
				m.value = only
				return open + r.placeholder(traceID, m) + end
			}
		}
	}
	return r.Text(traceID, value)
}

// Identity returns a session or user id as it is stored under `store: redacted` or `none`. Its
// placeholders are the same in every trace, so that traces still group by it, and are long enough
// that no two people share one. key is the attribute that holds it, if that is known.
func (r *Redactor) Identity(key, id string) string {
	wide := r.Always()
	wide.wide = true
	return wide.Attribute("", key, id)
}

// isCredentialHeader reports whether key names an HTTP header or gRPC metadata that is secret whatever it holds.
func isCredentialHeader(key string) bool {
	key = strings.ToLower(key)
	return (strings.HasSuffix(key, "authorization") || strings.HasSuffix(key, "cookie")) &&
		(strings.Contains(key, "header") || strings.Contains(key, "request.metadata"))
}

// Find returns what Text would replace, in order and without overlaps. It ignores `redact: false`.
func (r *Redactor) Find(s string) []Match {
	plain := newView(s, true)
	found := slices.DeleteFunc(plain.locate(scan(plain.text)), func(m Match) bool { return isHash(s, m) })
	if len(r.patterns) > 0 {
		written := view{text: s}
		if looksLikeJSON(s) {
			written = newView(s, false)
		}
		found = append(found, written.locate(r.matchPatterns(written.text))...)
	}
	if len(found) < 2 {
		return found
	}
	slices.SortStableFunc(found, func(a, b Match) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	merged := found[:1]
	for _, m := range found[1:] {
		if last := &merged[len(merged)-1]; m.Start < last.End {
			last.End = max(last.End, m.End)
		} else {
			merged = append(merged, m)
		}
	}
	return merged
}

// isHash reports whether m is only the digits of a long placeholder, which by chance can be a card's or an IBAN's.
func isHash(s string, m Match) bool {
	return at(s, m.Start-1) == '_' && at(s, m.End) == ']' && endsInPlaceholder.MatchString(s[max(0, m.Start-48):m.End+1])
}

func scan(s string) []Match {
	return findNumbers(findSecrets(findEmails(nil, s), s), s)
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

// Placeholders returns the placeholders in redacted text.
func Placeholders(s string) []Match {
	var found []Match
	for _, at := range placeholder.FindAllStringSubmatchIndex(s, -1) {
		found = append(found, Match{Start: at[0], End: at[1], Kind: s[at[2]:at[3]]})
	}
	return found
}

func (r *Redactor) replace(traceID, s string, found []Match) string {
	var out strings.Builder
	out.Grow(len(s))
	done := 0
	for _, c := range cuts(s, found) {
		out.WriteString(s[done:c.Start])
		out.WriteString(c.quote + r.placeholder(traceID, c.Match) + c.quote)
		done = c.End
	}
	out.WriteString(s[done:])
	return out.String()
}

func (r *Redactor) placeholder(traceID string, m Match) string {
	mac := hmac.New(sha256.New, r.key)
	value, size := canonical(m), 3
	if r.wide { // ids that differ must not meet, as two countries' phone numbers could
		value, size = m.value, 8
	}
	mac.Write([]byte(traceID + "\x00" + value))
	return fmt.Sprintf("[%s_%x]", m.Kind, mac.Sum(nil)[:size])
}

// canonical makes the spellings of one value equal.
func canonical(m Match) string {
	switch m.Kind {
	case Email:
		return strings.ToLower(m.value)
	case Phone: // with or without its country code or trunk prefix
		digits := alphanumerics(m.value)
		return digits[max(0, len(digits)-9):]
	case Card, IBAN, NationalID:
		return strings.ToUpper(alphanumerics(m.value))
	}
	return m.value
}
