package scorers

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/post"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	webhookAttempts = 3
	webhookBackoff  = 250 * time.Millisecond
	maxRetryAfter   = 30 * time.Second
	maxReply        = 1 << 20
)

// webhookRequest is the body that a webhook gets.
type webhookRequest struct {
	Scorer  string       `json:"scorer"`
	Version string       `json:"version"`
	Level   trace.Level  `json:"level"`
	Trace   *trace.Trace `json:"trace"`
	Span    *trace.Span  `json:"span,omitempty"`
}

// reply is a webhook's answer. It has a value, passed or skipped.
type reply struct {
	Value   *float64 `json:"value"`
	Passed  *bool    `json:"passed"`
	Skipped bool     `json:"skipped"`
	Label   string   `json:"label"`
	Reason  string   `json:"reason"`
	SpanID  string   `json:"span_id"`
}

type webhook struct {
	url, token string
	off        string // why it cannot be called, if so
	pass       float64
	client     *http.Client
	slots      chan struct{} // holds one item for each request under way
}

func newWebhook(c config.Webhook, pass float64) (*webhook, error) {
	_, urlErr := post.Parse(c.URL)
	errs := []error{config.Within("url", urlErr), config.CheckVariable("token_env", c.TokenEnv)}
	if c.Concurrency < 1 {
		errs = append(errs, config.Fieldf("concurrency", "must be above zero"))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = c.Concurrency
	w := &webhook{
		url:   c.URL,
		pass:  pass,
		slots: make(chan struct{}, c.Concurrency),
		client: &http.Client{
			Transport: transport,
			Timeout:   time.Duration(c.Timeout),
			// Traces and the token go to the address in the config and nowhere else.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if c.TokenEnv != "" {
		if w.token = strings.TrimSpace(os.Getenv(c.TokenEnv)); w.token == "" {
			w.off = fmt.Sprintf("the webhook has no token; set %s to turn it on", c.TokenEnv)
		}
	}
	return w, nil
}

// score returns an error only when ctx has ended.
func (w *webhook) score(ctx context.Context, req webhookRequest) (trace.Score, error) {
	body, err := json.Marshal(req, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return errored("the trace cannot be sent: %v", err), nil
	}
	select {
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
	case <-ctx.Done():
		return trace.Score{}, ctx.Err()
	}
	answer, err := post.Retry(ctx, webhookBackoff, func() ([]byte, error) { return w.call(ctx, body) }, backoff.WithMaxTries(webhookAttempts))
	if err != nil {
		return errored("%v", err), ctx.Err()
	}
	return w.read(answer, req.Trace), nil
}

// call makes one attempt. Its errors leave out the address, which may hold a secret.
func (w *webhook) call(ctx context.Context, body []byte) (answer []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if w.token != "" {
		req.Header.Set("Authorization", "Bearer "+w.token)
	}
	resp, err := w.client.Do(req)
	if err == nil {
		defer resp.Body.Close()
		answer, err = io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	}
	switch {
	case os.IsTimeout(err):
		return nil, fmt.Errorf("the webhook did not answer within %s", w.client.Timeout)
	case err != nil:
		return nil, fmt.Errorf("the webhook could not be reached: %w", cmp.Or(errors.Unwrap(err), err))
	case resp.StatusCode/100 != 2:
		err = fmt.Errorf("the webhook answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
		if resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= 500 {
			return nil, post.Later(err, resp.Header, maxRetryAfter)
		}
		return nil, backoff.Permanent(err)
	case len(answer) > maxReply:
		return nil, backoff.Permanent(errors.New("the webhook's answer is larger than 1 MiB"))
	}
	return answer, nil
}

func (w *webhook) read(answer []byte, t *trace.Trace) trace.Score {
	var r reply
	if err := json.Unmarshal(answer, &r); err != nil {
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
			return errored("%s in the webhook's answer has the wrong type", wrong.JSONPointer.LastToken())
		}
		return errored(`the webhook's answer is not a JSON object such as {"value": 0.8, "reason": "…"}`)
	}
	switch {
	case r.Skipped:
		return skipped("%s", cmp.Or(r.Reason, "the webhook skipped it"))
	case r.Value == nil && r.Passed == nil:
		return errored("the webhook's answer needs one of value, passed and skipped")
	case r.Value == nil:
		if r.Value = new(0.0); *r.Passed {
			r.Value = new(1.0)
		}
	case *r.Value < 0 || *r.Value > 1:
		return errored("the webhook's value is %s, and a score is from 0 to 1", number(*r.Value))
	case r.Passed != nil && *r.Passed != (*r.Value >= w.pass):
		return errored("the webhook's value and passed disagree at `pass: %v`", w.pass)
	}
	if !slices.ContainsFunc(t.Spans, func(s trace.Span) bool { return s.SpanID == r.SpanID }) {
		r.SpanID = ""
	}
	return trace.Score{Status: trace.OK, Value: r.Value, Label: r.Label, Reason: r.Reason, SpanID: r.SpanID}
}
