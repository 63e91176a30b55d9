// Package queue is what processes share through NATS JetStream: lanes of jobs, wake-ups, leases and
// the spend ledger. All of it can be rebuilt from ClickHouse, so whatever is missing is made again.
// While NATS is down, calls fail within seconds, except those that are documented to wait.
package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrDown means that there is no connection to NATS at the moment.
var ErrDown = errors.New("NATS cannot be reached")

// Options says which NATS to use. The zero value of every field but URL or Dir is usable.
type Options struct {
	URL string // one or more, with commas between; may hold a user and password or a token. Empty is embedded.
	Dir string // the embedded server's folder

	CredsFile         string // a NATS credentials file
	CAFile            string // trusted instead of the system's authorities
	CertFile, KeyFile string // a client certificate

	Replicas int    // of every stream; zero is 1
	Prefix   string // keeps apart deployments that share a NATS account; empty is "tracegrade"
	MaxJobs  int    // on each lane; zero is 100,000
	Log      *slog.Logger

	tick time.Duration // the unit of every timer, a second except in tests
}

// Timers, in ticks.
const (
	callTicks    = 4  // the longest that one request may take
	ackTicks     = 10 // a job comes back this long after its worker's last sign of life
	leaseTicks   = 10 // others take over this long after a member's last beat
	safeTicks    = 8  // a member stops its work this long after its last beat, before others take over
	abandonTicks = 30 // a silent process's reservations count as spent
)

// Queue is a connection to NATS. It is safe for concurrent use.
type Queue struct {
	opts     Options
	log      *slog.Logger
	embedded *server.Server // nil with an outside NATS
	conn     *nats.Conn
	js       jetstream.JetStream
	leases   *bucket

	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu        sync.Mutex
	lanes     map[string]*Lane
	waiters   map[string]*lockWaiters
	unsettled map[jetstream.Msg]struct{}
}

// Open connects to NATS, or starts it in this process. It fails on a bad address, certificate or
// credentials. If NATS is merely down it succeeds, and keeps trying for as long as the Queue is open.
func Open(ctx context.Context, opts Options) (*Queue, error) {
	opts.Replicas = max(opts.Replicas, 1)
	opts.Prefix = escape(cmp.Or(opts.Prefix, "tracegrade"))
	opts.MaxJobs = cmp.Or(opts.MaxJobs, 100_000)
	opts.tick = cmp.Or(opts.tick, time.Second)
	q := &Queue{
		opts:      opts,
		log:       cmp.Or(opts.Log, slog.New(slog.DiscardHandler)),
		lanes:     map[string]*Lane{},
		waiters:   map[string]*lockWaiters{},
		unsettled: map[jetstream.Msg]struct{}{},
	}
	q.ctx, q.cancel = context.WithCancel(context.WithoutCancel(ctx))
	err := q.connect()
	if err == nil {
		q.js, err = jetstream.New(q.conn, jetstream.WithPublishAsyncTimeout(q.ticks(callTicks)))
	}
	if err != nil {
		q.Close()
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	q.leases = q.newBucket("leases", q.ticks(leaseTicks), q.transientStorage())
	q.background.Go(q.keepJobsAlive)
	return q, nil
}

// Close hands back unsettled jobs and leases, and disconnects.
func (q *Queue) Close() {
	q.cancel()
	q.background.Wait()
	if q.conn != nil {
		if q.Connected() {
			_ = q.conn.FlushTimeout(q.ticks(1)) // at worst, jobs come back when their time is up
		}
		q.conn.Close()
	}
	if q.embedded != nil {
		q.embedded.Shutdown()
		q.embedded.WaitForShutdown()
	}
}

// Connected reports whether there is a connection to NATS at the moment.
func (q *Queue) Connected() bool { return q.conn.IsConnected() }

// Notify wakes a topic's subscribers in every process. It may be lost, so they must also poll.
func (q *Queue) Notify(topic string) { _ = q.conn.Publish(q.topicSubject(topic), nil) }

// Subscribe returns a channel that is ready whenever Notify was called since it was last read.
func (q *Queue) Subscribe(topic string) (wake <-chan struct{}, stop func()) {
	ch := make(chan struct{}, 1)
	sub, err := q.conn.Subscribe(q.topicSubject(topic), func(*nats.Msg) { signal(ch) })
	if err != nil {
		return ch, func() {} // the Queue is closed
	}
	return ch, func() { _ = sub.Unsubscribe() }
}

func (q *Queue) topicSubject(topic string) string { return q.opts.Prefix + ".wake." + escape(topic) }

func (q *Queue) ticks(n int) time.Duration { return time.Duration(n) * q.opts.tick }

// transientStorage holds jobs and leases. The embedded server keeps them in memory: the only process
// that uses them dies with it, so after a crash it starts clean and waits for no old timer.
func (q *Queue) transientStorage() jetstream.StorageType {
	if q.embedded != nil {
		return jetstream.MemoryStorage
	}
	return jetstream.FileStorage
}

// whileOpen returns a context that also ends at Close.
func (q *Queue) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(q.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// escape makes any name fit for a stream, a subject or a key, and keeps different names different.
func escape(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		if c == '-' || 'a' <= c && c <= 'z' || '0' <= c && c <= '9' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "_%02x", c)
		}
	}
	return b.String()
}
