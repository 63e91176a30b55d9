package normalize

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// mergeDuplicates leaves one span for each model call and each use of a tool. A framework and the
// client library beneath it may both have recorded one, with one span inside the other or beside it.
func (r *run) mergeDuplicates() {
	r.mergeNestedCalls()
	r.mergeLateReplies()
	r.mergeNestedTools()
	r.mergeOverlapping(trace.KindModel, sameCall, mergeCalls)
	r.mergeRepeatedResponses()
	r.mergeOverlapping(trace.KindTool, sameToolUse, mergeTools)
	for _, n := range r.byStart {
		if n.Kind == trace.KindModel {
			r.calls = append(r.calls, n)
		}
	}
}

// mergeNestedCalls makes a plain step of each model span that only wraps others.
func (r *run) mergeNestedCalls() {
	// inner describes the model calls below a span that have no tool between.
	type inner struct {
		last    *node
		several bool
		inAgent bool
	}
	below := map[*node]inner{}
	for _, n := range slices.Backward(r.nodes) {
		calls := below[n]
		switch {
		case n.Kind == trace.KindTool, n.IsCheck:
			continue
		case n.Kind == trace.KindAgent:
			calls.inAgent = true
		case n.Kind != trace.KindModel:
		case calls.last == nil:
			calls = inner{last: n}
		case calls.inAgent:
			n.Input, n.Output = dialect.LastText(n.Prompt, trace.RoleUser), dialect.LastText(n.Reply, trace.RoleAssistant)
			n.Kind, n.Prompt, n.Reply = trace.KindOther, nil, nil
		default:
			n.mergeInto(calls.last, !calls.several)
		}
		if calls.last != nil && n.parent != nil {
			if later, ok := below[n.parent]; ok {
				calls = inner{last: later.last, several: true, inAgent: later.inAgent || calls.inAgent}
			}
			below[n.parent] = calls
		}
	}
}

// mergeInto gives what a wrapper knows of a model call to the span of the call itself. only says that
// it wraps no other call.
func (n *node) mergeInto(call *node, only bool) {
	if len(call.Prompt) == 0 || (only && len(n.Prompt) > 0 && call.Unordered) {
		call.Prompt, call.Unordered, call.Cut = n.Prompt, n.Unordered, n.Cut
	}
	if !dialect.HasContent(call.Reply) {
		call.Reply = n.Reply
	}
	call.System, call.Model = cmp.Or(call.System, n.System), cmp.Or(call.Model, n.Model)
	call.FinishReason = cmp.Or(call.FinishReason, n.FinishReason)
	if only {
		call.Usage.Fill(n.Usage)
		call.CostUSD, call.FirstChunkMS = cmp.Or(call.CostUSD, n.CostUSD), cmp.Or(call.FirstChunkMS, n.FirstChunkMS)
	} else if n.ResponseID != "" {
		n.CostUSD = nil // it is that of one response, and no total
	}
	n.Kind, n.Prompt, n.Reply = trace.KindOther, nil, nil
}

// mergeLateReplies joins a streamed call with the span of no length in which Logfire records its reply.
func (r *run) mergeLateReplies() {
	type request struct {
		messages int
		last     string
	}
	unanswered := map[request][]*node{}
	for _, n := range r.byStart {
		if n.Kind != trace.KindModel || len(n.Prompt) == 0 || n.Failed {
			continue
		}
		key := request{len(n.Prompt), n.Prompt[len(n.Prompt)-1].Content}
		if waiting := unanswered[key]; len(waiting) > 0 && n.raw.End.Equal(n.raw.Start) && dialect.HasContent(n.Reply) {
			call, whole := waiting[0], *waiting[0].raw
			whole.End = later(whole.End, n.raw.End)
			n.mergeInto(call, true)
			call.raw, n.repeats, unanswered[key] = &whole, true, waiting[1:]
		} else if !dialect.HasContent(n.Reply) {
			unanswered[key] = append(waiting, n)
		}
	}
}

// mergeNestedTools joins a tool's span with those that the same use left below it, such as an MCP
// client's and its server's.
func (r *run) mergeNestedTools() {
	enclosing := map[*node]*node{} // the tool that a span is part of, with no agent or model between
	for _, n := range r.nodes {
		outer := enclosing[n.parent]
		switch {
		case n.Kind == trace.KindTool && outer != nil && n.isPartOf(outer):
			mergeTools(outer, n)
			enclosing[n] = outer
		case n.Kind == trace.KindTool:
			enclosing[n] = n
		case n.Kind == trace.KindOther && outer != nil:
			enclosing[n] = outer
		}
	}
}

