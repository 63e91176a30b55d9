package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// searchAll follows a search to its end, and counts its calls.
func searchAll(t *testing.T, s *store.Store, f store.TraceFilter, limit int) (ids []string, calls int) {
	t.Helper()
	var place trace.Ref
	for {
		rows, next, err := s.Search(t.Context(), f, place, limit)
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows {
			ids = append(ids, row.TraceID)
		}
		if calls, place = calls+1, next; next.Arrived.IsZero() {
			return ids, calls
		}
	}
}

func TestSearchFilters(t *testing.T) {
	s := storetest.New(t)
	valued := func(scorer, version string, value float64) trace.Score {
		return trace.Score{Scorer: scorer, Version: version, Status: trace.OK, Value: &value, Passed: new(value >= 0.5)}
	}
	without := func(status trace.Status) []trace.Score {
		return []trace.Score{{Scorer: "tone", Version: "1", Status: status}}
	}
	start := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	runs := []trace.Scored{
		{Trace: &trace.Trace{TraceID: "zero", Agent: "travel", Input: "Book ÉCOLE in 杭州", UserID: "ann", Start: start.Add(time.Hour)}, Scores: []trace.Score{valued("tone", "1", 0), valued("tools", "1", 0)}},
		{Trace: &trace.Trace{TraceID: "half", Agent: "travel", Version: "2.0", Output: `100% a_b 'q' \ {x:String}` + "\t", SessionID: "s", CostUSD: new(0.5)}, Scores: []trace.Score{valued("tone", "1", 0.5)}},
		{Trace: &trace.Trace{TraceID: "one", UserID: "ann", ToolErrors: 1, Feedback: []trace.Feedback{{Name: "thumbs", Value: new(0.0)}}}, Scores: []trace.Score{valued("tone", "1", 1), valued("tools", "1", 0)}},
		{Trace: &trace.Trace{TraceID: "unsampled", SessionID: "s", Feedback: []trace.Feedback{{Name: "thumbs", Value: new(1.0)}}}, Scores: without(trace.Unsampled)},
		{Trace: &trace.Trace{TraceID: "errored", Error: true, DurationMS: 900}, Scores: without(trace.Errored)},
		{Trace: &trace.Trace{TraceID: "waiting", Output: "Well… it’s <b>AT&T</b>..."}, Scores: without(trace.Pending)},
		{Trace: &trace.Trace{TraceID: "answered"}, Scores: without(trace.Pending)},
		{Trace: &trace.Trace{TraceID: "rescored"}, Scores: []trace.Score{valued("tone", "1", 0)}},
		{Trace: &trace.Trace{TraceID: "revised", Agent: "travel"}, Scores: []trace.Score{valued("tone", "1", 0)}},
	}
	for _, run := range runs[1:] {
		run.Trace.Start = start
	}
	storetest.Put(t, s, runs...)
	storetest.Put(t, s, runs[0], // written twice
		trace.Scored{Trace: runs[6].Trace, Scores: []trace.Score{valued("tone", "1", 1)}},
		trace.Scored{Trace: runs[7].Trace, Scores: []trace.Score{valued("tone", "2", 1)}},
		trace.Scored{Trace: &trace.Trace{TraceID: "revised", Revision: 2, Start: start}})
	if err := s.SupersedeTraces(t.Context(), []trace.Ref{runs[8].Trace.Ref()}); err != nil {
		t.Fatal(err)
	}

	type score = store.ScoreFilter
	for _, c := range []struct {
		filter store.TraceFilter
		want   string
	}{
		{store.TraceFilter{}, "answered errored half one rescored revised unsampled waiting zero"},
		{store.TraceFilter{Score: score{Scorer: "tone", Below: new(1.0)}}, "half zero"},
		{store.TraceFilter{Score: score{Scorer: "tone", Above: new(0.5)}}, "answered one rescored"},
		{store.TraceFilter{Score: score{Scorer: "tone", Failed: true}}, "zero"},
		{store.TraceFilter{Score: score{Scorer: "tone", Version: "1", Failed: true}}, "rescored zero"},
		{store.TraceFilter{Score: score{Failed: true}}, "one zero"},
		{store.TraceFilter{Score: score{Scorer: "tools"}}, "one zero"},
		{store.TraceFilter{Score: score{Status: trace.Errored}}, "errored"},
		{store.TraceFilter{Score: score{Status: trace.Pending}}, "waiting"},
		{store.TraceFilter{Score: score{Failed: true}, Scope: trace.Scope{Agent: "travel"}}, "zero"},
		{store.TraceFilter{Score: score{Scorer: "tone"}, Scope: trace.Scope{Version: "2.0"}}, "half"},
		{store.TraceFilter{Score: score{Failed: true}, ToolErrors: true}, "one"},
		{store.TraceFilter{Score: score{Scorer: "tone", Failed: true}, UserID: "ann"}, "zero"},
		{store.TraceFilter{Scope: trace.Scope{Agent: "travel"}}, "half zero"},
		{store.TraceFilter{SessionID: "s"}, "half unsampled"},
		{store.TraceFilter{Error: true, MinDurationMS: 900}, "errored"},
		{store.TraceFilter{MinCostUSD: 0.1}, "half"},
		{store.TraceFilter{Feedback: "thumbs"}, "one unsampled"},
		{store.TraceFilter{Feedback: "thumbs", FeedbackBelow: new(1.0)}, "one"},
		{store.TraceFilter{Period: trace.Period{Since: start.Add(time.Minute)}}, "zero"},
		{store.TraceFilter{Period: trace.Period{Until: start}}, ""},
		{store.TraceFilter{Text: "école in 杭"}, "zero"},
		{store.TraceFilter{Text: `% a_b 'q' \ {x:String}` + "\t"}, "half"},
		{store.TraceFilter{Text: "well... it's <b>at&t</b>…"}, "waiting"},
		{store.TraceFilter{Text: "%"}, "half"},
		{store.TraceFilter{Text: "' OR 1=1 --"}, ""},
	} {
		ids, _ := searchAll(t, s, c.filter, 2)
		if slices.Sort(ids); strings.Join(ids, " ") != c.want {
			t.Errorf("%+v: got %q, want %q", c.filter, ids, c.want)
		}
		for _, order := range []store.Order{store.Newest, store.Oldest, store.Slowest, store.Costliest} {
			if sorted := slices.Sorted(slices.Values(sortAll(t, s, c.filter, order, 2))); !slices.Equal(sorted, ids) {
				t.Errorf("%+v, %s first: got %q, want %q", c.filter, order, sorted, ids)
			}
		}
		if count, err := s.CountMatches(t.Context(), c.filter); int(count) != len(ids) || err != nil {
			t.Errorf("%+v: counted %d of %d, %v", c.filter, count, len(ids), err)
		}
	}
}

