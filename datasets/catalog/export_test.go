package catalog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/datasets/export"
	"github.com/tracegrade/tracegrade/trace"
)

func TestAnExportIsTheSameInAnyBatches(t *testing.T) {
	b := newBench(t, "scorers: [polite], per_problem: 100")
	var runs []trace.Scored
	for n := range 12 {
		runs = append(runs, run(n+1, fmt.Sprintf("book %d seats", n+1), "polite"))
	}
	b.put(runs...)
	b.promote()
	whole := map[string]string{}
	for _, format := range export.Formats() {
		whole[format] = b.export(format, 0)
	}
	if lines := slices.Collect(strings.Lines(whole[export.Native])); len(lines) != len(runs) || !slices.IsSorted(lines) {
		t.Fatalf("want %d cases in order of id, got %q", len(runs), lines)
	}
	b.Store.ReadBytes = 8 * len(whole[export.Native]) / 5 // batches of two or three
	for _, format := range export.Formats() {
		if got := b.export(format, 0); got != whole[format] {
			t.Errorf("%s in batches is\n%s\nwant\n%s", format, got, whole[format])
		}
	}
}

func TestLargeCasesArePromotedAndListedInParts(t *testing.T) {
	b := newBench(t, "scorers: [polite], per_problem: 100")
	var runs []trace.Scored
	for n := range 6 {
		runs = append(runs, run(n+1, fmt.Sprintf("book %d seats", n+1), "polite"))
		runs[n].Trace.Output = strings.Repeat("no ", 10_000)
	}
	b.put(runs...)
	b.Store.ReadBytes = 70_000 // two cases
	if done := b.promote(); done.Cases != 6 || done.Promoted != 6 || done.Version < 2 {
		t.Errorf("want 6 cases in several versions, got %+v", done)
	}

	pages, ids := 0, map[string]bool{}
	for req := (catalog.CasesRequest{Name: "d"}); pages == 0 || req.Cursor != ""; pages++ {
		page, err := b.Cases(t.Context(), req)
		b.check(err)
		for _, c := range page.Items {
			ids[c.ID] = true
		}
		req.Cursor = page.Next
	}
	if pages != 3 || len(ids) != 6 {
		t.Errorf("%d cases came in %d pages, want 6 in 3", len(ids), pages)
	}
}
