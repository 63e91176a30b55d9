package store_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
)

func TestPagesOfLabelsHoldEachOnce(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	const traces = 450
	id := func(n int) string { return fmt.Sprintf("%032x", n) }
	write := func(author string, passed bool, from, to int) {
		var labels []store.Label
		for n := from; n < to; n++ {
			labels = append(labels, store.Label{TraceID: id(n), Scorer: "judge", Author: author, Passed: passed})
		}
		succeed(t, s.WriteLabels(t.Context(), labels))
	}
	// Ann's writes for the traces that Bo labelled later fill more than a read, and add nothing to the list.
	write("ann", true, 0, traces)
	write("bo", false, 10, traces-10)
	var all, ofBo, disputed []string
	for n := 10; n < traces-10; n++ {
		disputed, ofBo = append(disputed, id(n)+" ann", id(n)+" bo"), append(ofBo, id(n)+" bo")
	}
	all = slices.Clone(disputed)
	for n := range traces {
		if n < 10 || n >= traces-10 {
			all = append(all, id(n)+" ann")
		}
	}

	check := func(f store.LabelFilter, want []string, betweenPages func()) {
		t.Helper()
		const size = 151 // odd, so that a page ends inside a group
		var got []string
		for at := store.LabelsStart; at != store.LabelsEnd; betweenPages() {
			page, next, err := s.Labels(t.Context(), f, at, size)
			if at = next; err != nil || len(page) == 0 || len(page) > size || next != store.LabelsEnd && len(page) < size {
				t.Fatalf("%+v: a page of %d, %v", f, len(page), err)
			}
			for _, l := range page {
				got = append(got, l.TraceID+" "+l.Author)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", f, diff)
		}
	}
	check(store.LabelFilter{Author: "BO"}, ofBo, func() {})
	check(store.LabelFilter{Scorer: "judge", Disputed: true}, disputed, func() {})
	added := traces
	check(store.LabelFilter{}, all, func() { // labels that come meanwhile move none of the others
		write("cy", true, added, added+1)
		added++
	})
}
