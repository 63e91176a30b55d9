package catalog_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/datasets/export"
	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/internal/compiled"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestOnlyFailuresArePromotedAndOnlyOnce(t *testing.T) {
	b := newBench(t, "scorers: [polite]")
	errored, skipped, passed := run(5, "errored"), run(6, "skipped"), run(7, "passed")
	errored.Scores = []trace.Score{{Scorer: "polite", Status: trace.Errored}}
	skipped.Scores = []trace.Score{{Scorer: "polite", Status: trace.Skipped}}
	passed.Scores = []trace.Score{verdict("polite", true)}
	b.put(run(1, "Where is order 1234?", "polite"), run(2, "where is ORDER #987654", "polite"), run(3, "Cancel it", "polite", "brief"),
		run(4, "Only long", "brief"), errored, skipped, passed, run(8, "", "polite"))

	if p := b.promote(); p.Version != 1 || p.Cases != 2 || p.Promoted != 3 || p.NoRequest != 1 {
		t.Errorf("promotion = %+v", p)
	}
	b.want("Where is order 1234? ×2", "Cancel it ×1")
	first := b.export("jsonl", 0)

	// A crash before the cursor was stored, and then a revision that holds more of the conversation.
	b.check(b.Store.SetState(t.Context(), "promotion/d", struct{}{}))
	if p := b.promote(); p.Version != 1 || p.Promoted != 0 {
		t.Errorf("promoting again = %+v", p)
	}
	revised := run(2, "and something else entirely", "polite")
	revised.Trace.Revision = 2
	b.put(revised)
	b.promote()
	if again := b.export("jsonl", 0); again != first {
		t.Errorf("the export changed:\n%s\n%s", first, again)
	}

	c := b.cases("")[0]
	traces, err := b.CaseTraces(t.Context(), catalog.CaseTracesRequest{Name: "d", CaseID: c.ID, Paging: request.Paging{Limit: 1}})
	b.check(err)
	rest, err := b.CaseTraces(t.Context(), catalog.CaseTracesRequest{Name: "d", CaseID: c.ID, Paging: request.Paging{Cursor: traces.Next}})
	if b.check(err); traces.Items[0].TraceID != traceID(1) || len(rest.Items) != 1 || rest.Items[0].TraceID != traceID(2) {
		t.Errorf("the case stands for %v and %v", traces, rest)
	}
	if held, err := b.TraceCases(t.Context(), catalog.TraceCasesRequest{TraceID: traceID(2)}); err != nil || len(held.Items) != 1 || held.Items[0].CaseID != c.ID {
		t.Errorf("the trace's cases = %v, %v", held, err)
	}
}

func TestARequestThatFailsAloneNeedsNoConversation(t *testing.T) {
	after := func(earlier string, s trace.Scored) trace.Scored {
		s.Trace.Messages = []trace.Message{{Role: trace.RoleUser, Content: earlier}, {Role: trace.RoleUser, Content: s.Trace.Input}}
		return s
	}
	const leak, proceed = "Who else is on my booking?", "Yes, please go ahead with all of that"
	b := newBench(t, "scorers: [polite, brief]")
	b.put(after("Will it rain?", run(1, leak, "polite")), run(2, leak, "polite"), after("Find a hotel", run(3, leak, "polite")),
		after("Find a train", run(4, leak, "brief")),                                        // another kind of failure
		run(5, "Cancel it", "polite"), after("Find a hotel", run(6, "Cancel it", "polite")), // too short to stand alone
		after("Find a hotel", run(7, proceed, "polite")), after("Find a train", run(8, proceed, "polite"))) // never failed alone
	b.promote()
	b.want(leak+" ×3", leak+" ×1", "Cancel it ×1", "Cancel it ×1", proceed+" ×1", proceed+" ×1")

	first := b.export("jsonl", 0)
	b.check(b.Store.SetState(t.Context(), "promotion/d", struct{}{}))
	if b.promote(); b.export("jsonl", 0) != first {
		t.Error("promoting again changed the export")
	}
}

