package redact

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// A field is a key and the place of its value. One reader serves JSON, Python's repr, YAML, XML,
// headers, flags, URLs and labels in prose, whole or cut off, since it goes by punctuation alone.
type field struct {
	key, parent string
	start, end  int
	// exact is set where quotes or tags say where the value ends. Otherwise it runs to the end of its line.
	exact bool
	// assigned is set after "=" or a flag, where the value is no sentence.
	assigned bool
}

// maxValue is the longest value that is read under a key, in bytes.
const maxValue = 4096

// fieldReader remembers what encloses the key that is being read.
type fieldReader struct {
	*scanner
	parent    string // the last key that had no value of its own
	parentEnd int    // where it stood
	open      []bracket
	named     field // the last field whose value may name the next one's, as in a name and value pair
	unnamed   field // the last value of such a pair that no name came before
	roles     map[[2]string]role
}

// A bracket is open, and has the parents that hold inside it and after it.
type bracket struct{ inside, after string }

func (sc *scanner) fields() {
	r := fieldReader{scanner: sc}
	s := sc.s
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '{', '[', '(':
			after := r.parent
			if class := wordBefore(s, i); s[i] == '(' && isCapitalised(class) { // as in Customer(name='Ann')
				r.parent, r.parentEnd = class, i
			}
			r.pair(i)
			if i-r.parentEnd <= 4 { // the bracket is the parent's value, so the parent ends with it
				after = ""
				if len(r.open) > 0 {
					after = r.open[len(r.open)-1].inside
				}
			}
			r.open = append(r.open, bracket{r.parent, after})
		case '}', ']', ')':
			if s[i] == '}' {
				r.unnamed = field{}
			}
			if last := len(r.open) - 1; last >= 0 {
				r.parent, r.open = r.open[last].after, r.open[:last]
			}
		case ':', '=':
			if key := r.keyAt(i); key != "" && at(s, i+1) != '/' && at(s, i+1) != '=' {
				r.read(key, skip(s, i+1, ">*"), s[i] == '=')
			}
		case '>':
			r.element(i)
		case '-':
			r.flag(i)
		}
	}
}

// flag reads "--password x", and PowerShell's "-Password x".
func (r *fieldReader) flag(i int) {
	s := r.s
	if at(s, i-1) != ' ' || !isUpper(at(s, i+1)) && (at(s, i+1) != '-' || !isLetter(at(s, i+2))) {
		return
	}
	if end := until(s, i, " =\n", 48); at(s, end) == ' ' && at(s, end+1) != '-' {
		r.read(strings.TrimLeft(s[i:end], "-"), end, true)
	}
}

// keyAt is keyBefore with what the reader knows. A tag is the parent of its attributes, and a row's
// number is a key in a column of personal data, as pandas writes one.
func (r *fieldReader) keyAt(i int) string {
	key := keyBefore(r.s, i)
	if key == "" && isQuote(at(r.s, i-1)) && isDigit(at(r.s, i-2)) && r.roleOf("0").isPersonal() {
		return "0"
	}
	if at(r.s, i-len(key)-1) == '<' {
		if tag, attribute, ok := strings.Cut(key, " "); ok {
			r.parent, r.parentEnd = tag, i
			return attribute
		}
	}
	return key
}

var pairStart = regexp.MustCompile(`^[(\[]b?['"]([\w -]{2,40})['"], ?`)

// pair reads ('key', 'value'), and ["key", "value"] inside a list, which is how headers and items are often printed.
func (r *fieldReader) pair(i int) {
	s := r.s
	if !isQuote(at(s, skip(s, i+1, "b"))) || s[i] != '(' && !isOneOf(at(s, skipBack(s, i, " \n")-1), "[,") {
		return
	}
	if m := pairStart.FindStringSubmatch(ahead(s, i, 48)); m != nil {
		f := valueAt(s, m[1], i+len(m[0]), false)
		if f.exact && isOneOf(at(s, f.end+1), ")]") && roleIn("", s[f.start:f.end]) == noRole && !isVocabulary(s[f.start:f.end]) {
			r.value(roleIn("", f.key), f)
		}
	}
}

// keyBefore returns the key that ends at a colon or an equals sign. It may be several words.
func keyBefore(s string, i int) string {
	end := skipBack(s, i, " ")
	end = max(skipBack(s, end, "\"'*`]"), end-3)
	start := end
	for start > max(0, end-48) && (isAlnum(s[start-1]) || s[start-1] >= utf8.RuneSelf || isOneOf(s[start-1], "_-. ")) {
		start--
	}
	key := s[start:end]
	if n := strings.LastIndex(key, ". "); n >= 0 {
		key = key[n+2:]
	}
	if key = strings.TrimLeft(key, " -"); at(s, start-1) == '[' && at(s, end) == ']' && isAllCaps(wordAt(key, 0)) || !hasLetter(key) {
		return "" // a placeholder, or a time of day
	}
	return key
}

