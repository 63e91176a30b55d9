package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

const (
	firstBackoff   = 500 * time.Millisecond
	longestBackoff = 8 * time.Second
	// patience is how long calls wait while the provider answers them all with 429. It outlasts a
	// limit that is counted by the minute.
	patience = 70 * time.Second
	// longestThrottle is how long one prompt may get 429 while the provider takes others.
	longestThrottle = 15 * time.Minute
)

// Receipt is what a question took, whether or not it was answered.
type Receipt struct {
	Usage    price.Usage // over all attempts
	Unusable string      // the last reply, if no answer could be read from it
	// FinishReason says how the turn that Chat returns ended, such as stop or length.
	FinishReason string
}

// question is the state of one request across its attempts.
type question struct {
	*Model
	request  request
	dialect  dialect
	receipt  Receipt
	attempts int
	sentKey  string // the API key of its last request
	first429 time.Time
	backoffs int // the 429s that did not say how long to wait

	startedProven bool // its first dialect had worked before
	schemaIgnored bool // prose came in spite of the schema, so a tool call is being tried
	keyWorks      bool // it was refused as if for a bad key or a spent quota, and a harmless prompt was not
}

// run sends the request until take has its answer or an error. It keeps its place between attempts,
// so a provider in trouble sees fewer calls.
func (q *question) run(ctx context.Context, take func(reply) (answered bool, err error)) error {
	leave, err := q.limiter.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()

	q.dialect = *q.accepted.Load()
	q.startedProven = q.dialect.proven
	for {
		r, err := q.send(ctx, q.request)
		if err == nil {
			err = q.checkRead(ctx, r)
		}
		answered := false
		switch f, failed := errors.AsType[*Failure](err); {
		case failed:
			err = q.afterFailure(ctx, f)
		case err == nil && r.filtered():
			q.receipt.Unusable = r.text
			err = &Failure{message: fmt.Sprintf("the provider's content filter stopped the reply (%.80s)", r.finish)}
		case err == nil:
			answered, err = take(r)
		}
		if answered || err != nil {
			return err
		}
	}
}

// send makes one request within the limits and the budget.
func (q *question) send(ctx context.Context, req request) (reply, error) {
	if err := q.Postponed(); err != nil {
		return reply{}, err
	}
	worst := q.worstCase(req)
	settle, err := q.reserve(ctx, worst)
	if err != nil {
		return reply{}, err
	}
	var spent price.Usage
	defer func() { settle(spent) }()
	if err := q.limiter.waitTurn(ctx); err != nil {
		return reply{}, err
	}
	if err := q.Postponed(); err != nil {
		return reply{}, err
	}
	q.sentKey = *q.key.Load()
	settleCharge, err := q.openCharge(ctx, req, worst)
	var r reply
	defer func() { settleCharge(spent, r.estimated) }()
	if err != nil {
		return reply{}, err
	}
	release, err := q.limiter.takeSlot(ctx)
	if err != nil {
		return reply{}, err
	}
	defer release()
	if err := q.Postponed(); err != nil {
		return reply{}, err
	}

	r, f := q.call(ctx, q.dialect, req)
	q.receipt.Usage = q.receipt.Usage.Plus(r.usage)
	if spent = r.usage; f != nil && f.billable && spent == (price.Usage{}) {
		spent, r.estimated = worst, true
	}
	if f != nil {
		return reply{}, cmp.Or[error](ctx.Err(), f)
	}
	q.limiter.succeeded()
	return r, nil
}

// afterFailure returns nil when it is time to send again, and otherwise the error that ends the question.
func (q *question) afterFailure(ctx context.Context, f *Failure) error {
	if next, ok := q.dialect.avoiding(f, q.cfg); ok && (q.request.schema != nil || next.output == q.dialect.output) {
		q.dialect = next
		return nil
	}
	if f.kind == throttled && q.first429.IsZero() {
		q.first429 = time.Now()
	}
	stalled := f.kind == throttled && min(time.Since(q.first429), q.limiter.sinceSuccess()) > patience
	switch {
	case f.kind == permanent || f.kind == rejected:
		return f
	case f.kind == locked:
		return q.afterLockout(ctx, f)
	case f.kind == malformed:
		q.remind()
		return q.spendAttempt(f.message)
	case f.retryAfter > patience || stalled:
		return q.pause(f)
	case f.kind == throttled && time.Since(q.first429) > longestThrottle:
		return &Failure{message: fmt.Sprintf("this prompt was put off for %v, though others are taken: %s", longestThrottle, f.answer)}
	case f.kind == throttled && f.retryAfter > 0:
		q.limiter.hold(f.retryAfter)
		return nil
	case f.kind == throttled:
		q.backoffs++
		return wait.Sleep(ctx, backoff(q.backoffs))
	}
	if err := q.spendAttempt(f.message); err != nil {
		return err
	}
	return wait.Sleep(ctx, max(backoff(q.attempts), f.retryAfter))
}

// afterLockout pauses the model, unless the refusal is about this prompt alone. A gateway's guardrail
// answers 403 as it would to a bad key, and an error that quotes the prompt can hold any words. So a
// harmless prompt is sent: if that is taken and this one is refused again, this one has failed.
func (q *question) afterLockout(ctx context.Context, f *Failure) error {
	// A token in a file may have been renewed. If the file is unreadable, the old key stays.
	if q.loadKey() == nil && *q.key.Load() != q.sentKey {
		return nil
	}
	if q.keyWorks {
		return &Failure{message: "this prompt was refused, though others are taken: " + f.answer}
	}
	_, err := q.send(ctx, harmless())
	switch probe, failed := errors.AsType[*Failure](err); {
	case failed && probe.kind != permanent && probe.kind != rejected:
		return q.pause(f)
	case err != nil && !failed:
		return err
	}
	q.keyWorks = true
	return nil
}

// harmless is a request that any server takes.
func harmless() request { return Prompt{System: trace.JudgeMarker, User: "Say OK."}.request() }

func (q *question) pause(f *Failure) error {
	return q.limiter.pause(f.retryAfter, fmt.Sprintf("model %s is paused: %s", q.name, f.message))
}

func (q *question) cutOff() error {
	return &Failure{message: fmt.Sprintf("the reply was cut off at the token limit, max_output_tokens (%d): raise it, or lower reasoning_effort", q.cfg.MaxOutputTokens)}
}

// spendAttempt counts a failed attempt, and returns a *Failure if it was the last.
func (q *question) spendAttempt(reason string) error {
	if q.attempts++; q.attempts < q.cfg.Attempts {
		return nil
	}
	if q.attempts > 1 {
		reason += fmt.Sprintf(" (after %d attempts)", q.attempts)
	}
	return &Failure{message: reason}
}

// backoff is the wait after the nth failure. It is random, so that calls that failed together do not return together.
func backoff(n int) time.Duration {
	d := min(firstBackoff<<min(n-1, 10), longestBackoff)
	return d/2 + rand.N(d/2)
}
