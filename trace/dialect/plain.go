package dialect

import (
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// The members in which applications put the request or the answer, best first.
var (
	requestKeys = []string{
		"question", "query", "user_input", "userInput", "user_message", "userMessage", "new_message",
		"input", "prompt", "message", "task", "text", "content", "inputs", "args", "kwargs",
	}
	answerKeys = []string{
		"answer", "final_answer", "finalAnswer", "final_output", "finalOutput", "output", "output_text", "response",
		"reply", "result", "raw", "text", "content", "message", "outputs",
	}
)

// plainText returns the text that role said in an application's own input or output. JSON in which
// that text cannot be told from the rest is returned whole.
func (r *Reader) plainText(v value, role string) string {
	if v == "" {
		return ""
	}
	for range maxNesting {
		if role == trace.RoleUser && (resumes(v) || isFrameworkState(v)) {
			return ""
		}
		if role == trace.RoleAssistant {
			v = v.fromEvents()
		}
		if !v.isObject() && !v.isArray() {
			if labelled := labelledMessages(v.text()); role == trace.RoleUser && len(labelled) > 1 && labelled[0].Role == trace.RoleSystem {
				return LastText(labelled, role)
			}
			return v.text()
		}
		if v.isLines() {
			break
		}
		if strings.HasPrefix(strings.TrimPrefix(string(v), "["), `{"graph":`) { // LangGraph's command to update its state
			v = v.get("update").or(v.get("0.update")).or(v)
		}
		if b := r.body(v, role); len(b.messages) > 0 {
			return closingText(b.messages, role)
		}
		if text, ok := lastPrintedMessage(v); ok {
			return text
		}
		inner, ok := unwrap(v, role)
		if !ok {
			break
		}
		v = inner
	}
	return string(v)
}

// resumes reports whether v is LangGraph's command to go on after a pause, which is no request.
func resumes(v value) bool {
	head := string(v[:min(len(v), 96)])
	return strings.HasPrefix(strings.TrimPrefix(head, `"`), "Command(") ||
		(strings.Contains(head, `"resume"`) && (v.get("goto") != "" || v.get("resume.decisions") != "") && v.get("resume") != "")
}

// isFrameworkState reports whether v holds the arguments of a framework's inner method, such as
// CrewAI's settings of an agent or the state of a LlamaIndex workflow.
func isFrameworkState(v value) bool {
	switch first, _, _ := strings.Cut(strings.TrimLeft(string(v[:min(len(v), 24)]), "{ \n"), ":"); first {
	case `"init_state"`, `"memory_step"`:
		return true
	case `"ctx"`:
		return v.get("ev") != ""
	case `"agent"`, `"context"`, `"tools"`:
		agent := v.get("agent")
		return strings.Contains(string(agent), "backstory") || (agent != "" && v.get("context") != "" && v.get("tools") != "")
	case `"task"`:
		return v.get("task.expected_output") != ""
	}
	return false
}

// closingText returns the user's last text, or the assistant's if it ends the list.
func closingText(messages []Message, role string) string {
	if role == trace.RoleAssistant {
		messages = messages[len(messages)-1:]
	}
	return LastText(messages, role)
}

// unwrap returns the one member of v that matters, if there is one.
func unwrap(v value, role string) (value, bool) {
	keys := requestKeys
	if role == trace.RoleAssistant {
		keys = answerKeys
	}
	var best, only, last value
	rank, filled := len(keys), 0
	for key, member := range v.all() {
		last = member
		if member.empty() {
			continue
		}
		only = member
		filled++
		if i := slices.Index(keys, key); i >= 0 && i < rank && (member.isString() || member.isObject() || member.isArray()) {
			best, rank = member, i
		}
	}
	switch {
	case !v.closesAfter(last) || (last == "" && !v.empty()):
		return "", false // it only starts like JSON
	case best != "":
		return best, true
	case filled == 0:
		return "", true
	}
	return only, filled == 1 && (only.isString() || only.isObject()) && (role == trace.RoleUser || only.get("messages") != "")
}

// WithoutTemplate returns the user's task from the prompt that CrewAI or smolagents made of it.
func WithoutTemplate(prompt string) string {
	if rest, ok := strings.CutPrefix(strings.TrimSpace(prompt), "Current Task: "); ok {
		if task, _, ok := strings.Cut(rest, "\n\nThis is the expect"); ok {
			return task
		}
	}
	return strings.TrimPrefix(prompt, "New task:\n")
}
