package dialect

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/trace"
)

// liteLLMRawName names the span in which LiteLLM keeps what it sent to the provider and what came back. It
// writes its summary of each call over the one before on the application's span, so only these count the calls.
const liteLLMRawName = "raw_gen_ai_request"

// readLiteLLMRaw puts the request and the response together again. Each of their members is
// an attribute, such as llm.openai.messages, as Python prints it.
func (s *span) readLiteLLMRaw() {
	var request, response, read []string
	isCall, isAnswered := false, false
	for _, a := range s.Attrs {
		rest, ours := strings.CutPrefix(a.Key, "llm.")
		_, name, _ := strings.Cut(rest, ".")
		if !ours {
			continue
		}
		v := value(s.unread[a.Key]).fromPython()
		if !v.isArray() && !v.isObject() {
			quoted, _ := jsontext.AppendQuote(nil, string(v)) // it replaces what is not UTF-8
			v = value(quoted)
		}
		switch member := `"` + name + `":` + string(v); name {
		case "messages", "contents":
			isCall = v.isArray() && jsontext.Value(v).IsValid()
			fallthrough
		case "system", "system_instruction", "tools":
			request, read = append(request, member), append(read, a.Key)
		case "choices", "candidates", "content":
			isAnswered = true
			fallthrough
		case "role", "stop_reason", "usage", "usageMetadata":
			response, read = append(response, member), append(read, a.Key)
		case "model":
			s.fields[fModel] = v
		case "id":
			s.fields[fResponseID] = v
		}
	}
	if isCall && isAnswered { // that of a stream has no response
		s.kind = trace.KindModel
		s.fields[fInput] = value("{" + strings.Join(request, ",") + "}")
		s.fields[fOutput] = value("{" + strings.Join(response, ",") + "}")
		s.forget(read...)
	}
}
