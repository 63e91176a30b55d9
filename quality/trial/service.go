package trial

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// Limits of one call.
const (
	MaxTraces   = 200
	MaxScored   = 32 // each may wait for a model
	MaxVerdicts = 200
)

// Service is the running service's part in a trial. It is safe for concurrent use.
type Service struct {
	Store   *store.Store
	Scorers func() *scorers.Set // as the config now stands
	// FlushCache stores the verdicts that the live judges have given.
	FlushCache func(context.Context) error
	// Model has the budget and the record of charges that the live judges use.
	Model model.Deps

	holds sync.Map // a hold by its charge's ID
}

// Ref names the scorer on trial, which need not be live.
type Ref struct {
	Scorer string `json:"scorer"`
}

// Setting is what a draft needs to know of the live config.
type Setting struct {
	Version string `json:"version" doc:"Of the live scorer. Empty if there is none of this name."`
	Privacy string `json:"privacy" doc:"The live config's privacy section as YAML, which applies to the draft too."`
}

// Setting describes the live config.
func (s *Service) Setting(_ context.Context, ref Ref) (Setting, error) {
	set := s.Scorers()
	privacy, err := yaml.MarshalWithOptions(set.Config.Privacy, yaml.OmitZero())
	setting := Setting{Privacy: string(privacy)}
	if live := set.Get(ref.Scorer); live != nil {
		setting.Version = live.Version
	}
	return setting, err
}

// Settled is the label that people have settled on for a trace.
type Settled struct {
	TraceID string `json:"trace_id"`
	Passed  bool   `json:"passed"`
	Comment string `json:"comment"`
}

// LabelsRequest asks for a scorer's labels.
type LabelsRequest struct {
	Ref
	request.Paging
}

// Labels lists a scorer's settled labels, the latest first.
func (s *Service) Labels(ctx context.Context, req LabelsRequest) (request.Page[Settled], error) {
	settled, err := s.Store.SettledLabels(ctx, req.Scorer)
	if err != nil {
		return request.Page[Settled]{}, err
	}
	slices.SortFunc(settled, func(a, b store.Label) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.TraceID, b.TraceID)) })
	labels := make([]Settled, len(settled))
	for i, l := range settled {
		labels[i] = Settled{l.TraceID, l.Passed, l.Comment}
	}
	return request.PageOf(labels, req.Paging)
}

// TracesRequest names some traces of a trial.
type TracesRequest struct {
	Ref
	TraceIDs string `json:"trace_ids" doc:"At most 200, separated by commas. Those that are not stored are left out."`
	Sessions bool   `json:"sessions,omitzero" doc:"Give each trace's conversation up to it, as one trace."`
	Bare     bool   `json:"bare,omitzero" doc:"Leave out the live verdicts and the quote."`
}

// Batch holds traces with what the live scorer has said of them.
type Batch struct {
	Taken  int                    `json:"taken" doc:"How many of the trace ids, from the first, this answer is for. Large traces leave some to be asked for again."`
	Traces []*trace.Trace         `json:"traces"`
	Live   map[string]trace.Score `json:"live" doc:"By trace id. A judge or webhook that has given a trace no verdict has no entry."`
	Quote  judge.Quote            `json:"quote" doc:"For scoring the traces that have no entry."`
}

// Traces returns traces with the live scorer's verdicts, and makes no paid call.
func (s *Service) Traces(ctx context.Context, req TracesRequest) (Batch, error) {
	var live *scorers.Scorer
	if !req.Bare {
		live = s.Scorers().Get(req.Scorer)
	}
	stored, taken, err := s.read(ctx, req.TraceIDs, MaxTraces, req.Sessions || live != nil && live.Level == trace.LevelSession)
	if err != nil {
		return Batch{}, err
	}
	batch := Batch{Taken: taken, Live: map[string]trace.Score{}}
	if batch.Traces, err = s.subjects(ctx, stored, req.Sessions); err != nil {
		return Batch{}, err
	}
	if live == nil {
		return batch, nil
	}
	var unscored []trace.Scored
	for _, one := range stored {
		if score := one.Verdict(live.Name, live.Version); score != nil {
			batch.Live[one.Trace.TraceID] = *score
		} else {
			unscored = append(unscored, one)
		}
	}
	traces, err := s.subjects(ctx, unscored, live.Level == trace.LevelSession)
	switch {
	case err != nil:
	case live.Config.Rule != nil:
		err = scoreInto(ctx, batch.Live, live, held(traces))
	case live.Off() == "":
		batch.Quote, err = Quote(ctx, live, held(traces))
	}
	return batch, err
}

// ScoreRequest asks the live scorer about some traces.
type ScoreRequest struct {
	Ref
	Version  string `json:"version" doc:"The version that is expected to be live."`
	TraceIDs string `json:"trace_ids" doc:"At most 32, separated by commas."`
}

// Score runs the live scorer within its model's budget. Its verdicts are cached, and are no part of any rate.
func (s *Service) Score(ctx context.Context, req ScoreRequest) (batch Batch, err error) {
	live, err := s.Scorers().Named(req.Scorer)
	if err != nil {
		return Batch{}, err
	}
	if live.Version != req.Version {
		return Batch{}, request.Invalidf("%s was edited during the trial, and is now version %s: try again", live.Name, live.Version)
	}
	stored, taken, err := s.read(ctx, req.TraceIDs, MaxScored, live.Level == trace.LevelSession)
	if err != nil {
		return Batch{}, err
	}
	traces, err := s.subjects(ctx, stored, live.Level == trace.LevelSession)
	if err != nil {
		return Batch{}, err
	}
	batch = Batch{Taken: taken, Live: map[string]trace.Score{}}
	err = scoreInto(ctx, batch.Live, live, held(traces))
	if p, ok := errors.AsType[*model.Postponed](err); ok {
		err = request.Invalidf("the live version cannot be asked: %s", p.Reason)
	}
	return batch, errors.Join(err, s.FlushCache(context.WithoutCancel(ctx)))
}

func (s *Service) read(ctx context.Context, list string, limit int, sessions bool) (stored []trace.Scored, taken int, err error) {
	ids := strings.Split(list, ",")
	if len(ids) > limit || slices.ContainsFunc(ids, func(id string) bool { return !trace.IsID(id) }) {
		return nil, 0, request.Invalidf("trace_ids must hold from 1 to %d whole trace ids, separated by commas", limit)
	}
	return s.Store.LatestOrKept(ctx, ids, sessions)
}

// subjects returns what a scorer reads of each trace: itself, or its conversation up to it. A trace
// that is part of none is then left out, as it is by the service.
func (s *Service) subjects(ctx context.Context, stored []trace.Scored, sessions bool) (traces []*trace.Trace, err error) {
	for _, one := range stored {
		t := one.Trace
		if sessions {
			if t.SessionID == "" {
				continue
			}
			earlier, err := s.Store.TurnsBefore(ctx, t)
			if err != nil {
				return nil, err
			}
			t = normalize.Session(append(earlier, t))
			t.TraceID = one.Trace.TraceID
		}
		traces = append(traces, t)
	}
	return traces, nil
}
