package model

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/tokens"
)

// Ollama cuts a prompt that is longer than its context, answers all the same, and reports the tokens
// that it kept. A count alone proves no cut, since tokenizers differ and some servers leave cached
// tokens out. So a doubtful count is tested: a server that cuts reports no more for a longer prompt.

// padding lengthens a prompt by about 100 tokens in any tokenizer.
var padding = strings.Repeat(" a", 100)

const (
	// sameCount is how close two counts are when the padding was not read.
	sameCount = 16
	// minContext is the fewest tokens that a server is taken to keep.
	minContext = 256
	// roundSlack is how many tokens newer Ollamas keep beyond half of the context.
	roundSlack = 3
	// probeOutput is the reply's limit in a request that is made only for its count.
	probeOutput = 16
)

// reach is how much a model's server has been seen to read. It makes tests of a count rare.
type reach struct {
	testing chan struct{} // full during a test, whose result may settle the doubts of those who wait

	mu       sync.Mutex
	reported int64   // the highest count that was taken for a whole prompt
	tested   int     // the longest prompt, by our own count, that passed a test
	saving   float64 // the largest share by which the server's tokenizer has proved to count less than ours
}

// checkRead returns a *Failure if the server read only part of the prompt that r answers.
func (q *question) checkRead(ctx context.Context, r reply) error {
	read := r.usage.Input
	if r.estimated || read < minContext {
		return nil
	}
	sent := sync.OnceValue(q.request.countTokens)
	if q.reach.doubts(r, q.request, sent) {
		select {
		case q.reach.testing <- struct{}{}:
			defer func() { <-q.reach.testing }()
		case <-ctx.Done():
			return ctx.Err()
		}
		if q.reach.doubts(r, q.request, sent) {
			return q.testCount(ctx, r, sent())
		}
	}
	q.reach.extend(read, 0)
	return nil
}

// testCount is checkRead for a doubtful count. sent is our own.
func (q *question) testCount(ctx context.Context, r reply, sent int) error {
	read := r.usage.Input
	padded, err := q.countOf(ctx, q.request.padded())
	if err != nil {
		return err
	}
	if max(padded-read, read-padded) > sameCount {
		q.reach.extend(max(read, padded), sent)
		if padded > read { // a lower count comes of a cache or a cut, and says nothing of the tokenizer
			q.reach.noteSaving(1 - float64(read)/float64(sent))
		}
		return nil
	}
	if !r.fromOllama { // some mocks and gateways report one figure for every prompt
		least, err := q.countOf(ctx, harmless())
		if err != nil {
			return err
		}
		if least == read {
			q.reach.extend(math.MaxInt64, math.MaxInt)
			return nil
		}
	}
	q.reach.forget() // the server may have been restarted with a smaller context
	return &Failure{message: fmt.Sprintf("the server cut the prompt to %d tokens without an error, so the model did not read it whole: "+
		"raise the server's context size (OLLAMA_CONTEXT_LENGTH in Ollama), or set max_input_tokens to about %d", read, read*2/3)}
}

// countOf returns the tokens that the server reports for a request. It is 0 if the server reports none,
// or refuses the request, as one does that will not cut it. It tries again by itself, so that the
// answer under test is not paid for twice.
func (q *question) countOf(ctx context.Context, req request) (int64, error) {
	req.maxOutput = min(probeOutput, q.cfg.MaxOutputTokens)
	for {
		r, err := q.send(ctx, req)
		f, failed := errors.AsType[*Failure](err)
		switch {
		case r.estimated, failed && (f.kind == permanent || f.kind == rejected || f.kind == malformed):
			return 0, nil
		case !failed:
			return r.usage.Input, err
		}
		if err := q.afterFailure(ctx, f); err != nil {
			return 0, err
		}
	}
}

// doubts reports whether a count is worth testing. Ollama is known to cut, so every longer prompt is
// tested. Elsewhere a test costs money, so the count must look like a full context, or be far too low.
func (h *reach) doubts(r reply, req request, sent func() int) bool {
	h.mu.Lock()
	reported, tested, saving := h.reported, h.tested, h.saving
	h.mu.Unlock()
	switch read := r.usage.Input; {
	case r.fromOllama:
		return isRound(read) || sent() > tested
	case read%1024 == 0 && read >= reported:
		return true
	case read <= 1000 && read%minContext != 0: // too few for a context: a mock's figure
		return false
	default:
		if isRound(read) {
			saving = 0 // it may be that of another language
		}
		// Most prompts have under four bytes a token, and need no counting.
		return int64(req.promptBytes()) > 4*read && sent() > tested && float64(read) < float64(sent())*(1-saving)*3/4
	}
}

// isRound reports whether a count could be a context size, or half of one.
func isRound(count int64) bool { return count%256 <= roundSlack || count%500 <= roundSlack }

func (h *reach) extend(reported int64, tested int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reported, h.tested = max(h.reported, reported), max(h.tested, tested)
}

func (h *reach) noteSaving(saving float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.saving = max(h.saving, saving)
}

func (h *reach) forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reported, h.tested, h.saving = 0, 0, 0
}

// promptTexts leaves out the schema, which many servers do not show to the model.
func (r request) promptTexts() []string { return request{messages: r.messages, tools: r.tools}.texts() }

func (r request) promptBytes() (size int) {
	for _, text := range r.promptTexts() {
		size += len(text)
	}
	return size
}

// countTokens takes a run of white space for one space, since tokenizers differ most on those.
func (r request) countTokens() (count int) {
	for _, text := range r.promptTexts() {
		count += tokens.Count(strings.Join(strings.Fields(text), " "))
	}
	return count
}

// padded lengthens the first turn, since a server that cuts a conversation drops that one first.
func (r request) padded() request {
	r.messages = slices.Clone(r.messages)
	first := slices.IndexFunc(r.messages, func(m trace.Message) bool { return m.Role != trace.RoleSystem })
	if len(r.messages) > 0 {
		r.messages[max(first, 0)].Content += padding
	}
	return r
}
