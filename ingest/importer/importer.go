// Package importer sends fragments to a service as OTLP requests, several at a time, and retries
// what the service is too busy to take.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/post"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	senders   = 4
	batchSize = 4 << 20
	// attemptTimeout lets the largest request cross a slow link.
	attemptTimeout = 2 * time.Minute
	// patience is how long one request is retried.
	patience = 5 * time.Minute
)

// Service is where the requests go.
type Service interface {
	URL() string
	Send(ctx context.Context, method, path, contentType string, body []byte) (*http.Response, error)
}

// refusal is an error of Send that is the service's own answer, such as to a wrong token.
type refusal interface {
	error
	StatusCode() int
}

// Options set up a Sender.
type Options struct {
	// Complete makes Close tell the service not to wait for the roots that were not among the fragments.
	Complete bool
	// Note is told of retries and of what the service rejected. It is called from several goroutines.
	Note func(message string)
}

// Result is what the service has acknowledged.
type Result struct {
	Traces  int `json:"traces"`
	Spans   int `json:"spans"`
	Records int `json:"log_records"`
	// Problems is how often something was left out.
	Problems int `json:"problems"`
	// Deleted counts the traces that the service left out because they had been deleted. That is no problem.
	Deleted int `json:"deleted"`
}

// Sender is for one goroutine.
type Sender struct {
	ctx     context.Context
	service Service
	opts    Options
	group   *errgroup.Group
	failed  context.Context // ends with the first request that fails for good

	spans, logs batch
	rooted      map[string]bool // by trace id, whether its root was added
	retryNote   rate.Sometimes
	reached     atomic.Bool // the service has answered once

	mu      sync.Mutex
	result  Result
	deleted map[string]bool
}

type batch struct {
	logs  bool
	body  []byte
	count int
}

// New returns a Sender that works until ctx ends. It must be closed.
func New(ctx context.Context, service Service, opts Options) *Sender {
	s := &Sender{
		ctx: ctx, service: service, opts: opts, logs: batch{logs: true}, rooted: map[string]bool{}, deleted: map[string]bool{},
		retryNote: rate.Sometimes{Interval: 10 * time.Second},
	}
	s.group, s.failed = errgroup.WithContext(ctx)
	s.group.SetLimit(senders)
	return s
}

// Err says why nothing more can be sent, if that is so.
func (s *Sender) Err() error { return context.Cause(s.failed) }

// Add queues fragments, and blocks while all senders are busy.
func (s *Sender) Add(frags []trace.Fragment) error {
	for _, f := range frags {
		for _, piece := range otlp.Cut(f, batchSize) {
			if len(piece.Payload) > otlp.MaxRequest {
				s.problem(fmt.Sprintf("trace %s has a span or log record of more than %d MiB, which was left out", f.TraceID, otlp.MaxRequest>>20))
				continue
			}
			s.rooted[f.TraceID] = s.rooted[f.TraceID] || piece.Root
			b := &s.spans
			if f.Logs {
				b = &s.logs
			}
			if len(b.body)+len(piece.Payload) > batchSize {
				s.flush(b)
			}
			b.body, b.count = append(b.body, piece.Payload...), b.count+piece.Count
		}
	}
	return s.Err()
}

func (s *Sender) flush(b *batch) {
	if full := *b; full.count > 0 {
		s.group.Go(func() error { return s.deliver(full) })
		b.body, b.count = make([]byte, 0, min(len(full.body), batchSize)), 0
	}
}

// Close sends what is queued and waits for every answer.
func (s *Sender) Close() (Result, error) {
	s.flush(&s.logs)
	s.flush(&s.spans)
	err := s.group.Wait()
	s.result.Traces, s.result.Deleted = len(s.rooted)-len(s.deleted), len(s.deleted)
	if len(s.deleted) > 0 {
		s.opts.Note(fmt.Sprintf("left out, because they were deleted earlier: %d traces, such as %s", len(s.deleted), slices.Min(slices.Collect(maps.Keys(s.deleted)))))
	}
	if err != nil || !s.opts.Complete {
		return s.result, err
	}

	var markers [][]byte
	for id, rooted := range s.rooted {
		if !rooted {
			markers = append(markers, otlp.CompleteFragment(id).Payload)
		}
	}
	for chunk := range slices.Chunk(markers, 10_000) {
		if _, err := s.send(s.ctx, batch{logs: true, body: slices.Concat(chunk...)}); err != nil {
			return s.result, err
		}
	}
	return s.result, nil
}

func (s *Sender) problem(message string) {
	s.opts.Note(message)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Problems++
}

func (s *Sender) deliver(b batch) error {
	answer, err := s.send(s.failed, b)
	if err != nil {
		return err
	}
	rejected, why, err := otlp.ParseResponse(answer)
	if err != nil {
		return fmt.Errorf("%s did not answer as an OTLP receiver does: %w", s.service.URL(), err)
	}
	deleted, deletedTraces := otlp.ParseDeleted(answer)
	if rejected > deleted {
		s.problem(fmt.Sprintf("the service rejected %d spans or log records: %s", rejected, why))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range deletedTraces {
		s.deleted[id] = true
	}
	if b.logs {
		s.result.Records += b.count - rejected
	} else {
		s.result.Spans += b.count - rejected
	}
	return nil
}

// send posts a batch until it is taken, refused for good, or patience runs out.
func (s *Sender) send(ctx context.Context, b batch) ([]byte, error) {
	return post.Retry(ctx, 100*time.Millisecond, func() ([]byte, error) { return s.post(ctx, b) },
		backoff.WithMaxElapsedTime(patience),
		backoff.WithNotify(func(err error, _ time.Duration) {
			s.retryNote.Do(func() { s.opts.Note(fmt.Sprintf("%v (trying again)", err)) })
		}))
}

func (s *Sender) post(ctx context.Context, b batch) ([]byte, error) {
	path := "/v1/traces"
	if b.logs {
		path = "/v1/logs"
	}
	attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	resp, err := s.service.Send(attempt, http.MethodPost, path, "application/x-protobuf", b.body)
	var answer []byte
	if err == nil {
		defer resp.Body.Close()
		s.reached.Store(true)
		answer, err = io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	}
	if err != nil {
		// A service that was there may be restarting. One that never was has the wrong address.
		if _, refused := errors.AsType[refusal](err); refused || !s.reached.Load() {
			return nil, backoff.Permanent(err)
		}
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return answer, nil
	}

	err = fmt.Errorf("%s%s answered %s%s", s.service.URL(), path, resp.Status, explain(resp, answer))
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return nil, post.Later(err, resp.Header, time.Minute)
	}
	return nil, backoff.Permanent(err)
}

func explain(resp *http.Response, answer []byte) string {
	var why status.Status
	switch {
	case resp.Header.Get("Content-Type") == "application/x-protobuf" && proto.Unmarshal(answer, &why) == nil:
		return ": " + why.GetMessage()
	case resp.StatusCode == http.StatusForbidden:
		return ": the token in TRACEGRADE_TOKEN must be an ingest or admin one"
	case resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusMethodNotAllowed:
		return ": is that the address of tracegrade with its ingest role?"
	}
	return ""
}
