// Package trial tries a draft of a scorer on stored traces, and tunes a judge's rubric on people's labels.
//
// The draft runs in the caller's process, with the caller's keys, so the service never loads a config
// that it was sent. The service lends the traces, the live scorer's verdicts and its cache: see Service.
package trial

import (
	"cmp"
	"slices"

	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/trace"
)

// What a comparison says of the draft.
const (
	Better  = "better"
	Worse   = "worse"
	Unclear = "unclear"
)

// Kinds of Change.
const (
	Fixed   = "fixed"
	Broken  = "broken"
	Differs = "differs" // the trace has no label
	Fails   = "fails"   // there is no current verdict to compare with
)

// Significance is how often two scorers that are equally good may be called different.
const Significance = 0.05

// Item is one trace of a trial. A score is nil until its scorer has run.
type Item struct {
	TraceID, SessionID string
	Label              *Settled
	Current, Draft     *trace.Score
}

// Comparison holds a draft against the current version of its scorer.
type Comparison struct {
	Traces int `json:"traces"`
	// Compared have a verdict from both, and Labelled are those of them that also have a label.
	Compared int `json:"compared"`
	Labelled int `json:"labelled"`
	// Fixed are the labels that only the draft gets right, and Broken those that only the current version does.
	Fixed  int `json:"fixed"`
	Broken int `json:"broken"`
	Differ int `json:"differ"` // with a label or without

	Verdict string  `json:"verdict"`
	PValue  float64 `json:"p_value"`

	Current Side     `json:"current"`
	Draft   Side     `json:"draft"`
	Changes []Change `json:"changes"`
}

// Side is how one version did. Agreement and Kappa are over the same traces on both sides.
type Side struct {
	Version   string          `json:"version"`
	Scored    int             `json:"scored"`
	Failed    int             `json:"failed"`
	Agreement *stats.Interval `json:"agreement"`
	Kappa     *float64        `json:"kappa"`
	// Unscored is why the first trace with no verdict has none.
	Unscored string `json:"unscored,omitzero"`

	confusion stats.Confusion
}

// Change is a trace on which the two versions differ.
type Change struct {
	TraceID string       `json:"trace_id"`
	Change  string       `json:"change"`
	Label   *Settled     `json:"label"`
	Current *trace.Score `json:"current"`
	Draft   *trace.Score `json:"draft"`
}

func hasVerdict(s *trace.Score) bool { return s != nil && s.Status == trace.OK }

func (l *Settled) agrees(s *trace.Score) bool { return hasVerdict(s) && l.Passed != s.Failed() }

func (s *Side) count(score *trace.Score) {
	if score == nil {
		return
	}
	s.Version = score.Version
	if !hasVerdict(score) {
		s.Unscored = cmp.Or(s.Unscored, score.Reason)
		return
	}
	s.Scored++
	if score.Failed() {
		s.Failed++
	}
}

// Compare judges the draft by the labels that one version gets right and the other wrong. A version
// gains nothing by giving no verdict: to be called better, it must be so with those counted against it.
func Compare(items []*Item) Comparison {
	c := Comparison{Traces: len(items), Changes: []Change{}}
	var onlyCurrent, onlyDraft int // right, where the other has no verdict
	for _, item := range items {
		c.Current.count(item.Current)
		c.Draft.count(item.Draft)
		change := ""
		switch label := item.Label; {
		case hasVerdict(item.Current) && hasVerdict(item.Draft):
			change = c.pair(item)
		case item.Current == nil && hasVerdict(item.Draft) && item.Draft.Failed():
			change = Fails
		case label != nil && label.agrees(item.Current):
			onlyCurrent++
		case label != nil && label.agrees(item.Draft):
			onlyDraft++
		}
		if change != "" {
			c.Changes = append(c.Changes, Change{item.TraceID, change, item.Label, item.Current, item.Draft})
		}
	}
	slices.SortStableFunc(c.Changes, func(a, b Change) int { return cmp.Compare(a.Change, b.Change) })
	for _, s := range []*Side{&c.Current, &c.Draft} {
		s.Agreement, s.Kappa = s.confusion.Agreement(), s.confusion.Kappa()
	}

	wins := func(a, b int) bool { return a > b && stats.SignTest(a, b) < Significance }
	c.Verdict, c.PValue = Unclear, stats.SignTest(c.Fixed, c.Broken)
	if wins(c.Fixed, c.Broken+onlyCurrent) {
		c.Verdict = Better
	} else if wins(c.Broken, c.Fixed+onlyDraft) {
		c.Verdict = Worse
	}
	return c
}

// pair counts a trace that has both verdicts, and returns how it changed, if it did.
func (c *Comparison) pair(item *Item) string {
	c.Compared++
	if item.Label != nil {
		c.Labelled++
		c.Current.confusion.Add(item.Current.Failed(), !item.Label.Passed, 1)
		c.Draft.confusion.Add(item.Draft.Failed(), !item.Label.Passed, 1)
	}
	if item.Current.Failed() == item.Draft.Failed() {
		return ""
	}
	c.Differ++
	switch {
	case item.Label == nil:
		return Differs
	case item.Label.agrees(item.Draft):
		c.Fixed++
		return Fixed
	}
	c.Broken++
	return Broken
}
