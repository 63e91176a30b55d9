// Package assembly turns stored fragments into traces, hands them to the next stage, and removes them
// when they are old.
package assembly

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/compiled"
	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// TopicArrived wakes assembly. A wake-up may be lost, and then the next poll finds the work.
const TopicArrived = "arrived"

const (
	// A round costs about 50 ms of CPU however small it is. So the next one waits until worthARound bytes
	// of OTLP are likely to be due, but at least minRound, and at most a third of `quiet` or idlePoll.
	worthARound = 2 << 20
	minRound    = 150 * time.Millisecond
	// idlePoll finds arrivals whose wake-up was lost.
	idlePoll = 3 * time.Second
	// pollTraces bounds how far a poll reads ahead when the assembler is behind.
	pollTraces   = 50_000
	pollArrivals = 50_000
)

// Progress is where the assembly of a set of shards stands. Each of them stores the same copy.
type Progress struct {
	// Resume is where the next owner starts to read: all that arrived earlier is in a revision.
	Resume time.Time `json:"resume"`
	// Through is the arrival time up to which every trace is assembled or waits for its root.
	Through time.Time `json:"through"`
	Open    int       `json:"open"`
	Waiting int       `json:"waiting"`
	Shards  []int     `json:"shards"`
	// Read counts the fragments seen that arrived in [From, Horizon]. If the store has more, one became
	// visible late, and Through does not hold for it.
	Read    uint64    `json:"read"`
	From    time.Time `json:"from"`
	Horizon time.Time `json:"horizon"`
}

const progressPrefix = "assembly/"

func progressKey(shard int) string { return fmt.Sprintf("%s%02d", progressPrefix, shard) }

// Stage's loops run until their context ends, and retry whatever fails.
type Stage struct {
	loop.Runner
	Store  *store.Store
	Queue  *queue.Queue
	Config func() *compiled.Config // the one in force
}

// Next is the stage that assembly hands over to.
type Next interface {
	// Behind makes assembly wait. The fragments are safe meanwhile.
	Behind(ctx context.Context) bool
	// Admit stores its own rows for a round, and then calls commit, which stores the traces.
	Admit(ctx context.Context, round trace.Round, commit func() error) error
}

// assembler turns the fragments of some shards into traces. It keeps nothing that the store cannot
// give back, so another process can take over from the stored Progress.
type assembler struct {
	*Stage
	next   Next
	shards []int
	inbox  inbox
	notify func(topic string)

	cursor  *store.Cursor // nil until the stored Progress is read
	horizon time.Time     // all that was visible up to here is in the inbox
	backlog int           // fragments known of and not yet read

	saved   Progress
	savedAt time.Time
	changed bool
}

// Run assembles the traces of some shards.
func (s *Stage) Run(ctx context.Context, shards []int, next Next) {
	a := &assembler{Stage: s, next: next, shards: shards, inbox: inbox{}, notify: s.Queue.Notify}
	arrivals, stop := s.Queue.Subscribe(TopicArrived)
	defer stop()
	s.Repeat(ctx, "assemble", arrivals, a.step)
}

func (a *assembler) step(ctx context.Context) (loop.Pace, error) {
	if a.cursor == nil {
		if err := a.resume(ctx); err != nil {
			return loop.Pace{}, err
		}
	}
	if a.next.Behind(ctx) {
		return loop.Every(minRound), nil
	}
	config := a.Config()
	quiet, maxWait := time.Duration(config.Traces.Quiet), time.Duration(config.Traces.MaxWait)

	// Reading on while a full round is due would only fill memory.
	round, next, laterBytes := a.inbox.due(a.horizon, quiet, maxWait)
	if len(round) == 0 || next.IsZero() || next.After(a.horizon) {
		if err := a.poll(ctx); err != nil {
			return loop.Pace{}, err
		}
		round, next, laterBytes = a.inbox.due(a.horizon, quiet, maxWait)
	}
	if len(round) > 0 {
		known, err := a.weigh(ctx, round)
		if err != nil {
			return loop.Pace{}, err
		}
		if fits := roundSize(round); fits < len(round) {
			round, next = round[:fits], a.horizon
		}
		if err := a.assemble(ctx, config, known, round); err != nil {
			return loop.Pace{}, err
		}
		if slices.ContainsFunc(round, func(o *openTrace) bool { return o.earlierSize >= largeTrace }) {
			a.notify(topicLargeRevised)
		}
		a.changed = true
	}
	if err := a.save(ctx); err != nil {
		return loop.Pace{}, err
	}

	if a.backlog > 0 || !next.IsZero() && !next.After(a.horizon) {
		return loop.Pace{}, nil
	}
	again := loop.Pace{Soonest: roundGap(quiet, laterBytes), Latest: idlePoll}
	if !next.IsZero() {
		again.Latest = min(idlePoll, next.Sub(a.horizon))
	}
	if len(round) == 0 { // only a round makes the next one wait
		again.Soonest = min(again.Soonest, again.Latest)
	}
	return again, nil
}

