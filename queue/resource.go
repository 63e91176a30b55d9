package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"github.com/tracegrade/tracegrade/internal/wait"
)

// resource is a stream, consumer or bucket. It is made at first use and again after any failure,
// since NATS may have lost it.
type resource[T any] struct {
	q      *Queue
	create func(context.Context) (T, error)
	handle atomic.Pointer[T]
	making singleflight.Group
}

func (r *resource[T]) use(ctx context.Context, op func(T) error) error {
	if !r.q.Connected() {
		return ErrDown
	}
	if handle := r.handle.Load(); handle != nil {
		err := op(*handle)
		if err == nil || errors.Is(err, ErrFull) || errors.Is(err, context.Canceled) {
			return err
		}
		if !missing(err) {
			// Most likely an election, during which making things is slow too. Nobody waits for this.
			r.remake()
			return err
		}
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case made := <-r.remake():
		if made.Err != nil {
			return made.Err
		}
		return op(*r.handle.Load())
	}
}

func (r *resource[T]) remake() <-chan singleflight.Result {
	return r.making.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), r.q.ticks(callTicks))
		defer cancel()
		handle, err := r.create(ctx)
		if err == nil {
			r.handle.Store(&handle)
		}
		return nil, err
	})
}

func missing(err error) bool {
	return errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) ||
		errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerDeleted)
}

type bucket = resource[jetstream.KeyValue]

// newBucket describes a key-value bucket whose entries go when they have not been written for ttl.
func (q *Queue) newBucket(name string, ttl time.Duration, storage jetstream.StorageType) *bucket {
	config := jetstream.KeyValueConfig{
		Bucket: q.bucketName(name), TTL: ttl, Storage: storage, Replicas: q.opts.Replicas, MaxBytes: 16 << 20,
	}
	return &bucket{q: q, create: func(ctx context.Context) (jetstream.KeyValue, error) {
		return q.js.CreateOrUpdateKeyValue(ctx, config)
	}}
}

func (q *Queue) bucketName(name string) string { return q.opts.Prefix + "_" + name }

// swap edits a JSON value by compare-and-swap, so edit may run more than once. It always writes:
// a replica can answer a read with an old value, and only a write proves that it did not.
func swap[T any](ctx context.Context, b *bucket, key string, edit func(value *T, found bool) error) error {
	ctx, cancel := context.WithTimeout(ctx, b.q.ticks(callTicks))
	defer cancel()
	return b.use(ctx, func(kv jetstream.KeyValue) error {
		for conflicts := 1; ; conflicts++ {
			var value T
			var revision uint64
			switch entry, err := kv.Get(ctx, key); {
			case err == nil:
				revision = entry.Revision()
				if err := json.Unmarshal(entry.Value(), &value); err != nil {
					return fmt.Errorf("read %s in %s: %w", key, kv.Bucket(), err)
				}
			case !errors.Is(err, jetstream.ErrKeyNotFound):
				return err
			}
			if err := edit(&value, revision != 0); err != nil {
				return err
			}
			data, err := json.Marshal(value)
			if err != nil {
				return err
			}
			if revision == 0 {
				_, err = kv.Create(ctx, key, data)
			} else {
				_, err = kv.Update(ctx, key, data, revision)
			}
			if !errors.Is(err, jetstream.ErrKeyRevisionMismatch) && !errors.Is(err, jetstream.ErrKeyExists) {
				return err
			}
			_ = wait.Sleep(ctx, rand.N(time.Duration(min(conflicts, 50))*time.Millisecond)) // the next read reports an ended ctx
		}
	})
}