func TestACrashInMidVersionLosesAndDoublesNothing(t *testing.T) {
	b := newBench(t, "scorers: [polite]")
	b.put(run(1, "one", "polite"), run(2, "One!", "polite"))
	for _, table := range []string{"dataset_contents", "dataset_entries", "dataset_versions"} {
		b.exec("ALTER TABLE " + table + " ADD CONSTRAINT broken CHECK 0")
		if _, err := b.Promote(t.Context(), catalog.DatasetRef{Name: "d"}); err == nil {
			t.Fatalf("promotion did not notice that %s takes no rows", table)
		}
		b.want()
		b.exec("ALTER TABLE " + table + " DROP CONSTRAINT broken")
	}
	if p := b.promote(); p.Version != 1 {
		t.Errorf("promotion = %+v", p)
	}
	b.want("one ×2")

	// A row that becomes visible only after promotion has passed its time stamp.
	late := run(3, "late")
	b.put(late)
	stamp, err := b.Store.Now(t.Context())
	b.check(err)
	b.put(run(4, "one", "polite"))
	b.promote()
	b.exec(fmt.Sprintf(`INSERT INTO scores (scorer, arrived, trace_id, written, status, value, passed)
		VALUES ('polite', fromUnixTimestamp64Micro(%d), '%s', fromUnixTimestamp64Micro(%d), 'ok', 0, false)`,
		late.Trace.Arrived.UnixMicro(), traceID(3), stamp.UnixMicro()))
	b.promote()
	b.want("one ×3", "late ×1")
}

func TestSelectionByFeedbackAndWhen(t *testing.T) {
	b := newBench(t, "scorers: [polite], when: 'scores.brief == 0.0'")
	react := func(n int, input, name string, value float64) trace.Scored {
		s := run(n, input)
		s.Trace.Feedback = []trace.Feedback{{Name: name, Value: &value}}
		return s
	}
	slow := run(1, "both", "polite")
	b.put(slow, run(2, "rude", "polite"), react(3, "down", "thumbs", 0), react(4, "up", "thumbs", 1), react(5, "left", "abort", 1), run(6, "watch me"))
	b.promote()
	b.want()

	slow.Scores = []trace.Score{verdict("brief", false)}
	b.put(slow)
	b.promote()
	b.want("both ×1")

	// A changed selection goes through history again.
	b.configure(twoRules, "feedback: [thumbs, abort]")
	b.promote()
	b.want("both ×1", "down ×1", "left ×1")
	b.configure(twoRules, `when: 'trace.input.startsWith("watch")'`)
	b.promote()
	b.want("both ×1", "down ×1", "left ×1", "watch me ×1")
}

func TestEditsWinAndEveryVersionStaysTheSame(t *testing.T) {
	b := newBench(t, "scorers: [polite, brief]")
	b.put(run(1, "keep", "polite"), run(2, "keep", "polite"), run(3, "drop", "polite"))
	b.promote()
	keep, drop := b.cases("")[0].ID, b.cases("")[1].ID
	exports := func(version int) (all []string) {
		for _, format := range export.Formats() {
			all = append(all, b.export(format, version))
		}
		return all
	}
	first := exports(0)

	b.edit(keep, datasets.Edit{Expected: new("first try"), AddTags: []string{" a", "b"}})
	b.edit(keep, datasets.Edit{Expected: new("corrected"), RemoveTags: []string{"b"}, Scorers: &[]string{"polite"}})
	_, err := b.RemoveCase(t.Context(), catalog.CaseChangeRequest{Name: "d", CaseID: drop})
	b.check(err)
	b.configure(strings.Replace(twoRules, "please", "thanks", 1), "scorers: [polite, brief]")
	b.put(run(4, "KEEP", "brief"), run(5, "drop", "polite"))
	last := b.promote().Version

	b.want("keep ×3")
	if c := b.cases("")[0]; c.Expected != "corrected" || !slices.Equal(c.Tags, []string{"a"}) || !slices.Equal(c.Scorers, []string{"polite"}) {
		t.Errorf("the edits were lost: %+v", c)
	}
	if diff := cmp.Diff(first, exports(1)); diff != "" {
		t.Errorf("version 1 changed:\n%s", diff)
	}
	if now := b.export("promptfoo", 0); !strings.Contains(now, `"thanks"`) {
		t.Errorf("the latest version has the old rule: %s", now)
	}
	diff, err := b.DiffDataset(t.Context(), catalog.DiffRequest{Name: "d", From: 1})
	if b.check(err); diff.To != last || diff.Added != 0 || diff.Removed != 1 || diff.Changed != 1 || diff.Items[0].Input == "" {
		t.Errorf("diff = %+v", diff)
	}
	if same := b.edit(keep, datasets.Edit{Expected: new("corrected")}); same.Version != last {
		t.Errorf("an edit that changes nothing made version %d", same.Version)
	}
	b.edit(drop, datasets.Edit{Approve: true})
	if got := len(b.cases("active")); got != 2 {
		t.Errorf("%d cases after one was brought back", got)
	}
}

