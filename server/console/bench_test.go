package console_test

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
)

var (
	storedTraces = flag.Int("traces", 1_000_000, "how many traces BenchmarkPages stores")
	storedSpan   = flag.Duration("span", 7*24*time.Hour, "over how long they arrived")
)

// BenchmarkPages reports the median time of every page and list call, over HTTP, with four rules and
// a judge that saw a tenth of the traces, while more arrive:
//
//	go test ./server/console -run '^$' -bench Pages -benchtime 9x -timeout 1h
func BenchmarkPages(b *testing.B) {
	settings := servertest.Settings(b, `
models:
  default: {model: gpt-4o-mini, base_url: "`+judgetest.New(b, judgetest.Always(judgetest.Verdict("yes", ""))).URL+`", usd_per_day: 20}
scorers:
  - {name: tools_ok, rule: {no_tool_errors: true}}
  - {name: no_loop, rule: {no_retry_loop: true}}
  - {name: no_leak, rule: {no_pii: true}}
  - {name: answered, rule: {no_refusal: true}}
  - {name: helpful, judge: {use: task_success}, sample: {rate: 0.1}}
`)
	s := servertest.Start(b, settings)
	var scorers []storetest.SeedScorer
	for _, scorer := range s.Backend.Scorers().All() {
		seeded := storetest.SeedScorer{Name: scorer.Name, Version: scorer.Version, Rate: 1}
		if scorer.Config.Sample != nil {
			seeded.Rate = *scorer.Config.Sample.Rate
		}
		scorers = append(scorers, seeded)
	}
	if err := storetest.Seed(b.Context(), settings.ClickhouseDSN, *storedTraces, *storedSpan, scorers); err != nil {
		b.Fatal(err)
	}
	var added catalog.CaseChange
	for n := range 50 {
		var err error
		if added, err = s.Backend.Datasets.AddCase(b.Context(), catalog.AddCaseRequest{Name: "regressions", TraceID: storetest.SeedID(n)}); err != nil {
			b.Fatal(err)
		}
	}
	// The seeded scores are dated before the place that the service's own tracker has reached.
	if err := problems.New(s.Store, s.Backend.Scorers).CatchUp(b.Context()); err != nil {
		b.Fatal(err)
	}
	largest, err := s.Backend.Problems.List(b.Context(), problems.ListRequest{})
	if err != nil {
		b.Fatal(err)
	}
	servertest.Eventually(b, "the engine has merged what was seeded", func() bool {
		return storetest.SQL(b, s.Store, `SELECT count() FROM system.merges`)[0] == "0"
	})
	if err := storetest.MergeDays(b.Context(), settings.ClickhouseDSN); err != nil {
		b.Fatal(err)
	}
	if err := storetest.SumDays(b.Context(), settings.ClickhouseDSN); err != nil {
		b.Fatal(err)
	}

	// A trace arrives before every request, so that today has no kept sums and this hour is in no cache.
	arrivals := *storedTraces
	arrive := func(b *testing.B) {
		scored, err := s.Store.Trace(b.Context(), storetest.SeedID(0))
		if err != nil {
			b.Fatal(err)
		}
		scored.Trace.TraceID, scored.Trace.Start, scored.Trace.Arrived = storetest.SeedID(arrivals), time.Now(), time.Time{}
		arrivals++
		storetest.Put(b, s.Store, scored)
	}

	middle := storetest.SeedID(*storedTraces / 2)
	for _, c := range []struct{ name, path string }{
		{"overview", "/"},
		{"overview_by_model", "/?by=model"},
		{"overview_all_time", "/?since=all"},
		{"problems", "/problems"},
		{"problems_all_time", "/problems?since=all"},
		{"problem", "/problems/" + largest.Items[0].ID},
		{"compare", "/compare"},
		{"compare_waited_for", "/compare?wait=true"},
		{"traces", "/traces"},
		{"traces_failed", "/traces?failed=true"},
		{"traces_by_score", "/traces?scorer=helpful&below=0.5"},
		{"traces_by_score_no_match", "/traces?scorer=helpful&status=error"},
		{"traces_by_score_and_field", "/traces?scorer=helpful&failed=true&tool_errors=true"},
		{"traces_by_user", "/traces?user_id=user-777"},
		{"traces_by_field_no_match", "/traces?agent=nobody"},
		{"traces_by_time", "/traces?since=49h&until=48h"},
		{"traces_by_text", "/traces?text=lisbon"},
		{"traces_by_text_no_match", "/traces?text=nowhere"},
		{"traces_slowest", "/traces?sort=slowest"},
		{"traces_failed_costliest", "/traces?failed=true&sort=costliest"},
		{"overview_narrowed", "/?agent=travel-agent"},
		{"labels", "/labels"},
		{"alerts", "/alerts"},
		{"trace", "/traces/" + middle},
		{"conversation", "/session?session_id=session-777"},
		{"scorers", "/scorers"},
		{"scorer", "/scorers/helpful"},
		{"scorer_all_time", "/scorers/helpful?since=all"},
		{"review", "/review"},
		{"datasets", "/datasets"},
		{"dataset", "/datasets/regressions"},
		{"dataset_versions", "/datasets/regressions/versions"},
		{"dataset_case", "/datasets/regressions/cases/" + added.Case.ID},
		{"api_traces", "/api/v1/traces"},
		{"api_traces_by_score", "/api/v1/traces?scorer=helpful&failed=true"},
		{"api_trace", "/api/v1/traces/" + middle},
		{"api_errors", "/api/v1/errors"},
	} {
		b.Run(c.name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				arrive(b)
				start := time.Now()
				page(b, s.URL+c.path, nil)
				times = append(times, time.Since(start))
			}
			b.ReportMetric(times[0].Seconds()*1000, "first-ms")
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}
