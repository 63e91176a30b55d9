package sampler

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/trace"
)

const ruleAndSample = `scorers:
  - {name: all, rule: {not_contains: [BAD]}}
  - {name: some, rule: {not_contains: [BAD]}, sample: {rate: 0.5, uniform: true}}
`

func TestRulesDoNotWaitForDecisionsWhichOutliveARestart(t *testing.T) {
	r := newRig(t, ruleAndSample)
	r.admit(r.fresh(100))
	if depth, err := r.Queue.Depth(t.Context(), scorers.RulesLane); err != nil || depth.Jobs != 1 {
		t.Errorf("before any decision the rules have %+v, %v", depth, err)
	}
	if calls := r.work(trace.OK); calls != 100 {
		t.Errorf("%d scores were ready for a worker, want the rule's 100", calls)
	}
	r.restart()
	r.decide()
	r.want(`SELECT countIf(undecided), countIf(status = 'pending') BETWEEN 35 AND 65, count(), any(probability) FROM scores FINAL WHERE scorer = 'some'`, "0 1 100 0.5")
}

func TestARoundThatIsDoneAgainKeepsWhatTheEarlierRevisionHad(t *testing.T) {
	r := newRig(t, `scorers: [{name: some, rule: {not_contains: [BAD]}, sample: {rate: 0.9, uniform: true}}]`)
	first := r.arrive(r.fresh(50))
	r.configure(`scorers: [{name: some, rule: {not_contains: [BAD]}, sample: {rate: 0.1, uniform: true}}]`)
	second := r.revised(first, true)
	crash := errors.New("crash")
	if err := r.intake.Admit(t.Context(), trace.Round{Traces: second}, func() error { return crash }); !errors.Is(err, crash) {
		t.Fatal(err)
	}
	r.decide()
	r.arrive(second)
	r.want(`SELECT revision, probability, outside_rate, undecided, count() FROM scores FINAL GROUP BY ALL`, "2 0.9 false false 50")
}

func TestRevisionsMoveNoTraceAcrossVersions(t *testing.T) {
	for _, grew := range []bool{false, true} {
		t.Run(fmt.Sprint("grew ", grew), func(t *testing.T) {
			r := newRig(t, `scorers: [{name: edited, rule: {not_contains: [BAD]}}]`)
			old := r.arrive(r.fresh(200))
			r.work(trace.OK)
			r.configure(`scorers: [{name: edited, rule: {not_contains: [BAD, WORSE]}}, {name: new, rule: {not_contains: [BAD]}}]`)
			r.arrive(r.fresh(100))
			r.arrive(r.revised(r.arrive(r.revised(failures(old), grew)), false))
			r.work(trace.OK)

			// The old version cannot see the late spans, so it no longer knows how those traces came out.
			before := map[bool]string{false: "edited 200 0.1 0.1", true: "edited 200 0 0.1"}[grew]
			r.want(`SELECT scorer, eligible, fail_rate_low, fail_rate_high`+rates+`ORDER BY ALL`, "edited 100 0.1 0.1", before, "new 100 0.1 0.1")
			r.want(`SELECT scorer, count() FROM trace_scores WHERE outside_rate AND NOT passed GROUP BY ALL ORDER BY ALL`, "edited 20", "new 20")
		})
	}
}

const paid = `
traces: {quiet: 1m}
scorers: [{name: paid, webhook: {url: "http://127.0.0.1:1"}, sample: {%s}}]`

func TestAGrowingTraceIsJudgedWhenItPauses(t *testing.T) {
	r := newRig(t, fmt.Sprintf(paid, "per_hour: 1000"))
	traces := r.arrive(r.fresh(10))
	calls := r.work(trace.OK)
	for range 6 {
		traces = r.revised(traces, true)
		for i := range traces {
			traces[i].FirstArrived = traces[i].FirstArrived.Add(-publishGrace) // so that they are not young
		}
		r.arrive(traces)
		calls += r.work(trace.OK)
	}
	if calls != 10*promptRevisions {
		t.Errorf("10 traces with 7 revisions each made %d calls", calls)
	}
	r.want(`SELECT revision, status, due > now(), count() FROM scores FINAL GROUP BY ALL`, "7 pending 1 10")
}

func TestRepeatedCallsCountAgainstTheBudget(t *testing.T) {
	r := newRig(t, fmt.Sprintf(paid, `per_hour: 4, strata: [{name: fixed, when: "true", rate: 1}]`))
	first := r.arrive(r.fresh(10))
	r.work(trace.OK)
	fed := r.arrive(r.revised(first[:5], false))
	if calls := r.work(trace.OK); calls != len(fed) {
		t.Errorf("feedback, on which a cached verdict stands, let %d of %d through", calls, len(fed))
	}
	r.arrive(r.revised(first[5:], true))
	if calls := r.work(trace.OK); calls != 2 {
		t.Errorf("half of the hour's budget is 2 calls, and %d were made", calls)
	}
}

func TestSweepHidesScoresThatCameAfterTheirRevisionWasReplaced(t *testing.T) {
	r := newRig(t, ruleAndSample)
	first := r.arrive(r.fresh(1))
	r.arrive(r.revised(first, true))
	late := trace.Score{Scorer: "all", Version: "v", Level: trace.LevelSpan, Target: "span", Status: trace.Errored}
	must(t, r.Store.WriteScores(t.Context(), []trace.Scored{{Trace: first[0].Trace, Scores: []trace.Score{late}}}))
	r.want(`SELECT count() FROM scores FINAL WHERE revision = 1`, "1")
	r.sweep()
	r.want(`SELECT revision, count() FROM scores FINAL GROUP BY ALL`, "2 2")
}
