// Package ingest receives OTLP over HTTP and gRPC. It answers a request only once its spans are
// stored, and refuses, in a way that senders retry, what it has no room for.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
)

// DefaultMaxInFlight is how many bytes of requests, after decompression, may be held at once.
const DefaultMaxInFlight = 2 * otlp.MaxRequest

// retryAfter is how long a refused sender is asked to wait.
const retryAfter = time.Second

// Options set up a Receiver. Only Write is needed.
type Options struct {
	// Write stores fragments durably, and may keep them. It is called from several goroutines, with
	// the fragments of all the requests that were waiting.
	Write func(context.Context, []trace.Fragment) error
	// Privacy is asked for each request, so that a reloaded config applies at once.
	Privacy func() Privacy
	// Deleted returns a test of whether a trace has been deleted, so that its sender can be told.
	Deleted func(context.Context) (func(traceID string) bool, error)
	// MaxInFlight replaces DefaultMaxInFlight.
	MaxInFlight int
	Log         *slog.Logger
}

// Receiver is safe for concurrent use. It has nothing to start or stop.
type Receiver struct {
	privacy   func() Privacy
	deleted   func(context.Context) (func(traceID string) bool, error)
	log       *slog.Logger
	logSeldom rate.Sometimes
	budget    budget
	committer *committer
	// splitters bounds how many requests are being taken apart, which briefly needs more memory
	// than they hold.
	splitters   chan struct{}
	grpcReaders chan struct{}

	masks *recentMasks

	spans, records, bytes, rejected atomic.Uint64
	refused                         [len(refusals)]atomic.Uint64
}

// New returns a Receiver that stores through opts.Write.
func New(opts Options) *Receiver {
	r := &Receiver{
		privacy:     opts.Privacy,
		deleted:     opts.Deleted,
		masks:       newRecentMasks(),
		log:         cmp.Or(opts.Log, slog.New(slog.DiscardHandler)),
		logSeldom:   rate.Sometimes{Interval: 10 * time.Second},
		budget:      budget{limit: int64(cmp.Or(opts.MaxInFlight, DefaultMaxInFlight))},
		committer:   newCommitter(opts.Write),
		splitters:   make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)),
		grpcReaders: make(chan struct{}, grpcReaders),
	}
	if r.privacy == nil {
		r.privacy = func() Privacy { return Privacy{} }
	}
	return r
}

// Add stores fragments that came some other way than in a request, under the same privacy setting.
// It is never refused for lack of room: the caller bounds how much it adds at once.
func (r *Receiver) Add(ctx context.Context, frags []trace.Fragment) error {
	return r.store(ctx, r.privacy().apply(withoutMedia(frags), r.masks))
}

func (r *Receiver) store(ctx context.Context, frags []trace.Fragment) error {
	if len(frags) == 0 {
		return nil
	}
	if err := r.committer.commit(ctx, frags); err != nil {
		return err
	}
	var spans, records int
	for _, f := range frags {
		if f.Logs {
			records += f.Count
		} else {
			spans += f.Count
		}
	}
	r.spans.Add(uint64(spans))
	r.records.Add(uint64(records))
	r.bytes.Add(uint64(payloadSize(frags)))
	return nil
}

