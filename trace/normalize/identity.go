package normalize

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// identify says whose run this is. Any span may know: the root is asked first, then the spans from
// the top down, then their resources. It returns what the spans declared about the run.
func (r *run) identify(reader *dialect.Reader, table *dialect.Table) dialect.Run {
	var all dialect.Run
	r.nameAgents()
	all.Fill(r.main.Run)
	for _, n := range r.nodes {
		all.Fill(n.Run)
	}
	// In a run that crosses processes, the service is the one that the root is in.
	resource := r.main.raw.Resource
	all.Fill(reader.Resource(resource))
	for _, n := range r.nodes {
		if !slices.Equal(n.raw.Resource, resource) {
			resource = n.raw.Resource
			all.Fill(reader.Resource(resource))
		}
	}

	r.Name, r.Agent = cmp.Or(all.Name, r.main.raw.Name), all.Agent
	if r.Agent == "" && r.main.hasCall && r.main.Input != "" {
		r.Agent = r.Name // a chain or a flow
	}
	r.SessionID, r.UserID, r.Tags = all.SessionID, all.UserID, sortedSet(all.Tags)
	r.Service, r.Environment, r.Version = all.Service, all.Environment, all.Version

	r.Attributes = make(map[string]string, len(r.main.raw.Resource)+len(r.main.raw.Attrs))
	for _, attrs := range []trace.Attrs{r.main.raw.Resource, r.main.raw.Attrs} {
		for _, a := range attrs {
			if !table.IsContent(a.Key) {
				text := dialect.WithoutMedia(a.Value)
				r.Attributes[a.Key] = text[:min(len(text), dialect.MaxAttribute)]
			}
		}
	}
	return all
}

// nameAgents gives each span the agent that it is part of.
func (r *run) nameAgents() {
	for _, n := range r.nodes {
		isGraph := !n.IsGraphNode && slices.ContainsFunc(n.children, func(child *node) bool { return child.IsGraphNode })
		if isGraph && n.Agent == "" && (n.raw.Name != "LangGraph" || r.main.Input == "") { // that is the name of a graph with none
			n.Agent = n.raw.Name
		}
		n.agent = n.Agent
		if n.inCheck {
			n.Agent = "" // it is not the run's agent, even if it comes first
			if n.IsCheck {
				n.agent = n.raw.Name
			}
		}
		if n.agent == "" && n.parent != nil {
			n.agent = n.parent.agent
		}
	}
}

// findRequestAndAnswer asks the true roots first, and orphans only for what those do not say.
func (r *run) findRequestAndAnswer(declared dialect.Run) {
	roots := slices.DeleteFunc(slices.Clone(r.roots), func(n *node) bool { return n.raw.ParentID != "" })
	// Langfuse declares a copy of the root's input and output, and the root's are read with more care.
	r.Input, r.Output = declared.Request, declared.Answer
	if r.Input == "" || r.Input == r.main.Input {
		r.Input = cmp.Or(requestOf(roots), r.Input)
	}
	if r.Output == "" || r.Output == r.main.Output {
		r.Output = cmp.Or(answerOf(roots), r.Output)
	}
	if !slices.ContainsFunc(roots, func(n *node) bool { return n.hasCall }) {
		r.Input, r.Output = cmp.Or(r.Input, requestOf(r.roots)), cmp.Or(r.Output, answerOf(r.roots))
	}
	// What a paused run returns is the framework's list of things to approve.
	if slices.Contains(r.Flags, dialect.FlagPaused) && r.main.lastCall != nil && asksForTools(r.main.lastCall) && strings.IndexAny(r.Output, "[{") == 0 {
		r.Output = ""
	}
}

// speaksForRun reports whether a span's input and output may be those of the run: it is not a tool or
// a side step, but leads to a model or stands for the whole.
func (n *node) speaksForRun() bool {
	if n.inCheck {
		return false
	}
	switch n.Kind {
	case trace.KindModel:
		return true
	case trace.KindAgent:
		return n.hasCall || n.parent == nil || !n.parent.hasCall
	case trace.KindOther:
		return n.hasCall || n.parent == nil
	}
	return false
}

// requestOf returns the request of the first outermost span that has one, down to the first model call.
func requestOf(nodes []*node) string {
	for _, n := range nodes {
		if !n.speaksForRun() {
			continue
		}
		inner := cmp.Or(dialect.WithoutTemplate(dialect.LastText(n.Prompt, trace.RoleUser)), requestOf(n.children))
		// Of a function's several arguments, the request is the one that reached the model.
		if text := cmp.Or(n.Input, inner); text != "" {
			resumes := n.MayResume && !strings.Contains(inner, n.Input)
			if inner != "" && (resumes || dialect.Holds(n.Input, inner) || dialect.IsPrintedObject(n.Input)) {
				return inner
			}
			return text
		}
	}
	return ""
}

// answerOf returns the answer of the last outermost span, down to the last model call. What the model
// said earlier is never used: a run that ends in a tool call or an error gave no answer.
func answerOf(nodes []*node) string {
	// An agent may call another that is recorded beside it, and then go on.
	if !slices.IsSortedFunc(nodes, byLastWord) {
		nodes = slices.SortedStableFunc(slices.Values(nodes), byLastWord)
	}
	for _, n := range slices.Backward(nodes) {
		if !n.speaksForRun() {
			continue
		}
		if n.Kind == trace.KindModel {
			return dialect.LastText(n.Reply, trace.RoleAssistant)
		}
		inner := answerOf(n.children)
		switch {
		case n.Output == "" && inner == "" && !n.hasCall:
			continue
		case n.Output == "":
			return inner
		case inner != "" && (strings.TrimSpace(n.Output) == inner || dialect.IsPrintedObject(n.Output)):
			return inner
		case n.Structured != "" && inner != "" && canonical(inner) == canonical(n.Structured):
			return inner // the model answered in JSON, and all of it is the answer
		case n.Output == n.Structured && dialect.Holds(n.Structured, inner):
			return inner
		case strings.HasPrefix(n.Structured, "[") && inner != "" && dialect.Joined(n.Structured) == inner:
			return inner // it was streamed
		}
		return n.Output
	}
	return ""
}

// byLastWord orders spans by when their last model call ended, or else by when they started.
func byLastWord(a, b *node) int {
	spoke := func(n *node) time.Time {
		if n.lastCall != nil {
			return n.lastCall.interval().end
		}
		return n.raw.Start
	}
	return spoke(a).Compare(spoke(b))
}
