package trial

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/internal/wait"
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

func (req ChargeRequest) charge() price.Charge {
	used := *cmp.Or(req.Final, &req.Worst)
	return price.Charge{
		Called: req.Called, ID: uint64(req.ID), Model: req.Model, Purpose: "trial",
		Settled: req.Final != nil, Estimated: req.Estimated || req.Final == nil,
		Usage: price.Usage{Input: int64(used.InputTokens), Output: int64(used.OutputTokens)}, USD: used.CostUSD,
	}
}

// hold is the room under a model's cap that is set aside for one of a trial's requests.
type hold struct {
	called, taken time.Time
	worst         price.Spend
	settle        func(actual price.Spend)
}

const (
	// holdCheck is how often the holds that are still open are looked after.
	holdCheck = 2 * time.Second
	// longestHold outlasts a call on the flex tier. After it the trial is taken to have died.
	longestHold = 16 * time.Minute
)

// Charge adds a trial's request to the record of charges, and holds it under its model's cap as it does
// the service's own: the worst case is reserved first, and what was used then takes its place.
func (s *Service) Charge(ctx context.Context, req ChargeRequest) (struct{}, error) {
	used := cmp.Or(req.Final, &req.Worst).spend()
	if req.Model == "" || len(req.Model) > 64 || used.USD < 0 || time.Since(req.Called).Abs() > 24*time.Hour {
		return struct{}{}, request.Invalidf("a charge needs a model's name, no negative cost, and a time within a day of now")
	}
	if req.Final == nil {
		return struct{}{}, s.open(ctx, req)
	}
	s.Model.Charges.Settle(req.charge())
	s.release(uint64(req.ID), used)
	return struct{}{}, nil
}

func (s *Service) open(ctx context.Context, req ChargeRequest) error {
	limit, worst := s.capOf(req.Model), req.Worst.spend()
	if limit.USD > 0 && req.Worst.CostUSD == nil {
		return request.Invalidf("the service caps model %s in dollars, and the draft's has no price: add it under `prices`, or give the model another name", req.Model)
	}
	settle, err := s.Model.Budget.Reserve(ctx, req.Model, worst, limit)
	if errors.Is(err, model.ErrOverBudget) {
		return request.Conflictf("this call could take model %s past the service's cap for today", req.Model)
	} else if err != nil {
		return err
	}
	if _, repeated := s.holds.LoadOrStore(uint64(req.ID), hold{req.Called, time.Now(), worst, settle}); repeated {
		settle(price.Spend{})
	}
	if err = s.Model.Charges.Open(ctx, req.charge()); err != nil { // so the request is not made
		req.Final = &Used{}
		s.Model.Charges.Settle(req.charge())
		s.release(uint64(req.ID), price.Spend{})
	}
	return err
}

// capOf returns the daily cap of the live model with a name. One that only a draft has is not capped here.
func (s *Service) capOf(name string) price.Spend {
	for _, m := range s.Scorers().Models() {
		if m.Name() == name {
			return price.Spend{USD: m.Config().USDPerDay, Tokens: m.Config().TokensPerDay}
		}
	}
	return price.Spend{}
}

// release does nothing for a hold that this process does not have.
func (s *Service) release(id uint64, used price.Spend) {
	if h, ok := s.holds.LoadAndDelete(id); ok {
		h.(hold).settle(used)
	}
}

// WatchHolds releases, until ctx ends, the holds whose charges were settled through another process of
// a fleet. One that is never settled counts with its worst case.
func (s *Service) WatchHolds(ctx context.Context) {
	for wait.Sleep(ctx, holdCheck) == nil {
		var ids []uint64
		earliest := time.Now()
		for id, value := range s.holds.Range {
			h := value.(hold)
			if time.Since(h.taken) > longestHold {
				s.release(id.(uint64), h.worst)
				continue
			}
			if ids = append(ids, id.(uint64)); h.called.Before(earliest) {
				earliest = h.called
			}
		}
		if len(ids) == 0 {
			continue
		}
		settled, _ := s.Store.SettledCharges(ctx, earliest, ids) // a failure is tried again
		for id, used := range settled {
			s.release(id, used)
		}
	}
}