// roundGap takes the open traces for what arrives in one `quiet`.
func roundGap(quiet time.Duration, openBytes int) time.Duration {
	share := min(worthARound/float64(openBytes+1), 1.0/3)
	return min(max(time.Duration(share*float64(quiet)), minRound), idlePoll)
}

func (a *assembler) resume(ctx context.Context) error {
	stored, err := store.States[Progress](ctx, a.Store, progressPrefix)
	if err != nil {
		return err
	}
	earliest := slices.MinFunc(a.shards, func(x, y int) int {
		return stored[progressKey(x)].Resume.Compare(stored[progressKey(y)].Resume)
	})
	a.saved = stored[progressKey(earliest)]
	a.cursor, a.changed = &store.Cursor{Settled: a.saved.Resume}, true
	return nil
}

// poll reads the headers of new fragments.
func (a *assembler) poll(ctx context.Context) error {
	horizon, err := a.Store.Now(ctx)
	if err != nil {
		return err
	}
	arrivals, err := a.Store.Arrivals(ctx, a.shards, a.cursor.Settled, len(a.cursor.Read)+pollArrivals)
	if err != nil {
		return err
	}
	cut := len(arrivals) == len(a.cursor.Read)+pollArrivals

	var fresh []store.Arrival
	var times []time.Time
	taken, backlog := 0, 0
	for _, arrival := range arrivals {
		switch {
		case a.cursor.HasRead(arrival.At, arrival.Count):
		case taken < pollTraces && len(times) < pollArrivals/10:
			fresh, times = append(fresh, arrival), append(times, arrival.At)
			taken += int(arrival.Count)
		default:
			backlog += int(arrival.Count)
		}
	}
	if len(fresh) > 0 {
		headers, err := a.Store.Headers(ctx, a.shards, times)
		if err != nil {
			return err
		}
		for _, h := range headers {
			a.inbox.add(h)
		}
		for _, arrival := range fresh {
			a.cursor.MarkRead(arrival.At, arrival.Count)
		}
		if cut || backlog > 0 {
			horizon = times[len(times)-1]
		}
		a.changed = true
	}

	a.horizon, a.backlog = horizon, backlog
	a.cursor.Advance(horizon, horizon)
	return nil
}

// save stores the progress once a second while there is work, at once when the work is done, and
// now and then when idle, so that a restart has little to read again.
func (a *assembler) save(ctx context.Context) error {
	now := a.inbox.progress(a.horizon)
	since := time.Since(a.savedAt)
	if since < store.Lateness && (!a.changed || since < time.Second && now.Open > 0) {
		return nil
	}
	if now.Resume.Before(a.saved.Resume) {
		now.Resume = a.saved.Resume
	}
	now.Shards, now.From, now.Horizon = a.shards, a.cursor.Settled, a.horizon
	for micros, count := range a.cursor.Read {
		if micros <= a.horizon.UnixMicro() {
			now.Read += count
		}
	}
	keys := make([]string, len(a.shards))
	for i, shard := range a.shards {
		keys[i] = progressKey(shard)
	}
	if err := a.Store.SetState(ctx, keys[0], now, keys[1:]...); err != nil {
		return err
	}
	a.saved, a.savedAt, a.changed = now, time.Now(), false
	return nil
}
