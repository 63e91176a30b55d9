package normalize

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// node is a span in its place in the run.
type node struct {
	dialect.Step
	raw         *trace.RawSpan
	parent      *node
	children    []*node // by start
	depth       int
	reachedFrom *node // the span whose walk up the parents first came here

	lastCall  *node      // the model call at or below this span that ended last, leaving out those of tools and checks
	inCheck   bool       // it is part of a guardrail or an evaluator
	recorders []recorder // of the spans that were merged with it
	repeats   bool       // it is a second record of a call that another span stands for
	hasCall   bool       // a model call is at or below this span
	billed    bool       // its tokens count, because no span below repeats them
	agent     string     // the nearest agent at or above it
	replies   []*turn    // what it added to the conversation
}

// tree holds every span once.
type tree struct {
	roots   []*node // spans with no parent in the trace, by start
	main    *node   // the first span that names no parent, or else the first of roots
	nodes   []*node // parents before children
	byStart []*node
	memory  *[]node // from nodePool
}

// nodePool saves the largest allocation of a trace. Nothing in the finished trace points to a node.
var nodePool = sync.Pool{New: func() any { return new([]node) }}

// maxPooledNodes keeps the memory of a rare huge trace out of the pool.
const maxPooledNodes = 1024

// release ends the use of the tree.
func (t *tree) release() {
	if cap(*t.memory) <= maxPooledNodes {
		clear(*t.memory)
		nodePool.Put(t.memory)
	}
}

// buildTree builds the tree from spans that may repeat, lack their parents or be their own ancestors.
func (r *run) buildTree(spans []trace.RawSpan) {
	byID := make(map[string]*node, len(spans))
	r.memory = nodePool.Get().(*[]node)
	all := slices.Grow((*r.memory)[:0], min(len(spans), MaxSpans))
	for _, raw := range foldSummary(r.distinct(spans)) {
		all = append(all, node{raw: raw})
		byID[raw.SpanID] = &all[len(all)-1]
	}
	*r.memory = all
	r.byStart = make([]*node, len(all))
	for i := range all {
		n := &all[i]
		r.byStart[i] = n
		if n.raw.ParentID != "" {
			n.parent = byID[n.raw.ParentID]
		}
	}
	r.breakCycles()

	var rooted int
	for _, n := range r.byStart {
		if n.parent != nil {
			n.parent.children = append(n.parent.children, n)
			continue
		}
		r.roots = append(r.roots, n)
		if n.raw.ParentID == "" {
			rooted++
			r.main = cmp.Or(r.main, n)
		}
	}
	r.main, r.Partial = cmp.Or(r.main, r.roots[0]), rooted == 0
	if rooted > 1 {
		r.flag(FlagSeveralRoots)
	}
	if rooted > 0 && len(r.roots) > rooted {
		r.flag(FlagOrphans)
	}

	r.nodes = make([]*node, 0, len(all))
	var visit func(nodes []*node, depth int)
	visit = func(nodes []*node, depth int) {
		for _, n := range nodes {
			n.depth = depth
			r.nodes = append(r.nodes, n)
			visit(n.children, depth+1)
		}
	}
	visit(r.roots, 0)
}

// distinct returns one span for each id, by start, and no more than MaxSpans.
func (r *run) distinct(spans []trace.RawSpan) []*trace.RawSpan {
	list := make([]*trace.RawSpan, len(spans))
	for i := range spans {
		list[i] = &spans[i]
	}
	slices.SortFunc(list, func(a, b *trace.RawSpan) int {
		if a.SpanID == b.SpanID {
			return compareVersions(b, a)
		}
		return strings.Compare(a.SpanID, b.SpanID)
	})
	list = slices.CompactFunc(list, func(a, b *trace.RawSpan) bool { return a.SpanID == b.SpanID })
	slices.SortFunc(list, func(a, b *trace.RawSpan) int {
		return cmp.Or(a.Start.Compare(b.Start), a.End.Compare(b.End), strings.Compare(a.SpanID, b.SpanID))
	})
	if len(list) > MaxSpans {
		r.flag(FlagTooManySpans)
		if late := slices.IndexFunc(list[MaxSpans:], func(s *trace.RawSpan) bool { return s.ParentID == "" }); late >= 0 {
			list[MaxSpans-1] = list[MaxSpans+late]
		}
		list = list[:MaxSpans]
	}
	return list
}

// foldSummary gives the facts of a trace.ScopeSummary span to the one topmost span, which is then the
// root. Where there are several, or none, the summary becomes the root above them.
func foldSummary(spans []*trace.RawSpan) []*trace.RawSpan {
	at := slices.IndexFunc(spans, func(s *trace.RawSpan) bool { return s.Scope == trace.ScopeSummary })
	if at < 0 {
		return spans
	}
	summary, present := new(*spans[at]), map[string]bool{} // copies leave the caller's spans as they are
	spans[at] = summary
	for _, s := range spans {
		present[s.SpanID], summary.End = true, later(summary.End, s.End)
	}
	var tops []*trace.RawSpan
	for i, s := range spans {
		if s != summary && !present[s.ParentID] {
			spans[i] = new(*s)
			spans[i].ParentID = summary.SpanID
			tops = append(tops, spans[i])
		}
	}
	if len(tops) != 1 {
		return spans
	}
	tops[0].ParentID, tops[0].Attrs = "", slices.Concat(summary.Attrs, tops[0].Attrs)
	return slices.Delete(spans, at, at+1)
}

// compareVersions puts the more complete version of a span last. Some libraries send one when the span starts and another
// when it ends; the rest of the order only makes the choice independent of arrival.
func compareVersions(a, b *trace.RawSpan) int {
	return cmp.Or(
		a.End.Compare(b.End), cmp.Compare(len(a.Attrs), len(b.Attrs)), cmp.Compare(len(a.Events), len(b.Events)),
		a.Start.Compare(b.Start), strings.Compare(a.ParentID, b.ParentID), strings.Compare(a.Name, b.Name),
		strings.Compare(a.StatusMessage, b.StatusMessage),
		slices.CompareFunc(a.Attrs, b.Attrs, func(x, y trace.Attr) int {
			return cmp.Or(strings.Compare(x.Key, y.Key), strings.Compare(x.Value, y.Value))
		}),
	)
}

// breakCycles makes a root of the span at which a walk up the parents first comes round again.
func (r *run) breakCycles() {
	for _, start := range r.byStart {
		n := start
		for ; n != nil && n.reachedFrom == nil; n = n.parent {
			n.reachedFrom = start
		}
		if n != nil && n.reachedFrom == start {
			n.parent = nil
			r.flag(FlagCycle)
		}
	}
}
