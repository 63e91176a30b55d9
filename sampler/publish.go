package sampler

import (
	"context"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// ruleJobRefs is the size of a job on the rules lane. Elsewhere a job is one call, so that a slow
	// one holds up no other.
	ruleJobRefs = 500
	// maxRuleJobs is the backlog of rules at which assembly waits. The fragments are safe meanwhile.
	maxRuleJobs = 16
)

// publish queues the pending decisions.
func (p *Pipeline) publish(ctx context.Context, set *scorers.Set, decided []trace.Scored) {
	// The same rules run on most traces, and one job serves them all.
	type group struct{ lane, scorers string }
	groups := map[group][]trace.Ref{}
	for _, item := range decided {
		var rules []string
		for _, score := range item.Scores {
			if score.Status != trace.Pending {
				continue
			}
			if lane := set.Get(score.Scorer).Lane; lane == scorers.RulesLane {
				rules = append(rules, score.Scorer)
			} else {
				g := group{lane, score.Scorer}
				groups[g] = append(groups[g], item.Trace.Ref())
			}
		}
		if len(rules) > 0 {
			g := group{scorers.RulesLane, strings.Join(rules, ",")}
			groups[g] = append(groups[g], item.Trace.Ref())
		}
	}
	for g, refs := range groups {
		p.offer(ctx, g.lane, strings.Split(g.scorers, ","), refs)
	}
}

// offer leaves to the sweep what a full or absent queue refuses.
func (p *Pipeline) offer(ctx context.Context, lane string, names []string, refs []trace.Ref) {
	if err := p.enqueue(ctx, lane, names, refs); err != nil && ctx.Err() == nil {
		p.Log.Warn("candidates wait in the store until the queue takes them", "lane", lane, "error", err)
		p.Metrics.Failed("publish")
	}
}

func (p *Pipeline) enqueue(ctx context.Context, lane string, names []string, refs []trace.Ref) error {
	size := 1
	if lane == scorers.RulesLane {
		size = ruleJobRefs
	}
	var jobs []queue.Job
	for chunk := range slices.Chunk(refs, size) {
		jobs = append(jobs, queue.Job{Scorers: names, Refs: chunk})
	}
	_, err := p.Queue.Publish(ctx, lane, jobs...)
	return err
}

// rulesAreBehind looks only at the rules lane: a slow judge must not delay anything else.
func (p *Pipeline) rulesAreBehind(ctx context.Context, set *scorers.Set) bool {
	if !slices.ContainsFunc(set.All(), func(s *scorers.Scorer) bool { return s.Lane == scorers.RulesLane }) {
		return false // nothing takes what an earlier config left there
	}
	backlog, err := p.Queue.Depth(ctx, scorers.RulesLane)
	return err == nil && backlog.Jobs > maxRuleJobs
}