func TestReviewAndAddingByHand(t *testing.T) {
	b := newBench(t, "scorers: [polite], review: true")
	b.put(run(1, "suspect", "polite"), run(2, "fine"), run(3, ""))
	if p := b.promote(); p.Cases != 0 || p.Pending != 1 || b.export("jsonl", 0) != "" {
		t.Fatalf("a case that waits for review was exported: %+v", p)
	}
	b.edit(b.cases("pending")[0].ID, datasets.Edit{Approve: true})
	added, err := b.AddCase(t.Context(), catalog.AddCaseRequest{Name: "d", TraceID: traceID(2), Edit: datasets.Edit{Expected: new("yes")}})
	if b.check(err); added.Version != 3 || added.Case.Expected != "yes" {
		t.Errorf("added = %+v", added)
	}
	b.want("suspect ×1", "fine ×1")

	_, err = b.AddCase(t.Context(), catalog.AddCaseRequest{Name: "new", TraceID: traceID(1)})
	b.check(err)
	if all, err := b.Datasets(t.Context(), request.Paging{}); err != nil || len(all.Items) != 2 || all.Items[1].Configured || all.Items[1].Cases != 1 {
		t.Errorf("datasets = %+v, %v", all, err)
	}

	errOf := func(_ any, err error) error { return err }
	ctx := t.Context()
	for _, test := range []struct {
		err, kind error
		text      string
	}{
		{errOf(b.AddCase(ctx, catalog.AddCaseRequest{Name: "d", TraceID: traceID(9)})), request.ErrNotFound, "no trace"},
		{errOf(b.AddCase(ctx, catalog.AddCaseRequest{Name: "d", TraceID: traceID(3)})), request.ErrInvalid, "no request"},
		{errOf(b.AddCase(ctx, catalog.AddCaseRequest{Name: "../x", TraceID: traceID(1)})), request.ErrInvalid, "not a dataset name"},
		{errOf(b.EditCase(ctx, catalog.EditCaseRequest{Name: "d", CaseID: "x"})), request.ErrNotFound, "no case"},
		{errOf(b.EditCase(ctx, catalog.EditCaseRequest{Name: "d", Edit: datasets.Edit{Scorers: &[]string{"polit"}}})), request.ErrInvalid, `mean "polite"`},
		{errOf(b.ExportDataset(ctx, catalog.ExportRequest{Name: "neww"})), request.ErrNotFound, `mean "new"`},
		{errOf(b.ExportDataset(ctx, catalog.ExportRequest{Name: "d", Version: 9})), request.ErrNotFound, "its latest is 3"},
		{errOf(b.ExportDataset(ctx, catalog.ExportRequest{Name: "d", Format: "prompfoo"})), request.ErrInvalid, `mean "promptfoo"`},
		{errOf(b.Promote(ctx, catalog.DatasetRef{Name: "new"})), request.ErrInvalid, "not in the config"},
	} {
		if !errors.Is(test.err, test.kind) || !strings.Contains(test.err.Error(), test.text) {
			t.Errorf("got %v, want %v with %q", test.err, test.kind, test.text)
		}
	}
}