// element reads the text of the XML element whose start tag ends at i.
func (r *fieldReader) element(i int) {
	reach := behind(r.s, i, 120)
	open := strings.LastIndexAny(reach, "<>")
	if open < 0 || reach[open] != '<' || !isLetter(at(reach, open+1)) && at(reach, open+1) < utf8.RuneSelf || strings.HasSuffix(reach, "/") {
		return
	}
	tag, _, _ := strings.Cut(reach[open+1:], " ")
	if r.named.end == i-1 { // as in <field name="dob">
		tag = r.s[r.named.start:r.named.end]
	}
	start := skip(r.s, i+1, " \t\r\n")
	end := until(r.s, start, "<", 300)
	if strings.HasPrefix(r.s[start:], "<![CDATA[") {
		start += len("<![CDATA[")
		end = until(r.s, start, "]", 300)
	} else if start == end || !strings.HasPrefix(r.s[end:], "</") {
		r.parent, r.parentEnd = tag, i
		return
	}
	r.take(field{key: tag, start: start, end: max(start, skipBack(r.s, end, " \t\r\n")), exact: true})
}

// read reads the value, or the list of values, that follows a key.
func (r *fieldReader) read(key string, i int, assigned bool) {
	s := r.s
	i = skip(s, i, " \t")
	if c := at(s, i); c == '{' || c == '[' && !startsPlaceholder(s[i:]) || isOneOf(c, "\r\n|") || c == '>' && isOneOf(at(s, i+1), "-\r\n") {
		r.list(key, i)
		r.parent, r.parentEnd = key, i
		return
	}
	r.take(valueAt(s, key, i, assigned))
}

// list reads the plain items of a list in brackets or on the lines below, or the one value on the next line.
func (r *fieldReader) list(key string, i int) {
	s := r.s
	if r.roleOf(key) == noRole || s[i] == '{' {
		return
	}
	inBrackets := s[i] == '['
	if isOneOf(s[i], "|>") && at(s, i+1) == '-' { // YAML's block without a last line break
		i++
	}
	for first := true; ; first = false {
		i = skip(s, i+1, " \t\r\n,")
		isItem := !inBrackets && strings.HasPrefix(s[min(i, len(s)):], "- ")
		if isItem {
			i += 2
		}
		if i >= len(s) || inBrackets && !isQuote(s[i]) && !isDigit(s[i]) || !inBrackets && !isItem && !first {
			return
		}
		f := valueAt(s, key, i, false)
		if inBrackets && !f.exact {
			f.end = until(s, i, ",]", 32)
		}
		if !f.exact && strings.ContainsAny(s[f.start:f.end], ":{") || f.exact && at(s, f.end+1) == ':' { // a key, so the parent holds an object
			return
		}
		r.take(f)
		if i = f.end; at(s, i) == ']' {
			return
		}
	}
}

func valueAt(s, key string, i int, assigned bool) field {
	if isOneOf(at(s, i), "ub") && at(s, i+1) == '\'' { // Python's prefixes
		i++
	}
	quote := at(s, i)
	if !isQuote(quote) {
		return field{key: key, start: i, end: until(s, i, "\r\n", 300), assigned: assigned}
	}
	end := i
	for {
		n := strings.IndexByte(s[end+1:min(len(s), i+1+maxValue)], quote)
		if n < 0 {
			return field{key: key, start: i + 1, end: until(s, i+1, "\r\n", 300)}
		}
		if end += 1 + n; quote != '\'' || !isLetter(at(s, end+1)) { // not the apostrophe of O'Neil
			return field{key: key, start: i + 1, end: end, exact: true, assigned: assigned}
		}
	}
}

func (r *fieldReader) roleOf(key string) role {
	both := [2]string{r.parent, key}
	found, ok := r.roles[both]
	if !ok {
		if r.roles == nil {
			r.roles = map[[2]string]role{}
		}
		found = roleIn(r.parent, key)
		r.roles[both] = found
	}
	return found
}

func (r *fieldReader) take(f field) {
	if len(r.open) == 0 && f.start-r.parentEnd > 300 { // without brackets, nothing says where a parent ends
		r.parent = ""
	}
	f.parent = r.parent
	role := r.roleOf(f.key)
	if role == holdsValue {
		if r.named.end > 0 && f.start-r.named.end < 80 {
			r.pairValue(r.named, f)
		} else {
			r.value(asValue(roleOf(r.parent)), f)
			r.unnamed = f
		}
		r.named = field{}
		return
	}
	if (role == holdsAnyName || role == holdsKey || role == holdsKeyName) && f.end > f.start && f.end-f.start < 64 {
		if r.named = f; r.unnamed.exact && len(r.open) > 0 && f.start-r.unnamed.end < 80 {
			r.pairValue(f, r.unnamed)
			r.named, r.unnamed = field{}, field{}
		}
	}
	r.value(role, f)
}

// pairValue takes the value of a name and value pair.
func (r *fieldReader) pairValue(name, value field) {
	r.value(asValue(r.roleOf(r.s[name.start:name.end])), value)
}

// asValue is the role of a "value" that belongs to a key. Nothing beside it says whose "name" it is.
func asValue(r role) role {
	if r == holdsAnyName {
		return holdsPerson
	}
	return r
}

// attribute reads a whole text as the value of an attribute's key.
func (sc *scanner) attribute(key string) {
	r := fieldReader{scanner: sc}
	switch {
	case strings.HasPrefix(sc.s, `["`):
		r.list(key, 0)
	case !looksLikeJSON(sc.s):
		sc.value(roleIn("", key), field{key: key, end: len(sc.s), exact: true})
	}
}
