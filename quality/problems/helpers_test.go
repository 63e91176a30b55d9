package problems

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const toolsOK = "scorers: [{name: tools_ok, rule: {no_tool_errors: true}}]"

// shop is a store with a tracker, and a config that a test can edit.
type shop struct {
	*Tracker
	tb   testing.TB
	set  *scorers.Set
	runs int
}

func newShop(tb testing.TB, config string) *shop {
	s := &shop{tb: tb}
	s.configure(config)
	s.Tracker = New(storetest.New(tb), func() *scorers.Set { return s.set })
	return s
}

func (s *shop) check(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

func (s *shop) configure(config string) {
	var err error
	s.set, err = setup.Parse("test.yaml", []byte(config), setup.Options{})
	s.check(err)
}

// run makes up a run that calls one tool, which fails unless the error is empty.
func (s *shop) run(tool, failure string) *trace.Trace {
	s.runs++
	call := trace.ToolCall{Name: tool, Arguments: "{}", SpanID: "00000000000000a1", Error: failure != "", ErrorMessage: failure}
	t := &trace.Trace{
		TraceID: storetest.SeedID(s.runs), Start: time.Now(), Input: fmt.Sprint("request ", s.runs), ToolCalls: []trace.ToolCall{call},
		Spans: []trace.Span{{SpanID: call.SpanID, Name: tool, Kind: trace.KindTool, Tool: tool, Error: call.Error, ErrorMessage: failure}},
	}
	if call.Error {
		t.ToolErrors = 1
	}
	return t
}

// many makes up n runs, and lets edit change each.
func (s *shop) many(n int, tool, failure string, edit ...func(*trace.Trace)) (runs []*trace.Trace) {
	for range n {
		runs = append(runs, s.run(tool, failure))
		for _, change := range edit {
			change(runs[len(runs)-1])
		}
	}
	return runs
}

// score runs the real scorers, and stores the runs with their scores.
func (s *shop) score(runs ...*trace.Trace) {
	var all []trace.Scored
	for _, t := range runs {
		scores, err := s.set.ScoreAll(s.tb.Context(), t)
		s.check(err)
		all = append(all, trace.Scored{Trace: t, Scores: scores})
	}
	storetest.Put(s.tb, s.store, all...)
}

// expect compares the list with lines of the form "failures share status title".
func (s *shop) expect(req ListRequest, want ...string) []Problem {
	s.tb.Helper()
	s.check(s.CatchUp(s.tb.Context()))
	list, err := s.List(s.tb.Context(), req)
	s.check(err)
	var got []string
	for _, p := range list.Items {
		got = append(got, fmt.Sprintf("%d %.2f %s %s", p.Failures, p.Share, p.Status, p.Title))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.tb.Fatal(diff)
	}
	return list.Items
}

func (s *shop) edit(req EditRequest) {
	s.tb.Helper()
	_, err := s.Edit(s.tb.Context(), req)
	s.check(err)
}

func (s *shop) supersede(t *trace.Trace, scorer string) {
	s.check(s.store.SupersedeScores(s.tb.Context(), map[trace.Ref][]trace.Score{t.Ref(): {{Scorer: scorer, Version: s.set.Get(scorer).Version}}}))
}
