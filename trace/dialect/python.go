package dialect

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// printedObject opens what Python prints for an object: Name(key=…), or Pydantic's key=… key=….
var printedObject = regexp.MustCompile(`^\[?(?:[A-Z]\w*(?:\[\w*\])?\()?[a-z_]\w*=`)

// FromPython returns as JSON a dict, or a list of them, that Python printed. Other text is returned as it is.
func FromPython(text string) string { return string(value(text).fromPython()) }

// fromPython returns as JSON a dict, an object or a list of them that Python printed. Python's SDK
// takes no dict as an attribute, so applications and libraries often send that. An object becomes
// its fields, without the name of its class. Anything else is returned as it is.
func (v value) fromPython() value {
	text := string(v)
	p := printed{rest: text}
	switch first := strings.TrimPrefix(text, "["); {
	case strings.HasPrefix(first, "{'"), strings.HasPrefix(text, "[('"), strings.HasPrefix(text, "['"):
		p.value(0)
	case strings.IndexByte(text[:min(len(text), 64)], '=') < 0 || strings.HasPrefix(first, "{") || !printedObject.MatchString(text):
		return v
	case fieldName(text) != "":
		p.rest += ")"
		p.members('{', ')', '}', 0)
	default:
		p.value(0)
	}
	if p.failed || strings.TrimSpace(p.rest) != "" || !jsontext.Value(p.json).IsValid() {
		return v
	}
	return value(p.json)
}

var (
	address = regexp.MustCompile(`^"?<[\w.]+ object\b[^\n]* at 0x[0-9a-f]+>"?$`)
	dump    = regexp.MustCompile(`^(?:[A-Z]\w*\([a-z_]+=|[a-z_]+=(?:'|[A-Z]\w*\().* [a-z_]+=|\{'\w+': \[?[A-Z]\w*\([a-z_]+=)`)
)

// isAddress reports whether v only names a Python object, such as a generator that nobody had read yet.
func isAddress(v value) bool {
	return len(v) < 256 && strings.Contains(string(v), " at 0x") && address.MatchString(string(v))
}

// IsPrintedObject reports whether text is what Python printed of an object, whole or cut short.
func IsPrintedObject(text string) bool {
	head := text[:min(len(text), 256)]
	return text == "None" || text == "<generator>" || strings.HasPrefix(text, "RunResult:\n") || isAddress(value(text)) ||
		(strings.Contains(head, "=") && dump.MatchString(head))
}

// printed turns Python's literals into JSON.
type printed struct {
	rest   string
	json   []byte
	failed bool
}

const maxPrintedDepth = 64

func (p *printed) value(depth int) {
	if p.rest = strings.TrimLeft(p.rest, " \n"); p.rest == "" || depth > maxPrintedDepth {
		p.failed = true
		return
	}
	first := p.rest[0]
	switch first {
	case '\'', '"':
		text, rest, ok := pythonString(p.rest)
		p.quote(text)
		p.rest, p.failed = rest, !ok
	case '{':
		p.rest = p.rest[1:]
		p.members('{', '}', '}', depth)
	case '[':
		p.rest = p.rest[1:]
		p.members('[', ']', ']', depth)
	case '<': // an enum, <Role.USER: 'user'>, or an object that has no better form
		inner, rest, ok := strings.Cut(p.rest[1:], ">")
		p.quote(strings.Trim(inner[strings.IndexByte(inner, ':')+1:], " '"))
		p.rest, p.failed = rest, !ok
	default:
		p.word(depth)
	}
}

var pythonWords = map[string]string{"None": "null", "True": "true", "False": "false"}

// word reads a constant, a number, a tuple, or a class with its arguments.
func (p *printed) word(depth int) {
	end := strings.IndexAny(p.rest, "(,:)]} '\"")
	if end < 0 {
		end = len(p.rest)
	}
	word := p.rest[:end]
	if strings.Contains(word, "[") && strings.HasPrefix(p.rest[end:], "](") { // a generic class, Block[T](…)
		end++
	}
	p.rest = p.rest[end:]
	arguments, called := strings.CutPrefix(p.rest, "(")
	switch {
	case called && fieldName(arguments) != "":
		p.rest = arguments
		p.members('{', ')', '}', depth)
	case called:
		p.rest = arguments
		p.members('[', ')', ']', depth)
	case word == "b":
		p.value(depth + 1)
	case pythonWords[word] != "":
		p.json = append(p.json, pythonWords[word]...)
	default:
		p.json, p.failed = append(p.json, word...), value(word).number() == nil
	}
}

// members reads up to Python's closing bracket, and writes the members between JSON's brackets.
func (p *printed) members(open, pythonClose, jsonClose byte, depth int) {
	p.json = append(p.json, open)
	for n := 0; !p.failed; n++ {
		if p.rest = strings.TrimLeft(p.rest, ", \n"); p.rest != "" && p.rest[0] == pythonClose {
			p.rest, p.json = p.rest[1:], append(p.json, jsonClose)
			return
		}
		if n > 0 {
			p.json = append(p.json, ',')
		}
		if name := fieldName(p.rest); name != "" {
			p.quote(name)
			p.rest, p.json = p.rest[len(name)+1:], append(p.json, ':')
		} else if pythonClose == '}' {
			if p.value(depth + 1); p.failed {
				return
			}
			p.rest, p.json = strings.TrimPrefix(p.rest, ":"), append(p.json, ':')
		}
		p.value(depth + 1)
	}
}

func (p *printed) quote(text string) {
	p.json, _ = jsontext.AppendQuote(p.json, text) // it replaces what is not UTF-8
}

// fieldName returns the name in text that starts like name=….
func fieldName(text string) string {
	rest := strings.TrimLeftFunc(text, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
	if !strings.HasPrefix(rest, "=") {
		return ""
	}
	return text[:len(text)-len(rest)]
}

// pythonString reads the string literal that s starts with.
func pythonString(s string) (text, rest string, ok bool) {
	if s == "" || (s[0] != '\'' && s[0] != '"') {
		return "", "", false
	}
	var out strings.Builder
	for rest = s[1:]; rest == "" || rest[0] != s[0]; {
		r, _, tail, err := strconv.UnquoteChar(rest, s[0])
		if err != nil {
			return "", "", false
		}
		out.WriteRune(r)
		rest = tail
	}
	return out.String(), rest[1:], true
}

// printedPart returns as JSON a part of a message, or a whole one, that a library could only print,
// as in "ToolUseBlock(id='a', …, type='tool_use')". It returns nothing for any other text.
func printedPart(text string) value {
	if !strings.HasSuffix(text, ")") || (!strings.Contains(text, "type='") && !strings.Contains(text, "role='")) {
		return ""
	}
	v := value(text).fromPython()
	if o := readObject(v); kindOfType(o.typ) == partUnknown && o.role == "" {
		return ""
	}
	return v
}

// printedContent opens the text of a message that was written with str(). LangChain's starts with it, and
// AutoGen's and Haystack's have other fields first.
var printedContent = regexp.MustCompile(`^(?:(?:id='[\w-]*' source=.*? )?content=|ChatMessage\(_role=<[^>]*>, _content=\[TextContent\(text=)`)

// lastPrintedMessage returns the text of the last of the messages in a state or in a method's arguments, if
// they were written as in "content='Hello' additional_kwargs={}".
func lastPrintedMessage(state value) (string, bool) {
	var last value
	for _, message := range state.get("messages").all() {
		last = message
	}
	printed := last.text()
	opening := printedContent.FindString(printed)
	text, rest, ok := pythonString(printed[len(opening):])
	return text, opening != "" && ok && strings.IndexAny(rest, " )") == 0
}
