package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/quality/trial"
	"github.com/tracegrade/tracegrade/trace/price"
)

const settleTimeout = 10 * time.Second

// lentCharges is the service's record of charges, as a model in this process sees it. A call that the
// service does not record is not made.
type lentCharges struct {
	client *client.Client
	opened sync.Map // a trial.ChargeRequest by the charge's ID
	// unsettled has a reader from each Open to its Settle.
	unsettled sync.RWMutex
}

func (l *lentCharges) Open(ctx context.Context, c price.Charge) error {
	l.unsettled.RLock()
	req := trial.ChargeRequest{ID: uint32(c.ID), Called: c.Called, Model: c.Model, Worst: trial.UsedBy(c)}
	err := l.client.Call(ctx, "POST /charges", req, nil)
	switch refusal, refused := errors.AsType[*client.Error](err); {
	case !refused: // even with no answer, the service may have opened it
		l.opened.Store(c.ID, req)
	case refusal.Status == http.StatusConflict:
		return fmt.Errorf("%w: %w", price.ErrOverBudget, err)
	case refusal.Status == http.StatusForbidden:
		return errors.New("a trial's calls count in the service's spend, so they take an admin's token")
	}
	return err
}

func (l *lentCharges) Settle(c price.Charge) {
	defer l.unsettled.RUnlock()
	if opened, ok := l.opened.LoadAndDelete(c.ID); ok {
		req := opened.(trial.ChargeRequest)
		req.Final, req.Estimated = new(trial.UsedBy(c)), c.Estimated
		ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
		defer cancel()
		_ = l.client.Call(ctx, "POST /charges", req, nil) // or it keeps its worst case
	}
}

// awaitSettled waits for the calls that an interruption left behind.
func (l *lentCharges) awaitSettled() {
	l.unsettled.Lock()
	defer l.unsettled.Unlock()
}
