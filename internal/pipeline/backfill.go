package pipeline

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	backfillPrefix  = "backfill/"
	backfillLock    = "backfill"
	backfillStratum = "backfill"
	// A backfill adds to a lane only while it holds fewer jobs than this, and then about as many
	// again, so live work never waits behind more.
	backfillJobs     = 64
	backfillRuleJobs = 2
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
	After   trace.Ref     `json:"after,omitzero"`
}

// Backfills returns each scorer's latest backfill.
func (p *Pipeline) Backfills(ctx context.Context) ([]Backfill, error) {
	stored, err := store.States[Backfill](ctx, p.Store, backfillPrefix)
	all := make([]Backfill, 0, len(stored))
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		all = append(all, stored[key])
	}
	return all, err
}

// ChangeBackfill applies change to a scorer's backfill, which is the zero value if it has had none.
func (p *Pipeline) ChangeBackfill(ctx context.Context, scorer string, change func(*Backfill) error) (Backfill, error) {
	var b Backfill
	ctx, unlock, err := p.Queue.Lock(ctx, backfillLock)
	if err != nil {
		return b, err
	}
	defer unlock()
	if err := p.Store.State(ctx, backfillPrefix+scorer, &b); err != nil {
		return b, err
	}
	if err := change(&b); err != nil {
		return b, err
	}
	defer p.Queue.Notify(topicBackfill)
	return b, p.Store.SetState(ctx, backfillPrefix+scorer, b)
}

// RunBackfills moves the running backfills on whenever their lanes have room.
func (p *Pipeline) RunBackfills(ctx context.Context) {
	changes, stop := p.Queue.Subscribe(topicBackfill)
	defer stop()
	p.repeat(ctx, "backfill", changes, func(ctx context.Context) (pace, error) {
		all, err := p.Backfills(ctx)
		if err != nil {
			return pace{}, err
		}
		again := pace{soonest: minRound / 4, latest: time.Minute}
		for _, b := range all {
			if b.State != BackfillRunning {
				continue
			}
			again.latest = minRound
			if err := p.advance(ctx, b.Scorer); err != nil {
				return pace{}, err
			}
		}
		return again, nil
	})
}

func (p *Pipeline) advance(ctx context.Context, name string) error {
	set := p.Scorers()
	scorer := set.Get(name)
	if scorer != nil {
		room := backfillJobs
		if scorer.Lane == scorers.RulesLane {
			room = backfillRuleJobs
		}
		if depth, err := p.Queue.Depth(ctx, scorer.Lane); err != nil || depth.Jobs >= room {
			return err
		}
	}
	_, err := p.ChangeBackfill(ctx, name, func(b *Backfill) error {
		if b.State != BackfillRunning {
			return nil
		}
		// What an edited scorer would cost has not been agreed to.
		if scorer == nil || scorer.Version != b.Version {
			b.State = BackfillCancelled
			return nil
		}
		page := 2 * ruleJobRefs
		if scorer.Lane != scorers.RulesLane {
			page = int(min(float64(page), backfillJobs/b.Rate))
		}
		refs, err := p.Store.PageHistory(ctx, b.History, b.After, page)
		if err != nil {
			return err
		}
		picks, err := p.Rescore(ctx, scorer, b.Rate, refs)
		if err != nil {
			return err
		}
		decided := make([]trace.Scored, len(picks))
		for i, pick := range picks {
			decided[i] = pick.Scored
			if pick.Queued {
				b.Queued++
			}
		}
		if err := p.Store.WriteScores(ctx, decided); err != nil {
			return err
		}
		p.publish(ctx, set, decided)
		b.Seen += uint64(len(refs))
		if len(refs) < page {
			b.State = BackfillDone
		} else {
			b.After = refs[len(refs)-1]
		}
		return nil
	})
	return err
}

// Rescoring is what a backfill would write for one trace or conversation.
type Rescoring struct {
	trace.Scored
	Seen   *trace.Trace // what the scorer would see
	Queued bool
}

// Rescore decides, and writes nothing, on giving each eligible trace at least a chance of rate.
// What this version of the scorer has scored or queued is not scored again.
func (p *Pipeline) Rescore(ctx context.Context, scorer *scorers.Scorer, rate float64, refs []trace.Ref) ([]Rescoring, error) {
	subjects, err := p.stored(ctx, refs, scorer.Level)
	if err != nil {
		return nil, err
	}
	var all []Rescoring
	for _, sub := range subjects {
		sub.earlier = slices.DeleteFunc(sub.earlier, func(s trace.Score) bool { return s.Scorer != scorer.Name || s.Version != scorer.Version })
		r := Rescoring{Scored: trace.Scored{Trace: sub.holder}, Seen: sub.seen}
		if slices.ContainsFunc(sub.earlier, func(s trace.Score) bool {
			return s.Target == "" && (s.Status == trace.OK || s.Status == trace.Pending)
		}) {
			// Its chance has risen like its neighbours', and the estimates must know.
			for _, score := range sub.earlier {
				if score.Status == trace.OK && score.Probability < rate {
					score.Probability = rate
					r.Scores = append(r.Scores, score)
				}
			}
		} else {
			score := decision(scorer, sub, expr.Vars{Trace: sub.seen}, func() sampler.Decision {
				return sampler.Decision{Stratum: backfillStratum, Probability: rate}
			})
			r.Scores, r.Queued = []trace.Score{score}, score.Status == trace.Pending
		}
		all = append(all, r)
	}
	return all, nil
}

// stored returns the traces at refs as subjects or, at the session level, the conversations they hold.
func (p *Pipeline) stored(ctx context.Context, refs []trace.Ref, level trace.Level) ([]subject, error) {
	scored, err := p.Store.Scored(ctx, refs)
	if err != nil {
		return nil, err
	}
	var subjects []subject
	var sessionIDs []string
	inPage := map[string]bool{}
	for _, item := range scored {
		subjects = append(subjects, subject{holder: item.Trace, seen: item.Trace, earlier: item.Scores})
		if item.Trace.SessionID != "" {
			sessionIDs, inPage[item.Trace.TraceID] = append(sessionIDs, item.Trace.SessionID), true
		}
	}
	if level != trace.LevelSession {
		return subjects, nil
	}
	subjects, _, err = p.conversations(ctx, sessionIDs)
	return slices.DeleteFunc(subjects, func(s subject) bool { return !inPage[s.holder.TraceID] }), err
}
