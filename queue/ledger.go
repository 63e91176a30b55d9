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

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/trace/price"
)

const spendBucket = "spend"

// Seed returns what ClickHouse knows a model to have used on the UTC day that starts at day.
type Seed func(ctx context.Context, name string, day time.Time) (price.Spend, error)

// Ledger holds each model under its daily cap across the fleet. A reservation is in NATS before its
// call is made, and those of a process that dies count as spent, so a crash cannot pass the cap.
type Ledger struct {
	q      *Queue
	bucket *bucket
	seed   Seed

	mu       sync.Mutex
	accounts map[string]*account
}

// Ledger returns the spend ledger; make one for a Queue. It calls seed for an entry that NATS lacks.
func (q *Queue) Ledger(seed Seed) *Ledger {
	return &Ledger{q: q, bucket: q.newBucket(spendBucket, 48*time.Hour, jetstream.FileStorage), seed: seed, accounts: map[string]*account{}}
}

// dayTotal is what NATS holds for one model and day.
type dayTotal struct {
	Spent price.Spend     `json:"spent"`
	Holds map[string]hold `json:"holds"` // by account id
}

// hold is the sum of one process's reservations.
type hold struct {
	Amount  price.Spend `json:"amount"`
	Renewed time.Time   `json:"renewed"`
}

// reservation is one call's request for room under the cap.
type reservation struct {
	amount, limit price.Spend
	answer        chan error
}

// account is this process's side of a dayTotal. One goroutine writes all that has gathered since its
// last write, so the cost in NATS does not grow with the rate of calls.
type account struct {
	*Ledger
	model, key, id string
	day            time.Time
	wake           chan struct{}
	known          price.Spend // the dayTotal's Spent at the last write, in case NATS loses it

	// Guarded by the Ledger's mutex.
	waiting []*reservation
	granted map[*reservation]struct{}
	settled []price.Spend // not yet written
	writing bool
}

// Reserve sets amount aside until the function it returns is called with what was spent. It waits while
// only other reservations are in the way, and fails if NATS cannot be reached.
func (l *Ledger) Reserve(ctx context.Context, name string, amount, limit price.Spend) (func(price.Spend), error) {
	if l.q.ctx.Err() != nil {
		return nil, ErrDown
	}
	c := &reservation{amount: amount, limit: limit, answer: make(chan error, 1)}
	a := l.account(name, time.Now().UTC().Truncate(24*time.Hour))
	a.change(func() { a.waiting = append(a.waiting, c) })
	settle := func(actual price.Spend) {
		a.change(func() {
			a.waiting = slices.DeleteFunc(a.waiting, func(other *reservation) bool { return other == c })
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
		settle(price.Spend{})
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
			wake: make(chan struct{}, 1), granted: map[*reservation]struct{}{},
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
		open := wait.SleepOrWake(a.q.ctx, a.q.ticks(1)/4, a.wake) == nil
		a.write()
		a.mu.Lock()
		a.writing = open && len(a.waiting)+len(a.granted)+len(a.settled) > 0
		busy = a.writing
		a.mu.Unlock()
	}
}

func (a *account) write() {
	var held, settled price.Spend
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
	var answers map[*reservation]error
	var spent price.Spend
	err := swap(ctx, a.bucket, a.key, func(p *dayTotal, found bool) error {
		if !found {
			if err := a.seedTotal(ctx, p); err != nil {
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
	a.waiting = slices.DeleteFunc(a.waiting, func(c *reservation) bool {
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

func (a *account) seedTotal(ctx context.Context, p *dayTotal) error {
	ctx, cancel := context.WithTimeout(ctx, a.q.ticks(callTicks))
	defer cancel()
	stored, err := a.seed(ctx, a.model, a.day)
	p.Spent = price.Spend{USD: max(stored.USD, a.known.USD), Tokens: max(stored.Tokens, a.known.Tokens)}
	p.Holds = map[string]hold{}
	return err
}

// grant answers the reservations that can be answered now, and sets this account's hold on the dayTotal.
func (a *account) grant(p *dayTotal, held price.Spend, waiting []*reservation) map[*reservation]error {
	delete(p.Holds, a.id)
	var others price.Spend
	for id, h := range p.Holds {
		// On the embedded server, any other hold was made before this process restarted.
		if a.q.embedded != nil || time.Since(h.Renewed) > a.q.ticks(abandonTicks) {
			p.Spent = p.Spent.Add(h.Amount)
			delete(p.Holds, id)
		} else {
			others = others.Add(h.Amount)
		}
	}
	answers := map[*reservation]error{}
	blocked := false // first come, first served, or small reservations would starve a large one
	for _, c := range waiting {
		after := p.Spent.Add(c.amount)
		switch {
		case after.Exceeds(c.limit):
			answers[c] = price.ErrOverBudget
		case blocked || after.Add(others).Add(held).Exceeds(c.limit):
			blocked = true
		default:
			answers[c], held = nil, held.Add(c.amount)
		}
	}
	if held != (price.Spend{}) {
		p.Holds[a.id] = hold{Amount: held, Renewed: time.Now()}
	}
	return answers
}
