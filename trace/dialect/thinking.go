package dialect

import (
	"regexp"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

var (
	// thinkingTag opens the reasoning of most models with open weights, and that which some prompts ask for.
	thinkingTag = regexp.MustCompile(`(?i)^<((?:\w+:)?(?:think|thinking|thought|reasoning|scratchpad))(?: [^<>]*[^<>/])?>`)
	// doubtfulTag opens reasoning only if an answer follows. Otherwise it is the answer, or one of its sections.
	doubtfulTag = regexp.MustCompile(`(?i)^<(analysis|reflection)>`)
	// thinkingMarks are the pairs that the other models put around it.
	thinkingMarks = [][2]string{
		{"[THINK]", "[/THINK]"}, {"◁think▷", "◁/think▷"}, {"<|begin_of_thought|>", "<|end_of_thought|>"},
		{"<|START_THINKING|>", "<|END_THINKING|>"}, {"<|channel>thought", "<channel|>"},
	}
	// answerMarks are the pairs around an answer that follows reasoning.
	answerMarks = [][2]string{
		{"<answer>", "</answer>"}, {"<|begin_of_solution|>", "<|end_of_solution|>"}, {"<|START_RESPONSE|>", "<|END_RESPONSE|>"},
	}
)

// splitThinking parts the reasoning that a reply opens with from its answer. A reply that never
// closes the tag was cut off while it reasoned.
func splitThinking(text string) (thinking, answer string) {
	if thinking, answer, ok := splitHarmony(text); ok {
		return thinking, answer
	}
	var thoughts lines
	for answer = text; ; {
		thought, rest, found := cutThought(answer)
		if !found {
			return thoughts.String(), answer
		}
		thoughts.add(strings.TrimSpace(thought))
		answer = strings.TrimSpace(rest)
		for _, marks := range answerMarks {
			if inner, ok := strings.CutPrefix(answer, marks[0]); ok && strings.HasSuffix(inner, marks[1]) {
				answer = strings.TrimSpace(strings.TrimSuffix(inner, marks[1]))
			}
		}
	}
}

func cutThought(text string) (thought, rest string, found bool) {
	trimmed := strings.TrimSpace(text)
	if strings.HasPrefix(trimmed, "<") {
		if tag := thinkingTag.FindStringSubmatch(trimmed); tag != nil {
			thought, rest = cutElement(trimmed, tag)
			return thought, rest, true
		}
		if tag := doubtfulTag.FindStringSubmatch(trimmed); tag != nil {
			thought, rest = cutElement(trimmed, tag)
			return thought, rest, rest != "" && (rest[0] != '<' || strings.HasPrefix(rest, "<answer>"))
		}
	}
	for _, tag := range thinkingMarks {
		if inside, opened := strings.CutPrefix(trimmed, tag[0]); opened {
			thought, rest, _ = strings.Cut(inside, tag[1])
			return thought, rest, true
		}
	}
	// Some chat templates put the opening tag in the prompt. A text that only speaks of the tag has a space or a quote before it.
	thought, rest, found = strings.Cut(text, "</think>")
	isMention := strings.TrimRight(thought, " `'\"") != thought && !strings.HasPrefix(rest, "\n")
	return thought, rest, found && !isMention && !strings.Contains(thought, "<think>")
}

// cutElement parts the element that text opens with from the rest. tag is its opening tag and its name.
func cutElement(text string, tag []string) (inside, rest string) {
	inside, rest, closed := strings.Cut(text[len(tag[0]):], "</"+tag[1]+">")
	if !closed {
		inside, rest, _ = strings.Cut(inside, "</"+strings.ToLower(tag[1])+">")
	}
	return inside, strings.TrimSpace(rest)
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
