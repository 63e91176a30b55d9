package sampler

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// undecidedTraces is how many traces a step of Intake.Run takes.
const undecidedTraces = 4000

// Intake takes the traces of some shards from assembly. A scorer with no `sample` gets its decision at
// once. The others get a row marked undecided in the same insert, which Run replaces. So a slow decision
// holds up neither assembly nor the rules, and a crash loses none.
type Intake struct {
	*Stage
	shards  []int
	decider decider
	wake    chan struct{}
	coming  atomic.Int64 // traces that assembly knows of and has not handed over
}

// NewIntake returns the intake for some shards.
func (s *Stage) NewIntake(shards []int) *Intake {
	return &Intake{
		Stage: s, shards: shards, decider: decider{share: float64(len(shards)) / store.Shards},
		wake: make(chan struct{}, 1),
	}
}

// Admit stores what each scorer is to do with a round of traces, has commit store the traces, and
// publishes the candidates. Until commit has succeeded, the same round may come again.
func (in *Intake) Admit(ctx context.Context, round trace.Round, commit func() error) error {
	var refs []trace.Ref
	for _, r := range round.Traces {
		if len(r.Replaces) > 0 {
			// If the round is being done again, the revision's own rows are all that is left of the earlier ones.
			refs = append(append(refs, r.Replaces...), r.Ref())
		}
	}
	replaced, err := in.Store.ScoresOfKind(ctx, refs, false)
	if err != nil {
		return err
	}
	set := in.Scorers()
	mine := ofKind(set, false)
	traces, admitted := make([]*trace.Trace, len(round.Traces)), make([]trace.Scored, len(round.Traces))
	for i, r := range round.Traces {
		h := history{Revised: r}
		if len(r.Replaces) > 0 {
			h.scores = latestScores(replaced, append(slices.Clip(r.Replaces), r.Ref()))
			delete(replaced, r.Ref().Key())
		}
		rows := h.rows(mine, set.Config.Traces)
		for j, scorer := range mine {
			if scorer.Config.Sample == nil {
				rows[j] = decision(scorer, rows[j], expr.Vars{Trace: r.Trace}, everyTrace)
			}
		}
		traces[i], admitted[i] = r.Trace, trace.Scored{Trace: r.Trace, Scores: rows}
	}
	if err := in.Store.WriteScores(ctx, admitted); err != nil {
		return err
	}
	if err := in.Store.SupersedeScores(ctx, replaced); err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	in.Metrics.Assembled(traces)
	in.publish(ctx, set, admitted)

	if slices.ContainsFunc(mine, func(s *scorers.Scorer) bool { return s.Config.Sample != nil }) {
		in.coming.Store(int64(round.Coming))
		select {
		case in.wake <- struct{}{}:
		default:
		}
	}
	return nil
}

// Run decides on the undecided rows of the shards, also those that an earlier owner left, until ctx ends.
func (in *Intake) Run(ctx context.Context) { in.Repeat(ctx, "decide", in.wake, in.step) }

func (in *Intake) step(ctx context.Context) (loop.Pace, error) {
	since, err := in.pendingSince(ctx)
	if err != nil {
		return loop.Pace{}, err
	}
	undecided, err := in.Store.Undecided(ctx, in.shards, since, undecidedTraces)
	if err != nil {
		return loop.Pace{}, err
	}
	refs := slices.SortedFunc(maps.Keys(undecided), trace.Ref.Compare)
	set, coming := in.Scorers(), len(refs)+int(in.coming.Load())
	batches, err := in.Store.Batches(ctx, refs)
	if err != nil {
		return loop.Pace{}, err
	}
	for _, b := range batches {
		traces, err := in.Store.Traces(ctx, b)
		if err != nil {
			return loop.Pace{}, err
		}
		var subjects []subject
		for _, ref := range b.Refs {
			// A trace that is not stored yet is met again when its round is committed.
			if t := traces[ref]; t != nil {
				subjects = append(subjects, subject{keptWith: t, seen: t, undecided: undecided[ref]})
			}
		}
		coming -= len(subjects)
		decided, err := in.decider.decide(ctx, in.Store, set, subjects, coming)
		if err != nil {
			return loop.Pace{}, err
		}
		if err := in.record(ctx, set, decided); err != nil {
			return loop.Pace{}, err
		}
	}
	if len(refs) == undecidedTraces {
		return loop.Pace{}, nil
	}
	return loop.Pace{Latest: publishGrace}, nil
}
