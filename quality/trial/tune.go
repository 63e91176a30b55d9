package trial

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/scorers"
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
		if sha256.Sum256([]byte(cmp.Or(item.Trace.SessionID, item.Trace.TraceID)))[0]%5 < 2 {
			shown = append(shown, item)
		} else {
			heldOut = append(heldOut, item)
		}
	}
	return shown, heldOut
}

// Lessons chooses what to show the model: the judge's mistakes, those with a comment first, and a few
// right verdicts, so that it keeps what works. It is empty if the judge made no mistake.
func Lessons(s *scorers.Scorer, shown []*Item) []judge.Lesson {
	var mistakes, right []judge.Lesson
	for _, item := range shown {
		targets := s.Targets(item.Trace)
		if !hasVerdict(item.Current) || len(targets) == 0 {
			continue
		}
		blamed := slices.IndexFunc(targets, func(v expr.Vars) bool { return v.Span != nil && v.Span.SpanID == item.Current.SpanID })
		lesson := judge.Lesson{Vars: targets[max(blamed, 0)], Score: *item.Current, ShouldPass: item.Label.Passed, Comment: item.Label.Comment}
		if item.Label.agrees(item.Current) {
			right = append(right, lesson)
		} else {
			mistakes = append(mistakes, lesson)
		}
	}
	if len(mistakes) == 0 {
		return nil
	}
	return append(ofBothKinds(mistakes, maxMistakes), ofBothKinds(right, maxRight)...)
}

// ofBothKinds takes up to n lessons, by turns one that should pass and one that should fail.
func ofBothKinds(lessons []judge.Lesson, n int) (taken []judge.Lesson) {
	slices.SortStableFunc(lessons, func(a, b judge.Lesson) int { return min(len(b.Comment), 1) - min(len(a.Comment), 1) })
	for len(taken) < n && len(lessons) > 0 {
		i := max(0, slices.IndexFunc(lessons, func(l judge.Lesson) bool { return l.ShouldPass == (len(taken)%2 == 0) }))
		taken = append(taken, lessons[i])
		lessons = slices.Delete(lessons, i, i+1)
	}
	return taken
}

// Gains reports whether a proposal is worth taking. Fixing more labels than it breaks is not enough:
// where most labels pass, a rubric that passes everything does so too. It must also tell them apart.
func (c Comparison) Gains() bool {
	return c.Verdict == Better && c.Draft.confusion.BeatsChance() && *c.Draft.Kappa > *cmp.Or(c.Current.Kappa, new(0.0))
}

// ScoreCurrent sets Current on the items that have no verdict yet.
func ScoreCurrent(ctx context.Context, s *scorers.Scorer, items []*Item) error {
	items = Unscored(items)
	scores, err := Score(ctx, s, Traces(items))
	for i := range scores {
		items[i].Current = &scores[i]
	}
	return err
}

// Unscored returns the items that have no current score.
func Unscored(items []*Item) []*Item {
	return slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return item.Current != nil })
}

// UsualLessons stands in for Lessons in a quote, which is made before all the verdicts are known.
func UsualLessons(s *scorers.Scorer, shown []*Item) (lessons []judge.Lesson) {
	for _, item := range shown[:min(len(shown), maxMistakes+maxRight)] {
		if targets := s.Targets(item.Trace); len(targets) > 0 {
			lessons = append(lessons, judge.Lesson{Vars: targets[0]})
		}
	}
	return lessons
}

// Mistakes counts the labels that the version gets wrong.
func (s Side) Mistakes() int64 { return s.confusion.Missed.N + s.confusion.FalseAlarms.N }
