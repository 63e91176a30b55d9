// Package normalize turns the spans of a run, in any dialect, into one compact trace.
package normalize

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
	"github.com/tracegrade/tracegrade/trace/price"
)

// MaxSpans is how many spans of a trace are read. Past it, the roots and the earliest are kept.
const MaxSpans = 100_000

// Flags of a trace, besides those that package dialect gives a span.
const (
	FlagTooManySpans  = "too_many_spans"
	FlagTextCut       = "text_cut"
	FlagCycle         = "parent_cycle"
	FlagOrphans       = "orphan_spans"
	FlagRootExpected  = "root_expected" // set by assembly, which knows the other traces
	FlagRootAwaited   = "root_awaited"  // likewise
	FlagSeveralRoots  = "several_roots"
	FlagNoContent     = "no_content"
	FlagUnpricedModel = "unpriced_model"
	FlagUsageMissing  = "usage_missing"
	FlagUnchecked     = "arguments_unchecked"
)

// AwaitsRoot reports whether assembly has found that a partial trace's root may yet come.
func AwaitsRoot(t *trace.Trace) bool {
	return slices.Contains(t.Flags, FlagRootExpected) || slices.Contains(t.Flags, FlagRootAwaited)
}

// WhyPartial tells a person what became of a partial trace's root, given the trace's flags.
func WhyPartial(flags []string) string {
	const skip = " Judges, and rules that need the run's end, skip it until the root comes"
	switch {
	case slices.Contains(flags, FlagRootExpected):
		return "The root span has not arrived, though this service's other runs have one above this step." + skip + "."
	case slices.Contains(flags, FlagRootAwaited):
		return "The root span has not arrived, so this may be one step of a longer run." + skip + ", or five more times traces.max_wait have passed."
	}
	return "The root span has not arrived, so the topmost span stands in for it."
}

// Options says how home-made attributes are read and what tokens cost.
type Options struct {
	// Fields maps the names that dialect.Fields lists to attributes, which come before the built-in ones.
	Fields map[string][]string
	Prices price.Table
}

// Normalizer is safe for concurrent use.
type Normalizer struct {
	table   *dialect.Table
	prices  price.Table
	schemas schemas
}

// New returns a Normalizer, or an error that names a field which cannot be overridden.
func New(opts Options) (*Normalizer, error) {
	table, err := dialect.NewTable(opts.Fields)
	if err != nil {
		return nil, err
	}
	return &Normalizer{table: table, prices: opts.Prices}, nil
}

// run is a trace while it is being worked out.
type run struct {
	*trace.Trace
	tree
	calls []*node // the model calls, by start
}

func (r *run) flag(flags ...string) { r.Flags = append(r.Flags, flags...) }

// IsAIRun reports whether any span or log record of a trace is about a model, an agent or a tool, or
// has a field that the user mapped. A service's other traces, such as its health checks, are not.
func (n *Normalizer) IsAIRun(raw trace.Raw) bool {
	isAI := func(e trace.Record) bool {
		return (strings.HasPrefix(e.Name, "gen_ai.") && e.Name != trace.EventEvaluation) || (e.Name == "" && n.table.IsAI(e.Attrs))
	}
	return slices.ContainsFunc(raw.Records, isAI) || slices.ContainsFunc(raw.Spans, func(s trace.RawSpan) bool {
		return n.table.IsAI(s.Attrs) || slices.ContainsFunc(s.Events, isAI)
	})
}

// Trace returns the run that raw describes, or nil when it has no spans. The order of the spans,
// and their being sent again, change nothing. Its text is valid UTF-8, and may share memory with raw.
func (n *Normalizer) Trace(raw trace.Raw) *trace.Trace {
	if len(raw.Spans) == 0 {
		return nil
	}
	r := &run{Trace: &trace.Trace{TraceID: raw.TraceID, Flags: []string{}}}
	r.buildTree(raw.Spans)
	defer r.release()

	records := map[string][]trace.Record{}
	for _, record := range raw.Records {
		records[record.SpanID] = append(records[record.SpanID], record)
	}
	reader := n.table.NewReader()
	for _, s := range r.byStart {
		s.Step = reader.Read(s.raw, records[s.raw.SpanID])
		r.flag(s.Flags...)
	}
	r.Tools = reader.Tools()
	r.mergeDuplicates()
	r.placeCalls()

	declared := r.identify(reader, n.table)
	r.findRequestAndAnswer(declared)
	history := r.foldConversation()
	r.checkToolCalls(r.findToolCalls(history), &n.schemas)
	r.writeMessages(history)
	r.countUsage(n.prices)
	r.measureTime()
	r.findErrors()
	r.readFeedback(raw.Records)
	r.writeSpans()

	r.JudgeCall = strings.HasPrefix(r.System, trace.JudgeMarker)
	r.tidyText()
	r.Flags = sortedSet(r.Flags)
	return r.Trace
}

// writeSpans lists the spans and the documents that they retrieved.
func (r *run) writeSpans() {
	r.Spans = make([]trace.Span, len(r.nodes))
	for i, s := range r.nodes {
		r.Spans[i] = trace.Span{
			SpanID: s.raw.SpanID, ParentID: s.raw.ParentID, Depth: s.depth, Name: s.raw.Name, Kind: s.Kind,
			Start: s.raw.Start.UTC(), DurationMS: s.interval().milliseconds(),
			Error: s.Failed, ErrorMessage: s.ErrorMessage, Tool: s.Tool, Input: s.Input, Output: s.Output,
			Attributes: s.Attributes,
		}
		span := &r.Spans[i]
		if s.Kind == trace.KindModel {
			span.Input, span.Output = cmp.Or(s.Cut, newPromptText(s.Prompt)), replyText(s.replies)
		}
		if s.billed {
			span.Model, span.CostUSD = s.Model, s.CostUSD
			span.InputTokens, span.OutputTokens = s.Usage.Input, s.Usage.Output
		}
	}

	r.Documents = []trace.Document{}
	seen := map[[2]string]bool{}
	for _, s := range r.byStart {
		for _, d := range s.Documents {
			// A retriever and the store beneath it report the same passages, not always with ids.
			key := [2]string{d.Content}
			if d.Content == "" {
				key[1] = d.ID
			}
			if !seen[key] && key != [2]string{} {
				seen[key] = true
				d.SpanID = s.raw.SpanID
				r.Documents = append(r.Documents, d)
			}
		}
	}
}

func sortedSet(words []string) []string {
	words = slices.DeleteFunc(append([]string{}, words...), func(w string) bool { return w == "" })
	slices.Sort(words)
	return slices.Compact(words)
}
