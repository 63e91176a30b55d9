package normalize

import (
	"cmp"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

type interval struct{ start, end time.Time }

// interval is empty for a span that ends before it starts, or that lacks either time.
func (n *node) interval() interval {
	if n.raw.End.Before(n.raw.Start) || n.raw.Start.Unix() <= 0 {
		return interval{n.raw.Start, n.raw.Start}
	}
	return interval{n.raw.Start, n.raw.End}
}

func (i interval) milliseconds() float64 { return milliseconds(i.end.Sub(i.start)) }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// union returns how long at least one of the intervals covers. They come by start.
func union(intervals []interval) (total time.Duration) {
	for len(intervals) > 0 {
		merged := intervals[0]
		for intervals = intervals[1:]; len(intervals) > 0 && !intervals[0].start.After(merged.end); intervals = intervals[1:] {
			merged.end = later(merged.end, intervals[0].end)
		}
		total += merged.end.Sub(merged.start)
	}
	return total
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// usualSteps is how many model calls, and how many tool calls, are measured without allocating.
const usualSteps = 16

// measureTime splits the run's time among models, tools and waiting.
func (r *run) measureTime() {
	// The run lasts as long as its roots, and as any work that they started and did not wait for.
	// A span outside that, from a process with a wrong clock, does not stretch it.
	whole := r.main.interval()
	models, tools, busy := make([]interval, 0, usualSteps), make([]interval, 0, usualSteps), make([]interval, 0, 2*usualSteps)
	for _, n := range r.byStart {
		i := n.interval()
		isRoot := n.parent == nil && (r.Partial || n.raw.ParentID == "")
		if isRoot || !i.start.After(whole.end) {
			whole.end = later(whole.end, i.end)
		}
		switch n.Kind {
		case trace.KindModel:
			// Some libraries keep a call's span open while the tools that it asked for run.
			for _, child := range n.children {
				if child.Kind == trace.KindTool && child.raw.Start.Before(i.end) {
					i.end = later(i.start, child.raw.Start)
				}
			}
			models, busy = append(models, i), append(busy, i)
			r.FirstChunkMS = cmp.Or(r.FirstChunkMS, n.FirstChunkMS)
		case trace.KindTool:
			tools, busy = append(tools, i), append(busy, i)
		}
	}
	r.Start, r.DurationMS = whole.start.UTC(), whole.milliseconds()
	r.ModelMS, r.ToolMS = milliseconds(union(models)), milliseconds(union(tools))
	r.WaitMS = milliseconds(max(whole.end.Sub(whole.start)-union(busy), 0))
	for _, n := range r.nodes {
		r.FirstChunkMS = cmp.Or(r.FirstChunkMS, n.FirstChunkMS)
	}
}
