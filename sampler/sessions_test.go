package sampler

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

const talk = `scorers: [{name: s, level: session, when: trace.model_calls < 4, rule: {not_contains: [%s]}, sample: {rate: 0.3, uniform: true}}]`

// turn adds a trace to each of 100 conversations, and lets them go idle.
func (r *rig) turn() []trace.Revised {
	r.t.Helper()
	traces := r.fresh(100)
	for i, t := range traces {
		t.SessionID, t.ModelCalls = fmt.Sprint("session", i), 1
	}
	r.idle(r.arrive(traces))
	return traces
}

func (r *rig) idle(traces []trace.Revised) {
	r.t.Helper()
	var due []store.Activity
	for _, t := range traces {
		due = append(due, store.Activity{SessionID: t.SessionID})
	}
	w := &sessionWatcher{Stage: r.Stage, decider: decider{sessions: true, share: 1}}
	must(r.t, w.decide(r.t.Context(), r.set, due))
	r.work(trace.OK)
}

func TestAConversationHasOneDrawAndNoStaleValue(t *testing.T) {
	r := newRig(t, fmt.Sprintf(talk, "BAD"))
	const picked = `SELECT session_id FROM trace_scores ORDER BY session_id`
	first := r.turn()
	want := storetest.SQL(t, r.Store, picked)
	if len(want) < 15 || len(want) > 45 {
		t.Fatalf("%d of 100 were picked", len(want))
	}
	r.turn()
	last := r.turn()
	r.want(picked, want...)

	// Feedback on the trace that holds the score takes no conversation out of the rate.
	r.arrive(r.revised(last, false))
	r.want(`SELECT eligible, scored`+rates, fmt.Sprint(100, len(want)))

	var values []store.Values
	for _, turn := range first {
		if slices.Contains(want, turn.SessionID) {
			values = append(values, store.Values{Ref: turn.Ref(), ByScorer: map[string]float64{"s": 1}})
		}
	}
	must(t, r.Store.WriteValues(t.Context(), values))
	r.turn() // now they are too long for the scorer
	r.want(`SELECT status, count() FROM scores FINAL GROUP BY ALL`, "filtered 100")
	r.want(`SELECT count() FROM scored_traces WHERE scores['s'] IS NOT NULL`, "0")
}

func TestAConversationThatGoesOnStaysWithItsVersion(t *testing.T) {
	r := newRig(t, fmt.Sprintf(talk, "BAD"))
	before := r.set.Get("s").Version
	first := r.turn()
	r.configure(fmt.Sprintf(talk, "WORSE"))
	r.idle(r.arrive(r.revised(failures(first), false)))
	r.want(`SELECT version, eligible`+rates, before+" 100")
}
