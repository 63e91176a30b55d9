package dialect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

var (
	// speakerLabel starts a message in a prompt that was written as one text, and inlineLabel does in one with no line breaks.
	speakerLabel = regexp.MustCompile(`(?im)^\[?(?:MessageRole\.)?(system|developer|user|human|assistant|ai|tool)\]?: ?`)
	inlineLabel  = regexp.MustCompile(`(?i)(?:^| )(system|user|human|assistant): ?`)
	// templateHeader starts one in the chat templates of ChatML, Llama 3 and 4, Harmony, Granite, Gemma, Phi, DeepSeek and Vicuna.
	templateHeader = regexp.MustCompile(`(?im)(?:<\|(?:im_start|start_header_id|header_start|start|start_of_role)\|>|<start_of_turn>)(\w+)|` +
		`<[|｜](system|user|assistant)[|｜]>|^### (system|user|human|assistant):`)
	templateToken = regexp.MustCompile(`<[|｜][\w▁]+[|｜]>|</?s>|<bos>|<end_of_turn>`)
	// templateMarks are those of Llama 2, Mistral and Alpaca, which name no role.
	templateMarks = strings.NewReplacer(
		"<<SYS>>", "\nsystem: ", "<</SYS>>", "\nuser: ", "[INST]", "\nuser: ", "[/INST]", "\nassistant: ",
		"[SYSTEM_PROMPT]", "\nsystem: ", "[/SYSTEM_PROMPT]", "", "### Instruction:", "\nuser: ", "### Response:", "\nassistant: ",
		"<start_of_turn>model", "\nassistant: ",
	)
	templateOpenings = []string{"<|", "<｜", "<s>", "<bos>", "<start_of_turn>", "[INST]", "[SYSTEM_PROMPT]", "<<SYS>>", "### "}
)

// withLabels returns a prompt in a model's chat template with a label before each message, and any other text as it is.
func withLabels(text string) string {
	opens := func(opening string) bool { return strings.HasPrefix(text, opening) }
	if !slices.ContainsFunc(templateOpenings, opens) && !strings.HasSuffix(text, "### Response:") {
		return text
	}
	text = templateHeader.ReplaceAllString(templateMarks.Replace(text), "\n$1$2$3: ")
	return strings.TrimSpace(templateToken.ReplaceAllString(text, ""))
}

// labelledMessages splits a prompt such as "system: Be brief.\nuser: Hello". It returns nothing for a
// text that neither opens with a label nor ends with the assistant's, or in which the user says nothing.
func labelledMessages(text string) (messages []Message) {
	text = withLabels(strings.TrimSpace(text))
	if label, _, found := strings.Cut(text[:min(len(text), len("MessageRole.ASSISTANT:"))], ":"); !found || roleOf(strings.Trim(label, "[]")) == "" {
		const cue = "\nassistant:"
		if !strings.EqualFold(text[max(len(text)-len(cue), 0):], cue) {
			return nil
		}
		text = "system: " + text
	}
	labels := speakerLabel.FindAllStringSubmatchIndex(text, -1)
	if len(labels) == 1 && strings.EqualFold(text[labels[0][2]:labels[0][3]], trace.RoleSystem) {
		labels = inlineLabel.FindAllStringSubmatchIndex(text, -1)
	}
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

func containsAny(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}