func TestWritersAtOnceNumberVersionsInTurn(t *testing.T) {
	b := newBench(t, "scorers: [polite]")
	b.put(run(1, "one", "polite"), run(2, "two"))
	var wg sync.WaitGroup
	for i := range 4 {
		wg.Go(func() {
			_, promoteErr := b.Promote(t.Context(), catalog.DatasetRef{Name: "d"})
			_, addErr := b.AddCase(t.Context(), catalog.AddCaseRequest{Name: "d", TraceID: traceID(2), Edit: datasets.Edit{AddTags: []string{fmt.Sprint(i)}}})
			if err := errors.Join(promoteErr, addErr); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	b.want("one ×1", "two ×1")
	versions, err := b.DatasetVersions(t.Context(), catalog.VersionsRequest{Name: "d"})
	if b.check(err); len(versions.Items) != 5 || versions.Items[0].Number != 5 || !strings.Contains(b.export("jsonl", 0), `"tags":["0","1","2","3"]`) {
		t.Errorf("versions = %+v", versions.Items)
	}
}

func TestAVersionReadsTheSameAcrossABase(t *testing.T) {
	b := newBench(t, "scorers: [polite]")
	b.put(run(1, "one", "polite"), run(2, "one", "polite"), run(3, "two", "polite"))
	b.promote()
	latest, err := b.Store.DatasetVersion(t.Context(), "d", 0)
	b.check(err)
	entries, err := b.Store.DatasetEntries(t.Context(), latest)
	b.check(err)
	latest.Number, latest.Created = 100, time.Now()
	b.check(b.Store.WriteDatasetVersion(t.Context(), latest, entries, nil, nil))
	for _, tag := range []string{"a", "b"} {
		b.edit(b.cases("")[0].ID, datasets.Edit{AddTags: []string{tag}})
		b.want("one ×2", "two ×1")
	}
	if b.export("jsonl", 100) != b.export("jsonl", 1) {
		t.Error("the version before the base changed")
	}
}

func TestForgettingATraceEmptiesEveryVersion(t *testing.T) {
	b := newBench(t, "scorers: [polite]")
	b.put(run(1, "private matter", "polite"), run(2, "other", "polite"), run(3, "other", "polite"))
	b.promote()
	b.edit(b.cases("")[1].ID, datasets.Edit{Expected: new("private answer"), AddTags: []string{"private"}})
	b.check(b.Store.ForgetCases(t.Context(), []string{traceID(1), traceID(3)}))
	b.want("other ×2")
	for _, table := range []string{"dataset_contents", "dataset_entries", "dataset_versions", "dataset_traces"} {
		if rows := strings.Join(storetest.SQL(t, b.Store, "SELECT * FROM "+table), "\n"); strings.Contains(rows, "private") || strings.Contains(rows, traceID(3)) {
			t.Errorf("%s still has:\n%s", table, rows)
		}
	}
	if old := b.export("jsonl", 1); strings.Count(old, "\n") != 1 {
		t.Errorf("version 1 = %s", old)
	}
}

func TestDeletingAUserReachesCasesWhoseTracesHaveExpired(t *testing.T) {
	b := newBench(t, "scorers: [polite]")
	anna, chat := run(1, "from Anna", "polite"), run(2, "in a chat", "polite")
	anna.Trace.UserID, chat.Trace.SessionID = "anna", "s1"
	b.put(anna, chat, run(3, "other", "polite"))
	b.promote()
	b.exec("TRUNCATE TABLE traces")
	for _, req := range []deletion.DeleteRequest{{UserID: "anna"}, {SessionID: "s1"}, {UserID: "nobody"}} {
		_, err := (&deletion.Deleter{Store: b.Store, Config: func() *compiled.Config { return b.Scorers().Config }, ForgetCases: b.ForgetCases}).DeleteTraces(t.Context(), req)
		b.check(err)
	}
	b.want("other ×1")
	if d, err := b.Dataset(t.Context(), catalog.DatasetRef{Name: "d"}); err != nil || d.Cases != 1 {
		t.Errorf("dataset = %+v, %v", d, err)
	}
}

// BenchmarkPromote promotes stored failures that are rewordings of 50 requests.
func BenchmarkPromote(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var took time.Duration
			for range b.N {
				app := newBench(b, "scorers: [polite]")
				var runs []trace.Scored
				for i := range n {
					runs = append(runs, run(i+1, fmt.Sprintf("Please add %d rooms to my booking %d today", i%50, 1000+i), "polite"))
				}
				for batch := range slices.Chunk(runs, 500) {
					app.put(batch...)
				}
				start := time.Now()
				p := app.promote()
				took += time.Since(start)
				if p.Cases != 50 || p.Promoted != n {
					b.Fatalf("promotion = %+v", p)
				}
			}
			b.ReportMetric(float64(took)/float64(b.N), "ns/op")
			b.ReportMetric(float64(took.Microseconds())/float64(b.N*n), "µs/trace")
		})
	}
}
