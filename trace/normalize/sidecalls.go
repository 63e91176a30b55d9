package normalize

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

var (
	// chore matches the prompts with which applications label a conversation for their own pages.
	chore = regexp.MustCompile(`(?i)\b(?:generat|writ|creat|suggest|giv|produc|propos|come up with|provid)\w*\b[^.\n]{0,60}\b(?:titles?|tags|follow-?up questions)\b|` +
		`\btitle generat|\b(?:summari[sz]e|name|title) (?:this|the|the following) (?:conversation|chat|thread)\b|(?:生成|起|拟)[^。\n]{0,30}标题`)
	aboutChat = regexp.MustCompile(`(?i)\b(?:conversation|chat|thread)\b|对话`)
)

const (
	// choreWithin is how many bytes at the start of a prompt say what it is for.
	choreWithin = 200
	// minQuote is the shortest request or answer whose repetition is no accident.
	minQuote = 4
	// quoteLength is how many bytes of one are looked for, since a side call may be shown only its start.
	quoteLength = 64
	// choreReach is how many runs away a chore looks for the words that it is about.
	choreReach = 4
)

// SideCalls marks the runs of a conversation that are no turn of it: model calls that the application made
// for itself, such as for a title or as a guardrail. The runs are in the order they started.
//
// A side call is one model call without tools, whose reply no later run has in its history. Either its prompt
// names a chore that is about this conversation, or it checks the turn beside it under a prompt that no turn has.
// Whatever is in doubt is a turn.
func SideCalls(runs []*trace.Trace) []bool {
	side := make([]bool, len(runs))
	if len(runs) < 2 {
		return side
	}
	calls := describeRuns(runs)
	// An agent's own prompt may speak of titles too, and may differ in each turn.
	agentHasChores := slices.ContainsFunc(calls, func(c sessionRun) bool { return (c.echoed || len(c.ToolCalls) > 0) && c.isToldAChore() })
	for i, c := range calls {
		if c.echoed || c.ModelCalls != 1 || len(c.ToolCalls) > 0 {
			continue
		}
		near := calls[max(i-choreReach, 0):min(i+choreReach+1, len(calls))]
		switch {
		case c.asksForAChore() && (c.passedOver || (!c.hasHistory && c.quotesAny(near))):
			side[i] = true
		case c.isTurn:
		case !agentHasChores && c.isToldAChore():
			side[i] = c.passedOver || aboutChat.MatchString(opening(c.System)+"\n"+opening(c.Input)) || c.quotesAny(near)
		case !c.hasHistory:
			side[i] = c.checks(firstTurn(slices.Backward(calls[:i]))) || c.checks(firstTurn(slices.All(calls[i+1:])))
		}
	}
	if !slices.Contains(side, false) { // then that is the application's purpose
		clear(side)
	}
	return side
}

// sessionRun is a run, with what the other runs of its conversation show about it.
type sessionRun struct {
	*trace.Trace
	hasHistory bool // it was given an earlier reply
	echoed     bool // a later run was given its reply
	passedOver bool // a later run was given a history
	isTurn     bool // it has the system prompt of a run that is echoed
}

func describeRuns(runs []*trace.Trace) []sessionRun {
	described := make([]sessionRun, len(runs))
	told := map[string]bool{}
	for i, run := range slices.Backward(runs) {
		r := sessionRun{Trace: run, echoed: told[strings.TrimSpace(run.Output)], passedOver: len(told) > 0}
		for _, m := range run.Messages {
			if m.Role == trace.RoleAssistant && m.SpanID == "" && m.Content != "" {
				r.hasHistory, told[strings.TrimSpace(m.Content)] = true, true
			}
		}
		described[i] = r
	}
	unstamped, ofTurns := map[string]string{}, map[string]bool{}
	for _, r := range described {
		if _, known := unstamped[r.System]; !known {
			unstamped[r.System] = withoutClock(r.System)
		}
		ofTurns[unstamped[r.System]] = ofTurns[unstamped[r.System]] || r.echoed
	}
	for i, r := range described {
		described[i].isTurn = ofTurns[unstamped[r.System]]
	}
	return described
}

func opening(prompt string) string { return prompt[:min(len(prompt), choreWithin)] }

func (r sessionRun) isToldAChore() bool { return chore.MatchString(opening(r.System)) }

func (r sessionRun) asksForAChore() bool {
	return aboutChat.MatchString(opening(r.Input)) && chore.MatchString(opening(r.Input))
}

// quotes reports whether the run's request holds the start of text.
func (r sessionRun) quotes(text string) bool {
	return text != "" && (text == r.Input || (len(text) >= minQuote && strings.Contains(r.Input, text[:min(len(text), quoteLength)])))
}

// quotesAny reports whether the run was shown the request or the answer of another that is no chore itself.
func (r sessionRun) quotesAny(others []sessionRun) bool {
	return slices.ContainsFunc(others, func(other sessionRun) bool {
		return other.Trace != r.Trace && (r.quotes(other.Input) || r.quotes(other.Output)) && !other.asksForAChore()
	})
}

// checks reports whether the run looks at a turn as a guardrail does. One that is given the request after the
// turn has ended may be the agent that it was handed to, unless the conversation went on without its reply.
func (r sessionRun) checks(turn *trace.Trace) bool {
	if turn == nil {
		return false
	}
	beforeItsEnd := r.Start.Sub(turn.Start).Seconds()*1000 < turn.DurationMS
	return r.quotes(turn.Output) || ((r.passedOver || beforeItsEnd) && r.quotes(turn.Input))
}

func firstTurn(runs iter.Seq2[int, sessionRun]) *trace.Trace {
	for _, r := range runs {
		if r.isTurn {
			return r.Trace
		}
	}
	return nil
}
