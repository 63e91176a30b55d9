package store_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func verdict(scorer string, value float64) trace.Score {
	return trace.Score{Scorer: scorer, Version: "v1", Status: trace.OK, Value: &value, Passed: new(value >= 0.5), Probability: 1}
}

func wantRows(t *testing.T, s *store.Store, query string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, storetest.SQL(t, s, query)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

func TestTraceComesBackWhole(t *testing.T) {
	s := storetest.New(t)
	judged := verdict("policy", 0)
	judged.Reason, judged.Signals = "it's {odd: 1} \\ \t text", []string{"error"}
	judged.Judge = &trace.JudgeCall{Model: "default", InputTokens: 9, CostUSD: new(0.25), Truncated: true}
	want := trace.Scored{
		Trace: &trace.Trace{
			TraceID: "a1", Input: "去杭州 <b>é</b>", Start: time.Unix(1700000000, 5000).UTC(), InputTokens: new(int64(7)),
			ToolCalls:  []trace.ToolCall{{Name: "book", Arguments: `{"a":1}`, Error: true}},
			Attributes: map[string]string{"tier": "gold"},
			Feedback:   []trace.Feedback{{Name: "thumbs", Value: new(0.0)}},
		},
		Scores: []trace.Score{judged},
	}
	storetest.Put(t, s, want)

	got, err := s.Trace(t.Context(), "a1")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(trace.Score{}, "ScoredAt")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	wantRows(t, s, `SELECT input, tool_calls[1].name, tool_calls[1].error, attributes['tier'], input_tokens, output_tokens, feedback['thumbs'], feedback['rating'] FROM scored_traces`,
		"去杭州 <b>é</b> book true gold 7 <nil> 0 <nil>")
	if got := storetest.SQL(t, s, `SELECT * FROM scored_traces, trace_scores`); len(got) != 1 {
		t.Errorf("SELECT * gave %d rows", len(got))
	}
	if _, err := s.Trace(t.Context(), "missing"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("an unknown id gave %v", err)
	}
}

func TestZeroDiffersFromAbsent(t *testing.T) {
	s := storetest.New(t)
	storetest.Put(t, s,
		trace.Scored{Trace: &trace.Trace{TraceID: "zero"}, Scores: []trace.Score{verdict("policy", 0)}},
		trace.Scored{Trace: &trace.Trace{TraceID: "one"}, Scores: []trace.Score{verdict("policy", 1)}},
		trace.Scored{Trace: &trace.Trace{TraceID: "error"}, Scores: []trace.Score{{Scorer: "policy", Status: trace.Errored}}},
		trace.Scored{Trace: &trace.Trace{TraceID: "unsampled"}, Scores: []trace.Score{{Scorer: "policy", Status: trace.Unsampled}}},
	)
	wantRows(t, s, `SELECT trace_id FROM scored_traces WHERE scores['policy'] < 1`, "zero")
	wantRows(t, s, `SELECT status, count() FROM trace_scores GROUP BY ALL ORDER BY ALL`, "error 1", "ok 2")
}

func TestWritingAgainShowsOneLatestScore(t *testing.T) {
	s := storetest.New(t)
	run := &trace.Trace{TraceID: "a"}
	storetest.Put(t, s, trace.Scored{Trace: run, Scores: []trace.Score{verdict("policy", 1), verdict("tools", 1)}})
	storetest.Put(t, s, trace.Scored{Trace: run, Scores: []trace.Score{verdict("policy", 0.25)}})
	storetest.Put(t, s, trace.Scored{Trace: run, Scores: []trace.Score{{Scorer: "policy", Version: "v1", Status: trace.Pending}}})

	wantRows(t, s, `SELECT scores['policy'], scores['tools'] FROM scored_traces`, "0.25 1")
	wantRows(t, s, `SELECT scorer, value FROM trace_scores ORDER BY scorer`, "policy 0.25", "tools 1")
}

func TestReadOnlyCannotWrite(t *testing.T) {
	s := storetest.New(t)
	for _, query := range []string{
		`INSERT INTO state (key) SELECT 'x'`,
		`DROP TABLE traces`,
		`TRUNCATE TABLE scores`,
		`ALTER TABLE traces DELETE WHERE 1`,
		`INSERT INTO state (key) SETTINGS readonly = 0 SELECT 'x'`,
	} {
		err := s.ReadOnly(t.Context(), query, func([]string, []any) error { return nil })
		if err == nil || !strings.Contains(err.Error(), "readonly") {
			t.Errorf("%s gave %v", query, err)
		}
	}
}

func TestSeededTracesAreReadable(t *testing.T) {
	dsn := storetest.DSN(t)
	s := storetest.Open(t, dsn)
	err := storetest.Seed(t.Context(), dsn, 1000, time.Hour, []storetest.SeedScorer{{Name: "rule", Version: "a", Rate: 1}, {Name: "judge", Version: "b", Rate: 0.1}})
	if err != nil {
		t.Fatal(err)
	}
	got, err := s.Trace(t.Context(), storetest.SeedID(777))
	if err != nil || len(got.Scores) != 2 {
		t.Fatalf("got %+v, %v", got, err)
	}
	wantRows(t, s, `SELECT (SELECT count() FROM scored_traces WHERE scores['judge'] = 0) = (SELECT count() FROM trace_scores WHERE scorer = 'judge' AND NOT passed)`, "1")
}
