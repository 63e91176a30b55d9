package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/trace/price"
)

const (
	firstBackoff   = 500 * time.Millisecond
	longestBackoff = 8 * time.Second
	// patience is how long calls wait while the provider answers them all with 429. It outlasts a
	// limit that is counted by the minute.
	patience = 70 * time.Second

	// reminder is added when the model is asked again, since the same prompt gets the same reply.
	reminder = "\nYour last reply could not be used. Reply with the one JSON object that the instructions describe, and spell each choice as it is listed."
)

// Prompt asks for a JSON object. System should describe it in words too, since many servers ignore Schema.
type Prompt struct {
	Name         string // what the object is, in one word, such as "verdict"
	System, User string
	Schema       []byte // a strict JSON Schema: every property is required, and no others are allowed
}

// Receipt is what a question took, whether or not it was answered.
type Receipt struct {
	Usage    price.Usage // over all attempts
	Unusable string      // the last reply, if no answer could be read from it
}

// question is the state of one prompt across its attempts.
type question struct {
	*Model
	prompt   Prompt
	dialect  dialect
	receipt  Receipt
	attempts int
	first429 time.Time
	backoffs int // the 429s that did not say how long to wait
	// schemaIgnored is set when prose came in spite of the schema, so that a tool call is being tried.
	schemaIgnored bool
}

// Ask gives read the JSON objects in the model's reply, of which there is at least one, and asks again
// if read refuses them. It keeps its slot between attempts, so a provider in trouble sees fewer calls.
// The error is a *Failure, a *Postponed, ErrOverBudget or ctx's.
func (m *Model) Ask(ctx context.Context, p Prompt, read func(objects []string) error) (Receipt, error) {
	leave, err := m.limiter.enter(ctx)
	if err != nil {
		return Receipt{}, err
	}
	defer leave()

	q := question{Model: m, prompt: p, dialect: *m.accepted.Load()}
	for {
		r, err := q.send(ctx)
		answered := false
		if f, failed := errors.AsType[*Failure](err); failed {
			err = q.afterFailure(ctx, f)
		} else if err == nil {
			answered, err = q.afterReply(r, read)
		}
		if answered || err != nil {
			return q.receipt, err
		}
	}
}

// send makes one request within the limits and the budget.
func (q *question) send(ctx context.Context) (reply, error) {
	if err := q.Postponed(); err != nil {
		return reply{}, err
	}
	worst := q.worstCase(q.prompt)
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
	if q.Pause() != "" {
		_ = q.loadKey() // a key file may have been replaced; if it is unreadable, the old key stays
	}

	r, f := q.call(ctx, q.dialect, q.prompt)
	if f != nil {
		if f.billable {
			spent = worst
		}
		return reply{}, cmp.Or[error](ctx.Err(), f)
	}
	q.limiter.succeeded()
	spent = r.usage
	q.receipt.Usage.Input += spent.Input
	q.receipt.Usage.Output += spent.Output
	q.receipt.Usage.CacheRead += spent.CacheRead
	return r, nil
}

// afterFailure returns nil when it is time to send again, and otherwise the error that ends the question.
func (q *question) afterFailure(ctx context.Context, f *Failure) error {
	if next, ok := q.dialect.avoiding(f, q.cfg); ok {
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
	case f.kind == locked || f.retryAfter > patience || stalled:
		return q.limiter.pause(f.retryAfter, fmt.Sprintf("model %s is paused: %s", q.name, f.message))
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

// afterReply has a reply read. With no answer and no error, the question is ready to be sent again.
func (q *question) afterReply(r reply, read func(objects []string) error) (answered bool, err error) {
	q.receipt.Unusable = cmp.Or(r.refusal, r.text)
	limit := fmt.Sprintf("the token limit, max_output_tokens (%d)", q.cfg.MaxOutputTokens)
	switch {
	case r.refusal != "":
		return false, &Failure{message: "the model refused to judge: " + r.refusal}
	case r.finish == openai.FinishReasonContentFilter:
		return false, &Failure{message: "the provider's content filter stopped the reply"}
	case r.finish == openai.FinishReasonLength:
		return false, &Failure{message: "the reply was cut off at " + limit + ": raise it, or lower reasoning_effort"}
	}

	switch objects := Objects(r.text); {
	case len(objects) > 0:
		err = read(objects)
	case strings.TrimSpace(afterThinking(r.text)) == "":
		err = errors.New("the model gave no text; its thinking may have used up " + limit)
	default:
		err = errors.New("the reply holds no JSON object")
		if q.dialect.output == outputSchema {
			q.dialect, q.schemaIgnored = q.dialect.plainer(q.cfg)
		}
	}
	if err != nil {
		q.prompt.User = strings.TrimSuffix(q.prompt.User, reminder) + reminder
		return false, q.spendAttempt(fmt.Sprintf("no %s: %v", q.prompt.Name, err))
	}
	if !q.dialect.proven && (!q.schemaIgnored || r.fromTool) {
		q.dialect.proven = true
		q.accepted.Store(new(q.dialect))
	}
	q.receipt.Unusable = ""
	return true, nil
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
