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

// nextPage moves a backfill on, unless its next page has to be read again. It meets a trace where that
// first arrived, whatever came later. Failures are revised more often than the rest, and a backfill that
// stops halfway must not have left them for the end.
func (s *Stage) nextPage(ctx context.Context, set *scorers.Set, scorer *scorers.Scorer, b *Backfill) error {
	size := 2 * ruleJobRefs
	if scorer.Lane != scorers.RulesLane {
		size = int(min(float64(size), backfillJobs/b.Rate))
	}
	if scorer.Level == trace.LevelSession {
		s.conversations.Lock()
		defer s.conversations.Unlock()
	}
	page, err := s.Store.PageHistory(ctx, b.History, b.After, size)
	if err != nil {
		return err
	}
	refs, err := s.latestRefs(ctx, page)
	if err != nil {
		return err
	}
	if stored, err := s.Store.Stored(ctx, refs); err != nil || len(stored) < len(refs) {
		return err // assembly has yet to write one
	}
	var decided []trace.Scored
	var queued uint64
	early := false
	err = s.eachStored(ctx, b.History, refs, scorer.Level, func(sub subject) {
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
	// A revision that was made meanwhile may have missed these rows.
	if again, err := s.latestRefs(ctx, page); err != nil || !slices.Equal(again, refs) {
		return err
	}
	if len(page) < size {
		b.State, b.Seen = BackfillDone, b.Total
		return nil
	}
	b.After = page[len(page)-1]
	for _, ref := range page {
		if _, isLatest := slices.BinarySearchFunc(refs, ref, trace.Ref.Compare); isLatest {
			b.Seen = min(b.Seen+1, b.Total)
		}
	}
	return nil
}

// latestRefs returns, in the store's order, the latest revision of each trace that refs has one of.
func (s *Stage) latestRefs(ctx context.Context, refs []trace.Ref) ([]trace.Ref, error) {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		ids[i] = ref.TraceID
	}
	latest, err := s.Store.Refs(ctx, ids)
	for i, ref := range latest {
		latest[i] = ref.Key()
	}
	slices.SortFunc(latest, trace.Ref.Compare)
	return latest, err
}
