package trial

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/trace/price"
)

// Used is what a request used, or may use.
type Used struct {
	InputTokens  uint32   `json:"input_tokens"`
	OutputTokens uint32   `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd,omitzero" doc:"Absent for a model with no price."`
}

// UsedBy returns a charge's amount.
func UsedBy(c price.Charge) Used { return Used{uint32(c.Usage.Input), uint32(c.Usage.Output), c.USD} }

func (u Used) spend() price.Spend {
	return price.Spend{USD: *cmp.Or(u.CostUSD, new(0.0)), Tokens: int64(u.InputTokens) + int64(u.OutputTokens)}
}

// ChargeRequest tells of a request that a trial makes from its own process. It is sent before the
// request, and again with Final after it.
type ChargeRequest struct {
	ID        uint32    `json:"id" doc:"A random number."`
	Called    time.Time `json:"called"`
	Model     string    `json:"model" doc:"Its name under models."`
	Worst     Used      `json:"worst"`
	Final     *Used     `json:"final,omitzero"`
	Estimated bool      `json:"estimated,omitzero" doc:"The provider did not report final."`
}

// Charge adds a trial's request to the record of charges and to its model's spend for the day.
// It refuses one that could take the model past its cap.
func (s *Service) Charge(ctx context.Context, req ChargeRequest) (struct{}, error) {
	used := *cmp.Or(req.Final, &req.Worst)
	if req.Model == "" || len(req.Model) > 64 || min(used.spend().USD, req.Worst.spend().USD) < 0 || time.Since(req.Called).Abs() > 24*time.Hour {
		return struct{}{}, request.Invalidf("a charge needs a model's name, no negative cost, and a time within a day of now")
	}
	more := used.spend()
	if req.Final != nil {
		more = more.Add(price.Spend{USD: -req.Worst.spend().USD, Tokens: -req.Worst.spend().Tokens})
	} else if err := s.checkCap(ctx, req.Model, more); err != nil {
		return struct{}{}, err
	}
	// No reservation can be kept from one request to the next, so the worst case counts as spent meanwhile.
	add, err := s.Model.Budget.Reserve(ctx, req.Model, price.Spend{}, price.Spend{})
	if err != nil {
		return struct{}{}, err
	}
	add(more)
	charge := price.Charge{
		Called: req.Called, ID: uint64(req.ID), Model: req.Model, Purpose: "trial", Settled: req.Final != nil,
		Usage: price.Usage{Input: int64(used.InputTokens), Output: int64(used.OutputTokens)}, USD: used.CostUSD, Estimated: req.Estimated || req.Final == nil,
	}
	if charge.Settled {
		s.Model.Charges.Settle(charge)
		return struct{}{}, nil
	}
	return struct{}{}, s.Model.Charges.Open(ctx, charge)
}

func (s *Service) checkCap(ctx context.Context, name string, more price.Spend) error {
	models := s.Scorers().Models()
	i := slices.IndexFunc(models, func(m *model.Model) bool { return m.Name() == name })
	if i < 0 {
		return nil
	}
	spent, err := s.Store.Charged(ctx, name, time.Now())
	if cfg := models[i].Config(); err == nil && spent.Amount().Add(more).Exceeds(price.Spend{USD: cfg.USDPerDay, Tokens: cfg.TokensPerDay}) {
		return request.Conflictf("this call could take model %s past the service's cap for today", name)
	}
	return err
}
