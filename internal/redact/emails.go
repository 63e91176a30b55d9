package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// inEmail leaves out the scripts that are written without spaces, where a sentence runs on into an address.
func inEmail(r rune) bool {
	if r < utf8.RuneSelf {
		return isAlnum(byte(r)) || r == '.' || r == '-' || r == '_'
	}
	return unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek)
}

var (
	domain = regexp.MustCompile(`^(?:[\pL\d_-]+\.)+\pL{2,}`)
	images = []string{".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"} // as in logo@2x.png
)

// emails also finds the password in a URL, which is the other thing that comes before an @.
func (sc *scanner) emails() {
	s := sc.s
	for from := 0; ; {
		i := strings.IndexByte(s[from:], '@')
		if i < 0 {
			return
		}
		before, sign := s[from:from+i], from+i
		from = sign + 1

		word := before[strings.LastIndexAny(before, " \t\r\n\"/")+1:]
		if _, password, _ := strings.Cut(word, ":"); password != "" && strings.HasSuffix(before, "://"+word) {
			if !isTemplate(password) {
				sc.add(Secret, sign-len(password), sign)
			}
			continue
		}
		local := before[len(strings.TrimRightFunc(before, func(r rune) bool { return inEmail(r) || r == '+' || r == '\'' })):]
		if n := strings.LastIndexByte(local, '\''); n == 1 && isOneOf(local[0], "ub") { // Python's prefixes
			local = local[n:]
		}
		local = strings.TrimLeft(local, ".'-")
		after := s[from:]
		host := domain.FindString(after[:len(after)-len(strings.TrimLeftFunc(after, inEmail))])
		if local != "" && local != "git" && host != "" && !slices.Contains(images, host[strings.LastIndexByte(host, '.'):]) {
			sc.add(Email, sign-len(local), from+len(host))
			sc.namesInEmail(sign-len(local), sign)
		}
	}
}

// namesInEmail takes the two words of xolani.dube7@ for a name, so that they are known elsewhere.
func (sc *scanner) namesInEmail(start, sign int) {
	first := wordAt(sc.s, start)
	second := wordAt(sc.s, start+len(first)+1)
	end := start + len(first) + 1 + len(second)
	if isOneOf(at(sc.s, start+len(first)), "._") && len(first) > 1 && len(second) > 1 && skip(sc.s, end, digits) == sign && !isVocabulary(first) && !isVocabulary(second) {
		sc.addName([]Match{{Start: start, End: start + len(first)}, {Start: end - len(second), End: end}}, true)
	}
}
