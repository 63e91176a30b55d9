package dialect

import (
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// fromPython returns as JSON a dict, or a list of them, that Python's str() wrote. Python's SDK
// takes no dict as an attribute, so applications often send that. Anything else is returned as it is.
func (v value) fromPython() value {
	rest := string(v)
	if !strings.HasPrefix(strings.TrimPrefix(rest, "["), "{'") {
		return v
	}
	var out []byte
	for {
		i := strings.IndexAny(rest, `'"`)
		if i < 0 {
			break
		}
		text, after, ok := pythonString(rest[i:])
		if !ok {
			return v
		}
		out, _ = jsontext.AppendQuote(append(out, pythonWords.Replace(rest[:i])...), text) // text is valid UTF-8
		rest = after
	}
	if out = append(out, pythonWords.Replace(rest)...); !jsontext.Value(out).IsValid() {
		return v
	}
	return value(out)
}

var pythonWords = strings.NewReplacer("None", "null", "True", "true", "False", "false", "(", "[", ")", "]")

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

// lastPrintedMessage returns the text of the last message in a LangGraph state whose messages were written
// with str(), as in "content='Hello' additional_kwargs={}".
func lastPrintedMessage(state value) (string, bool) {
	var last value
	for _, message := range state.get("messages").all() {
		last = message
	}
	literal, printed := strings.CutPrefix(last.text(), "content=")
	text, rest, ok := pythonString(literal)
	return text, printed && ok && strings.HasPrefix(rest, " ")
}
