package sampler

import (
	"cmp"
	"context"
	"math"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// estimateSample is how many traces a backfill's estimate reads.
const estimateSample = 200

// BackfillRef names a scorer's backfill.
type BackfillRef struct {
	Scorer string `json:"scorer"`
}

// BackfillRequest asks for stored traces to be scored. With no period it takes them all.
type BackfillRequest struct {
	BackfillRef
	request.Period
	Rate float64 `json:"rate,omitzero" doc:"The least chance that each eligible trace gets. The default is 1."`
}

// BackfillEstimate is scaled up from a random sample of the traces.
type BackfillEstimate struct {
	Traces  uint64   `json:"traces"`
	Sampled int      `json:"sampled"`
	Scores  int64    `json:"scores" doc:"Traces that are eligible, picked, and not yet scored by this version."`
	Free    bool     `json:"free" doc:"The scorer is a rule."`
	Tokens  int64    `json:"tokens"`
	CostUSD *float64 `json:"cost_usd" doc:"Null unless the scorer is a judge whose model has a price."`
	OverCap bool     `json:"over_cap" doc:"It needs more than one day's share of the model's daily cap."`
}

func (s *Stage) planBackfill(ctx context.Context, req BackfillRequest) (*scorers.Scorer, Backfill, error) {
	plan := Backfill{Scorer: req.Scorer, Rate: cmp.Or(req.Rate, 1), State: BackfillRunning}
	scorer, err := s.Scorers().Named(req.Scorer)
	if err != nil {
		return nil, plan, err
	}
	if !(plan.Rate > 0 && plan.Rate <= 1) {
		return nil, plan, request.Invalidf("rate must be above 0 and at most 1, not %v", req.Rate)
	}
	now, err := s.Store.Now(ctx)
	if err != nil {
		return nil, plan, err
	}
	period, err := req.Resolve(now, request.AllTime)
	if err != nil {
		return nil, plan, err
	}
	plan.Version = scorer.Version
	plan.History = store.History{Since: period.Since, Until: period.Until, Arrived: now}
	plan.Total, err = s.Store.CountHistory(ctx, plan.History)
	return scorer, plan, err
}

// EstimateBackfill says what StartBackfill would do, and changes nothing.
func (s *Stage) EstimateBackfill(ctx context.Context, req BackfillRequest) (BackfillEstimate, error) {
	scorer, plan, err := s.planBackfill(ctx, req)
	if err != nil {
		return BackfillEstimate{}, err
	}
	refs, err := s.Store.SampleHistory(ctx, plan.History, estimateSample)
	if err != nil {
		return BackfillEstimate{}, err
	}
	estimate := BackfillEstimate{Traces: plan.Total, Sampled: len(refs), Free: scorer.Lane == scorers.RulesLane}
	weight := plan.Rate * float64(plan.Total) / float64(max(len(refs), 1))
	var scores, tokens float64
	var quote judge.Quote
	err = s.eachStored(ctx, plan.History, refs, scorer.Level, func(sub subject) {
		// With the real rate, a low one would leave too few of the sample to judge by.
		if !rescore(scorer, 1, sub).queued {
			return
		}
		if scores += weight; scorer.Judge == nil {
			return
		}
		for _, target := range scorer.Targets(sub.seen) {
			preview := scorer.Judge.Preview(ctx, target)
			tokens += weight * float64(preview.InputTokens+preview.OutputTokens)
			quote.Add(preview)
		}
	})
	if quote.CostUSD != nil {
		estimate.CostUSD = new(weight * *quote.CostUSD)
	}
	estimate.Scores, estimate.Tokens = int64(math.Round(scores)), int64(tokens)
	if err != nil || scorer.Model == nil {
		return estimate, err
	}
	affords, err := s.affords(ctx, scorer.Model, model.Spend{USD: *cmp.Or(estimate.CostUSD, new(0.0)), Tokens: estimate.Tokens})
	estimate.OverCap = !affords
	return estimate, err
}

// StartBackfill scores stored traces behind live work, in place of any backfill that the scorer has running.
func (s *Stage) StartBackfill(ctx context.Context, req BackfillRequest) (Backfill, error) {
	_, plan, err := s.planBackfill(ctx, req)
	if err != nil {
		return plan, err
	}
	return s.changeBackfill(ctx, req.Scorer, func(b *Backfill) error {
		*b = plan
		return nil
	})
}

// CancelBackfill stops a backfill. What it has queued is still scored.
func (s *Stage) CancelBackfill(ctx context.Context, req BackfillRef) (Backfill, error) {
	return s.changeBackfill(ctx, req.Scorer, func(b *Backfill) error {
		if b.State != BackfillRunning {
			return request.NotFoundf("%q has no backfill running", req.Scorer)
		}
		b.State = BackfillCancelled
		return nil
	})
}

// Backfills lists each scorer's latest backfill.
func (s *Stage) Backfills(ctx context.Context, req request.Paging) (request.Page[Backfill], error) {
	all, err := s.backfills(ctx)
	if err != nil {
		return request.Page[Backfill]{}, err
	}
	return request.PageOf(all, req)
}
