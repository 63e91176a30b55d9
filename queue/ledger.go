package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tracegrade/tracegrade/judge/model"
)

const spendBucket = "spend"

// Seed returns what ClickHouse knows a model to have used on the UTC day that starts at day.
type Seed func(ctx context.Context, name string, day time.Time) (model.Spend, error)

// Ledger holds each model under its daily cap across the fleet. A reservation is in NATS before its
// call is made, and those of a process that dies count as spent, so a crash cannot pass the cap.
type Ledger struct {
	q      *Queue
	bucket *bucket
	seed   Seed

	mu       sync.Mutex
	accounts map[string]*account
}

var _ model.Budget = (*Ledger)(nil)

// Ledger returns the spend ledger; make one for a Queue. It calls seed for an entry that NATS lacks.
func (q *Queue) Ledger(seed Seed) *Ledger {
	return &Ledger{q: q, bucket: q.newBucket(spendBucket, 48*time.Hour, jetstream.FileStorage), seed: seed, accounts: map[string]*account{}}
}

// page is the entry of one model and day.
type page struct {
	Spent model.Spend     `json:"spent"`
	Holds map[string]hold `json:"holds"` // by account id
}

// hold is the sum of one process's reservations.
type hold struct {
	Amount  model.Spend `json:"amount"`
	Renewed time.Time   `json:"renewed"`
}

type claim struct {
	amount, limit model.Spend
	answer        chan error
}

// account is this process's side of a page. One goroutine writes all that has gathered since its
// last write, so the cost in NATS does not grow with the rate of calls.
type account struct {
	*Ledger
	model, key, id string
	day            time.Time
	wake           chan struct{}
	known          model.Spend // the page's Spent at the last write, in case NATS loses it

	// Guarded by the Ledger's mutex.
	waiting []*claim
	granted map[*claim]struct{}
	settled []model.Spend // not yet written
	writing bool
}

// Reserve implements model.Budget. It fails if NATS cannot be reached.
func (l *Ledger) Reserve(ctx context.Context, name string, amount, limit model.Spend) (func(model.Spend), error) {
	if l.q.ctx.Err() != nil {
		return nil, ErrDown
	}
	c := &claim{amount: amount, limit: limit, answer: make(chan error, 1)}
	a := l.account(name, time.Now().UTC().Truncate(24*time.Hour))
	a.change(func() { a.waiting = append(a.waiting, c) })
	settle := func(actual model.Spend) {
		a.change(func() {
			a.waiting = slices.DeleteFunc(a.waiting, func(other *claim) bool { return other == c })
			delete(a.granted, c)
			a.settled = append(a.settled, actual)
		})
	}
	select {
	case err := <-c.answer:
		if err != nil {
			return nil, err
		}
		return settle, nil
	case <-ctx.Done():
		settle(model.Spend{})
		return nil, ctx.Err()
	case <-l.q.ctx.Done():
		return nil, ErrDown
	}
}

func (l *Ledger) account(name string, day time.Time) *account {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[name]
	if a == nil || !a.day.Equal(day) {
		a = &account{
			Ledger: l, model: name, day: day, key: escape(name) + "." + day.Format(time.DateOnly), id: rand.Text(),
			wake: make(chan struct{}, 1), granted: map[*claim]struct{}{},
		}
		l.accounts[name] = a
	}
	return a
}

func (a *account) change(edit func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit()
	signal(a.wake)
	if !a.writing && a.q.ctx.Err() == nil {
		a.writing = true
		a.q.background.Go(a.writeWhileBusy)
	}
}

func (a *account) writeWhileBusy() {
	for busy := true; busy; {
		// Without a wake-up, a write renews the hold and looks for room that others have freed.
		open := pause(a.q.ctx, a.q.ticks(1)/4, a.wake)
		a.write()
		a.mu.Lock()
		a.writing = open && len(a.waiting)+len(a.granted)+len(a.settled) > 0
		busy = a.writing
		a.mu.Unlock()
	}
}

func (a *account) write() {
	var held, settled model.Spend
	a.mu.Lock()
	waiting, settlements := slices.Clone(a.waiting), len(a.settled)
	for c := range a.granted {
		held = held.Add(c.amount)
	}
	for _, actual := range a.settled {
		settled = settled.Add(actual)
	}
	a.mu.Unlock()

	// A write that times out may have gone through. Its settlements are then counted twice: the safe side.
	ctx := context.WithoutCancel(a.q.ctx)
	var answers map[*claim]error
	var spent model.Spend
	err := swap(ctx, a.bucket, a.key, func(p *page, found bool) error {
		if !found {
			if err := a.open(ctx, p); err != nil {
				return err
			}
		}
		p.Spent = p.Spent.Add(settled)
		answers = a.grant(p, held, waiting)
		spent = p.Spent
		return nil
	})
	if a.q.embedded != nil && errors.Is(err, context.DeadlineExceeded) {
		// A stream that has once met a full disk answers no more until its server restarts.
		// This process knows what the bucket held, so it can start another.
		_ = a.q.js.DeleteKeyValue(ctx, a.q.bucketName(spendBucket))
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		a.known, a.settled = spent, a.settled[settlements:]
	}
	a.waiting = slices.DeleteFunc(a.waiting, func(c *claim) bool {
		answer, answered := answers[c]
		if err != nil {
			answer, answered = fmt.Errorf("write the spend ledger: %w", err), true
		}
		if answered {
			if answer == nil {
				a.granted[c] = struct{}{}
			}
			c.answer <- answer
		}
		return answered
	})
}

func (a *account) open(ctx context.Context, p *page) error {
	ctx, cancel := context.WithTimeout(ctx, a.q.ticks(callTicks))
	defer cancel()
	stored, err := a.seed(ctx, a.model, a.day)
	p.Spent = model.Spend{USD: max(stored.USD, a.known.USD), Tokens: max(stored.Tokens, a.known.Tokens)}
	p.Holds = map[string]hold{}
	return err
}

// grant answers the claims that can be answered now, and sets this account's hold on the page.
func (a *account) grant(p *page, held model.Spend, waiting []*claim) map[*claim]error {
	delete(p.Holds, a.id)
	var others model.Spend
	for id, h := range p.Holds {
		// On the embedded server, any other holder is an earlier life of this process.
		if a.q.embedded != nil || time.Since(h.Renewed) > a.q.ticks(abandonTicks) {
			p.Spent = p.Spent.Add(h.Amount)
			delete(p.Holds, id)
		} else {
			others = others.Add(h.Amount)
		}
	}
	answers := map[*claim]error{}
	blocked := false // first come, first served, or small claims would starve a large one
	for _, c := range waiting {
		after := p.Spent.Add(c.amount)
		switch {
		case after.Exceeds(c.limit):
			answers[c] = model.ErrOverBudget
		case blocked || after.Add(others).Add(held).Exceeds(c.limit):
			blocked = true
		default:
			answers[c], held = nil, held.Add(c.amount)
		}
	}
	if held != (model.Spend{}) {
		p.Holds[a.id] = hold{Amount: held, Renewed: time.Now()}
	}
	return answers
}
