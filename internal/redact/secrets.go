package redact

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// vendorKey has the prefixes that providers give their keys, and JSON Web Tokens.
	vendorKey = regexp.MustCompile(`^(?:(?:sk|rk|xai|pplx|glpat|xox[abeprs]|xapp|pypi)-[\w-]{16,}` +
		`|(?:sk|rk|gsk|hf|r8|npm|whsec|lsv2|gh[opsur]|github_pat)_[\w-]{16,}` +
		`|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}|ya29\.[\w.-]{20,}` +
		`|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`)
	vendorStarts = []string{"sk", "rk", "xa", "pp", "gl", "xo", "py", "gs", "hf", "r8", "np", "wh", "ls", "gh", "gi", "AK", "AS", "AI", "ey"}
	privateKey   = regexp.MustCompile(`^-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[A-Za-z0-9+/=\s]*(?:-----END [A-Z ]+-----)?`)
	credential   = regexp.MustCompile(`^ ([\w.~+/-]{16,}=*)`)

	// secretForms are tried on what follows their word. The secret is the first group.
	secretForms = map[string]*regexp.Regexp{
		"hooks":      regexp.MustCompile(`^\.slack\.com/(?:services|workflows|triggers)/([\w/]{16,})`),
		"discord":    regexp.MustCompile(`^\.com/api/webhooks/\d+/([\w-]{16,})`),
		"telegram":   regexp.MustCompile(`^\.org/bot(\d+:[\w-]{16,})`),
		"identified": regexp.MustCompile(`^(?i: with \w+)? (?i:by) ['"]([^'"\n]+)`),
		"curl":       regexp.MustCompile(`^[^\n]*? (?:(?:-u ?|--user[ =])['"]?[^\s:'"]*:|-b ['"]?[\w.-]+=)([^\s'"]+)`),
		"sqlplus":    regexp.MustCompile(`^ (?:-\w+ )?\w+/([^\s@]+)`),
		"set":        regexp.MustCompile(`^ (?i:password for) \S+ ?= ?(?:\w+\()?'([^'\n]+)`),
		"mysql":      mysqlPassword,
		"mysqldump":  mysqlPassword,
		"sshpass":    regexp.MustCompile(`^ -p ?['"]?([^\s'"]+)`),
		"redis-cli":  regexp.MustCompile(`^[^\n]*? -a ['"]?([^\s'"]+)`),
		"login":      regexp.MustCompile(`^ -[^\n]*? -p ['"]?([^\s'"]+)`),
	}
	mysqlPassword = regexp.MustCompile(`^[^\n]*? -p['"]?([^\s'"]+)`)

	// statedSecret follows a secret's name in a sentence or in SQL.
	statedSecret     = regexp.MustCompile(`^(?:(?: for \S+(?: \S+)?)? (?:is|was|to|ist|lautet|es|est|é)(?: now)?:? | )`)
	unspacedPassword = regexp.MustCompile(`(?:密码|密碼|パスワード|비밀번호)"?[是为は는]?[:= ]{0,2}"?([\w!#$%@^*+.-]{6,})`)
	mysqlDSN         = regexp.MustCompile(`\w:([^\s:@]+)@(?:tcp|unix)\(`)
	decimal          = regexp.MustCompile(`^\d+\.\d+(?:[eE]-?\d+)?$`)
	template         = regexp.MustCompile(`^(?:<.*>|\{.*\}|\$\{.*|\$\(.*|\$[A-Z_]+|%\(?\w+\)?[s%]|(?:[a-z]+[_-])*[*xX•.]+|.*(?:\.\.\.|…)|(?i:your[_ -].*|.*[_-]here|(?:replace|change)[_-]?me)|(?:os|process|self|settings|config|env)\.[A-Za-z_.]+)$`)
	cookie           = regexp.MustCompile(`([\w.-]+)=([^\s;,"']+)`)
	cookieSettings   = setOf("path domain expires max-age samesite")

	inToken = func() (is [256]bool) {
		for c := range is {
			is[c] = isAlnum(byte(c)) || c == '_' || c == '-' || c >= 0x80 && c < 0xE0
		}
		return is
	}()
)

// secrets goes word by word, and runs a regular expression only where a word can start a secret.
// Secrets under a key are found with the other fields.
func (sc *scanner) secrets() {
	s := sc.s
	sc.secretsBySign(unspacedPassword, "密", "パスワード", "비밀번호")
	sc.secretsBySign(mysqlDSN, "@tcp(", "@unix(")
	for end := 0; end < len(s); end++ {
		start := end
		for end < len(s) && inToken[s[end]] {
			end++
		}
		for start < end && s[start] >= 0x80 && s[start] < 0xC0 { // the rest of a character of another script
			start++
		}
		word, lower := s[start:end], sc.lower[start:end]
		switch {
		case len(word) < 3 && word != "SG":
		case word == "-----BEGIN":
			end = max(end, start+len(privateKey.FindString(s[start:])))
			if end > start+len(word) {
				sc.add(Secret, start, end)
			}
		case lower == "bearer" || word == "Basic":
			if m := credential.FindStringSubmatch(s[end:]); m != nil && looksRandom(m[1]) && !isTemplate(m[1]) {
				sc.add(Secret, end+1, end+len(m[0]))
			}
		case word == "SG" || word == "ya29" || len(word) >= 11 && slices.Contains(vendorStarts, word[:2]) && looksRandom(word):
			key := vendorKey.FindString(s[start:])
			if !isTemplate(key) {
				sc.add(Secret, start, start+len(key))
			}
			end = max(end, start+len(key))
		case secretForms[lower] != nil:
			if m := secretForms[lower].FindStringSubmatchIndex(ahead(s, end, 300)); m != nil && !isTemplate(s[end+m[2]:end+m[3]]) {
				sc.add(Secret, end+m[2], end+m[3])
			}
		case at(s, end) == ' ':
			sc.secretInSentence(start, end)
		}
	}
}

