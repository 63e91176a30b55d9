package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/trace/price"
)

// Spend is an amount of a model's use. As a limit, a zero field means no cap.
type Spend = price.Spend

// ErrOverBudget means that a call could take a model past its cap for the day.
var ErrOverBudget = price.ErrOverBudget

// Budget holds each model's spend under its limit, by UTC day.
type Budget interface {
	// Reserve sets amount aside until settle, which is called once, replaces it with what was spent.
	// It returns ErrOverBudget if what is already settled leaves no room, and waits if only other
	// reservations are in the way.
	Reserve(ctx context.Context, model string, amount, limit Spend) (settle func(actual Spend), err error)
}

// messageOverhead covers the tokens that a provider adds around messages, schemas and tools.
const messageOverhead = 600

// worstCase is the most that a request can use: a token is at least a byte.
func (m *Model) worstCase(req request) price.Usage {
	size := messageOverhead
	for _, text := range req.texts() {
		size += len(text)
	}
	plain := price.Usage{Input: int64(size), Output: int64(m.cfg.MaxOutputTokens), Calls: 1, Standard: m.tierFactor() < 1}
	cached := plain
	if cached.CacheWrite = cached.Input; m.spend(cached).USD > m.spend(plain).USD {
		return cached
	}
	return plain
}

// reserve sets the worst case aside. A server that ignores the output limit, or bills for text of
// its own, raises what later calls reserve. A model with no cap is counted too, as it may get one today.
func (m *Model) reserve(ctx context.Context, worst price.Usage) (settle func(price.Usage), err error) {
	limit := Spend{USD: m.cfg.USDPerDay, Tokens: m.cfg.TokensPerDay}
	m.mu.Lock()
	amount := m.spend(worst.Plus(m.overrun))
	m.mu.Unlock()

	done, err := m.budget.Reserve(ctx, m.name, amount, limit)
	switch {
	case errors.Is(err, ErrOverBudget):
		return nil, fmt.Errorf("%w: this call may use up to %s, which could take model %s past its cap of %s a day",
			ErrOverBudget, describe(amount, limit), m.name, describe(limit, limit))
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, &Postponed{For: 2 * time.Second, Reason: fmt.Sprintf("the budget of model %s cannot be read: %v", m.name, err)}
	}
	return func(used price.Usage) {
		m.mu.Lock()
		m.overrun.Input = max(m.overrun.Input, used.Input-worst.Input)
		m.overrun.Output = max(m.overrun.Output, used.Output-worst.Output)
		m.mu.Unlock()
		done(m.spend(used))
	}, nil
}

func (m *Model) spend(u price.Usage) Spend {
	return Spend{USD: *cmp.Or(m.Cost(u), new(0.0)), Tokens: u.Input + u.Output}
}

// describe gives the amount in the units that limit caps.
func describe(s, limit Spend) string {
	var parts []string
	if limit.USD > 0 {
		parts = append(parts, format.USD(s.USD))
	}
	if limit.Tokens > 0 {
		parts = append(parts, fmt.Sprintf("%d tokens", s.Tokens))
	}
	return strings.Join(parts, " or ")
}

// memoryBudget is the budget of one model in a process that runs alone.
type memoryBudget struct {
	mu             sync.Mutex
	day            time.Time
	spent, pending Spend
	reservations   int
	settled        chan struct{} // closed by the next settlement; nil while nobody waits
}

func (b *memoryBudget) Reserve(ctx context.Context, _ string, amount, limit Spend) (func(Spend), error) {
	for {
		settled, err := b.try(amount, limit)
		if err != nil {
			return nil, err
		}
		if settled == nil {
			return func(actual Spend) { b.settle(amount, actual) }, nil
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// try reserves amount, or returns a channel to wait on before trying again.
func (b *memoryBudget) try(amount, limit Spend) (<-chan struct{}, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if today := time.Now().Truncate(24 * time.Hour); today.After(b.day) {
		b.day, b.spent = today, Spend{}
	}
	after := b.spent.Add(amount)
	switch {
	case after.Exceeds(limit):
		return nil, ErrOverBudget
	case b.reservations > 0 && after.Add(b.pending).Exceeds(limit):
		if b.settled == nil {
			b.settled = make(chan struct{})
		}
		return b.settled, nil
	}
	b.pending = b.pending.Add(amount)
	b.reservations++
	return nil, nil
}

func (b *memoryBudget) settle(amount, actual Spend) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = b.spent.Add(actual)
	b.pending = b.pending.Add(Spend{USD: -amount.USD, Tokens: -amount.Tokens})
	b.reservations--
	if b.settled != nil {
		close(b.settled)
		b.settled = nil
	}
}
