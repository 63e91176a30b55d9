package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tracegrade/tracegrade/trace"

	"github.com/tracegrade/tracegrade/internal/wait"
)

const (
	// MaxRefs is the most that a job may hold.
	MaxRefs = 1000

	maxLaneBytes  = 32 << 20
	publishWindow = 256
)

// ErrFull means that a lane is at its limit. Nothing is evicted: the publisher must wait.
var ErrFull = errors.New("the lane is full")

// Job asks for some traces to be scored by some scorers.
type Job struct {
	Scorers []string    `json:"scorers"`
	Refs    []trace.Ref `json:"refs"`
}

// Lane is a queue of jobs, shared by every worker that fetches from it. Delivery is at least once.
type Lane struct {
	q        *Queue
	name     string
	stream   string
	subject  string
	consumer resource[jetstream.Consumer]
}

// Lane returns the lane of any name. It is made in NATS at first use.
func (q *Queue) Lane(name string) *Lane {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[name]
	if l == nil {
		l = &Lane{q: q, name: name, stream: q.opts.Prefix + "_lane_" + escape(name), subject: q.opts.Prefix + ".lane." + escape(name)}
		l.consumer.q, l.consumer.create = q, l.create
		q.lanes[name] = l
	}
	return l
}

func (l *Lane) create(ctx context.Context) (jetstream.Consumer, error) {
	stream, err := l.q.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name:      l.stream,
		Subjects:  []string{l.subject},
		Retention: jetstream.WorkQueuePolicy,
		Discard:   jetstream.DiscardNew,
		MaxMsgs:   int64(l.q.opts.MaxJobs),
		MaxBytes:  maxLaneBytes,
		Storage:   l.q.transientStorage(),
		Replicas:  l.q.opts.Replicas,
	})
	if err != nil {
		return nil, err
	}
	return stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable:       "workers",
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       l.q.ticks(ackTicks),
		MaxAckPending: -1, // postponed jobs count as pending, and must not hold up the rest
	})
}

// Publish adds jobs to a lane, in order. On an error, such as ErrFull, it returns the jobs that are
// not known to be on the lane.
func (q *Queue) Publish(ctx context.Context, lane string, jobs ...Job) (unsent []Job, err error) {
	l := q.Lane(lane)
	err = l.consumer.use(ctx, func(jetstream.Consumer) error {
		for len(jobs) > 0 {
			n := min(len(jobs), publishWindow)
			if failed, err := l.publish(ctx, jobs[:n]); err != nil {
				jobs = append(failed, jobs[n:]...)
				return err
			}
			jobs = jobs[n:]
		}
		return nil
	})
	if err != nil {
		return jobs, fmt.Errorf("publish on lane %s: %w", lane, err)
	}
	return nil, nil
}

func (l *Lane) publish(ctx context.Context, jobs []Job) (failed []Job, err error) {
	var acks []jetstream.PubAckFuture
	for _, job := range jobs {
		var ack jetstream.PubAckFuture
		if ack, err = l.send(job); err != nil {
			break
		}
		acks = append(acks, ack)
	}
	for i, ack := range acks {
		select {
		case <-ack.Ok():
			continue
		case err = <-ack.Err():
		case <-ctx.Done():
			err = ctx.Err()
		}
		failed = append(failed, jobs[i])
	}
	// NATS has one code for every failure to store, so only the text tells a limit from a bad disk.
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && strings.HasPrefix(refusal.Description, "maximum") {
		err = ErrFull
	}
	return append(failed, jobs[len(acks):]...), err
}

func (l *Lane) send(job Job) (jetstream.PubAckFuture, error) {
	if len(job.Refs) > MaxRefs {
		return nil, fmt.Errorf("a job of %d traces is over the limit of %d", len(job.Refs), MaxRefs)
	}
	data, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	return l.q.js.PublishAsync(l.subject, data, jetstream.WithRetryAttempts(0))
}

// Backlog is what is on a lane: waiting, postponed or being worked on.
type Backlog struct {
	Jobs   int
	Oldest time.Time // when the oldest of them was published, by NATS's clock; zero with no jobs
}

