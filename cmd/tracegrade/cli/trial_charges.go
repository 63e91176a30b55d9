package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/quality/trial"
	"github.com/tracegrade/tracegrade/trace/price"
)

// lentCharges is the service's record of charges, as a model in this process sees it. A caller who may
// not write to it pays with a key of their own, and is told that the calls are not counted.
type lentCharges struct {
	client *client.Client
	log    io.Writer
	warn   sync.Once
	opened sync.Map // a trial.ChargeRequest by the charge's ID
}

func (l *lentCharges) Open(ctx context.Context, c price.Charge) error {
	req := trial.ChargeRequest{ID: uint32(c.ID), Called: c.Called, Model: c.Model, Worst: trial.UsedBy(c)}
	err := l.client.Call(ctx, "POST /charges", req, nil)
	switch refusal, refused := errors.AsType[*client.Error](err); {
	case err == nil:
		l.opened.Store(c.ID, req)
	case refused && refusal.Status == http.StatusConflict:
		return fmt.Errorf("%w: %w", price.ErrOverBudget, err)
	case ctx.Err() == nil:
		l.warn.Do(func() {
			fmt.Fprintf(l.log, "These calls are not counted in the service's spend: %s\n", printable(err.Error()))
		})
	}
	return ctx.Err()
}

func (l *lentCharges) Settle(c price.Charge) {
	if opened, ok := l.opened.LoadAndDelete(c.ID); ok {
		req := opened.(trial.ChargeRequest)
		req.Final, req.Estimated = new(trial.UsedBy(c)), c.Estimated
		_ = l.client.Call(context.Background(), "POST /charges", req, nil) // or it keeps its worst case
	}
}
