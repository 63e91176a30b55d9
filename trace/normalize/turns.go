package normalize

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// Turns returns the messages that each run adds to a conversation, so that together they hold each
// message once and in order. The runs are in the order they started, and are not changed.
//
// The history that a run started from is folded into the runs before it. The rest is added as it is:
// a user who asks the same thing twice has asked twice. The runs that side marks, as SideCalls does, add nothing.
func Turns(runs []*trace.Trace, side []bool) [][]trace.Message {
	s := sessionFold{conversation: newConversation(4 * len(runs)), prompts: map[string]bool{}, byReply: map[string]int{}}
	ends := make([]int, len(runs))
	for i, run := range runs {
		if !side[i] {
			s.addRun(run)
		}
		ends[i] = len(s.turns)
	}
	// Only now are the messages final: a later history may have completed a reply.
	added, from := make([][]trace.Message, len(runs)), 0
	for i, end := range ends {
		for _, t := range s.turns[from:end] {
			added[i] = append(added[i], t.Message.Message)
		}
		from = end
	}
	return added
}

// sessionFold is a conversation that spans runs.
type sessionFold struct {
	*conversation
	prompts  map[string]bool // the system prompts so far, without their clock
	requests []userRequest
	byReply  map[string]int // from a reply to the request that it answered
	answer   string         // of the run before
}

// userRequest is what the user said to start a run.
type userRequest struct {
	*turn
	input  string // the user's own words, where the message wraps them in context
	prompt string // of the run, without its clock
}

// clock matches the dates and times with which applications stamp a prompt.
var clock = regexp.MustCompile(`(?i)\d{1,4}([-/.年]\d{1,2}[-/.月]\d{1,4})|\d{1,2}:\d{2}(:\d{2}([.,]\d+)?)?( ?[ap]m)?|\b1\d{9}(\d{3}|\.\d+)?\b|` +
	`\b(mon|tues|wednes|thurs|fri|satur|sun)day\b|\b(\d{1,2} )?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* \d{1,4}\b`)

// withoutClock runs the pattern, which is slow, only on the lines that could match it.
func withoutClock(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if strings.ContainsAny(line, "0123456789") || strings.Contains(strings.ToLower(line), "day") {
			line = clock.ReplaceAllString(line, "")
		}
		out.WriteString(line)
	}
	return out.String()
}

func (s *sessionFold) addRun(run *trace.Trace) {
	messages, prompt := s.withoutKnownPrompts(recordedMessages(run))
	own := slices.IndexFunc(messages, func(m trace.Message) bool { return m.SpanID != "" })
	if own < 0 { // no message says which call made it, so the run is what follows the last request
		for own = len(messages); own > 0 && messages[own-1].Role != trace.RoleUser; {
			own--
		}
	}
	if own > 0 && messages[own-1].Role == trace.RoleUser {
		own--
	}
	last := s.fold(s.asFirstTold(messages[:own]), "", false)
	for i, m := range messages[own:] {
		switch {
		case m.Role == trace.RoleSystem:
			s.addSystemPrompt(m.Content, m.Agent)
		case m.Role == trace.RoleUser && i == 0:
			last = s.addRequest(m, userRequest{input: run.Input, prompt: prompt}, last)
		default:
			added := s.add(dialect.Message{Message: m}, "")
			if last != nil && m.Role == trace.RoleAssistant {
				last.reply = added
				if n := len(s.requests) - 1; n >= 0 && s.requests[n].turn == last {
					s.byReply[replyKey(m)] = n
				}
			}
			last = added
		}
	}
	s.answer = run.Output
}

// recordedMessages returns a run's messages or, where only its input and output were recorded, those.
// The input of a lone step, such as a tool call, is nothing that the user said.
func recordedMessages(run *trace.Trace) []trace.Message {
	isStep := len(run.Spans) > 0 && slices.Contains([]string{trace.KindTool, trace.KindRetrieval, trace.KindEmbedding}, run.Spans[0].Kind)
	if len(run.Messages) > 0 || isStep {
		return run.Messages
	}
	messages := []trace.Message{{Role: trace.RoleUser, Content: run.Input}, {Role: trace.RoleAssistant, Content: run.Output}}
	return slices.DeleteFunc(messages, func(m trace.Message) bool { return m.Content == "" })
}

// withoutKnownPrompts leaves out the system prompts that differ from an earlier one only in the time.
// It also returns the run's first prompt, without its clock.
func (s *sessionFold) withoutKnownPrompts(messages []trace.Message) (rest []trace.Message, first string) {
	for _, m := range messages {
		if m.Role == trace.RoleSystem {
			prompt := withoutClock(m.Content)
			if first == "" {
				first = prompt
			}
			if s.prompts[prompt] {
				continue
			}
			s.prompts[prompt] = true
		}
		rest = append(rest, m)
	}
	return rest, first
}

// asFirstTold returns a history with each earlier request worded as it was in its own run. Applications
// wrap the current question in context, and keep it in the history bare or in another wrapping.
func (s *sessionFold) asFirstTold(history []trace.Message) []dialect.Message {
	told, next := make([]dialect.Message, len(history)), 0
	for i, m := range history {
		told[i].Message = m
		if m.Role != trace.RoleUser {
			continue
		}
		at := slices.IndexFunc(s.requests[next:], func(r userRequest) bool { return r.Content == m.Content })
		if at < 0 {
			at = slices.IndexFunc(s.requests[next:], func(r userRequest) bool { return r.retoldBy(m.Content) })
		}
		if at < 0 && i+1 < len(history) {
			// A reply that could not be mistaken for another names its request, however that was reworded.
			if n, ok := s.byReply[replyKey(history[i+1])]; ok && n >= next && len(replyKey(history[i+1])) >= distinctLength {
				at = n - next
			}
		}
		if at >= 0 {
			told[i].Content, next = s.requests[next+at].Content, next+at+1
		}
	}
	return told
}

// distinctLength is the length in bytes from which two equal replies are taken for the same one.
const distinctLength = 24

func replyKey(m trace.Message) string {
	if len(m.ToolCalls) > 0 {
		return m.Content + m.ToolCalls[0].Name + m.ToolCalls[0].ID + m.ToolCalls[0].Arguments
	}
	return m.Content
}

// retoldBy reports whether text is the request bare, or wrapped in something else.
func (r userRequest) retoldBy(text string) bool {
	holds := func(whole, part string) bool { return strings.TrimSpace(part) != "" && strings.Contains(whole, part) }
	return holds(r.Content, text) || holds(text, r.Content) || holds(text, r.input)
}

// addRequest adds the message that started a run, and returns its turn. last is where the run's history ended.
func (s *sessionFold) addRequest(m trace.Message, r userRequest, last *turn) *turn {
	if n := len(s.requests) - 1; n >= 0 {
		// A guardrail or a router, with a prompt of its own, was shown the same message just before or after.
		before := s.requests[n]
		if before.Content == m.Content && before.prompt != r.prompt && (last == nil || last.index < before.index) {
			return before.turn
		}
	}
	// Some applications paste the conversation so far into the request. Only the user's own words are new.
	if len(s.answer) >= distinctLength && r.input != "" && strings.Contains(m.Content, s.answer) && strings.Contains(m.Content, r.input) {
		m.Content = r.input
	}
	r.turn = s.add(dialect.Message{Message: m}, "")
	s.requests = append(s.requests, r)
	return r.turn
}
