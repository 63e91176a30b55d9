package normalize

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

var timeout = regexp.MustCompile(`(?i)time(d[ _-]?|[ _-])?out|deadline[ _]?exceeded|超时`)

// findErrors says whether the run failed, and which span was the first to.
func (r *run) findErrors() {
	for _, n := range r.roots {
		if n.Failed && !r.Error && (n == r.main || n.raw.ParentID == "") {
			r.Error, r.ErrorMessage = true, n.ErrorMessage
			r.TimedOut = timeout.MatchString(n.ErrorType) || timeout.MatchString(n.ErrorMessage)
		}
	}

	// An error passes up through the parents, which are not to blame for it.
	var first *node
	passedUp := map[*node]bool{}
	for _, n := range slices.Backward(r.nodes) {
		if n.Failed && !passedUp[n] && (first == nil || !n.raw.End.After(first.raw.End)) {
			first = n
		}
		if n.Failed || passedUp[n] {
			passedUp[n.parent] = true
		}
	}
	if first != nil {
		r.FirstFailedSpan = first.raw.SpanID
	}
}

// readFeedback collects evaluation events, oldest first and each once.
func (r *run) readFeedback(records []trace.Record) {
	r.Feedback = []trace.Feedback{}
	var responses map[string]string
	read := func(record trace.Record, spanID string) {
		f, responseID, ok := dialect.Feedback(record)
		if !ok {
			return
		}
		if responses == nil {
			responses = map[string]string{}
			for _, n := range r.calls {
				responses[n.ResponseID] = n.raw.SpanID
			}
			delete(responses, "")
		}
		f.SpanID = cmp.Or(f.SpanID, spanID, responses[responseID])
		r.Feedback = append(r.Feedback, f)
	}
	for _, record := range withoutReplaced(records) {
		read(record, "")
	}
	for _, n := range r.nodes {
		for _, event := range n.raw.Events {
			read(event, n.raw.SpanID)
		}
	}
	slices.SortFunc(r.Feedback, compareFeedback)
	r.Feedback = slices.CompactFunc(r.Feedback, func(a, b trace.Feedback) bool { return compareFeedback(a, b) == 0 })
}

// withoutReplaced leaves out the scores that were sent again later under the same id.
func withoutReplaced(records []trace.Record) (kept []trace.Record) {
	sent := func(e trace.Record) time.Time {
		at, _ := time.Parse(time.RFC3339Nano, e.Attrs.Get(trace.AttrFeedbackSent)) // zero if it is no time
		return at
	}
	places := map[string]int{}
	for _, e := range records {
		id := e.Attrs.Get(trace.AttrFeedbackID)
		if at, seen := places[id]; !seen || id == "" {
			places[id], kept = len(kept), append(kept, e)
		} else if cmp.Or(e.Time.Compare(kept[at].Time), sent(e).Compare(sent(kept[at]))) >= 0 {
			kept[at] = e
		}
	}
	return kept
}

func compareFeedback(a, b trace.Feedback) int {
	absent := new(-1e308)
	return cmp.Or(
		a.Time.Compare(b.Time), strings.Compare(a.Name, b.Name), strings.Compare(a.SpanID, b.SpanID),
		cmp.Compare(*cmp.Or(a.Value, absent), *cmp.Or(b.Value, absent)),
		strings.Compare(a.Label, b.Label), strings.Compare(a.Comment, b.Comment), strings.Compare(a.Source, b.Source),
	)
}
