package store_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// putSized stores a trace for each size in kB, two to a conversation, in a store that reads 100 kB at a time.
func putSized(t *testing.T, sizes ...int) (s *store.Store, refs []trace.Ref, ids []string) {
	s = storetest.New(t)
	s.ReadBytes = 100_000
	var scored []trace.Scored
	for n, kB := range sizes {
		scored = append(scored, trace.Scored{Trace: &trace.Trace{
			TraceID: storetest.SeedID(n), Name: fmt.Sprint(n), SessionID: fmt.Sprint("talk", n/2), Start: time.Unix(1e9+int64(n), 0), System: strings.Repeat("x", 1000*kB),
		}})
	}
	storetest.Put(t, s, scored...)
	for _, one := range scored {
		refs, ids = append(refs, one.Trace.Ref()), append(ids, one.Trace.TraceID)
	}
	return s, refs, ids
}

func TestTracesAreReadInOrderInBatchesOfBytes(t *testing.T) {
	t.Parallel()
	s, refs, _ := putSized(t, 40, 40, 40, 300, 1, 1, 1, 90)
	var got []string
	succeed(t, s.EachScored(t.Context(), append(refs, trace.Ref{TraceID: "missing", Arrived: time.Now()}), func(batch []trace.Scored) error {
		names := ""
		for _, one := range batch {
			names += one.Trace.Name
		}
		got = append(got, names)
		return nil
	}))
	if diff := cmp.Diff([]string{"01", "2", "3", "4567"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestConversationsAreReadInBatchesOfBytes(t *testing.T) {
	t.Parallel()
	s, _, _ := putSized(t, 20, 20, 20, 20, 20, 20, 70, 70)
	var got []string
	succeed(t, s.EachConversation(t.Context(), []string{"talk0", "talk1", "talk2", "talk3"}, func(batch []store.Conversation) error {
		names := ""
		for _, c := range batch {
			for _, turn := range c.Traces {
				names += turn.Name
			}
		}
		got = append(got, names)
		return nil
	}))
	if diff := cmp.Diff([]string{"0123", "45", "7"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestATrialTakesWhatFitsOfStoredAndOfKeptTraces(t *testing.T) {
	t.Parallel()
	s, _, ids := putSized(t, 30, 30, 30, 30, 30, 30)
	for _, where := range []string{"stored", "kept"} {
		for conversations, want := range map[bool]int{false: 3, true: 1} {
			if scored, taken, err := s.LatestOrKept(t.Context(), ids, conversations); err != nil || taken != want || len(scored) != want {
				t.Errorf("%s, conversations %v: took %d and read %d, %v", where, conversations, taken, len(scored), err)
			}
		}
		for _, id := range ids {
			succeed(t, s.WriteLabels(t.Context(), []store.Label{{TraceID: id, Scorer: "polite"}}))
		}
		succeed(t, s.Expire(t.Context(), time.Now().Add(time.Hour)))
	}
}

func TestQueriesOverVeryLargeRunsStayWithinTheServersMemory(t *testing.T) {
	t.Parallel()
	const runs, calls = 24, 800
	dsn := storetest.DSN(t)
	s := storetest.Open(t, dsn)
	var scored []trace.Scored
	for n := range runs {
		run := &trace.Trace{TraceID: storetest.SeedID(n), Start: time.Now(), Attributes: map[string]string{"tier": fmt.Sprint(n % 2)}}
		for i := range calls {
			run.ToolCalls = append(run.ToolCalls, trace.ToolCall{Name: "read", Result: strings.Repeat("x", 5000), Error: i == 0})
		}
		scored = append(scored, trace.Scored{Trace: run, Scores: []trace.Score{verdict("ok", 1)}})
	}
	storetest.Put(t, s, scored...)

	limited, err := url.Parse(dsn)
	succeed(t, err)
	limited.RawQuery = "max_memory_usage=100000000"
	s = storetest.Open(t, limited.String())
	s.ReadBytes = 8 << 20
	const recipe = `SELECT call.name AS tool, count() FROM scored_traces ARRAY JOIN tool_calls AS call WHERE call.error GROUP BY tool; -- by tool`
	wantRows(t, s, recipe, fmt.Sprint("read ", runs))
	if rows := storetest.SQL(t, s, `SELECT trace_id, length(tool_calls) FROM scored_traces`); len(rows) != runs {
		t.Errorf("%d rows", len(rows))
	}
	by, err := store.ParseDimension("attributes.tier")
	succeed(t, err)
	if groups, err := s.RunSums(t.Context(), store.RunQuery{By: by}); err != nil || len(groups) != 2 {
		t.Errorf("the groups are %+v, %v", groups, err)
	}

	options, err := clickhouse.ParseDSN(limited.String())
	succeed(t, err)
	plain := clickhouse.OpenDB(options)
	defer plain.Close()
	if err := plain.QueryRowContext(t.Context(), recipe).Scan(new(string), new(uint64)); err == nil || !strings.Contains(err.Error(), "memory limit") {
		t.Errorf("the runs are too small to show anything: a plain client got %v", err)
	}
}
