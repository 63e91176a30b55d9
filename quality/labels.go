package quality

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Limits of one call to AddLabels.
const (
	MaxLabels       = 5000
	MaxLabelComment = 4096 // bytes
	maxLabelAuthor  = 254
)

// NewLabel is a person's answer to a scorer's question about a trace.
type NewLabel struct {
	TraceID      string `json:"trace_id"`
	Scorer       string `json:"scorer"`
	Passed       *bool  `json:"passed,omitzero" doc:"May be left out where there is a choice."`
	Choice       string `json:"choice,omitzero" doc:"One of the judge's choices. The scorer's pass mark says whether it passes."`
	Random       bool   `json:"random,omitzero" doc:"The trace came from the review queue, or was chosen by chance alone. Only such labels correct a rate."`
	Settles      bool   `json:"settles,omitzero" doc:"Decide the trace's label, whatever others have said. Their labels are kept."`
	Comment      string `json:"comment,omitzero" doc:"With none, the author's earlier comment is kept."`
	ClearComment bool   `json:"clear_comment,omitzero" doc:"Do not keep the earlier comment."`
	Author       string `json:"author,omitzero" doc:"The default is the caller. Only an admin may name someone else."`
}

// AddLabelsRequest stores labels. Each replaces its author's earlier one for the scorer and trace.
type AddLabelsRequest struct {
	Labels []NewLabel `json:"labels" doc:"At most 5000."`
	request.Caller
}

// AddedLabels says what became of the labels.
type AddedLabels struct {
	Stored  int `json:"stored"`
	Unknown int `json:"unknown_traces" doc:"Traces that are not stored. Their labels are kept, and count once they arrive."`
}

// labelKey is what a label replaces an earlier one by.
type labelKey struct {
	scorer, traceID, author string
	settles                 bool
}

func keyOfLabel(l store.Label) labelKey { return labelKey{l.Scorer, l.TraceID, l.Author, l.Settles} }

// AddLabels stores all the labels or none.
func (rep *Reporter) AddLabels(ctx context.Context, req AddLabelsRequest) (AddedLabels, error) {
	if len(req.Labels) == 0 || len(req.Labels) > MaxLabels {
		return AddedLabels{}, request.Invalidf("labels must hold from 1 to %d labels, not %d", MaxLabels, len(req.Labels))
	}
	authorOf, err := rep.authors(ctx, req.Caller)
	if err != nil {
		return AddedLabels{}, err
	}
	set := rep.Scorers()
	labels, traces, keepComment := map[labelKey]store.Label{}, map[string]bool{}, map[labelKey]bool{}
	for i, given := range req.Labels {
		if given.TraceID = trace.CanonicalID(given.TraceID); !trace.IsID(given.TraceID) {
			return AddedLabels{}, request.Invalidf("labels[%d]: %.60q is not a trace id of 32 hexadecimal digits", i, req.Labels[i].TraceID)
		}
		l, err := given.check(set)
		if err != nil {
			return AddedLabels{}, request.Invalidf("the label for trace %s: %s", given.TraceID, err.Error())
		}
		if l.Author, err = authorOf(given.Author); err != nil {
			return AddedLabels{}, err
		}
		key := keyOfLabel(l)
		l.Random = l.Random || labels[key].Random
		labels[key], traces[l.TraceID], keepComment[key] = l, true, given.Comment == "" && !given.ClearComment
	}

	if set.Config.Privacy.Store == config.StoreRedacted {
		if err := rep.redactComments(ctx, set.Config.Redactor.Always(), labels); err != nil {
			return AddedLabels{}, err
		}
	}
	ids := slices.Collect(maps.Keys(traces))
	unknown, unknownErr := rep.Store.UnknownTraces(ctx, ids)
	commented, err := rep.Store.LabelComments(ctx, ids)
	if err := errors.Join(unknownErr, err); err != nil {
		return AddedLabels{}, err
	}
	for _, earlier := range commented {
		if key := keyOfLabel(earlier); keepComment[key] {
			l := labels[key]
			l.Comment = earlier.Comment
			labels[key] = l
		}
	}
	return AddedLabels{Stored: len(labels), Unknown: unknown}, rep.Store.WriteLabels(ctx, slices.Collect(maps.Values(labels)))
}

// redactComments stores comments as their traces are stored. A name that a trace holds as a placeholder
// gets the same one, although nothing in the comment marks it.
func (rep *Reporter) redactComments(ctx context.Context, r *redact.Redactor, labels map[labelKey]store.Label) error {
	commented := map[string][]labelKey{} // by trace
	for key, l := range labels {
		if l.Comment != "" {
			commented[l.TraceID] = append(commented[l.TraceID], key)
		}
	}
	redactWith := func(t *trace.Trace) {
		for _, key := range commented[t.TraceID] {
			l := labels[key]
			l.Comment = r.LearnLocally(t, l.Comment).Text(l.Comment)
			labels[key] = l
		}
		delete(commented, t.TraceID)
	}
	refs, err := rep.Store.Refs(ctx, slices.Collect(maps.Keys(commented)))
	if err != nil {
		return err
	}
	err = rep.Store.EachTrace(ctx, refs, redactWith)
	for id := range commented { // these traces are not stored
		redactWith(&trace.Trace{TraceID: id})
	}
	return err
}

