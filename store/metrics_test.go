package store_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestRunMetrics(t *testing.T) {
	s := storetest.New(t)
	if empty, err := rates.Runs(t.Context(), s, store.RunQuery{}); len(empty) != 0 || err != nil {
		t.Fatalf("got %+v, %v from an empty store", empty, err)
	}
	said := func(name string, value float64) []trace.Feedback {
		return []trace.Feedback{{Name: name, Value: &value}}
	}
	var runs judged
	for _, run := range []trace.Trace{
		{CostUSD: new(1.0), ToolCalls: make([]trace.ToolCall, 10), ToolErrors: 2, InvalidArguments: 1},
		{CostUSD: new(3.0), Feedback: said(trace.FeedbackThumbs, 1)},
		{Feedback: said(trace.FeedbackRating, 0.25)},
		{Feedback: said(trace.FeedbackThumbs, 1), Error: true},
		{Feedback: said(trace.FeedbackAbort, 1), Error: true},
		{Feedback: said(trace.FeedbackAbort, 1), TimedOut: true},
	} {
		run.Version, run.DurationMS, run.ModelMS, run.ToolMS, run.WaitMS = "1.0", 100, 70, 20, 10
		runs.add(1, run, "all", 1, "pass")
	}
	runs.add(1, trace.Trace{Version: "2.0", Start: ratesStart.Add(time.Hour)}, "all", 1, "pass")
	storetest.Put(t, s, runs...)

	by, _ := store.ParseDimension("version")
	got, err := rates.Runs(t.Context(), s, store.RunQuery{By: by, Step: time.Hour})
	want := []rates.RunMetrics{{RunSums: store.RunSums{
		Group: "1.0", Time: ratesStart, Runs: 6, Aborted: 1, Failed: 3, TimedOut: 1, Confirmed: 1, Implicit: 1,
		ToolCalls: 10, ToolErrors: 2, InvalidArguments: 1,
		Priced: 2, CostUSD: new(4.0), CostMean: new(2.0), CostP50: new(2.0), CostP95: new(2.9),
		DurationP50: 100, DurationP95: 100, DurationMS: 100, ModelMS: 70, ToolMS: 20, WaitMS: 10,
	}, ToolFailureRate: stats.Proportion(2, 10), ArgumentErrors: stats.Proportion(1, 10), WrongToolRate: stats.Proportion(0, 10),
	}, {RunSums: store.RunSums{Group: "2.0", Time: ratesStart.Add(time.Hour), Runs: 1, Implicit: 1}}}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9), cmpopts.IgnoreTypes(store.Spread{}), cmpopts.IgnoreFields(store.RunSums{}, "CallSquares")); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if _, latest, err := s.Starts(t.Context(), trace.Period{Until: ratesStart.Add(time.Minute)}); !latest.Equal(ratesStart) || err != nil {
		t.Errorf("got latest start %v, %v", latest, err)
	}
	for _, empty := range []trace.Period{{Until: ratesStart}, {Since: ratesStart.Add(2 * time.Hour)}} {
		if first, last, err := s.Starts(t.Context(), empty); !first.IsZero() || !last.IsZero() || err != nil {
			t.Errorf("got starts %v and %v, %v over %v, which has no trace", first, last, err, empty)
		}
	}
}
