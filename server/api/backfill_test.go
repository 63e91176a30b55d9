package api_test

import (
	"fmt"
	"testing"

	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestAnEstimateKnowsTheDailyCap(t *testing.T) {
	provider := judgetest.New(t, judgetest.Always(judgetest.Verdict("yes", "fine")))
	s := servertest.New(t, fmt.Sprintf(`
models:
  poor: {model: gpt-4o-mini, base_url: %[1]q, usd_per_day: 0.000001}
  rich: {model: gpt-4o-mini, base_url: %[1]q, usd_per_day: 1}
scorers:
  - {name: poor, judge: {model: poor, rubric: Good, inputs: {answer: trace.output}}}
  - {name: rich, judge: {model: rich, rubric: Good, inputs: {answer: trace.output}}}`, provider.URL))
	storetest.Put(t, s.Store, trace.Scored{Trace: &trace.Trace{TraceID: id(0), Input: "Hello", Output: "Hi"}})

	for scorer, want := range map[string]bool{"poor": true, "rich": false} {
		got, err := s.Backend.Sampler.EstimateBackfill(t.Context(), sampler.BackfillRequest{BackfillRef: sampler.BackfillRef{Scorer: scorer}})
		if err != nil || got.Scores != 1 || got.OverCap != want {
			t.Errorf("%s: got %+v, %v", scorer, got, err)
		}
	}
}
