package problems

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	usualExamples = 5
	maxExamples   = 100
	// Examples and wordings are chosen from a problem's latest failures, and tools from its scorer's latest verdicts.
	latestFailures = 500
	latestVerdicts = 1000
	maxWordings    = 20
	maxQuote       = 600
)

// ShowRequest asks for one problem.
type ShowRequest struct {
	ID string `json:"id" doc:"Its id, or that of a problem that was merged into it."`
	Slice
	Examples int `json:"examples,omitzero" doc:"How many, at most 100. The default is 5."`
}

// Detail is a problem with what helps to mend it.
type Detail struct {
	Problem
	EditedBy        string    `json:"edited_by,omitzero" doc:"Who last renamed, merged, split, muted, resolved or reopened it."`
	EditedAt        time.Time `json:"edited_at,omitzero"`
	StepSeconds     int64     `json:"step_seconds"`
	Examples        []Example `json:"examples" doc:"Recent failures that differ in wording, tool, agent, model and version."`
	Wordings        []Wording `json:"wordings" doc:"The commonest forms among its latest failures."`
	OverRepresented []Excess  `json:"over_represented" doc:"Where it is more common than chance explains, the largest ratio first."`
}

// Example is one failure, at the step that its scorer blamed.
type Example struct {
	TraceID string    `json:"trace_id"`
	Start   time.Time `json:"start"`
	trace.Scope
	Input      string `json:"input"`
	Reason     string `json:"reason"`
	SpanID     string `json:"span_id"`
	Step       string `json:"step" doc:"The blamed tool, or the span's name."`
	StepInput  string `json:"step_input"`
	StepOutput string `json:"step_output" doc:"Its error, or else its output. Texts are cut at 600 bytes."`
}

// Wording is one of a problem's forms.
type Wording struct {
	ID       string `json:"id"`
	Message  string `json:"message"`
	Failures int    `json:"failures"`
}

// Excess says that a problem is more common among some traces than among the rest.
type Excess struct {
	Field     string  `json:"field" doc:"version, model, agent or tool."`
	Value     string  `json:"value"`
	Share     float64 `json:"share"`
	Elsewhere float64 `json:"share_elsewhere"`
}

// Show returns a problem. One with no failure in the period or the scope has a share of zero.
func (t *Tracker) Show(ctx context.Context, req ShowRequest) (Detail, error) {
	d, err := t.detail(ctx, req)
	if err != nil {
		return d, err
	}
	notes, err := t.store.ProblemNotes(ctx, []string{d.ID})
	if note := notes[d.ID]; note.EditedBy != "" {
		d.EditedBy, d.EditedAt = note.EditedBy, note.Written
	}
	return d, err
}

func (t *Tracker) detail(ctx context.Context, req ShowRequest) (Detail, error) {
	if req.Examples < 0 || req.Examples > maxExamples {
		return Detail{}, request.Invalidf("examples must be from 1 to %d, not %d", maxExamples, req.Examples)
	}
	filter, err := t.Resolve(ctx, req.Slice)
	if err != nil {
		return Detail{}, err
	}
	id, scorer, err := t.locate(ctx, req.ID)
	if err != nil {
		return Detail{}, err
	}
	filter.Scorers, filter.Problems = []string{scorer}, []string{id}

	// The failures are examined while they are measured, and again in the rare case that a version must be left out.
	var list List
	var d Detail
	query, examples := store.ProblemQuery{FailureFilter: filter, PerScorer: 1}, cmp.Or(req.Examples, usualExamples)
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		list, err = t.measure(bothCtx, &query)
		return err
	})
	both.Go(func() (err error) {
		d, err = t.examine(bothCtx, filter, examples)
		return err
	})
	if err := both.Wait(); err != nil {
		return Detail{}, err
	}
	if len(list.Items) == 0 {
		row, err := t.find(ctx, req.ID)
		return Detail{Problem: Problem{ID: row.ID, Title: row.Title, Scorer: row.Scorer, Status: row.Status, FirstSeen: row.FirstSeen, LastSeen: row.LastSeen, Trend: Steady}}, err
	}
	if len(query.Without) > 0 {
		d, err = t.examine(ctx, query.FailureFilter, examples)
	}
	d.Problem, d.StepSeconds = list.Items[0], list.StepSeconds
	return d, err
}

// examine returns the part of a Detail that helps to mend a problem.
func (t *Tracker) examine(ctx context.Context, f store.FailureFilter, examples int) (d Detail, err error) {
	failures, err := t.store.LatestFailures(ctx, f, latestFailures)
	if err != nil || len(failures) == 0 {
		return d, err
	}
	d.Wordings = wordings(failures)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		d.OverRepresented, err = t.excesses(ctx, f, failures[0].Arrived)
		return err
	})
	both.Go(func() (err error) {
		d.Examples, err = t.examples(ctx, varied(failures, examples))
		return err
	})
	err = both.Wait()
	return d, err
}

