package sampler

import (
	"context"
	"maps"
	"slices"

	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// ruleJobRefs is the size of a job on the rules lane. Elsewhere a job is one call, so that a slow
	// one holds up no other.
	ruleJobRefs = 500
	// maxRuleJobs is the backlog of rules at which assembly waits.
	maxRuleJobs = 16
)

// record stores decisions, and then publishes them.
func (s *Stage) record(ctx context.Context, set *scorers.Set, decided []trace.Scored) error {
	if err := s.Store.WriteScores(ctx, decided); err != nil {
		return err
	}
	s.publish(ctx, set, decided)
	return nil
}

// publish queues the picks. One job names all the rules, since a worker runs only those that are pending.
func (s *Stage) publish(ctx context.Context, set *scorers.Set, decided []trace.Scored) {
	s.Metrics.Decided(decided)
	picks := map[string][]trace.Ref{} // by scorer, and for the rules under ""
	rules := map[string]bool{}
	for _, item := range decided {
		ref := item.Trace.Ref()
		for _, score := range item.Scores {
			// The sweep sees to a pick that is not due yet, or whose version has left the config.
			scorer := set.Get(score.Scorer)
			if score.Status != trace.Pending || score.Undecided || !score.Due.IsZero() || scorer == nil || scorer.Version != score.Version {
				continue
			}
			name := score.Scorer
			if scorer.Lane == scorers.RulesLane {
				rules[name] = true
				name = ""
			}
			if refs := picks[name]; len(refs) == 0 || refs[len(refs)-1] != ref {
				picks[name] = append(refs, ref)
			}
		}
	}
	for name, refs := range picks {
		if name == "" {
			s.offer(ctx, scorers.RulesLane, slices.Collect(maps.Keys(rules)), refs)
		} else {
			s.offer(ctx, set.Get(name).Lane, []string{name}, refs)
		}
	}
}

// offer leaves to the sweep what a full or absent queue refuses.
func (s *Stage) offer(ctx context.Context, lane string, names []string, refs []trace.Ref) {
	if err := s.enqueue(ctx, lane, names, refs); err != nil && ctx.Err() == nil {
		s.Log.Warn("candidates wait in the store until the queue takes them", "lane", lane, "error", err)
		s.Metrics.Failed("publish")
	}
}

func (s *Stage) enqueue(ctx context.Context, lane string, names []string, refs []trace.Ref) error {
	size := 1
	if lane == scorers.RulesLane {
		size = ruleJobRefs
	}
	var jobs []queue.Job
	for chunk := range slices.Chunk(refs, size) {
		jobs = append(jobs, queue.Job{Scorers: names, Refs: chunk})
	}
	_, err := s.Queue.Publish(ctx, lane, jobs...)
	return err
}

// Behind looks only at the rules lane: a slow judge must not delay anything else.
func (s *Stage) Behind(ctx context.Context) bool {
	if !slices.ContainsFunc(s.Scorers().All(), func(s *scorers.Scorer) bool { return s.Lane == scorers.RulesLane }) {
		return false // nothing takes what an earlier config left there
	}
	backlog, err := s.Queue.Depth(ctx, scorers.RulesLane)
	return err == nil && backlog.Jobs > maxRuleJobs
}
