package problems

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace/price"
)

const (
	groupingInterval = 5 * time.Second
	faultsPerBatch   = 80
	maxKnownTitles   = 100
	// A batch that is not full is sent once no fault has joined it for batchQuiet, or its first has waited for batchWait.
	batchQuiet = 5 * time.Second
	batchWait  = 2 * time.Minute
	// standAfter is how long faults wait for a model that cannot be asked, before they stand by form.
	standAfter = 5 * time.Minute
	// retryAfter is how long faults stand by form after the model gave no answer on them.
	retryAfter = time.Hour
	// groupingShare is the part of a judge's spend that grouping its faults may take.
	groupingShare = 0.025
	allowanceKey  = "problems/allowance/"
)

// allowance is what grouping may still spend for a judge. Tokens count for a model with no price.
type allowance struct {
	Left     amount    `json:"left"`
	LastCall amount    `json:"last_call"`
	AsOf     time.Time `json:"as_of"`
}

type amount struct {
	USD    float64 `json:"usd"`
	Tokens float64 `json:"tokens"`
}

// coversACall takes the next call to cost as much as the last. So only the first is made on credit,
// which lets a new judge's problems have titles at once.
func (a allowance) coversACall() bool {
	return a.Left.USD >= a.LastCall.USD && a.Left.Tokens >= a.LastCall.Tokens
}

func (a *allowance) earn(judging amount, until time.Time) {
	a.Left, a.AsOf = amount{a.Left.USD + groupingShare*judging.USD, a.Left.Tokens + groupingShare*judging.Tokens}, until
}

func (a *allowance) spend(call amount) {
	a.Left, a.LastCall = amount{a.Left.USD - call.USD, a.Left.Tokens - call.Tokens}, call
}

// groupFaults has each judge's model group one batch of its faults by meaning, if one is due.
func (t *Tracker) groupFaults(ctx context.Context, quiet time.Duration) error {
	judges := slices.DeleteFunc(slices.Clone(t.scorers().All()), func(s *scorers.Scorer) bool { return s.Model == nil })
	if len(judges) == 0 {
		return nil
	}
	now, err := t.store.Now(ctx)
	if err != nil {
		return err
	}
	ungrouped, err := t.store.UngroupedFaults(ctx, now.Add(-retryAfter), faultsPerBatch)
	if len(ungrouped) > 0 {
		t.newFaults.Store(true)
	}
	errs := []error{err}
	for _, judge := range judges {
		batch := slices.DeleteFunc(slices.Clone(ungrouped), func(f store.UngroupedFault) bool { return f.Scorer != judge.Name })
		growing := slices.ContainsFunc(batch, func(f store.UngroupedFault) bool { return now.Sub(f.Since) < quiet })
		overdue := slices.ContainsFunc(batch, func(f store.UngroupedFault) bool { return now.Sub(f.Since) > batchWait })
		if len(batch) == 0 || growing && !overdue && len(batch) < faultsPerBatch {
			continue
		}
		if err := t.groupBatch(ctx, judge, batch, now); err != nil {
			errs = append(errs, fmt.Errorf("group the faults of %s: %w", judge.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (t *Tracker) groupBatch(ctx context.Context, judge *scorers.Scorer, batch []store.UngroupedFault, now time.Time) error {
	var left allowance
	if err := t.store.State(ctx, allowanceKey+judge.Name, &left); err != nil {
		return err
	}
	usd, tokens, err := t.store.JudgingSince(ctx, judge.Name, left.AsOf, now)
	if err != nil {
		return err
	}
	left.earn(amount{usd, float64(tokens)}, now)
	if judge.Off() != "" || !left.coversACall() {
		return t.putOff(ctx, batch, now)
	}
	known, err := t.titledProblems(ctx, judge.Name)
	if err != nil {
		return err
	}
	question, err := newQuestion(ctx, t.scorers().Config.Redactor, known, batch, judge.Model.Config().MaxInputTokens)
	if err != nil {
		return err
	}
	receipt, askErr := judge.Model.Ask(ctx, question.prompt, question.read)
	if cost := judge.Model.Cost(receipt.Usage); cost != nil && *cost > 0 {
		left.spend(amount{USD: *cost})
	} else {
		left.spend(amount{Tokens: float64(receipt.Usage.Input + receipt.Usage.Output)})
	}
	if receipt.Usage.Input > 0 {
		if err := t.store.SetState(context.WithoutCancel(ctx), allowanceKey+judge.Name, left); err != nil {
			return err
		}
	}
	if _, postponed := errors.AsType[*model.Postponed](askErr); postponed || errors.Is(askErr, price.ErrOverBudget) || ctx.Err() != nil {
		return t.putOff(ctx, batch, now) // the judge itself reports these
	}
	return errors.Join(askErr, t.place(ctx, question))
}

// putOff lets the faults that have waited long stand by form, since alerts and datasets wait for them.
func (t *Tracker) putOff(ctx context.Context, batch []store.UngroupedFault, now time.Time) error {
	batch = slices.DeleteFunc(batch, func(f store.UngroupedFault) bool { return now.Sub(f.Since) < standAfter })
	if len(batch) == 0 {
		return nil
	}
	return t.place(ctx, &question{faults: batch})
}

// titledProblems returns a judge's largest problems that a model or a person has given a title or a status.
func (t *Tracker) titledProblems(ctx context.Context, scorer string) ([]store.ProblemRow, error) {
	return t.store.Problems(ctx, store.ProblemQuery{FailureFilter: store.FailureFilter{Scorers: []string{scorer}}, Noted: true, PerScorer: maxKnownTitles})
}

// place stores a question's answer. It reads again what people may have changed while the model thought.
func (t *Tracker) place(ctx context.Context, q *question) error {
	t.editing.Lock()
	defer t.editing.Unlock()
	var ids []string
	for _, f := range q.faults {
		ids = append(ids, f.Form)
	}
	for _, p := range q.known {
		ids = append(ids, p.ID)
	}
	placed, err := t.store.Placements(ctx, ids)
	if err != nil {
		return err
	}
	var placements []store.Placement
	var notes []store.ProblemNote
	isPlaced := func(form string) bool { return placed[form].By != "" && placed[form].By != store.PlacedByNobody }
	for _, g := range q.groups {
		forms := slices.DeleteFunc(g.forms, isPlaced)
		if len(forms) == 0 {
			continue
		}
		problem := cmp.Or(placed[g.known].Problem, g.known)
		if problem == "" {
			problem = forms[0]
			notes = append(notes, store.ProblemNote{Problem: problem, Title: g.title, Status: store.ProblemOpen})
		}
		for _, form := range forms {
			placed[form] = store.Placement{Form: form, Problem: problem, By: store.PlacedByModel}
			placements = append(placements, placed[form])
		}
	}
	for _, f := range q.faults {
		if !isPlaced(f.Form) {
			placements = append(placements, store.Placement{Form: f.Form, Problem: f.Form, By: store.PlacedByNobody})
		}
	}
	// The titles come first, so that no problem is seen without its own.
	if err := t.store.WriteProblemNotes(ctx, notes...); err != nil {
		return err
	}
	if err := t.store.WritePlacements(ctx, placements); err != nil || len(notes) == 0 {
		return err
	}
	return t.store.PruneProblems(ctx) // their traces may have been deleted meanwhile
}
