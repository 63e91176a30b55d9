package sampler

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	backfillPrefix = "backfill/"
	backfillLock   = "backfill"
	topicBackfill  = "backfill"
	backfillPoll   = 200 * time.Millisecond
	// A backfill adds to a lane only while it holds fewer jobs than this, and then about as many
	// again, so live work never waits behind more.
	backfillJobs     = 64
	backfillRuleJobs = 2
	// backfillShare is the part of a model's daily cap after which backfills wait for the next day.
	backfillShare = 0.8
)

// The states of a Backfill.
const (
	BackfillRunning   = "running"
	BackfillDone      = "done"
	BackfillCancelled = "cancelled"
)

// Backfill is one scorer's pass over stored traces. It is kept in the store, and goes on after a restart.
type Backfill struct {
	Scorer  string        `json:"scorer"`
	Version string        `json:"version"`
	Rate    float64       `json:"rate"`
	History store.History `json:"history"`
	State   string        `json:"state"`
	Total   uint64        `json:"total"`
	Seen    uint64        `json:"seen"`
	Queued  uint64        `json:"queued"`
	Waiting bool          `json:"waiting,omitzero" doc:"It waits for the next UTC day, leaving the rest of the model's cap to live traces."`
	After   trace.Ref     `json:"after,omitzero"`
}

// backfills returns each scorer's latest backfill.
func (s *Stage) backfills(ctx context.Context) ([]Backfill, error) {
	stored, err := store.States[Backfill](ctx, s.Store, backfillPrefix)
	all := make([]Backfill, 0, len(stored))
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		all = append(all, stored[key])
	}
	return all, err
}

// changeBackfill applies change to a scorer's backfill, which is the zero value if it has had none.
func (s *Stage) changeBackfill(ctx context.Context, scorer string, change func(*Backfill) error) (Backfill, error) {
	var b Backfill
	ctx, unlock, err := s.Queue.Lock(ctx, backfillLock)
	if err != nil {
		return b, err
	}
	defer unlock()
	if err := s.Store.State(ctx, backfillPrefix+scorer, &b); err != nil {
		return b, err
	}
	before := b
	if err := change(&b); err != nil {
		return b, err
	}
	if b == before {
		return b, nil
	}
	defer s.Queue.Notify(topicBackfill)
	return b, s.Store.SetState(ctx, backfillPrefix+scorer, b)
}

// RunBackfills moves the running backfills on whenever their lanes have room.
func (s *Stage) RunBackfills(ctx context.Context) {
	changes, stop := s.Queue.Subscribe(topicBackfill)
	defer stop()
	s.Repeat(ctx, "backfill", changes, func(ctx context.Context) (loop.Pace, error) {
		all, err := s.backfills(ctx)
		if err != nil {
			return loop.Pace{}, err
		}
		again := loop.Pace{Soonest: backfillPoll / 4, Latest: time.Minute}
		for _, b := range all {
			if b.State != BackfillRunning {
				continue
			}
			if !b.Waiting {
				again.Latest = backfillPoll
			}
			if err := s.advance(ctx, b); err != nil {
				return loop.Pace{}, err
			}
		}
		return again, nil
	})
}

// affords reports whether a model's backfills may spend this much more today.
func (s *Stage) affords(ctx context.Context, m *model.Model, more model.Spend) (bool, error) {
	spent, err := s.Store.Charged(ctx, m.Name(), time.Now())
	caps := m.Config()
	share := model.Spend{USD: backfillShare * caps.USDPerDay, Tokens: int64(backfillShare * float64(caps.TokensPerDay))}
	return !more.Add(spent.Amount()).Exceeds(share), err
}

func (s *Stage) advance(ctx context.Context, current Backfill) error {
	set, name := s.Scorers(), current.Scorer
	scorer := set.Get(name)
	waiting := false
	if scorer != nil && scorer.Model != nil {
		affords, err := s.affords(ctx, scorer.Model, model.Spend{})
		if waiting = !affords; err != nil || waiting && current.Waiting {
			return err
		}
	}
	if scorer != nil {
		room := backfillJobs
		if scorer.Lane == scorers.RulesLane {
			room = backfillRuleJobs
		}
		if depth, err := s.Queue.Depth(ctx, scorer.Lane); err != nil || depth.Jobs >= room {
			return err
		}
	}
	_, err := s.changeBackfill(ctx, name, func(b *Backfill) error {
		if b.State != BackfillRunning {
			return nil
		}
		// What an edited scorer would cost has not been agreed to.
		if scorer == nil || scorer.Version != b.Version {
			b.State = BackfillCancelled
			return nil
		}
		if b.Waiting = waiting; waiting {
			return nil
		}
		return s.nextPage(ctx, set, scorer, b)
	})
	return err
}

// nextPage moves a backfill on, unless its next page has to be read again.
func (s *Stage) nextPage(ctx context.Context, set *scorers.Set, scorer *scorers.Scorer, b *Backfill) error {
	page := 2 * ruleJobRefs
	if scorer.Lane != scorers.RulesLane {
		page = int(min(float64(page), backfillJobs/b.Rate))
	}
	refs, err := s.Store.PageHistory(ctx, b.History, b.After, page)
	if err != nil {
		return err
	}
	var decided []trace.Scored
	var queued uint64
	early := false
	err = s.eachStored(ctx, refs, scorer.Level, func(sub subject) {
		r := rescore(scorer, b.Rate, sub)
		if decided, early = append(decided, r.Scored), early || r.early; r.queued {
			queued++
		}
	})
	if err != nil || early {
		return err
	}
	if err := s.record(ctx, set, decided); err != nil {
		return err
	}
	b.Queued += queued
	if revised, err := s.beingRevised(ctx, refs); err != nil || revised {
		return err
	}
	b.Seen += uint64(len(refs))
	b.Total = max(b.Total, b.Seen) // a trace that is revised meanwhile comes again
	if len(refs) < page {
		b.State = BackfillDone
	} else {
		b.After = refs[len(refs)-1]
	}
	return nil
}

// beingRevised reports whether one of the revisions has a later one, which may have missed its latest rows.
func (s *Stage) beingRevised(ctx context.Context, refs []trace.Ref) (bool, error) {
	ids, arrived := make([]string, len(refs)), map[string]time.Time{}
	for i, ref := range refs {
		ids[i], arrived[ref.TraceID] = ref.TraceID, ref.Arrived
	}
	latest, err := s.Store.Refs(ctx, ids)
	return slices.ContainsFunc(latest, func(ref trace.Ref) bool { return ref.Arrived.After(arrived[ref.TraceID]) }), err
}
