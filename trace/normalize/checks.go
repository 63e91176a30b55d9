package normalize

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// placeCalls notes on each span which model calls lie at or below it.
func (r *run) placeCalls() {
	r.findUnmarkedChecks()
	for _, n := range r.nodes {
		n.inCheck = n.IsCheck || (n.parent != nil && n.parent.inCheck)
	}
	// A guardrail may also be wrapped around the call that it guards.
	if !slices.ContainsFunc(r.calls, func(n *node) bool { return !n.inCheck }) {
		for _, n := range r.nodes {
			n.inCheck = false
		}
	}
	for _, n := range slices.Backward(r.nodes) {
		if n.Kind == trace.KindModel {
			n.hasCall, n.lastCall = true, n
		}
		if n.parent == nil || n.inCheck {
			continue
		}
		n.parent.hasCall = n.parent.hasCall || n.hasCall
		if last := n.parent.lastCall; n.lastCall != nil && n.Kind != trace.KindTool && (last == nil || n.lastCall.raw.End.After(last.raw.End)) {
			n.parent.lastCall = n.lastCall
		}
	}
}

var checkerName = regexp.MustCompile(`(?i)guard|check|moderat|validat|judge|evaluat`)

// findUnmarkedChecks finds the guardrails that a library recorded as ordinary agents. One for the input runs
// inside an agent before its first call, under a telling name. One for the output runs while the agent that
// has just answered is still open, is shown that answer, and has a telling name or replies in JSON.
func (r *run) findUnmarkedChecks() {
	isInnerAgent := func(n *node) bool { return n.Kind == trace.KindAgent && n.parent != nil }
	if len(r.calls) < 2 || !slices.ContainsFunc(r.nodes, isInnerAgent) {
		return
	}
	agentOf := map[*node]*node{}
	for _, n := range r.nodes {
		if n.Kind == trace.KindAgent {
			agentOf[n] = n
		} else if agent := agentOf[n.parent]; agent != nil && n.Kind != trace.KindTool {
			agentOf[n] = agent
		}
	}
	answering := r.calls[0]
	if first := agentOf[answering]; first != nil && agentOf[first.parent] == agentOf[r.calls[1]] && agentOf[first.parent] != nil {
		first.IsCheck = checkerName.MatchString(first.Agent)
	}
	for _, call := range r.calls[1:] {
		outer, inner := agentOf[answering], agentOf[call]
		if outer != nil && inner != nil && inner != outer && inner.raw.Start.After(answering.raw.Start) && !inner.raw.End.After(outer.raw.End) &&
			isVerdictOn(answering, call, inner.Agent) {
			inner.IsCheck = true
		} else {
			answering = call
		}
	}
}

func isVerdictOn(answering, call *node, agent string) bool {
	answer, verdict := dialect.LastText(answering.Reply, trace.RoleAssistant), dialect.LastText(call.Reply, trace.RoleAssistant)
	return answer != "" && !asksForTools(answering) && strings.Contains(dialect.LastText(call.Prompt, trace.RoleUser), answer) &&
		(strings.HasPrefix(verdict, "{") || checkerName.MatchString(agent))
}

func asksForTools(call *node) bool {
	return slices.ContainsFunc(call.Reply, func(m dialect.Message) bool { return len(m.ToolCalls) > 0 })
}
