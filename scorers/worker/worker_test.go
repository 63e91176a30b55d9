package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/scorers/worker"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// rig is a worker on the real engines, with one scorer.
type rig struct {
	*worker.Worker
	t      *testing.T
	scorer *scorers.Scorer
}

func newRig(t *testing.T, yaml string, cache judge.Cache, adjust ...func(*store.Store)) *rig {
	t.Parallel()
	cfg, err := config.Parse("test.yaml", []byte(yaml))
	must(t, err)
	set, err := scorers.Build(cfg, scorers.Deps{Judge: judge.Deps{Cache: cache}})
	must(t, err)
	q, err := queue.Open(t.Context(), queue.Options{Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(q.Close)
	db := storetest.New(t)
	for _, change := range adjust {
		change(db)
	}
	w := &worker.Worker{Store: db, Queue: q, Cache: worker.NewCache(db), Charges: db.NewChargeLog(nil), Metrics: metrics.New(), Log: slog.Default(), Slots: 4}
	var running sync.WaitGroup
	running.Go(func() { w.Run(t.Context(), set) })
	t.Cleanup(running.Wait)
	return &rig{Worker: w, t: t, scorer: set.All()[0]}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func judged(p *judgetest.Provider, level string) string {
	return fmt.Sprintf("models: {default: {model: gpt-4o-mini, base_url: %q}}\nscorers: [{name: s, level: %s, judge: {rubric: Is it polite}}]", p.URL, level)
}

func run(n int) *trace.Trace {
	return &trace.Trace{
		TraceID: fmt.Sprintf("%032x", n), Start: time.Unix(1e9+int64(n), 0), SessionID: "talk", ModelCalls: 1, Input: "Hello", Output: "Hi",
		Messages: []trace.Message{{Role: trace.RoleUser, Content: "Hello"}, {Role: trace.RoleAssistant, Content: "Hi"}},
		Spans:    []trace.Span{{SpanID: "a", Kind: trace.KindModel, Input: "Hello", Output: "Hi"}},
	}
}

// pick stores a trace with a pending decision of some version.
func (r *rig) pick(t *trace.Trace, version string) *trace.Trace {
	decision := trace.Score{Scorer: "s", Version: version, Level: r.scorer.Level, Status: trace.Pending, Stratum: "risky", Probability: 0.25, OutsideRate: true}
	storetest.Put(r.t, r.Store, trace.Scored{Trace: t, Scores: []trace.Score{decision}})
	return t
}

func (r *rig) publish(t *trace.Trace) {
	_, err := r.Queue.Publish(r.t.Context(), r.scorer.Lane, queue.Job{Scorers: []string{"s"}, Refs: []trace.Ref{t.Ref()}})
	must(r.t, err)
}

// want compares once every job is acknowledged.
func (r *rig) want(query string, want ...string) {
	r.t.Helper()
	servertest.Eventually(r.t, "the lane is empty", func() bool {
		depth, err := r.Queue.Depth(r.t.Context(), r.scorer.Lane)
		return err == nil && depth.Jobs == 0
	})
	if diff := cmp.Diff(want, storetest.SQL(r.t, r.Store, query)); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

func TestAJobThatComesAgainIsScoredOnceAndKeepsItsDecision(t *testing.T) {
	provider := judgetest.New(t, judgetest.Always(judgetest.Verdict("yes", "Polite.")))
	r := newRig(t, judged(provider, "trace"), nil)
	picked := r.pick(run(1), r.scorer.Version)
	for range 2 {
		r.publish(picked)
		r.want(`SELECT value, stratum, probability, outside_rate FROM trace_scores`, "1 risky 0.25 true")
	}
	if provider.Calls() != 1 {
		t.Errorf("%d calls", provider.Calls())
	}
}

func TestAPickOfAnotherVersionIsLeftForTheSweep(t *testing.T) {
	r := newRig(t, `scorers: [{name: s, rule: {contains: [Hi]}}]`, nil)
	r.publish(r.pick(run(1), "older"))
	r.want(`SELECT version, status FROM scores FINAL`, "older pending")
}

func TestSpanScoresOfARevisionThatWasReplacedMeanwhileAreHidden(t *testing.T) {
	asked, answer := make(chan struct{}), make(chan struct{})
	provider := judgetest.New(t, func(judgetest.Request) judgetest.Reply {
		close(asked)
		<-answer
		return judgetest.Verdict("yes", "Polite.")
	})
	r := newRig(t, judged(provider, "span"), nil)
	picked := r.pick(run(1), r.scorer.Version)
	r.publish(picked)
	<-asked
	must(t, r.Store.SupersedeScores(t.Context(), map[trace.Ref][]trace.Score{picked.Ref(): {{Scorer: "s", Version: r.scorer.Version}}}))
	must(t, r.Store.SupersedeTraces(t.Context(), []trace.Ref{picked.Ref()}))
	close(answer)
	r.want(`SELECT count() FROM trace_scores`, "0")
}

type brokenCache struct{ judge.Cache }

func (brokenCache) Get(context.Context, string) ([]byte, bool) { panic("a bug") }

func TestAPanicInAJudgeIsThatTracesError(t *testing.T) {
	r := newRig(t, judged(judgetest.New(t, nil), "span"), brokenCache{})
	r.publish(r.pick(run(1), r.scorer.Version))
	r.want(`SELECT DISTINCT status, reason LIKE '%crashed: a bug%' FROM trace_scores`, "error 1")
}

func TestAScoreOverPartOfAConversationSaysSo(t *testing.T) {
	for name, c := range map[string]struct{ turns, bytes, read int }{
		"many":  {store.MaxSessionTraces + 30, 1, store.MaxSessionTraces},
		"large": {4, 22 << 20, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `scorers: [{name: s, level: session, rule: {expr: trace.model_calls < 1000}}]`, nil)
			var turns []trace.Scored
			for n := range c.turns {
				turns = append(turns, trace.Scored{Trace: run(n)})
				turns[n].Trace.System = strings.Repeat("x", c.bytes)
			}
			storetest.Put(t, r.Store, turns[:c.turns-1]...)
			r.publish(r.pick(turns[c.turns-1].Trace, r.scorer.Version))
			r.want(`SELECT extract(reason, '\\((.*)\\)') FROM trace_scores`, fmt.Sprintf("only the latest %d of the conversation's %d traces were read", c.read, c.turns))
			r.want(`SELECT countIf(scores['s'] = 1) FROM scored_traces`, fmt.Sprint(c.turns))
		})
	}
}

func TestALaneHoldsTracesByTheirSize(t *testing.T) {
	for level, limit := range map[string]int{"trace": 100_000, "session": 150_000} {
		t.Run(level, func(t *testing.T) {
			slow := judgetest.Verdict("yes", "Polite.")
			slow.Delay = 300 * time.Millisecond
			provider := judgetest.New(t, judgetest.Always(slow))
			r := newRig(t, judged(provider, level), nil, func(s *store.Store) { s.ReadBytes = limit })
			var jobs []queue.Job
			for n := range 4 {
				// For a session, the weight is in an earlier turn.
				heavy, light := run(2*n), run(2*n+1)
				heavy.SessionID, light.SessionID = fmt.Sprint(n), fmt.Sprint(n)
				heavy.Attributes = map[string]string{"padding": strings.Repeat("x", limit*9/10)}
				heavy.Messages[0].Content = fmt.Sprint("Hello ", n) // equal prompts would share a call
				if level == "session" {
					storetest.Put(t, r.Store, trace.Scored{Trace: heavy})
					heavy = light
				}
				jobs = append(jobs, queue.Job{Scorers: []string{"s"}, Refs: []trace.Ref{r.pick(heavy, r.scorer.Version).Ref()}})
			}
			_, err := r.Queue.Publish(t.Context(), r.scorer.Lane, jobs...)
			must(t, err)
			r.want(`SELECT count() FROM trace_scores WHERE status = 'ok'`, "4")
			if provider.Peak() > 2 || provider.Calls() != 4 {
				t.Errorf("%d calls, %d of them at once", provider.Calls(), provider.Peak())
			}
		})
	}
}

func TestAJobOfLargeTracesIsScoredInParts(t *testing.T) {
	r := newRig(t, `scorers: [{name: s, rule: {contains: [Hi]}}]`, nil, func(s *store.Store) { s.ReadBytes = 1 })
	// The first stays pending, and must not keep the others from their turn.
	job := queue.Job{Scorers: []string{"s"}, Refs: []trace.Ref{r.pick(run(0), "older").Ref()}}
	for n := range 3 {
		job.Refs = append(job.Refs, r.pick(run(n+1), r.scorer.Version).Ref())
	}
	_, err := r.Queue.Publish(t.Context(), r.scorer.Lane, job)
	must(t, err)
	r.want(`SELECT count(), uniqExact(scored_at) FROM trace_scores WHERE status = 'ok'`, "3 3")
}
