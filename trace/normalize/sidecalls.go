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
)

// SideCalls marks the runs of a conversation that are no turn of it: model calls that the application made
// for itself, such as for a title or as a guardrail. The runs are in the order they started.
//
// A side call is one model call without tools, whose reply no later run has in its history. Either its prompt
// names a chore, or it is shown the words of the turn beside it under a prompt that no turn has.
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
		request := c.Input[:min(len(c.Input), choreWithin)]
		switch {
		case (!c.hasHistory || c.passedOver) && aboutChat.MatchString(request) && chore.MatchString(request):
			side[i] = true
		case c.isTurn:
		case !agentHasChores && c.isToldAChore():
			side[i] = true
		case !c.hasHistory:
			side[i] = c.quotesNearest(slices.Backward(calls[:i])) || c.quotesNearest(slices.All(calls[i+1:]))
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

func (r sessionRun) isToldAChore() bool {
	return chore.MatchString(r.System[:min(len(r.System), choreWithin)])
}

// quotesNearest reports whether the run's request holds the request or the answer of the first turn among others.
func (r sessionRun) quotesNearest(others iter.Seq2[int, sessionRun]) bool {
	holds := func(text string) bool { return len(text) >= minQuote && strings.Contains(r.Input, text) }
	for _, other := range others {
		if other.isTurn {
			return holds(other.Input) || holds(other.Output)
		}
	}
	return false
}
