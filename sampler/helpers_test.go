package sampler

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// rig is the stage on the real engines. The test takes each step, and stands in for assembly and the workers.
type rig struct {
	*Stage
	t      *testing.T
	set    *scorers.Set
	intake *Intake
	made   int
}

func newRig(t *testing.T, yaml string) *rig {
	t.Parallel()
	q, err := queue.Open(t.Context(), queue.Options{Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(q.Close)
	r := &rig{t: t}
	r.Stage = &Stage{
		Runner: loop.Runner{Metrics: metrics.New(), Log: slog.Default()},
		Store:  storetest.New(t), Queue: q, Scorers: func() *scorers.Set { return r.set },
	}
	r.configure(yaml)
	r.restart()
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) configure(yaml string) {
	r.t.Helper()
	cfg, err := config.Parse("test.yaml", []byte(yaml))
	must(r.t, err)
	r.set, err = scorers.Build(cfg, scorers.Deps{})
	must(r.t, err)
}

func (r *rig) restart() {
	shards := make([]int, store.Shards)
	for i := range shards {
		shards[i] = i
	}
	r.intake = r.NewIntake(shards)
}

func (r *rig) now() time.Time {
	now, err := r.Store.Now(r.t.Context())
	must(r.t, err)
	return now
}

// fresh returns n new traces, of which every tenth has a tool error and a bad answer.
func (r *rig) fresh(n int) []trace.Revised {
	now, all := r.now(), make([]trace.Revised, n)
	for i := range all {
		t := &trace.Trace{TraceID: fmt.Sprintf("%032x", r.made), Revision: 1, Arrived: now, Start: now, Input: "Hello", Output: "fine"}
		if r.made++; i%10 == 0 {
			t.Output, t.ToolErrors = "BAD", 1
		}
		all[i] = trace.Revised{Trace: t, Grew: true}
	}
	return all
}

// revised returns the next revision of each trace.
func (r *rig) revised(traces []trace.Revised, grew bool) []trace.Revised {
	now, all := r.now(), make([]trace.Revised, len(traces))
	for i, old := range traces {
		t := *old.Trace
		t.Revision, t.Arrived = t.Revision+1, now
		all[i] = trace.Revised{Trace: &t, Replaces: append([]trace.Ref{old.Ref()}, old.Replaces...), FirstArrived: old.FirstArrived, Grew: grew}
		if old.Revision == 1 {
			all[i].FirstArrived = old.Arrived
		}
	}
	return all
}

func failures(traces []trace.Revised) (failing []trace.Revised) {
	for _, t := range traces {
		if t.Output == "BAD" {
			failing = append(failing, t)
		}
	}
	return failing
}

// admit hands traces over as assembly does, and decides on none.
func (r *rig) admit(traces []trace.Revised) {
	r.t.Helper()
	must(r.t, r.intake.Admit(r.t.Context(), trace.Round{Traces: traces}, func() error {
		r.commit(traces)
		return nil
	}))
}

func (r *rig) commit(traces []trace.Revised) {
	r.t.Helper()
	var encoded []store.Encoded
	var replaced []trace.Ref
	var listed []store.Revision
	for _, t := range traces {
		e, err := store.Encode(t.Trace)
		must(r.t, err)
		encoded, replaced = append(encoded, e), append(replaced, t.Replaces...)
		listed = append(listed, store.Revision{Ref: t.Ref(), Number: uint32(t.Revision)})
	}
	must(r.t, r.Store.WriteRevisions(r.t.Context(), listed))
	must(r.t, r.Store.SupersedeTraces(r.t.Context(), replaced))
	must(r.t, r.Store.WriteTraces(r.t.Context(), encoded))
}

func (r *rig) decide() {
	r.t.Helper()
	_, err := r.intake.step(r.t.Context())
	must(r.t, err)
}

func (r *rig) arrive(traces []trace.Revised) []trace.Revised {
	r.t.Helper()
	r.admit(traces)
	r.decide()
	return traces
}

// work gives every pick that is due a result, a verdict by the trace's answer for trace.OK, and counts them.
func (r *rig) work(status trace.Status) (calls int) {
	r.t.Helper()
	ctx := r.t.Context()
	for _, scorer := range r.set.All() {
		refs, err := r.Store.Waiting(ctx, scorer.Name, scorer.Version, time.Time{}, r.now(), sweepRefs)
		must(r.t, err)
		scored, err := r.Store.Scored(ctx, store.Batch{Refs: refs})
		must(r.t, err)
		for i, item := range scored {
			result := trace.Score{Scorer: scorer.Name, Version: scorer.Version, Level: scorer.Level, Status: status}
			if status == trace.OK {
				result.Passed, result.Value = new(item.Trace.Output != "BAD"), new(0.5)
			}
			for _, score := range item.Scores {
				if score.Scorer == scorer.Name && score.Version == scorer.Version {
					scored[i].Scores = []trace.Score{score.Answered(result)}
				}
			}
		}
		must(r.t, r.Store.WriteScores(ctx, scored))
		calls += len(scored)
	}
	return calls
}

func (r *rig) sweep() {
	r.t.Helper()
	must(r.t, (&sweeper{Stage: r.Stage}).sweep(r.t.Context()))
}

func (r *rig) want(query string, want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, storetest.SQL(r.t, r.Store, query)); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

// rates is the estimates of every version, with a margin for traces from this very second.
const rates = ` FROM failure_rates(since = now() - INTERVAL 1 DAY, until = now() + INTERVAL 1 DAY) `