// problemOf returns the id of the problem that an id stands for, which differs once it has been merged.
func (t *Tracker) problemOf(ctx context.Context, id string) (string, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	placed, err := t.store.Placements(ctx, []string{id})
	return cmp.Or(placed[id].Problem, id), err
}

// locate is problemOf with the problem's scorer, which is empty if no failure of it is stored.
func (t *Tracker) locate(ctx context.Context, id string) (problem, scorer string, err error) {
	if problem, err = t.problemOf(ctx, id); err == nil {
		scorer, err = t.store.ScorerOf(ctx, problem)
	}
	return problem, scorer, err
}

// find returns the problem that an id stands for, over all its failures.
func (t *Tracker) find(ctx context.Context, id string) (store.ProblemRow, error) {
	problem, err := t.problemOf(ctx, id)
	if err != nil {
		return store.ProblemRow{}, err
	}
	rows, err := t.Named(ctx, []string{problem})
	if err != nil {
		return store.ProblemRow{}, err
	}
	if len(rows) == 0 {
		return store.ProblemRow{}, request.NotFoundf("there is no problem %.40q, or none of its traces is still stored", id)
	}
	return rows[0], nil
}

// Named returns the titles and states of some problems, over all their failures.
func (t *Tracker) Named(ctx context.Context, ids []string) ([]store.ProblemRow, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return t.store.Problems(ctx, store.ProblemQuery{FailureFilter: store.FailureFilter{Problems: ids}, PerScorer: len(ids)})
}

func wordings(failures []store.FailureRow) []Wording {
	var all []Wording
	for _, f := range failures {
		i := slices.IndexFunc(all, func(w Wording) bool { return w.ID == f.Form.ID })
		if i < 0 {
			i, all = len(all), append(all, Wording{ID: f.Form.ID, Message: f.Form.Message})
		}
		all[i].Failures++
	}
	slices.SortStableFunc(all, func(a, b Wording) int { return b.Failures - a.Failures })
	return all[:min(len(all), maxWordings)]
}

// varied takes n failures, each time the latest of those that have least in common with the ones taken.
func varied(failures []store.FailureRow, n int) []store.FailureRow {
	traits := func(f store.FailureRow) []string {
		return []string{"form " + f.Form.ID, "tool " + f.Form.Tool, "agent " + f.Scope.Agent, "model " + f.Scope.Model, "version " + f.Scope.Version, f.Start.Format("2006-01-02 15")}
	}
	shown := map[string]int{}
	repeats := func(f store.FailureRow) (sum int) {
		for _, trait := range traits(f) {
			sum += shown[trait]
		}
		return sum
	}
	var taken []store.FailureRow
	for rest := slices.Clone(failures); len(taken) < n && len(rest) > 0; {
		next := slices.MinFunc(rest, func(a, b store.FailureRow) int { return repeats(a) - repeats(b) })
		for _, trait := range traits(next) {
			shown[trait]++
		}
		taken, rest = append(taken, next), slices.DeleteFunc(rest, func(f store.FailureRow) bool { return f.TraceID == next.TraceID })
	}
	return taken
}

func (t *Tracker) examples(ctx context.Context, failures []store.FailureRow) ([]Example, error) {
	refs := make([]trace.Ref, len(failures))
	for i, f := range failures {
		refs[i] = f.Ref
	}
	var examples []Example
	err := t.store.EachScored(ctx, refs, func(scored []trace.Scored) error {
		for _, s := range scored {
			i := slices.IndexFunc(failures, func(f store.FailureRow) bool { return f.TraceID == s.Trace.TraceID })
			examples = append(examples, exampleOf(failures[i], s, t.scorers().Config.Redactor.LearnLocally(s.Trace)))
		}
		return nil
	})
	return examples, err
}

// exampleOf redacts what it quotes, since examples are pasted into tickets and prompts. It cuts afterwards, so
// that no half of a value is left.
func exampleOf(f store.FailureRow, s trace.Scored, mask *redact.Mask) Example {
	quote := func(text string) string { return shortened(mask.Text(text)) }
	e := Example{TraceID: f.TraceID, Start: f.Start, Scope: f.Scope, SpanID: f.SpanID, Step: f.Form.Tool, Input: quote(s.Trace.Input)}
	for _, score := range s.Scores {
		if score.Scorer == f.Scorer && score.Version == f.Version && score.Target == "" {
			e.Reason = quote(score.Reason)
		}
	}
	if i := slices.IndexFunc(s.Trace.Spans, func(span trace.Span) bool { return span.SpanID == f.SpanID }); i >= 0 {
		span := s.Trace.Spans[i]
		e.Step, e.StepInput, e.StepOutput = cmp.Or(e.Step, quote(span.Name)), quote(span.Input), quote(cmp.Or(span.ErrorMessage, span.Output))
	}
	return e
}

func shortened(text string) string {
	if len(text) > maxQuote {
		return strings.ToValidUTF8(text[:maxQuote], "") + blank
	}
	return text
}
