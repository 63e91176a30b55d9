package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tracegrade/tracegrade/trace/price"
)

// Charges is the record of all that models are paid for.
type Charges interface {
	// Open returns once a charge would survive a kill of this process. It may return ErrOverBudget.
	Open(context.Context, price.Charge) error
	// Settle replaces an opened charge, soon. It is called even if Open failed.
	Settle(price.Charge)
}

type payerKey struct{}

// WithPayer books the requests that are made under a context to a stored score. The payer travels
// this way because the judge in between knows neither its scorer nor whether its verdict will be kept.
func WithPayer(ctx context.Context, payer price.Payer) context.Context {
	return context.WithValue(ctx, payerKey{}, payer)
}

// openCharge records a request's worst case. Call settle with what it used, even after an error.
func (m *Model) openCharge(ctx context.Context, req request, worst price.Usage) (settle func(used price.Usage, estimated bool), err error) {
	if m.charges == nil {
		return func(price.Usage, bool) {}, nil
	}
	payer, _ := ctx.Value(payerKey{}).(price.Payer)
	charge := price.Charge{
		Called: time.Now(), ID: rand.Uint64(), Model: m.name, Purpose: cmp.Or(req.name, "chat"), Payer: payer,
		Usage: worst, USD: m.Cost(worst), Estimated: true,
	}
	if err = m.charges.Open(ctx, charge); err != nil && !errors.Is(err, ErrOverBudget) {
		err = cmp.Or[error](ctx.Err(), &Postponed{For: 2 * time.Second, Reason: fmt.Sprintf("the charges of model %s cannot be recorded: %v", m.name, err)})
	}
	return func(used price.Usage, estimated bool) {
		charge.Settled, charge.Usage, charge.USD, charge.Estimated = true, used, m.Cost(used), estimated
		m.charges.Settle(charge)
	}, err
}