// Depth returns a lane's backlog.
func (q *Queue) Depth(ctx context.Context, lane string) (Backlog, error) {
	ctx, cancel := context.WithTimeout(ctx, q.ticks(callTicks))
	defer cancel()
	var backlog Backlog
	l := q.Lane(lane)
	err := l.consumer.use(ctx, func(jetstream.Consumer) error {
		stream, err := q.js.Stream(ctx, l.stream)
		if err == nil && stream.CachedInfo().State.Msgs > 0 {
			state := stream.CachedInfo().State
			backlog = Backlog{Jobs: int(state.Msgs), Oldest: state.FirstTime}
		}
		return err
	})
	if err != nil {
		return Backlog{}, fmt.Errorf("read the depth of lane %s: %w", lane, err)
	}
	return backlog, nil
}

// Fetch waits for a job and returns those that are there, up to limit. It waits through outages
// too, so it fails only when ctx ends or the Queue is closed.
func (l *Lane) Fetch(ctx context.Context, limit int) ([]Delivery, error) {
	ctx, cancel := l.q.whileOpen(ctx)
	defer cancel()
	var got []Delivery
	for warned := false; ctx.Err() == nil; {
		err := l.consumer.use(ctx, func(c jetstream.Consumer) (err error) {
			got, err = l.fetch(ctx, c, max(limit, 1))
			return err
		})
		if len(got) > 0 {
			return got, nil
		}
		if err != nil && wait.Sleep(ctx, l.q.ticks(1)/2) == nil && !warned {
			l.q.log.Warn("cannot fetch jobs; trying again", "lane", l.name, "error", err)
			warned = true
		}
	}
	return nil, ctx.Err()
}

// fetch returns jobs or an error, never both. NATS keeps a waiting request open until it is full, so
// fetch waits for one job only, and then takes whatever else is there.
func (l *Lane) fetch(ctx context.Context, c jetstream.Consumer, limit int) ([]Delivery, error) {
	got, err := l.receive(c.FetchNoWait(limit))
	if len(got) > 0 || err != nil {
		return got, err
	}
	got, err = l.receive(c.Fetch(1, jetstream.FetchContext(ctx), jetstream.FetchHeartbeat(l.q.ticks(2))))
	if len(got) > 0 && limit > 1 {
		more, _ := l.receive(c.FetchNoWait(limit - 1))
		got = append(got, more...)
	}
	return got, err
}

func (l *Lane) receive(batch jetstream.MessageBatch, err error) ([]Delivery, error) {
	if err != nil {
		return nil, err
	}
	var got []Delivery
	for msg := range batch.Messages() {
		d := Delivery{q: l.q, msg: msg}
		meta, err := msg.Metadata()
		if err = errors.Join(err, json.Unmarshal(msg.Data(), &d.Job)); err != nil {
			l.q.log.Error("dropped a message that is not a job", "lane", l.name, "error", errors.Join(err, msg.Term()))
			continue
		}
		d.Attempt = int(meta.NumDelivered)
		l.q.mu.Lock()
		l.q.unsettled[msg] = struct{}{}
		l.q.mu.Unlock()
		got = append(got, d)
	}
	if len(got) > 0 {
		return got, nil
	}
	return nil, batch.Error()
}

// Delivery is a job in a worker's hands. It stays there until Ack or Retry, however long that takes,
// or until about ten seconds after the process dies.
type Delivery struct {
	Job     Job
	Attempt int // 1 the first time; a Retry and a worker's death each add one

	q   *Queue
	msg jetstream.Msg
}

// Ack takes the job off its lane. If NATS does not get the word, the job is delivered again.
func (d Delivery) Ack() {
	d.settle()
	_ = d.msg.Ack()
}

// Retry puts the job back, for any worker to take after delay.
func (d Delivery) Retry(delay time.Duration) {
	d.settle()
	_ = d.msg.NakWithDelay(delay) // if it is lost, the job comes back when its time is up
}

func (d Delivery) settle() {
	d.q.mu.Lock()
	defer d.q.mu.Unlock()
	delete(d.q.unsettled, d.msg)
}

func (q *Queue) keepJobsAlive() {
	for open := true; open; {
		open = wait.Sleep(q.ctx, q.ticks(ackTicks)/5) == nil
		q.mu.Lock()
		held := slices.Collect(maps.Keys(q.unsettled))
		q.mu.Unlock()
		for _, msg := range held {
			if open {
				_ = msg.InProgress()
			} else {
				_ = msg.Nak()
			}
		}
	}
}
