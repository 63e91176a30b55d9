package sampler

import (
	"fmt"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// risky picks every failure and a tenth of the rest.
func risky(version string) string {
	return fmt.Sprintf(`scorers: [{name: s, webhook: {url: "http://127.0.0.1:1", version: %s},
  sample: {rate: 0.19, uniform: true, strata: [{name: broken, when: trace.tool_errors > 0, rate: 1}]}}]`, version)
}

func (r *rig) wantCurrentRate(eligible int) {
	r.t.Helper()
	r.want(`SELECT eligible, fail_rate, fail_rate_high BETWEEN 0.101 AND 0.25`+rates+`WHERE version = '`+r.set.Get("s").Version+`'`, fmt.Sprint(eligible, " 0.1 1"))
}

func TestRetryAfterAnEditBringsTheWholePeriod(t *testing.T) {
	r := newRig(t, risky("wrong"))
	r.arrive(r.fresh(600))
	picks := r.work(trace.Errored)
	r.configure(risky("right"))
	if count, err := r.Retry(t.Context(), store.ErrorQuery{}); err != nil || count != picks {
		t.Fatalf("retried %d of %d: %v", count, picks, err)
	}
	if calls := r.work(trace.OK); calls != picks {
		t.Errorf("%d calls for %d picks", calls, picks)
	}
	r.wantCurrentRate(600)
	r.want(`SELECT count() FROM scores FINAL WHERE status IN ('pending', 'error')`, "0")
}

func TestAnEditTakesOverOnlyThePeriodThatWaits(t *testing.T) {
	r := newRig(t, risky("one"))
	r.arrive(r.fresh(1000))
	r.work(trace.OK)
	waiting := r.arrive(r.fresh(600))
	r.configure(risky("two"))
	r.arrive(r.revised(failures(waiting)[:10], false))
	r.sweep()
	r.work(trace.OK)
	r.wantCurrentRate(600)
	r.want(`SELECT eligible, fail_rate_low <= 0.1 AND fail_rate_high > 0.3`+rates+`ORDER BY eligible DESC LIMIT 1`, "1600 1")
}

func TestAFewErrorsAmongManyVerdictsAreRetriedOutsideTheRate(t *testing.T) {
	r := newRig(t, risky("one"))
	r.arrive(failures(r.fresh(50)))
	r.work(trace.Errored)
	r.arrive(r.fresh(1000))
	r.work(trace.OK)
	r.configure(risky("two"))
	_, err := r.Retry(t.Context(), store.ErrorQuery{})
	must(t, err)
	if calls := r.work(trace.OK); calls != 5 {
		t.Errorf("%d calls for 5 errors", calls)
	}
	r.want(`SELECT eligible`+rates, "1005")
}

func TestPeriodStart(t *testing.T) {
	at := func(n int64) time.Time { return time.Unix(n, 0) }
	for name, c := range map[string]struct {
		picks [][2]uint64 // waiting and done, at times 3, 2 and 1
		want  time.Time
	}{
		"all waits":           {[][2]uint64{{5, 0}, {5, 0}, {5, 0}}, time.Time{}},
		"a backlog":           {[][2]uint64{{50, 0}, {5, 20}, {0, 5}}, at(1)},
		"too much to repeat":  {[][2]uint64{{0, 30}, {5, 0}, {0, 0}}, at(9)},
		"one old pick behind": {[][2]uint64{{5, 0}, {0, 30}, {1, 0}}, at(2)},
	} {
		var picks []store.ArrivalPicks
		for i, p := range c.picks {
			picks = append(picks, store.ArrivalPicks{At: at(int64(3 - i)), Waiting: p[0], Done: p[1]})
		}
		if got := periodStart(picks, 10, at(9)); !got.Equal(c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAHandOverCatchesRevisionsThatWereInFlight(t *testing.T) {
	r := newRig(t, risky("one"))
	waiting := r.arrive(r.fresh(600))
	late := r.revised(waiting[:50], false)
	var rows []trace.Scored
	must(t, r.eachStored(t.Context(), store.History{}, refsOf(waiting[:50]), trace.LevelTrace, func(sub subject) {
		rows = append(rows, trace.Scored{Trace: late[len(rows)].Trace, Scores: sub.earlier})
	}))
	r.configure(risky("two"))
	r.sweep()

	// These revisions were made from the rows as they stood before the hand-over.
	must(t, r.Store.WriteScores(t.Context(), rows))
	r.commit(late)
	r.sweep()
	r.work(trace.OK)
	r.wantCurrentRate(600)
}

func refsOf(traces []trace.Revised) (refs []trace.Ref) {
	for _, t := range traces {
		refs = append(refs, t.Ref())
	}
	return refs
}
