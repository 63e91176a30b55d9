package dialect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// speakerLabel starts a message in a prompt that was written as one text.
var speakerLabel = regexp.MustCompile(`(?im)^(system|developer|user|human|assistant|ai|tool): ?`)

// labelledMessages splits a prompt such as "system: Be brief.\nuser: Hello". It returns nothing for a
// text that does not open with a label, or in which the user says nothing.
func labelledMessages(text string) (messages []Message) {
	if label, _, found := strings.Cut(text[:min(len(text), len("assistant:"))], ":"); !found || roleOf(label) == "" {
		return nil
	}
	labels := speakerLabel.FindAllStringSubmatchIndex(text, -1)
	for i, at := range labels {
		end := len(text)
		if i+1 < len(labels) {
			end = labels[i+1][0]
		}
		m := newMessage(roleOf(text[at[2]:at[3]]))
		if m.Content = strings.TrimSpace(text[at[1]:end]); m.Content != "" {
			messages = append(messages, m)
		}
	}
	if LastText(messages, trace.RoleUser) == "" || labels[0][0] > 0 {
		return nil
	}
	return messages
}

// unlabelledMessages reads a prompt that is a list of texts with no roles. The user speaks last,
// the speakers take turns, and one more text at the start is the system's.
func unlabelledMessages(list value) []Message {
	texts := list.texts()
	if len(texts) == 1 {
		if labelled := labelledMessages(texts[0]); labelled != nil {
			return labelled
		}
	}
	messages := make([]Message, len(texts))
	for i, text := range texts {
		switch messages[i].Content = text; {
		case (len(texts)-i)%2 == 1:
			messages[i].Role = trace.RoleUser
		case i == 0:
			messages[i].Role = trace.RoleSystem
		default:
			messages[i].Role = trace.RoleAssistant
		}
	}
	return messages
}

// texts returns the strings of a list that holds nothing else.
func (v value) texts() (texts []string) {
	if !v.isArray() {
		return nil
	}
	var last value
	for _, last = range v.all() {
		if !last.isString() {
			return nil
		}
		texts = append(texts, last.text())
	}
	if !v.closesAfter(last) {
		return nil
	}
	return texts
}

// thinkingTags are the pairs in which models with open weights, and some prompts, put reasoning.
var thinkingTags = [][2]string{
	{"<think>", "</think>"}, {"<thinking>", "</thinking>"}, {"<thought>", "</thought>"}, {"<reasoning>", "</reasoning>"}, {"[THINK]", "[/THINK]"},
}

// splitThinking parts the reasoning that a reply opens with from its answer. A reply that never
// closes the tag was cut off while it reasoned.
func splitThinking(text string) (thinking, answer string) {
	trimmed := strings.TrimSpace(text)
	for _, tag := range thinkingTags {
		if rest, opened := strings.CutPrefix(trimmed, tag[0]); opened {
			thinking, answer, _ = strings.Cut(rest, tag[1])
			return strings.TrimSpace(thinking), strings.TrimSpace(answer)
		}
	}
	// Some chat templates put the opening tag in the prompt.
	if thinking, answer, closed := strings.Cut(text, "</think>\n"); closed && !strings.Contains(thinking, "<think>") {
		return strings.TrimSpace(thinking), strings.TrimSpace(answer)
	}
	return "", text
}

func withoutThinking(text string) string {
	_, answer := splitThinking(text)
	return answer
}

// moveThinking makes reasoning of what the assistant wrote in thinking tags.
func (m *Message) moveThinking() {
	if m.Role == trace.RoleAssistant {
		thoughts := lines{first: m.Reasoning}
		thinking, answer := splitThinking(m.Content)
		thoughts.add(thinking)
		m.Reasoning, m.Content = thoughts.String(), answer
	}
}

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}
