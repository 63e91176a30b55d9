package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return (c|0x20)-'a' <= 'z'-'a' }
func isAlnum(c byte) bool  { return isDigit(c) || isLetter(c) }

// at returns s[i], or zero outside s.
func at(s string, i int) byte {
	if i < 0 || i >= len(s) {
		return 0
	}
	return s[i]
}

func alphanumerics(s string) string {
	kept := make([]byte, 0, len(s))
	for _, c := range []byte(s) {
		if isAlnum(c) {
			kept = append(kept, c)
		}
	}
	return string(kept)
}

// inAddress leaves out the scripts that are written without spaces, where a sentence runs on into an address.
func inAddress(r rune) bool {
	if r < utf8.RuneSelf {
		return isAlnum(byte(r)) || r == '.' || r == '-' || r == '_'
	}
	return unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek)
}

var (
	domain = regexp.MustCompile(`^(?:[\pL\d_-]+\.)+\pL{2,}`)
	images = []string{".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"} // as in logo@2x.png
)

// findEmails also finds the password in a URL, which is the other thing that comes before an @.
func findEmails(found []Match, s string) []Match {
	for from := 0; ; {
		i := strings.IndexByte(s[from:], '@')
		if i < 0 {
			return found
		}
		before, sign := s[from:from+i], from+i
		from = sign + 1

		word := before[strings.LastIndexAny(before, " \t\r\n\"/")+1:]
		if _, password, _ := strings.Cut(word, ":"); password != "" && strings.HasSuffix(before, "://"+word) {
			if !placeholder.MatchString(password) {
				found = append(found, Match{Start: sign - len(password), End: sign, Kind: Secret})
			}
			continue
		}
		local := before[len(strings.TrimRightFunc(before, func(r rune) bool { return inAddress(r) || r == '+' || r == '\'' })):]
		local = strings.TrimLeft(local, ".'-")
		after := s[from:]
		host := domain.FindString(after[:len(after)-len(strings.TrimLeftFunc(after, inAddress))])
		if local != "" && host != "" && !slices.Contains(images, host[strings.LastIndexByte(host, '.'):]) {
			found = append(found, Match{Start: sign - len(local), End: from + len(host), Kind: Email})
		}
	}
}

var (
	// vendorKey has the prefixes that providers give their keys, and JSON Web Tokens.
	vendorKey = regexp.MustCompile(`^(?:(?:sk|rk|xai|pplx|glpat|xox[abeprs]|xapp|pypi)-[\w-]{16,}` +
		`|(?:sk|rk|gsk|hf|r8|npm|whsec|lsv2|gh[opsur]|github_pat)_[\w-]{16,}` +
		`|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}|ya29\.[\w.-]{20,}` +
		`|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`)
	vendorStarts = []string{"sk", "rk", "xa", "pp", "gl", "xo", "py", "gs", "hf", "r8", "np", "wh", "ls", "gh", "gi", "AK", "AS", "AI", "ey"}

	secretNames = []string{"password", "passwd", "passphrase", "secret", "api_key", "api-key", "apikey", "access_key", "secret_key",
		"private_key", "secretkey", "accesskey", "token"}
	assigned        = regexp.MustCompile(`^["'*]{0,2}(?: ?[:=]\*{0,2}| is:?) ?(?:"([^"\n]{4,256})"|'([^'"\n]{4,256})'|` + "`?([^\\s\"'`,;&(){}\\[\\]<>\\\\]{6,}))")
	chinesePassword = regexp.MustCompile(`密码"?[是为]?[:= ]{0,2}"?([\w!#$%@^*+.-]{6,})`)
	decimal         = regexp.MustCompile(`^\d+\.\d+(?:[eE]-?\d+)?$`)
	credential      = regexp.MustCompile(`^ ([\w.~+/-]{16,}=*)`)
	privateKey      = regexp.MustCompile(`^-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[A-Za-z0-9+/=\s]*(?:-----END [A-Z ]+-----)?`)

	inWord = func() (is [256]bool) {
		for c := range is {
			is[c] = isAlnum(byte(c)) || c == '_' || c == '-'
		}
		return is
	}()
)

// findSecrets goes word by word, and runs a regular expression only where a word can start a secret.
func findSecrets(found []Match, s string) []Match {
	if strings.Contains(s, "密码") {
		for _, at := range chinesePassword.FindAllStringSubmatchIndex(s, -1) {
			found = append(found, Match{Start: at[2], End: at[3], Kind: Secret})
		}
	}
	for end := 0; end < len(s); end++ {
		start := end
		for end < len(s) && inWord[s[end]] {
			end++
		}
		word := s[start:end]
		if len(word) < 5 && word != "SG" && word != "ya29" {
			continue
		}
		from, to := end, end
		switch {
		case word == "-----BEGIN":
			from, to = start, start+len(privateKey.FindString(s[start:]))
		case word == "Bearer" || word == "bearer" || word == "Basic":
			if m := credential.FindStringSubmatch(s[end:]); m != nil && looksRandom(m[1]) {
				from, to = end+1, end+len(m[0])
			}
		case len(word) < 5 || len(word) >= 11 && slices.Contains(vendorStarts, word[:2]) && looksRandom(word):
			from, to = start, start+len(vendorKey.FindString(s[start:]))
		case namesSecret(word):
			// A model's tokens are short, and no secret. Nor is the time or the price of one.
			if from, to = assignedValue(s, end); word[len(word)-1]|0x20 == 'n' && (to-from < 12 || decimal.MatchString(s[from:to])) {
				continue
			}
		}
		if to > from {
			found = append(found, Match{Start: from, End: to, Kind: Secret})
			end = to - 1
		}
	}
	return found
}

// looksRandom tells a key from words such as sk-learn-compatible-estimator.
func looksRandom(s string) bool {
	return strings.ContainsFunc(s[1:], func(r rune) bool { return unicode.IsDigit(r) || unicode.IsUpper(r) }) ||
		slices.ContainsFunc(strings.FieldsFunc(s, unicode.IsPunct), func(part string) bool { return len(part) >= 20 })
}

func namesSecret(word string) bool {
	last := word[len(word)-1] | 0x20
	for _, name := range secretNames {
		if name[len(name)-1] == last && len(word) >= len(name) && strings.EqualFold(word[len(word)-len(name):], name) {
			return true
		}
	}
	return false
}

// assignedValue finds the value after a secret's name. Unless it is quoted it must be more than a plain word.
func assignedValue(s string, from int) (start, end int) {
	m := assigned.FindStringSubmatchIndex(s[from:])
	for group := 1; m != nil && group <= 3; group++ {
		if m[2*group] < 0 {
			continue
		}
		value := s[from+m[2*group] : from+m[2*group+1]]
		if group == 3 {
			if value = strings.TrimRight(value, "."); !strings.ContainsAny(value, "0123456789!#$%@^+") && len(value) < 20 {
				break
			}
		}
		if placeholder.FindString(value) != value {
			return from + m[2*group], from + m[2*group] + len(value)
		}
	}
	return 0, 0
}
