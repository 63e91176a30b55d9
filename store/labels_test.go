package store_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestLabels(t *testing.T) {
	s, ctx := storetest.New(t), t.Context()
	var runs judged
	runs.add(3, trace.Trace{}, "low", 0.5, "fail")
	runs.add(1, trace.Trace{}, "low", 0.5, trace.Unsampled)
	storetest.Put(t, s, runs...)
	id := storetest.SeedID
	write := func(labels ...store.Label) {
		t.Helper()
		if err := s.WriteLabels(ctx, labels); err != nil {
			t.Fatal(err)
		}
	}
	write(store.Label{TraceID: id(0), Scorer: "judge", Random: true}, store.Label{TraceID: id(1), Scorer: "judge"}, store.Label{TraceID: id(3), Scorer: "judge"})
	write(store.Label{TraceID: id(0), Scorer: "judge", Passed: true, Comment: "on second thought"})

	query := store.VerdictQuery{Scorer: "judge", Version: "v1"}
	pairs, err := s.Pairs(ctx, query)
	want := []store.Pair{
		{TraceID: id(0), Reason: "wrong", LabelPassed: true, Comment: "on second thought", Random: true, Probability: 0.5},
		{TraceID: id(1), Probability: 0.5},
	}
	if diff := cmp.Diff(want, pairs); err != nil || diff != "" {
		t.Errorf("a corrected label must win and stay in the random sample: %v\n%s", err, diff)
	}

	queue, err := s.ReviewSample(ctx, query, 10)
	var queued []string
	for _, ref := range queue {
		queued = append(queued, ref.TraceID)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values([]string{id(1), id(2)})), slices.Sorted(slices.Values(queued))); err != nil || diff != "" {
		t.Errorf("the queue must hold the scored traces with no random label: %v\n%s", err, diff)
	}
	if unknown, err := s.UnknownTraces(ctx, []string{id(0), id(99)}); unknown != 1 || err != nil {
		t.Errorf("got %d unknown traces, %v", unknown, err)
	}

	if err := s.Forget(ctx, []string{id(0)}); err != nil {
		t.Fatal(err)
	}
	gone, _, err := s.Labels(ctx, store.LabelFilter{TraceID: id(0)}, store.LabelsStart, 10)
	if err != nil || len(gone) != 0 {
		t.Errorf("got %+v, %v after forgetting", gone, err)
	}
	if counts, err := s.LabelCounts(ctx); counts["judge"] != 2 || err != nil {
		t.Errorf("got counts %v, %v", counts, err)
	}
}
