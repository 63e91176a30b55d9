package judge

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

const (
	firstBackoff   = 500 * time.Millisecond
	longestBackoff = 8 * time.Second
	// patience is how long calls wait on a provider that takes none of them before they are handed back.
	// It outlasts a limit that is counted by the minute.
	patience = 70 * time.Second

	// reminder follows the record when the model is asked again, since the same prompt gets the same reply.
	reminder = "\nYour last reply could not be used. Reply with the one JSON object that the instructions describe, and spell each choice as it is listed."
)

// outcome is what came of asking. Without status OK, only the verdict's Reason is set.
type outcome struct {
	verdict
	status   trace.Status
	usage    price.Usage // over all attempts
	rawReply string
	cached   bool
}

// asking is the state of one question across its attempts.
type asking struct {
	*Model
	req      request
	read     func(reply string) (verdict, error)
	dialect  dialect
	out      outcome
	attempts int
	// throttledSince is when the provider first said to slow down, and backoffs how often it did not say for how long.
	throttledSince time.Time
	backoffs       int
	// probing is set while a tool call is tried because the schema was ignored, not refused.
	probing bool
}

// ask keeps its slot from the first attempt to the last, so a provider in trouble sees fewer calls.
// Its error is ctx's or a *Postponed.
func (m *Model) ask(ctx context.Context, req request, read func(reply string) (verdict, error)) (outcome, error) {
	leave, err := m.gate.enter(ctx)
	if err != nil {
		return outcome{}, err
	}
	defer leave()

	m.mu.Lock()
	a := asking{Model: m, req: req, read: read, dialect: m.dialect}
	m.mu.Unlock()
	for a.out.status == "" {
		r, err := a.send(ctx)
		f, failed := errors.AsType[*failure](err)
		switch {
		case errors.Is(err, ErrOverBudget):
			a.out.status, a.out.Reason = trace.Skipped, err.Error()
		case failed:
			if err := a.failed(ctx, f); err != nil {
				return outcome{}, err
			}
		case err != nil:
			return outcome{}, err
		default:
			a.replied(r)
		}
	}
	return a.out, nil
}

// send makes one request within the limits and the budget.
func (a *asking) send(ctx context.Context) (reply, error) {
	if err := a.postponed(); err != nil {
		return reply{}, err
	}
	worst := a.worstCase(a.req)
	settle, err := a.reserve(ctx, worst)
	if err != nil {
		return reply{}, err
	}
	var spent price.Usage
	defer func() { settle(spent) }()
	if err := a.gate.wait(ctx); err != nil {
		return reply{}, err
	}
	if err := a.postponed(); err != nil {
		return reply{}, err
	}
	if a.Pause() != "" {
		_ = a.client.loadKey() // a key file may have been replaced; if it is unreadable, the old key stays
	}

	r, f := a.client.call(ctx, a.dialect, a.req)
	if f != nil {
		if f.billable {
			spent = worst
		}
		if ctx.Err() != nil {
			return reply{}, ctx.Err()
		}
		return reply{}, f
	}
	a.gate.accepted()
	spent = r.usage
	a.out.usage.Input += spent.Input
	a.out.usage.Output += spent.Output
	a.out.usage.CacheRead += spent.CacheRead
	return r, nil
}

// failed decides what follows a call that brought no reply, and waits for it.
func (a *asking) failed(ctx context.Context, f *failure) error {
	if next, ok := a.dialect.around(f, a.cfg); ok {
		a.dialect = next
		return nil
	}
	if f.kind == throttled && a.throttledSince.IsZero() {
		a.throttledSince = time.Now()
	}
	switch {
	case f.kind == locked:
		return a.pause(f)
	case f.kind == permanent || f.kind == rejected:
		a.fail(f.message)
		return nil
	case f.retryAfter > patience, f.kind == throttled && min(time.Since(a.throttledSince), a.gate.sinceAccepted()) > patience:
		return a.pause(f)
	case f.kind == throttled && f.retryAfter > 0:
		a.gate.hold(f.retryAfter)
		return nil
	case f.kind == throttled:
		a.backoffs++
		return sleep(ctx, backoff(a.backoffs))
	case a.mayRetry(f.message):
		return sleep(ctx, max(backoff(a.attempts), f.retryAfter))
	}
	return nil
}

func (a *asking) pause(f *failure) error {
	return a.gate.pause(f.retryAfter, fmt.Sprintf("model %s is paused: %s", a.name, f.message))
}

// replied takes the verdict from a reply, or prepares to ask again.
func (a *asking) replied(r reply) {
	a.out.rawReply = r.text
	limit := fmt.Sprintf("the token limit, max_output_tokens (%d)", a.cfg.MaxOutputTokens)
	switch {
	case r.refusal != "":
		a.out.rawReply = r.refusal
		a.fail("the model refused to judge: " + r.refusal)
		return
	case r.finish == openai.FinishReasonContentFilter:
		a.fail("the provider's content filter stopped the reply")
		return
	case r.finish == openai.FinishReasonLength:
		a.fail("the reply was cut off at " + limit + ": raise it, or lower reasoning_effort")
		return
	}

	v, err := a.read(r.text)
	switch {
	case err == nil:
		a.out.verdict, a.out.status, a.out.rawReply = v, trace.OK, ""
		if !a.dialect.proven && (!a.probing || r.fromTool) {
			a.dialect.proven = true
			a.mu.Lock()
			a.Model.dialect = a.dialect
			a.mu.Unlock()
		}
		return
	case strings.TrimSpace(afterThinking(r.text)) == "":
		err = errors.New("the model gave no text; its thinking may have used up " + limit)
	case errors.Is(err, errNoJSON) && a.dialect.output == outputSchema:
		a.dialect, a.probing = a.dialect.plainer(a.cfg)
	}
	if a.mayRetry("no verdict: "+err.Error()) && !strings.HasSuffix(a.req.user, reminder) {
		a.req.user += reminder
	}
}

// mayRetry counts an attempt, and fails the question if it was the last.
func (a *asking) mayRetry(reason string) bool {
	if a.attempts++; a.attempts < a.cfg.Attempts {
		return true
	}
	if a.attempts > 1 {
		reason += fmt.Sprintf(" (after %d attempts)", a.attempts)
	}
	a.fail(reason)
	return false
}

func (a *asking) fail(reason string) { a.out.status, a.out.Reason = trace.Errored, reason }

// backoff is the wait after the nth failure. It is spread, so that calls that failed together part ways.
func backoff(n int) time.Duration {
	d := min(firstBackoff<<min(n-1, 10), longestBackoff)
	return d/2 + rand.N(d/2)
}