// withoutDeleted takes out the fragments of deleted traces, and adds them to rejected.
func (r *Receiver) withoutDeleted(ctx context.Context, frags []trace.Fragment, rejected *otlp.Rejected) ([]trace.Fragment, error) {
	if r.deleted == nil {
		return frags, nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	isDeleted, err := r.deleted(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(frags, func(f trace.Fragment) bool {
		if !isDeleted(f.TraceID) {
			return false
		}
		rejected.DeletedTraces, rejected.Deleted = append(rejected.DeletedTraces, f.TraceID), rejected.Deleted+f.Count
		return true
	}), nil
}

func payloadSize(frags []trace.Fragment) (size int) {
	for _, f := range frags {
		size += len(f.Payload)
	}
	return size
}

// exportRequest is an export by either transport.
type exportRequest struct {
	body     io.Reader
	encoding string
	json     bool
	logs     bool
}

// export stores a request. Its errors are those that refuse knows.
func (r *Receiver) export(ctx context.Context, req exportRequest) (otlp.Rejected, error) {
	held := hold{budget: &r.budget}
	defer held.release()

	frags, rejected, err := r.fragments(req, &held)
	if err != nil {
		return rejected, err
	}
	if len(frags) == 0 && rejected.Count > 0 {
		return rejected, errors.New(rejected.Message())
	}
	if err := held.resize(payloadSize(frags)); err != nil {
		return rejected, err
	}
	if frags, err = r.withoutDeleted(ctx, frags, &rejected); err == nil {
		err = r.store(ctx, frags)
	}
	if err != nil {
		if ctx.Err() == nil {
			r.logSeldom.Do(func() { r.log.Error("cannot store spans; senders are told to retry", "error", err) })
		}
		return rejected, errStorage
	}
	r.rejected.Add(uint64(rejected.Count))
	return rejected, nil
}

func (r *Receiver) fragments(req exportRequest, held *hold) ([]trace.Fragment, otlp.Rejected, error) {
	var received body
	defer received.free()
	if err := received.read(req, held); err != nil {
		return nil, otlp.Rejected{}, err
	}

	r.splitters <- struct{}{}
	defer func() { <-r.splitters }()
	data := received.bytes()
	if req.json {
		var err error
		if data, err = otlp.FromJSON(data, req.logs); err != nil {
			return nil, otlp.Rejected{}, err
		}
	}
	frags, rejected, err := otlp.Split(data, req.logs)
	return r.privacy().apply(withoutMedia(frags), r.masks), rejected, err
}

var (
	errTooLarge    = fmt.Errorf("%w: a request may have %d MiB after decompression; send smaller batches", otlp.ErrTooLarge, otlp.MaxRequest>>20)
	errUnsupported = errors.New("unsupported")
	errBusy        = errors.New("too much is waiting to be stored; retry shortly")
	errSlow        = errors.New("the request took too long to arrive; retry")
	errStorage     = errors.New("storage is unavailable; retry shortly")
)

// refusal is how a kind of error is answered. Senders retry gRPC's Unavailable, and HTTP's 429 and 503.
type refusal struct {
	cause  error
	reason string
	status int
	code   codes.Code
}

// The last one takes every other error.
var refusals = [...]refusal{
	{errBusy, "busy", http.StatusTooManyRequests, codes.Unavailable},
	{errStorage, "storage", http.StatusServiceUnavailable, codes.Unavailable},
	{errSlow, "slow", http.StatusServiceUnavailable, codes.Unavailable},
	{otlp.ErrTooLarge, "too_large", http.StatusRequestEntityTooLarge, codes.ResourceExhausted},
	{errUnsupported, "unsupported", http.StatusUnsupportedMediaType, codes.Unimplemented},
	{nil, "invalid", http.StatusBadRequest, codes.InvalidArgument},
}

// refuse classifies and counts a request's error.
func (r *Receiver) refuse(err error) refusal {
	i := 0
	for refusals[i].cause != nil && !errors.Is(err, refusals[i].cause) {
		i++
	}
	r.refused[i].Add(1)
	return refusals[i]
}

// Stats are counts since the Receiver was made.
type Stats struct {
	// Spans, Records and Bytes are what was stored. What is sent twice counts twice.
	Spans, Records, Bytes uint64
	// Rejected is the bad spans and records in requests that were otherwise stored.
	Rejected uint64
	// Refused is requests by reason: busy, storage, slow, too_large, unsupported and invalid.
	Refused map[string]uint64
	// InFlight is the bytes held now.
	InFlight int64
}

// Stats returns the counts so far.
func (r *Receiver) Stats() Stats {
	s := Stats{
		Spans: r.spans.Load(), Records: r.records.Load(), Bytes: r.bytes.Load(), Rejected: r.rejected.Load(),
		Refused: map[string]uint64{}, InFlight: r.budget.used.Load(),
	}
	for i, refusal := range refusals {
		s.Refused[refusal.reason] = r.refused[i].Load()
	}
	return s
}