// sortAll follows a sorted search to its end.
func sortAll(t *testing.T, s *store.Store, f store.TraceFilter, order store.Order, limit int) (ids []string) {
	t.Helper()
	for place := store.ListStart; place != store.ListEnd; {
		rows, next, err := s.SearchSorted(t.Context(), f, order, place, limit)
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows {
			ids = append(ids, row.TraceID)
		}
		place = next
	}
	return ids
}

func TestSearchAcrossWindowsAgreesWithTheView(t *testing.T) {
	dsn := storetest.DSN(t)
	s := storetest.Open(t, dsn)
	if err := storetest.Seed(t.Context(), dsn, 120_000, 72*time.Hour, []storetest.SeedScorer{{Name: "judge", Version: "1", Rate: 0.05}}); err != nil {
		t.Fatal(err)
	}
	failed := store.ScoreFilter{Scorer: "judge", Failed: true}
	for _, c := range []struct {
		filter store.TraceFilter
		where  string
	}{
		{store.TraceFilter{Score: failed}, `scores['judge'] < 0.5`},
		{store.TraceFilter{Score: failed, ToolErrors: true}, `scores['judge'] < 0.5 AND tool_errors > 0`},
		{store.TraceFilter{Text: "BOOKING 777"}, `input LIKE '%booking 777%'`},
	} {
		want := storetest.SQL(t, s, fmt.Sprintf(`SELECT trace_id FROM scored_traces WHERE %s ORDER BY arrived DESC, trace_id DESC`, c.where))
		got, calls := searchAll(t, s, c.filter, 200)
		if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 || calls < 2 {
			t.Errorf("%s: %d matches in %d calls\n%s", c.where, len(want), calls, diff)
		}
	}

	for order, by := range map[store.Order]string{store.Newest: "start DESC", store.Oldest: "start", store.Slowest: "duration_ms DESC"} {
		want := storetest.SQL(t, s, `SELECT trace_id FROM scored_traces WHERE scores['judge'] < 0.5 ORDER BY `+by+`, trace_id DESC`)
		if diff := cmp.Diff(want, sortAll(t, s, store.TraceFilter{Score: failed}, order, 200)); diff != "" {
			t.Errorf("%s first:\n%s", order, diff)
		}
	}

	since := time.Now().Add(-71 * time.Hour).Truncate(time.Second)
	want := storetest.SQL(t, s, fmt.Sprintf(`SELECT trace_id FROM scored_traces
		WHERE input LIKE '%%Osaka on day 6' AND start >= %d AND start < %[1]d + 3600 ORDER BY arrived DESC, trace_id DESC`, since.Unix()))
	got, calls := searchAll(t, s, store.TraceFilter{Text: "osaka on day 6", Period: trace.Period{Since: since, Until: since.Add(time.Hour)}}, 200)
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 || calls != 1 {
		t.Errorf("a text in an early hour: %d matches in %d calls, want 1 call\n%s", len(want), calls, diff)
	}
}
