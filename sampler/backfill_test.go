package sampler

import (
	"fmt"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

func (r *rig) startBackfill(rate float64) {
	r.t.Helper()
	_, err := r.StartBackfill(r.t.Context(), BackfillRequest{BackfillRef: BackfillRef{Scorer: "s"}, Rate: rate})
	must(r.t, err)
}

// advanceBackfill takes one step, and returns the state after it.
func (r *rig) advanceBackfill() string {
	r.t.Helper()
	ctx := r.t.Context()
	r.set.Get("s").Lane = fmt.Sprint("empty", r.now().UnixMicro()) // no worker takes the jobs of the last one
	all, err := r.backfills(ctx)
	must(r.t, err)
	must(r.t, r.advance(ctx, all[0]))
	all, err = r.backfills(ctx)
	must(r.t, err)
	return all[0].State
}

func TestBackfillTreatsPickedAndUnpickedAlike(t *testing.T) {
	r := newRig(t, `scorers: [{name: s, rule: {not_contains: [BAD]},
  sample: {rate: 0.05, uniform: true, strata: [{name: broken, when: trace.tool_errors > 0, rate: 0.15}]}}]`)
	r.arrive(r.fresh(300))
	r.startBackfill(0.2)
	if state := r.advanceBackfill(); state != BackfillRunning {
		t.Errorf("with picks in a worker's hands, the backfill is %s", state)
	}
	r.work(trace.OK)
	r.advanceBackfill()
	r.work(trace.OK)
	r.want(`SELECT stratum, probability, count() FROM scores FINAL GROUP BY ALL ORDER BY ALL`, "all 0.2 270", "broken 0.2 30")
	r.want(`SELECT fail_rate, scored BETWEEN 40 AND 80`+rates, "0.1 1")
}

func TestBackfillTakesInTracesThatAreRevisedMeanwhile(t *testing.T) {
	r := newRig(t, `scorers: []`)
	old := r.arrive(r.fresh(100))
	r.configure(`scorers: [{name: s, rule: {not_contains: [BAD]}}]`)
	r.startBackfill(0.5)
	r.arrive(r.revised(failures(old), false))
	r.work(trace.OK)
	r.want(`SELECT count()`+rates, "0")
	r.advanceBackfill()
	r.work(trace.OK)
	r.want(`SELECT eligible, fail_rate_low <= 0.1 AND fail_rate_high > 0.1`+rates, "100 1")
}

func TestAnUnfinishedBackfillHasTheRevisedTracesOfItsPart(t *testing.T) {
	r := newRig(t, `scorers: []`)
	old := r.arrive(r.fresh(100))
	r.arrive(r.revised(failures(old), false))
	r.configure(`scorers: [{name: s, rule: {not_contains: [BAD]}}]`)
	r.startBackfill(1)
	if state := r.advanceBackfill(); state != BackfillRunning {
		t.Fatalf("after one page, the backfill is %s", state)
	}
	r.work(trace.OK)
	r.want(`SELECT eligible, failed`+rates, "64 7") // a page, of which every tenth fails
	r.advanceBackfill()
	r.work(trace.OK)
	r.want(`SELECT eligible, failed`+rates, "100 10")
}

func TestBackfillTakesInConversationsThatGoOn(t *testing.T) {
	r := newRig(t, fmt.Sprintf(talk, "BAD"))
	first := r.turn()
	r.configure(fmt.Sprintf(talk, "WORSE"))
	r.startBackfill(1)
	more := r.fresh(10)
	for i, failed := range failures(first) {
		more[i].SessionID = failed.SessionID
	}
	r.arrive(more)
	r.advanceBackfill()
	r.advanceBackfill()
	r.work(trace.OK)
	r.idle(more)
	r.want(`SELECT eligible, scored`+rates+`WHERE version = '`+r.set.Get("s").Version+`'`, "100 100")
}

func TestBackfillKeepsNoLiveConversationFromOtherScorers(t *testing.T) {
	r := newRig(t, `scorers: [{name: s, level: session, rule: {not_contains: [BAD]}}, {name: other, level: session, rule: {not_contains: [BAD]}}]`)
	live := r.fresh(20)
	for i, t := range live {
		t.SessionID = fmt.Sprint("session", i)
	}
	r.arrive(live)
	r.startBackfill(1)
	r.advanceBackfill()
	r.idle(live)
	r.want(`SELECT scorer, eligible, fail_rate`+rates+`ORDER BY scorer`, "other 20 0.1", "s 20 0.1")
}
