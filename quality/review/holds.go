package review

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/internal/request"
)

const (
	// holdFor is how long an item stays with the person who was given it. Then it goes to the next who
	// asks, in its old place in the queue, so that a closed tab leaves no hole in the random sample.
	holdFor = 15 * time.Minute
	// skipFor is how long an item is kept from the person who skipped it. Others get it at once.
	skipFor     = 12 * time.Hour
	lockTimeout = 10 * time.Second
)

// hold says that a person has an item, or has skipped it. Answering does not end a hold: the item has
// left the queue, and the hold keeps it from anyone who read the queue just before.
type hold struct {
	Item    uint64    `json:"item"`
	Person  uint64    `json:"person"`
	Skipped bool      `json:"skipped,omitzero"`
	Until   time.Time `json:"until"`
}

type holds []hold

// keyOf hashes an id or a name, so that a hold keeps nothing of a trace that is deleted.
func keyOf(id string) uint64 { return xxh3.HashString(id) }

func personOf(c request.Caller) uint64 { return keyOf(c.Author + "\n" + c.Browser) }

// holdsView sorts a queue's held items from one person's side.
type holdsView struct{ mine, skipped, others map[uint64]bool }

func (all holds) view(c request.Caller) holdsView {
	v, me := holdsView{map[uint64]bool{}, map[uint64]bool{}, map[uint64]bool{}}, personOf(c)
	for _, h := range all {
		switch {
		case h.Person == me && h.Skipped:
			v.skipped[h.Item] = true
		case h.Person == me:
			v.mine[h.Item] = true
		case !h.Skipped:
			v.others[h.Item] = true
		}
	}
	return v
}

// with returns the holds with a fresh one for a person and an item, in place of any they had.
func (all holds) with(c request.Caller, item string, skipped bool) holds {
	fresh := hold{Item: keyOf(item), Person: personOf(c), Skipped: skipped, Until: time.Now().Add(holdFor)}
	if skipped {
		fresh.Until = time.Now().Add(skipFor)
	}
	return append(slices.DeleteFunc(all, func(h hold) bool { return h.Item == fresh.Item && h.Person == fresh.Person }), fresh)
}

func (d *Desk) readHolds(ctx context.Context, queue string) (holds, error) {
	var all holds
	err := d.Store.State(ctx, "review/"+queue, &all)
	return slices.DeleteFunc(all, func(h hold) bool { return h.Until.Before(time.Now()) }), err
}

// changeHolds stores what change makes of a queue's holds, under the queue's lock.
func (d *Desk) changeHolds(ctx context.Context, queue string, change func(holds) holds) error {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	ctx, unlock, err := d.Lock(ctx, "review/"+queue)
	if err != nil {
		return fmt.Errorf("the queue is shared out through NATS: %w", err)
	}
	defer unlock()
	before, err := d.readHolds(ctx, queue)
	if err != nil {
		return err
	}
	if after := change(slices.Clone(before)); !slices.Equal(before, after) {
		return d.Store.SetState(ctx, "review/"+queue, after)
	}
	return nil
}

// Next is what a person is given from a queue.
type Next struct {
	ID         string `json:"id,omitzero" doc:"Absent when nothing is left for the caller. Otherwise it is theirs for 15 minutes."`
	WithOthers int    `json:"with_others" doc:"Waiting items that other people hold."`
	Skipped    int    `json:"skipped" doc:"Waiting items that the caller has skipped."`
}

// Take gives a person one of the items that wait in a queue: the first that they hold already, or else
// the first that nobody holds and they have not skipped.
func (d *Desk) Take(ctx context.Context, queue string, c request.Caller, waiting []string) (next Next, err error) {
	err = d.changeHolds(ctx, queue, func(all holds) holds {
		v, resumed := all.view(c), false
		for _, item := range waiting {
			switch key := keyOf(item); {
			case v.others[key]:
				next.WithOthers++
			case v.skipped[key]:
				next.Skipped++
			case v.mine[key] && !resumed:
				next.ID, resumed = item, true
			case next.ID == "":
				next.ID = item
			}
		}
		if next.ID == "" {
			return all
		}
		return all.with(c, next.ID, false)
	})
	return next, err
}

// Resume reports whether a person may answer for an item: they were given it, and nobody else has been
// since. If they had skipped it, it is theirs again.
func (d *Desk) Resume(ctx context.Context, queue string, c request.Caller, item string) (theirs bool, err error) {
	key := keyOf(item)
	if all, err := d.readHolds(ctx, queue); err != nil || all.view(c).mine[key] {
		return err == nil, err
	}
	err = d.changeHolds(ctx, queue, func(all holds) holds {
		if v := all.view(c); v.skipped[key] && !v.others[key] {
			theirs = true
			return all.with(c, item, false)
		}
		return all
	})
	return theirs, err
}

// Hold gives a person an item that is about to return to the queue, as when they undo an answer.
func (d *Desk) Hold(ctx context.Context, queue string, c request.Caller, item string) error {
	return d.changeHolds(ctx, queue, func(all holds) holds { return all.with(c, item, false) })
}

// Skip passes an item on to whoever asks next.
func (d *Desk) Skip(ctx context.Context, queue string, c request.Caller, item string) error {
	return d.changeHolds(ctx, queue, func(all holds) holds { return all.with(c, item, true) })
}

// ForgetSkips puts what a person has skipped back in their way.
func (d *Desk) ForgetSkips(ctx context.Context, queue string, c request.Caller) error {
	return d.changeHolds(ctx, queue, func(all holds) holds {
		return slices.DeleteFunc(all, func(h hold) bool { return h.Skipped && h.Person == personOf(c) })
	})
}
