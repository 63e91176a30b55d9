package judge

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/trace"
)

// toolUse is one use of a tool, joined from the places that may have recorded it.
type toolUse struct {
	request *trace.ToolRequest // in the conversation
	result  *trace.Message     // in the conversation
	call    *trace.ToolCall    // among the run's calls, which alone know of errors

	askedIn string // the span of the model call that made the request
	earlier bool   // it is in the trace's History
	number  int    // what the record calls it, once shown
}

func (u *toolUse) name() string {
	switch {
	case u.request != nil:
		return u.request.Name
	case u.call != nil:
		return u.call.Name
	}
	return u.result.Name
}

// spanID is the tool's own span if it has one, so that calls which were asked for together differ.
func (u *toolUse) spanID() string {
	return cmp.Or(cmp.Or(u.call, &trace.ToolCall{}).SpanID, cmp.Or(u.result, &trace.Message{}).SpanID, u.askedIn)
}

// toolUses returns the uses that the conversation shows, in order, and then those that only the run's
// calls do. Their pointers lead into t.
func toolUses(t *trace.Trace) []*toolUse {
	uses := conversationUses(t)
	open := slices.DeleteFunc(slices.Clone(uses), func(u *toolUse) bool { return u.earlier })
	calls := make([]*trace.ToolCall, len(t.ToolCalls))
	for i := range calls {
		calls[i] = &t.ToolCalls[i]
	}
	for _, key := range matchKeys {
		open, calls = match(open, calls, key)
	}
	for _, call := range calls {
		uses = append(uses, &toolUse{call: call})
	}
	return uses
}

// conversationUses pairs each result with its request: by id, or else with the first of its tool
// that is unanswered. Only the latest turn that used an id or a tool is looked at, since ids recur.
func conversationUses(t *trace.Trace) (uses []*toolUse) {
	type key struct{ id, name string }
	waiting := map[key][]*toolUse{}
	take := func(k key) *toolUse {
		for len(waiting[k]) > 0 {
			u := waiting[k][0]
			if waiting[k] = waiting[k][1:]; u.result == nil {
				return u
			}
		}
		return nil
	}
	for i := range t.Messages {
		m := &t.Messages[i]
		if i > 0 && t.Messages[i-1].Role == trace.RoleTool { // calls of one turn may be a message each
			for _, r := range m.ToolCalls {
				delete(waiting, key{id: r.ID})
				delete(waiting, key{name: r.Name})
			}
		}
		for k := range m.ToolCalls {
			u := &toolUse{request: &m.ToolCalls[k], askedIn: m.SpanID, earlier: i < t.History}
			uses = append(uses, u)
			for _, by := range []key{{id: u.request.ID}, {name: u.request.Name}} {
				waiting[by] = append(waiting[by], u)
			}
		}
		if m.Role != trace.RoleTool {
			continue
		}
		var u *toolUse
		if m.ToolCallID != "" {
			u = take(key{id: m.ToolCallID})
		}
		if u == nil {
			u = take(key{name: m.Name})
		}
		if u == nil {
			u = &toolUse{earlier: i < t.History}
			uses = append(uses, u)
		}
		u.result = m
	}
	return uses
}

// facts is what a use and a call are compared by.
type facts struct{ span, id, name, arguments, result string }

// matchKeys go from the surest sign that two records are of one call to the weakest. Each returns the
// facts that must be equal, and whether they are known.
var matchKeys = []func(facts) (facts, bool){
	func(f facts) (facts, bool) { return facts{span: f.span, id: f.id, name: f.name}, f.span != "" },
	func(f facts) (facts, bool) { return facts{id: f.id, arguments: f.arguments}, f.id != "" },
	func(f facts) (facts, bool) { return facts{id: f.id}, f.id != "" },
	func(f facts) (facts, bool) {
		return facts{name: f.name, arguments: f.arguments, result: f.result}, true
	},
	func(f facts) (facts, bool) { return facts{name: f.name, arguments: f.arguments}, f.arguments != "" },
	func(f facts) (facts, bool) { return facts{name: f.name, result: f.result}, f.result != "" },
	func(f facts) (facts, bool) { return facts{name: f.name}, true },
}

// match joins uses and calls that have the same key, in order, and returns the rest of both. Of more
// uses than calls it takes the last, since a conversation starts with turns from before the run.
func match(uses []*toolUse, calls []*trace.ToolCall, key func(facts) (facts, bool)) ([]*toolUse, []*trace.ToolCall) {
	usesBy, callsBy := map[facts][]*toolUse{}, map[facts][]*trace.ToolCall{}
	for _, u := range uses {
		request, result := cmp.Or(u.request, &trace.ToolRequest{}), cmp.Or(u.result, &trace.Message{})
		if k, known := key(facts{result.SpanID, cmp.Or(request.ID, result.ToolCallID), u.name(), canonical(request.Arguments), result.Content}); known {
			usesBy[k] = append(usesBy[k], u)
		}
	}
	for _, c := range calls {
		if k, known := key(facts{c.SpanID, c.ID, c.Name, canonical(c.Arguments), cmp.Or(c.Result, c.ErrorMessage)}); known {
			callsBy[k] = append(callsBy[k], c)
		}
	}
	joined := map[*trace.ToolCall]bool{}
	for k, same := range usesBy {
		for i, u := range same[max(len(same)-len(callsBy[k]), 0):] {
			if call := callsBy[k][i]; !contradicts(u, call) {
				u.call, joined[call] = call, true
			}
		}
	}
	return slices.DeleteFunc(uses, func(u *toolUse) bool { return u.call != nil }),
		slices.DeleteFunc(calls, func(c *trace.ToolCall) bool { return joined[c] })
}

// contradicts reports whether a request that no span of this run made has other arguments than the
// call, and no id in common with it. A span may spell the arguments of the run's own requests differently.
func contradicts(u *toolUse, call *trace.ToolCall) bool {
	r := u.request
	if r == nil || u.askedIn != "" || r.ID != "" && r.ID == call.ID || u.result != nil && u.result.SpanID != "" {
		return false
	}
	return r.Arguments != "" && call.Arguments != "" && canonical(r.Arguments) != canonical(call.Arguments)
}

// canonical is the same for all spellings of one JSON value.
func canonical(text string) string {
	v := jsontext.Value(text)
	if v.Canonicalize(jsontext.CanonicalizeRawInts(false)) != nil {
		return text
	}
	return string(v)
}
