package console

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// labelSet is everyone's labels for one scorer and trace, with what the caller can do about them.
type labelSet struct {
	TraceID, Scorer string
	Labels          []store.Label
	Mine            *store.Label
	Disputed        bool
	Choices         []quality.Choice
	Configured      bool // only then does the scorer take labels
	Caller          request.Caller
	Next            string // the page to come back to
}

// labelSet picks a scorer's labels for a trace from a list.
func (c *console) labelSet(all []store.Label, traceID, scorer string, caller request.Caller, next string) *labelSet {
	s := c.backend.Scorers().Get(scorer)
	set := &labelSet{TraceID: traceID, Scorer: scorer, Choices: namedChoices(s), Configured: s != nil, Caller: caller, Next: next}
	for _, l := range all {
		if l.TraceID != traceID || l.Scorer != scorer {
			continue
		}
		set.Labels, set.Disputed = append(set.Labels, l), l.Disputed
		if l.Author == caller.Author && !l.Settles {
			set.Mine = &l
		}
	}
	return set
}

// namedChoices returns a judge's choices, unless they are only yes and no, which say no more than pass and fail.
func namedChoices(s *scorers.Scorer) []quality.Choice {
	choices := quality.Choices(s)
	if !slices.ContainsFunc(choices, func(c quality.Choice) bool { return c.Name != "yes" && c.Name != "no" }) {
		return nil
	}
	return choices
}

type labelsRequest struct {
	quality.LabelsRequest
	request.Caller
}

type labelsView struct {
	frame
	Scorers  []string
	Disputed bool
	Sets     []*labelSet
	Next     string
}

func (c *console) labels(ctx context.Context, req labelsRequest) (*labelsView, error) {
	req.WholeGroups = true // nobody can settle a disagreement of which they see one side
	page, err := c.backend.Quality.Labels(ctx, req.LabelsRequest)
	v := &labelsView{frame: frame{Title: "Labels", Section: "review", template: "labels"}, Scorers: c.scorerNames(), Disputed: req.Disputed}
	for i, l := range page.Items {
		if i == 0 || l.TraceID != page.Items[i-1].TraceID || l.Scorer != page.Items[i-1].Scorer {
			v.Sets = append(v.Sets, c.labelSet(page.Items, l.TraceID, l.Scorer, req.Caller, address("/labels", req)))
		}
	}
	if req.Cursor = page.Next; req.Cursor != "" {
		v.Next = address("/labels", req)
	}
	return v, err
}

type labelForm struct {
	quality.NewLabel
	request.Caller
}

func (c *console) label(ctx context.Context, form labelForm) (string, error) {
	_, err := c.backend.Quality.AddLabels(ctx, quality.AddLabelsRequest{Labels: []quality.NewLabel{form.NewLabel}, Caller: form.Caller})
	return tracePage(form.TraceID), err
}

func (c *console) removeLabel(ctx context.Context, req quality.RemoveLabelRequest) (string, error) {
	_, err := c.backend.Quality.RemoveLabel(ctx, req)
	return tracePage(req.TraceID), err
}
