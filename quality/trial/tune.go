package trial

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// MinLabels is the fewest with which the held-out ones could show a gain.
	MinLabels = 20
	// A proposal is shown at most this many of the judge's mistakes, and of the labels that it got right.
	maxMistakes = 12
	maxRight    = 4
)

// Split divides labelled items by a hash: about two in five may be shown to the model, and the rest are
// held out. A conversation's traces stay together, and no label changes sides when others are added.
func Split(items []*Item) (shown, heldOut []*Item) {
	for _, item := range items {
		if sha256.Sum256([]byte(cmp.Or(item.SessionID, item.TraceID)))[0]%5 < 2 {
			shown = append(shown, item)
		} else {
			heldOut = append(heldOut, item)
		}
	}
	return shown, heldOut
}

// Lessons chooses what to show the model: the judge's mistakes, those with a comment first, and a few
// right verdicts, so that it keeps what works. It is empty if the judge made no mistake.
func Lessons(ctx context.Context, s *scorers.Scorer, from Source, shown []*Item) ([]judge.Lesson, error) {
	var mistakes, right []*Item
	for _, item := range shown {
		if item.Label.agrees(item.Current) {
			right = append(right, item)
		} else if hasVerdict(item.Current) {
			mistakes = append(mistakes, item)
		}
	}
	if len(mistakes) == 0 {
		return nil, nil
	}
	return lessonsOf(ctx, s, from, append(ofBothKinds(mistakes, maxMistakes), ofBothKinds(right, maxRight)...))
}

// UsualLessons stands in for Lessons in a quote, which is made before all the verdicts are known.
func UsualLessons(ctx context.Context, s *scorers.Scorer, from Source, shown []*Item) ([]judge.Lesson, error) {
	return lessonsOf(ctx, s, from, shown[:min(len(shown), maxMistakes+maxRight)])
}

// lessonsOf keeps the items' order. A scorer of spans is shown the span that it blamed.
func lessonsOf(ctx context.Context, s *scorers.Scorer, from Source, items []*Item) (lessons []judge.Lesson, err error) {
	targetsOf := map[string][]expr.Vars{}
	err = from(items)(ctx, func(t *trace.Trace) { targetsOf[t.TraceID] = s.Targets(t) })
	for _, item := range items {
		if targets := targetsOf[item.TraceID]; len(targets) > 0 {
			score := *cmp.Or(item.Current, &trace.Score{})
			blamed := slices.IndexFunc(targets, func(v expr.Vars) bool { return v.Span != nil && v.Span.SpanID == score.SpanID })
			lessons = append(lessons, judge.Lesson{Vars: targets[max(blamed, 0)], Score: score, ShouldPass: item.Label.Passed, Comment: item.Label.Comment})
		}
	}
	return lessons, err
}

// ofBothKinds takes up to n items, by turns one that should pass and one that should fail.
func ofBothKinds(items []*Item, n int) (taken []*Item) {
	slices.SortStableFunc(items, func(a, b *Item) int { return min(len(b.Label.Comment), 1) - min(len(a.Label.Comment), 1) })
	for len(taken) < n && len(items) > 0 {
		i := max(0, slices.IndexFunc(items, func(item *Item) bool { return item.Label.Passed == (len(taken)%2 == 0) }))
		taken = append(taken, items[i])
		items = slices.Delete(items, i, i+1)
	}
	return taken
}

// Gains reports whether a proposal is worth taking. Fixing more labels than it breaks is not enough:
// where most labels pass, a rubric that passes everything does so too. It must also tell them apart.
func (c Comparison) Gains() bool {
	return c.Verdict == Better && c.Draft.confusion.BeatsChance() && *c.Draft.Kappa > *cmp.Or(c.Current.Kappa, new(0.0))
}

// ScoreCurrent sets Current on the items that have no verdict yet.
func ScoreCurrent(ctx context.Context, s *scorers.Scorer, from Source, items []*Item) error {
	return scoreItems(ctx, s, from, Unscored(items), func(item *Item, score *trace.Score) { item.Current = score })
}

// Unscored returns the items that have no current score.
func Unscored(items []*Item) []*Item {
	return slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return item.Current != nil })
}

// Mistakes counts the labels that the version gets wrong.
func (s Side) Mistakes() int64 { return s.confusion.Missed.N + s.confusion.FalseAlarms.N }