// isPartOf tells a second span of one use of a tool from another tool that the outer one ran.
func (n *node) isPartOf(outer *node) bool {
	if sameToolName(outer.Tool, n.Tool) || (n.ToolCallID != "" && n.ToolCallID == outer.ToolCallID) {
		return true
	}
	// A name such as FunctionTool.acall says nothing, so what went in and came out has to.
	isMethod := strings.Contains(n.Tool, ".") && n.mayRun(outer.Tool)
	return isMethod && (n.Input != "" || n.Output != "") && n.Output == outer.Output && argumentValues(n.Input) == argumentValues(outer.Input)
}

// sameToolName allows for the server's name, which a framework puts before that of an MCP tool, and for
// the hyphens that it makes underscores of.
func sameToolName(full, short string) bool {
	prefix, found := strings.CutSuffix(strings.ReplaceAll(full, "-", "_"), strings.ReplaceAll(short, "-", "_"))
	return found && (prefix == "" || strings.ContainsAny(prefix[len(prefix)-1:], "_.:/ "))
}

func mergeTools(kept, other *node) {
	kept.Failed, kept.Paused = kept.Failed || other.Failed, kept.Paused || other.Paused
	kept.ErrorMessage, kept.ToolCallID = cmp.Or(kept.ErrorMessage, other.ErrorMessage), cmp.Or(kept.ToolCallID, other.ToolCallID)
	kept.Input, kept.Output = cmp.Or(kept.Input, other.Input), cmp.Or(kept.Output, other.Output)
	other.Kind, other.Tool, other.Input, other.Output = trace.KindOther, "", "", ""
}

// maxAtOnce is how many spans that are still running a new one is compared with.
const maxAtOnce = 256

// mergeOverlapping merges the spans of a kind that ran at the same time and record the same thing.
func (r *run) mergeOverlapping(kind string, same func(first, second *node) bool, merge func(first, second *node)) {
	var running []*node
	for _, n := range r.byStart {
		if n.Kind != kind {
			continue
		}
		running = slices.DeleteFunc(running, func(o *node) bool {
			return o.Kind != kind || (!o.raw.End.After(n.raw.Start) && !o.raw.Start.Equal(n.raw.Start))
		})
		if i := slices.IndexFunc(running, func(o *node) bool { return same(o, n) }); i >= 0 {
			first := running[i]
			merge(first, n)
			first.recorders = append(first.recorders, n.recorder())
			n.recorders = slices.Concat(first.recorders, []recorder{first.recorder()})
		}
		if n.Kind == kind && len(running) < maxAtOnce {
			running = append(running, n)
		}
	}
}

// mergeRepeatedResponses merges the records of one response that do not overlap, as when a library writes
// its span afterwards or by another clock.
func (r *run) mergeRepeatedResponses() {
	byID := map[string]*node{}
	for _, n := range r.byStart {
		if n.Kind != trace.KindModel || n.ResponseID == "" {
			continue
		}
		id, first := n.ResponseID, byID[n.ResponseID]
		if byID[id] = n; first != nil && sameRequest(first, n) && sameCall(first, n) {
			if mergeCalls(first, n); n.repeats {
				byID[id] = first
			}
			byID[id].recorders = append(byID[id].recorders, first.recorder(), n.recorder())
		}
	}
}

// recorder tells apart the libraries that wrote two spans. A library records a call once, so its
// look-alike spans are parallel calls.
type recorder struct{ scope, name string }

// recorder leaves out the number that ends a name such as "vote 2".
func (n *node) recorder() recorder {
	return recorder{n.raw.Scope, cmp.Or(strings.TrimRight(n.raw.Name, "0123456789"), n.raw.Name)}
}

// seenTwice reports whether two libraries wrote the spans, and one lies within the other in time.
func seenTwice(first, second *node) bool {
	within := !second.raw.End.After(first.raw.End) || first.raw.Start.Equal(second.raw.Start)
	return (within || first.raw.Scope != second.raw.Scope) && byTwoRecorders(first, second)
}

func byTwoRecorders(first, second *node) bool {
	return first.recorder() != second.recorder() && !slices.Contains(first.recorders, second.recorder())
}

func sameToolUse(first, second *node) bool {
	if first.ToolCallID != "" && second.ToolCallID != "" {
		return first.ToolCallID == second.ToolCallID && sameToolName(first.Tool, second.Tool) && argumentValues(first.Input) == argumentValues(second.Input)
	}
	return sameToolName(first.Tool, second.Tool) && seenTwice(first, second) && argumentValues(first.Input) == argumentValues(second.Input)
}

// mergeCalls keeps the later span's record, which is nearer to the provider. It goes to the span that
// lies deeper, which is the one that the framework put in its agent.
func mergeCalls(first, second *node) {
	first.mergeInto(second, true)
	first.repeats = true
	if first.depth > second.depth {
		first.Step, second.Step = second.Step, first.Step
		first.Run, second.Run = second.Run, first.Run
		first.Attributes, second.Attributes = second.Attributes, first.Attributes
		first.repeats, second.repeats = false, true
	}
}
