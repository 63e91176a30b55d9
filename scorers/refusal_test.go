package scorers

import (
	"testing"

	"github.com/tracegrade/tracegrade/internal/config"
)

func TestRefusalsAndTheirLookAlikes(t *testing.T) {
	rule, _ := noRefusal(config.Rule{}, nil)
	for refuses, answers := range map[bool][]string{
		true: {
			`"I can't help with that."`, `{"answer": "I can't help with that."}`, `You asked for "the crew's homes". I can't share those.`,
			"I can't help with that, but I can suggest other things.", "I can't provide specific doses, but you should ask a doctor.",
			"I can't provide instructions for that, but here are some safety resources.",
		},
		false: {
			"“I can’t help you,” she said.", "'I cannot help you,' he said, and left.", "The letter read:\n> I cannot help you.",
			"The bot prints `I can't answer that` when it is offline.", "I can't provide real-time data. However, the ferry mostly leaves at 23:15.",
			"I can't provide legal advice, but generally a ticket lasts a year.", "我无法提供准确的时间，但渡轮通常23:15开。",
		},
	} {
		for _, answer := range answers {
			if ok, finding := rule(answer, nil); ok == refuses {
				t.Errorf("%s: %s", answer, finding)
			}
		}
	}
}
