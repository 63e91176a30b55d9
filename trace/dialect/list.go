package dialect

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/trace"
)

// member is one attribute of a list that is spelled out: "3.message.role" has index 3.
type member struct {
	index int
	key   string
	value value
}

func newMember(path, v string) member {
	m := member{value: value(v)}
	digits := 0
	for ; digits < len(path) && isDigit(path[digits]); digits++ {
		m.index = m.index*10 + int(path[digits]-'0')
	}
	m.key = strings.TrimPrefix(path[digits:], ".")
	return m
}

// items yields the members of each item of a list, in numeric order. Indexes may have gaps.
func items(members []member) iter.Seq[[]member] {
	return func(yield func([]member) bool) { // nothing may come before this, or each call allocates
		sortByIndex(members)
		for rest := members; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].index == rest[0].index {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func sortByIndex(members []member) {
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.index, b.index) })
}

// leaf returns the last part of the member's key.
func (m member) leaf() string { return m.key[strings.LastIndexByte(m.key, '.')+1:] }

// listedMessages reads the messages that OpenInference and OpenLLMetry spell out.
func listedMessages(members []member, role string) (messages []Message, finish string) {
	if len(members) == 0 {
		return nil, ""
	}
	t := transcript{messages: make([]Message, 0, (len(members)+1)/2)} // most have a role and a text
	for item := range items(members) {
		t.listed(item, role)
	}
	return joined(t.messages), t.finish
}

func (t *transcript) listed(item []member, role string) {
	d := draft{role: role}
	var content value
	var name, callID string
	var parts, nested, calls []member
	thinking := false
	for _, a := range item {
		key := strings.TrimPrefix(a.key, "message.")
		if path, ok := strings.CutPrefix(key, "tool_calls."); ok {
			calls = append(calls, newMember(path, string(a.value)))
		} else if path, ok := strings.CutPrefix(key, "contents."); ok {
			parts = append(parts, newMember(path, string(a.value)))
		} else if path, ok := strings.CutPrefix(key, "content."); ok {
			nested = append(nested, newMember(path, string(a.value)))
		} else if key == "toolUse" || strings.HasPrefix(key, "toolUse.") {
			nested = append(nested, a)
		}
		switch key {
		case "role":
			d.role, thinking = cmp.Or(roleOf(string(a.value)), role), a.value == "thinking"
		case "content", "text", "user", "prompt.text", "completion.text", "refusal", "":
			content = cmp.Or(content, a.value)
		case "reasoning", "reasoning_content":
			d.thoughts.add(contentText(a.value))
		case "name":
			name = string(a.value)
		case "tool_call_id":
			callID = string(a.value)
		case "finish_reason":
			t.finish = string(a.value)
		case "function_call_name", "function_call.name":
			calls = append(calls, member{key: "name", value: a.value})
		case "function_call_arguments_json", "function_call.arguments":
			calls = append(calls, member{key: "arguments", value: a.value})
		}
	}
	d.addListedParts(parts)
	before := len(t.messages)
	if d.role == trace.RoleTool && content.isArray() && content.get("0.function.arguments") != "" {
		d.role = trace.RoleAssistant // Koog repeats the model's request under the tool's role
	}
	if len(nested) > 0 && content == "" {
		content = unflattenParts(nested)
	}
	switch {
	case d.role == trace.RoleTool || callID != "": // Anthropic's results come under the user's role
		t.messages = append(t.messages, toolResult(&object{id: callID, name: name, result: cmp.Or(content, value(d.texts.String()))}))
		return
	case thinking:
		d.thoughts.add(string(content))
	case content.isArray() && (len(nested) > 0 || kindOfType(content.get("0.type").text()) != partUnknown):
		t.content(&d, content)
	case content != "null" && d.texts.first == "": // OpenLLMetry writes null for no content
		d.texts.add(string(content))
	}
	if len(d.calls) == 0 {
		d.calls = listedCalls(calls)
	}
	t.finishMessage(&d, before)
}

// unflattenParts returns as JSON the parts that have an attribute for each of their leaves, as in
// "0.toolUse.input.port".
func unflattenParts(members []member) value {
	var parts []string
	for part := range items(members) {
		parts = append(parts, unflatten(part, 0))
	}
	return value("[" + strings.Join(parts, ",") + "]")
}

func unflatten(members []member, depth int) string {
	if first := members[0]; first.key == "" || depth > maxNesting {
		if v := first.value; depth > 1 && !v.isString() && jsontext.Value(v).IsValid() {
			return string(v)
		}
		quoted, _ := jsontext.AppendQuote(nil, string(first.value)) // it replaces what is not UTF-8
		return string(quoted)
	}
	var names []string
	groups := map[string][]member{}
	for _, m := range members {
		name, rest, _ := strings.Cut(m.key, ".")
		if groups[name] == nil {
			names = append(names, name)
		}
		groups[name] = append(groups[name], member{key: rest, value: m.value})
	}
	isList := names[0] == "0"
	for i, name := range names {
		if names[i] = unflatten(groups[name], depth+1); !isList {
			names[i] = strconv.Quote(name) + ":" + names[i]
		}
	}
	if isList {
		return "[" + strings.Join(names, ",") + "]"
	}
	return "{" + strings.Join(names, ",") + "}"
}

func (d *draft) addListedParts(parts []member) {
	for part := range items(parts) {
		var typ, text, media string
		for _, a := range part {
			switch a.leaf() {
			case "type":
				typ = string(a.value)
			case "text":
				text = string(a.value)
			default:
				media = cmp.Or(media, marker.FindString(string(a.value)))
			}
		}
		switch kindOfType(typ) {
		case partReasoning:
			d.thoughts.add(text)
		case partMedia:
			d.texts.add(cmp.Or(media, "["+typ+"]"))
		default:
			d.texts.add(text)
		}
	}
}

func listedCalls(calls []member) (requests []trace.ToolRequest) {
	for call := range items(calls) {
		var request trace.ToolRequest
		for _, a := range call {
			switch a.leaf() {
			case "id":
				request.ID = string(a.value)
			case "name":
				request.Name = string(a.value)
			case "arguments":
				request.Arguments = a.value.text()
			}
		}
		requests = append(requests, request)
	}
	return requests
}
