package redact

import (
	"cmp"
	"html"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// view is a text with its escapes resolved, which remembers where each byte came from.
type view struct {
	text   string
	shifts []shift
}

// shift says that view offsets from `from` on lie `by` bytes further on in the original.
type shift struct{ from, by int }

// newView resolves JSON escapes at any depth of quoting. With fold, it also reads %40, %2B, XML's entities,
// full-width characters, and typographic spaces, hyphens and apostrophes as their ASCII forms.
func newView(s string, fold bool) view {
	var v view
	var out []byte
	done := 0
	for i := 0; i < len(s); i++ {
		if !mayBeEscape[s[i]] {
			continue
		}
		r, size := unescape(s[i:], fold)
		if r < 0 {
			i += size - 1
			continue
		}
		if out == nil {
			out = make([]byte, 0, len(s))
		}
		out = utf8.AppendRune(append(out, s[done:i]...), r)
		done = i + size
		v.shifts = append(v.shifts, shift{len(out), done - len(out)})
		i = done - 1
	}
	if v.text = s; out != nil {
		v.text = string(append(out, s[done:]...))
	}
	return v
}

var mayBeEscape = [256]bool{'\\': true, '%': true, '&': true, 0xC2: true, 0xE2: true, 0xEF: true}

// unescape reads one character. It returns -1 where the next size bytes stand for themselves.
func unescape(s string, fold bool) (r rune, size int) {
	switch {
	case s[0] == '\\':
		n := len(s) - len(strings.TrimLeft(s, `\`))
		if n == len(s) {
			return -1, n
		}
		if i := strings.IndexByte(`nrtbf"/'`, s[n]); i >= 0 {
			return rune("\n\r\t\b\f\"/'"[i]), n + 1
		}
		if s[n] == 'u' && len(s) >= n+5 {
			if code, err := strconv.ParseUint(s[n+1:n+5], 16, 16); err == nil {
				if r = rune(code); fold {
					r = ascii(r)
				}
				return r, n + 5
			}
		}
		return '\\', n
	case !fold:
		return -1, 1
	case s[0] == '&':
		return unescapeEntity(s)
	case strings.HasPrefix(s, "%40"):
		return '@', 3
	case strings.HasPrefix(s, "%2B"):
		return '+', 3
	}
	if r, size = utf8.DecodeRuneInString(s); ascii(r) != r {
		return ascii(r), size
	}
	return -1, size
}

// xmlEntity matches one that was escaped any number of times, as in &amp;lt;.
var xmlEntity = regexp.MustCompile(`^&(?:amp;)*(#?\w{2,8};)`)

func unescapeEntity(s string) (r rune, size int) {
	m := xmlEntity.FindStringSubmatch(ahead(s, 0, 32))
	if m == nil {
		return -1, 1
	}
	if text := []rune(html.UnescapeString("&" + m[1])); len(text) == 1 {
		return ascii(text[0]), len(m[0])
	}
	return -1, 1
}

func ascii(r rune) rune {
	switch {
	case r >= '！' && r <= '～':
		return r - '！' + '!'
	case r == '\u00a0' || r == '\u2009' || r == '\u202f':
		return ' '
	case r >= '\u2010' && r <= '\u2013':
		return '-'
	case r == '’':
		return '\''
	}
	return r
}

// locate gives matches in the view their values, and their places in the original.
func (v view) locate(found []Match) []Match {
	original := func(at int) int {
		if i := sort.Search(len(v.shifts), func(i int) bool { return v.shifts[i].from > at }); i > 0 {
			return at + v.shifts[i-1].by
		}
		return at
	}
	for i, m := range found {
		found[i].Start, found[i].End, found[i].value = original(m.Start), original(m.End), cmp.Or(m.value, v.text[m.Start:m.End])
	}
	return found
}

func looksLikeJSON(s string) bool {
	s = strings.TrimLeft(s, " \t\r\n")
	return s != "" && (s[0] == '{' || s[0] == '[' || s[0] == '"')
}

// cut is a match as it is replaced. A JSON number becomes a string, so its placeholder needs quotes.
type cut struct {
	Match
	quote string
}

// cuts keeps matches in a JSON document inside its strings and numbers.
func cuts(s string, found []Match) []cut {
	out := make([]cut, 0, len(found))
	if whole := found[0].Start == 0 && found[0].End == len(s); whole || !looksLikeJSON(s) || !jsontext.Value(s).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		for _, m := range found {
			out = append(out, cut{Match: m})
		}
		return out
	}
	dec := jsontext.NewDecoder(strings.NewReader(s), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for len(found) > 0 {
		kind := dec.PeekKind()
		if kind != '"' && kind != '0' {
			if _, err := dec.ReadToken(); err != nil {
				break
			}
			continue
		}
		token, _ := dec.ReadValue() // the document is valid
		end := int(dec.InputOffset())
		start := end - len(token)
		if kind == '"' {
			start, end = start+1, end-1
		}
		for len(found) > 0 && found[0].End <= start {
			found = found[1:]
		}
		for _, m := range found {
			if m.Start >= end {
				break
			}
			if kind == '0' {
				m.Start, m.End = start, end
				out = append(out, cut{m, `"`})
				break
			}
			if m.Start, m.End = max(m.Start, start), min(m.End, end); m.Start < m.End {
				out = append(out, cut{Match: m})
			}
		}
	}
	return out
}