// authors returns a function that says whose label a caller means by a name, which may be empty. It gives
// each person one spelling, a user's own where there is one, so that letter case makes no second person.
func (rep *Reporter) authors(ctx context.Context, caller request.Caller) (func(named string) (string, error), error) {
	self := cmp.Or(caller.Author, request.AdminAuthor)
	users, err := rep.Store.Users(ctx)
	spelling := map[string]string{}
	for _, u := range users {
		spelling[strings.ToLower(u.Name)] = u.Name
	}
	return func(named string) (string, error) {
		switch named = strings.TrimSpace(named); {
		case named == "" || strings.EqualFold(named, self):
			return self, nil
		case !caller.IsAdmin:
			return "", request.Forbiddenf("not allowed: only an admin may give or remove a label of %.80q", named)
		case len(named) > maxLabelAuthor:
			return "", request.Invalidf("the author %.40q is over the limit of %d bytes", named, maxLabelAuthor)
		}
		lower := strings.ToLower(named)
		spelling[lower] = cmp.Or(spelling[lower], named)
		return spelling[lower], nil
	}, err
}

// check returns the label as it is stored, but for its author and redaction.
func (given NewLabel) check(set *scorers.Set) (store.Label, error) {
	l := store.Label{TraceID: given.TraceID, Scorer: given.Scorer, Random: given.Random && !given.Settles, Settles: given.Settles}
	s, err := set.Named(given.Scorer)
	switch {
	case err != nil:
		return l, err
	case len(given.Comment) > MaxLabelComment:
		return l, fmt.Errorf("the comment is over the limit of %d bytes", MaxLabelComment)
	case given.Choice != "":
		choice, err := findChoice(s, given.Choice)
		if err != nil {
			return l, err
		}
		if given.Passed != nil && *given.Passed != choice.Passes {
			return l, fmt.Errorf("passed is %t, but the choice %s says the opposite", *given.Passed, choice.Name)
		}
		l.Choice, l.Passed = choice.Name, choice.Passes
	case given.Passed == nil:
		return l, errors.New("passed must be true or false, unless there is a choice")
	default:
		l.Passed = *given.Passed
	}
	if set.Config.Privacy.Store != config.StoreNone { // a comment may quote the trace
		l.Comment = given.Comment
	}
	return l, nil
}

// Choice is an answer that a judge can give.
type Choice struct {
	Name   string
	Passes bool
}

// Choices returns those of a judge that asks one question. Other scorers have none.
func Choices(s *scorers.Scorer) []Choice {
	if s == nil || s.Judge == nil {
		return nil
	}
	var choices []Choice
	for _, name := range s.Judge.Choices() {
		if _, value, ok := s.Judge.FindChoice(name); ok {
			choices = append(choices, Choice{Name: name, Passes: value >= *s.Config.Pass})
		}
	}
	return choices
}

func findChoice(s *scorers.Scorer, answer string) (Choice, error) {
	choices := Choices(s)
	if len(choices) == 0 {
		return Choice{}, fmt.Errorf("%s has no choices, so its labels are pass or fail", s.Name)
	}
	name, _, _ := s.Judge.FindChoice(answer)
	if i := slices.IndexFunc(choices, func(c Choice) bool { return c.Name == name }); i >= 0 {
		return choices[i], nil
	}
	return Choice{}, fmt.Errorf("%.60q is not one of the choices %s", answer, strings.Join(s.Judge.Choices(), ", "))
}

// RemoveLabelRequest names one label.
type RemoveLabelRequest struct {
	TraceID    string `json:"trace_id"`
	Scorer     string `json:"scorer"`
	Whose      string `json:"author,omitzero" doc:"The default is the caller. Only an admin may name someone else."`
	Settles    bool   `json:"settles,omitzero" doc:"Remove their settlement, and not their own label."`
	OnlyRandom bool   `json:"only_random,omitzero" doc:"Undo an answer in the review queue: a label that they gave before it stands again."`
	request.Caller
}

// RemoveLabel deletes a label, and returns it. A trace that loses its label from Review goes back into the queue.
func (rep *Reporter) RemoveLabel(ctx context.Context, req RemoveLabelRequest) (store.Label, error) {
	if req.TraceID == "" || req.Scorer == "" {
		return store.Label{}, request.Invalidf("name the label by its trace_id and scorer")
	}
	authorOf, err := rep.authors(ctx, req.Caller)
	if err != nil {
		return store.Label{}, err
	}
	author, err := authorOf(req.Whose)
	if err != nil {
		return store.Label{}, err
	}
	theirs, err := rep.Labels(ctx, LabelsRequest{TraceID: req.TraceID, Scorer: req.Scorer, Author: author})
	if err != nil {
		return store.Label{}, err
	}
	i := slices.IndexFunc(theirs.Items, func(l store.Label) bool { return l.Settles == req.Settles })
	if i < 0 {
		return store.Label{}, request.NotFoundf("%s has no such label for %s on trace %.60s", author, req.Scorer, req.TraceID)
	}
	return theirs.Items[i], rep.Store.RemoveLabel(ctx, theirs.Items[i], req.OnlyRandom)
}