// secretsBySign takes the first group of each match, if the text has one of the signs.
func (sc *scanner) secretsBySign(form *regexp.Regexp, signs ...string) {
	if !slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(sc.s, sign) }) {
		return
	}
	for _, m := range form.FindAllStringSubmatchIndex(sc.s, -1) {
		if !isTemplate(sc.s[m[2]:m[3]]) {
			sc.add(Secret, m[2], m[3])
		}
	}
}

// secretInSentence reads "my password is sunshine", "CVV 737" and SQL's "PASSWORD 'x'".
func (sc *scanner) secretInSentence(start, end int) {
	word := sc.lower[start:end]
	if word == "code" || word == "passe" || word == "key" { // the last word of a longer name
		word = strings.ReplaceAll(behind(sc.lower, end, len(previousWord(sc.s, start))+1+len(word)), " ", "")
		word = strings.Replace(word, "depasse", "motdepasse", 1)
	}
	r := roles[word]
	if r == noRole && (!isASCII(word) || strings.ContainsAny(word, "_-")) {
		r = roleOf(word)
	}
	if r != holdsPassword && r != holdsToken && r != holdsCode {
		return
	}
	link := statedSecret.FindString(ahead(sc.s, end, 64))
	f := valueAt(sc.s, word, end+len(link), false)
	value := sc.s[f.start:f.end]
	if first, _, _ := strings.Cut(value, " "); r == holdsCode || link == " " && f.exact && word == "password" || link != " " && (f.exact || link != " to ") ||
		hasDigit(first) && hasLetter(first) && strings.HasPrefix(word, "pass") {
		sc.value(r, f)
	}
}

// looksRandom tells a key from words such as sk-learn-compatible-estimator.
func looksRandom(s string) bool {
	return strings.ContainsFunc(s[1:], func(r rune) bool { return unicode.IsDigit(r) || unicode.IsUpper(r) }) ||
		slices.ContainsFunc(strings.FieldsFunc(s, unicode.IsPunct), func(part string) bool { return len(part) >= 20 })
}

// isTemplate reports whether a value only shows where a secret goes, as <YOUR_KEY> and $TOKEN do.
func isTemplate(value string) bool {
	return isBlank(value) || startsPlaceholder(value) || template.MatchString(value)
}

// hasRandomRun reports whether a value has 16 letters and digits in a row, with some of each.
func hasRandomRun(value string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return r >= 0x80 || !isAlnum(byte(r)) }), func(run string) bool {
		return len(run) >= 16 && hasDigit(run) && hasLetter(run)
	})
}

// secretField takes a value whose key names a secret.
func (sc *scanner) secretField(r role, f field) {
	value := sc.s[f.start:f.end]
	switch r {
	case holdsCookies:
		for _, m := range cookie.FindAllStringSubmatchIndex(value[:until(value, 0, "\"'", len(value))], -1) {
			if !cookieSettings[strings.ToLower(value[m[2]:m[3]])] && !isTemplate(value[m[4]:m[5]]) {
				sc.add(Secret, f.start+m[4], f.start+m[5])
			}
		}
		return
	case holdsAuthorization:
		if scheme := wordAt(value, 0); at(value, len(scheme)) == ' ' && authSchemes[strings.ToLower(scheme)] {
			f.start += len(scheme) + 1
			value = sc.s[f.start:f.end]
			r = holdsPassword
		}
	case holdsCode:
		if n := skip(value, 0, digits); n >= 3 && n <= 8 && !isAlnum(at(value, n)) && (!isOneOf(at(value, n), ".,-") || !isDigit(at(value, n+1))) {
			sc.add(Secret, f.start, f.start+n)
		}
		return
	}
	rest := ""
	if !f.exact {
		n := until(value, 0, " \t\"'`,;&(){}[]<>\\", len(value))
		value, rest = strings.TrimRight(value[:n], "."), value[n:]
	}
	if len(value) < 4 || isTemplate(value) || strings.HasPrefix(rest, "(") || strings.HasPrefix(rest, "[") || strings.Contains(value, "\n") {
		return
	}
	unusual := len(value) >= 20 || len(value) >= 6 && strings.ContainsAny(value, digits+"!#$%@^+")
	var secret bool
	switch r {
	case holdsPassword:
		// A plain word counts where no sentence goes on after it, and a path is the shell's PWD.
		alone := f.assigned || !strings.HasPrefix(rest, " ") || nextWord(rest, 0) == "and" || strings.HasSuffix(sc.s[:f.start+len(value)+min(1, len(rest))], ".")
		plain := alone && len(value) >= 5 && !isVocabulary(value) && !traitsOf(value).has(everyday) && roleIn("", value) == noRole
		secret = (f.exact || unusual || plain) && (value[0] != '/' || !strings.EqualFold(f.key, "pwd"))
	case holdsToken:
		secret = len(value) >= 12 && (f.exact || unusual) && !decimal.MatchString(value)
	case holdsKey, holdsAuthorization:
		named := isAllCaps(f.key) && strings.Contains(f.key, "_") || isOneOf(at(sc.s, f.start-len(f.key)-2), "?&") || strings.HasSuffix(strings.ToLower(f.key), "pass")
		secret = !strings.ContainsAny(value, " ") && (hasRandomRun(value) && !strings.Contains(value, ".") || named && len(value) >= 8 && hasDigit(value) && hasLetter(value))
	}
	if secret {
		sc.add(Secret, f.start, f.start+len(value))
	}
}

var authSchemes = setOf("bearer basic token apikey key bot digest oauth negotiate ssws")
