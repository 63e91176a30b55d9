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
	// queryChore matches the prompts with which applications make a request into a search.
	queryChore = regexp.MustCompile(`(?i)\b(?:re-?writ|rephras|reformulat|condens)\w*\b[^.\n]{0,60}\b(?:question|quer(?:y|ies))\b|` +
		`\bstand-?alone (?:question|query)|\b(?:generat|writ)\w*\b[^.\n]{0,30}\bsearch quer|改写[^。\n]{0,20}(?:问题|查询)`)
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
// names a chore that is about this conversation or, under a prompt that no turn has, it checks the turn beside it
// or is given the same history. Whatever is in doubt is a turn.
func SideCalls(runs []*trace.Trace) []bool {
	side := make([]bool, len(runs))
	if len(runs) < 2 {
		return side
	}
	calls := describeRuns(runs)
	// An agent's own prompt may speak of titles too, and may differ in each turn.
	agentHasChores := slices.ContainsFunc(calls, func(c sessionRun) bool { return (c.echoed || len(c.ToolCalls) > 0) && c.isToldAChore() })
	sidePrompts := promptsBesideTurns(calls)
	for i, c := range calls {
		if !c.mayBeSide() {
			continue
		}
		near := calls[max(i-choreReach, 0):min(i+choreReach+1, len(calls))]
		switch {
		case sidePrompts[c.prompt], slices.ContainsFunc(calls[i+1:min(i+choreReach+1, len(calls))], c.writesQueryFor):
			side[i] = true
		case c.asksForAChore() && (c.passedOver || (c.lastReply == "" && c.quotesAny(near))):
			side[i] = true
		case c.isTurn:
		case !agentHasChores && c.isToldAChore():
			side[i] = c.passedOver || aboutChat.MatchString(opening(c.System)+"\n"+opening(c.Input)) || c.quotesAny(near)
		case c.lastReply == "":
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
	prompt     string // its system prompt, without the clock
	lastReply  string // with which its history ends, if it was given one
	echoed     bool   // a later run was given its reply
	passedOver bool   // a later run was given a history
	isTurn     bool   // it has the system prompt of a run that is echoed
	likeTurn   bool   // its system prompt starts as such a one does, which may go on with what was retrieved
}

func (r sessionRun) mayBeSide() bool { return !r.echoed && r.ModelCalls == 1 && len(r.ToolCalls) == 0 }

func describeRuns(runs []*trace.Trace) []sessionRun {
	described := make([]sessionRun, len(runs))
	told := map[string]bool{}
	for i, run := range slices.Backward(runs) {
		r := sessionRun{Trace: run, echoed: told[strings.TrimSpace(run.Output)], passedOver: len(told) > 0}
		for _, m := range run.Messages {
			if m.Role == trace.RoleAssistant && m.SpanID == "" && m.Content != "" {
				r.lastReply = strings.TrimSpace(m.Content)
				told[r.lastReply] = true
			}
		}
		described[i] = r
	}
	unstamped, ofTurns, startsOfTurns := map[string]string{}, map[string]bool{}, map[string]bool{}
	for i, r := range described {
		if _, known := unstamped[r.System]; !known {
			unstamped[r.System] = withoutClock(r.System)
		}
		prompt := unstamped[r.System]
		if described[i].prompt = prompt; r.echoed {
			ofTurns[prompt], startsOfTurns[firstWords(prompt)] = true, true
		}
	}
	for i, r := range described {
		described[i].isTurn, described[i].likeTurn = ofTurns[r.prompt], startsOfTurns[firstWords(r.prompt)]
	}
	return described
}

// firstWords is the start of a prompt's first line.
func firstWords(prompt string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	return line[:min(len(line), quoteLength)]
}

// promptsBesideTurns returns the system prompts of the calls that were given a history, as a query rewrite or
// a router is, from which a turn went on without their reply. Other calls with such a prompt do the same job.
func promptsBesideTurns(runs []sessionRun) map[string]bool {
	prompts := map[string]bool{}
	for i, r := range runs {
		if !r.mayBeSide() || r.likeTurn || r.lastReply == "" || r.Output == "" {
			continue
		}
		for j := max(i-choreReach, 0); j < min(i+choreReach+1, len(runs)); j++ {
			turn := runs[j]
			if turn.lastReply == r.lastReply && (turn.likeTurn || len(turn.ToolCalls) > 0) && firstWords(turn.prompt) != firstWords(r.prompt) &&
				(j > i || r.passedOver && turn.echoed || turn.likeTurn && r.startsWithin(turn.Trace)) {
				prompts[r.prompt] = true
			}
		}
	}
	return prompts
}

func (r sessionRun) startsWithin(turn *trace.Trace) bool {
	return r.Start.Sub(turn.Start).Seconds()*1000 < turn.DurationMS
}

func (r sessionRun) asksForAQuery() bool {
	return queryChore.MatchString(opening(r.System)) || queryChore.MatchString(opening(r.Input))
}

// writesQueryFor reports whether the run was told to make a search of the request that a later run answers.
func (r sessionRun) writesQueryFor(later sessionRun) bool {
	isRequest := func(m trace.Message) bool { return m.Role == trace.RoleUser && m.Content == later.Input }
	return r.lastReply == later.lastReply && (r.quotes(later.Input) || slices.ContainsFunc(r.Messages, isRequest)) &&
		(r.prompt != later.prompt || r.Input != later.Input) && r.asksForAQuery() && !later.asksForAQuery()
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
	return r.quotes(turn.Output) || ((r.passedOver || r.startsWithin(turn)) && r.quotes(turn.Input))
}

func firstTurn(runs iter.Seq2[int, sessionRun]) *trace.Trace {
	for _, r := range runs {
		if r.isTurn {
			return r.Trace
		}
	}
	return nil
}
