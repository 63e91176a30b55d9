package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/cli"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/review"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// reported is a service that holds 200 runs from three days ago. Its scorer saw half of them, and fails
// one in ten of those. Every twentieth run was aborted.
type reported struct {
	*testing.T
	*server.Service
}

func newReported(t *testing.T) reported {
	s := servertest.New(t, `
scorers:
  - {name: task_success, rule: {expr: "!trace.error"}, sample: {rate: 0.5}}
  - {name: unused, rule: {expr: "true"}}`)
	version := s.Backend.Scorers().Get("task_success").Version
	var runs []trace.Scored
	for i := range 200 {
		run := &trace.Trace{TraceID: storetest.SeedID(i), Start: time.Now().Add(-72 * time.Hour), Version: []string{"1.0", "2.0\x1b[2J"}[i/100]}
		score := trace.Score{Scorer: "task_success", Version: version, Status: trace.Unsampled, Stratum: "all", Probability: 0.5}
		if passed := i%20 != 0; i%2 == 0 {
			score.Status, score.Passed, score.Value, score.Reason = trace.OK, &passed, new(float64(min(i%20, 1))), "because"
		}
		if i%20 == 1 {
			run.Feedback = []trace.Feedback{{Name: trace.FeedbackAbort, Value: new(1.0)}}
		}
		runs = append(runs, trace.Scored{Trace: run, Scores: []trace.Score{score}})
	}
	runs[1].Scores[0].Status = trace.Errored
	runs[0].Scores = append(runs[0].Scores, trace.Score{Scorer: "task_success", Version: "before", Status: trace.OK, Passed: new(true), Value: new(1.0), Probability: 1})
	storetest.Put(t, s.Store, runs...)
	return reported{t, s}
}

// expect runs a command and checks its exit status, and that its output matches every pattern.
func (r reported) expect(command, stdin string, status int, patterns ...string) string {
	r.Helper()
	var out bytes.Buffer
	got := cli.Run(r.Context(), append(strings.Fields(command), "--url", r.URL), strings.NewReader(stdin), &out, &out)
	if got != status {
		r.Fatalf("%s: exit status %d, want %d\n%s", command, got, status, &out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out.Bytes()) {
			r.Errorf("%s: no match for %q in\n%s", command, pattern, &out)
		}
	}
	return out.String()
}

func TestReport(t *testing.T) {
	r := newReported(t)
	r.expect("report", "", 0, `No traces from .* UTC to .* UTC`, `older ones are stored.*--since all`)
	out := r.expect("report --since 7d --by version --scorer task_success", "", 0,
		`task_success +200 +100 +1 +0 +0 +10\.0% \(\d\.\d-1\d\.\d\)`, `\n  1\.0 +100 +50 `, `task_success before +1 +1 `,
		`\nall +200 +0\.5 +100 +10 `, `aborted by the user +10 +5 +5`, `apparent +100\.0% of 190`, `reviewed +90\.0% \(`,
		`1 of 101 picks have no score.*9\.9% if all had passed and 10\.9% if all had failed`)
	if strings.Contains(out, "\x1b") {
		t.Error("a trace's text reached the terminal as a control sequence")
	}

	var contract struct{ Scorers []map[string]any }
	if err := json.Unmarshal([]byte(r.expect("report --since all --json", "", 0)), &contract); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range contract.Scorers {
		got = append(got, fmt.Sprint(s["name"], " ", s["eligible"], s["scored"], s["errors"], s["fail_rate"], s["fail_rate_low"] != nil, s["fail_rate_high"] != nil))
	}
	if want := "[task_success 200 100 1 0.1 true true unused 0 0 0 <nil> false false]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}

	r.expect("report --since yesterday", "", 2, `since cannot be "yesterday"`)
	r.expect("report --since 1d --until 2d", "", 2, `must be before`)
	r.expect("report --by colour", "", 2, `cannot group by "colour".*version`)
	r.expect("report --scorer task_succes5", "", 2, `did you mean "task_success"`)
}

func TestSeries(t *testing.T) {
	r := newReported(t)
	week := quality.SeriesRequest{Slice: quality.Slice{Period: request.Period{Since: "7d"}}}
	rates, err := r.Backend.Quality.RateSeries(t.Context(), quality.RateSeriesRequest{SeriesRequest: week})
	if err != nil || rates.StepSeconds != 3*3600 {
		t.Fatalf("got %+v, %v", rates, err)
	}
	eligible := map[bool]int64{}
	for _, p := range rates.Points {
		eligible[p.Current] += p.Eligible
	}
	if eligible[true] != 200 || eligible[false] != 1 {
		t.Errorf("got %v eligible traces by whether their version is current", eligible)
	}
	week.Step = "1m"
	if _, err := r.Backend.Quality.RunSeries(t.Context(), week); err == nil || !strings.Contains(err.Error(), "more than 2000 points") {
		t.Errorf("got %v for a week by the minute", err)
	}
}

func TestLabelsCorrectTheRateOnlyWhenRandom(t *testing.T) {
	r := newReported(t)
	// Of 50 scored runs the labels fail 10, twice what the scorer does.
	labels := "trace_id,success\n" + storetest.SeedID(999) + ",1\n"
	for i := 0; i < 100; i += 2 {
		labels += fmt.Sprintf("%s,%t\n", storetest.SeedID(i), i%10 != 0)
	}
	r.expect("labels import - --scorer task_success", labels+"oops,1\n", 2, `-: line 53: "oops" is not a trace id`)
	r.expect("labels import - --scorer task_succes5", labels, 2, `did you mean "task_success"`)
	r.expect("calibrate", "", 2, `no labels yet`)

	r.expect("labels import - --scorer task_success", labels, 0, `Imported 51 labels`, `1 of their traces are not stored`)
	r.expect("calibrate", "", 0, `a verdict for 50 of its 51`, `agreement +90\.0% \(`, `kappa +0\.62`, `corrected +needs labels on a random sample`,
		`scorer passes +40 +5\n`, `scorer fails +0 +5\n`, storetest.SeedID(10)+` +pass +fail +because`)
	r.expect("report --since all", "", 0, `its 50 labels do not correct the rate`)

	r.expect("labels import - --scorer task_success --random", labels, 0)
	r.expect("calibrate task_success", "", 0, `corrected +20\.0% \(.*from 50 labels`)
	r.expect("report --since all", "", 0, `10\.0% \(\S+\) +20\.0% \(`, `reviewed +80\.0% \(`)

	queue, err := r.Backend.Review.Queue(t.Context(), review.QueueRequest{Traces: review.Traces{Scorer: "task_success"}, Paging: request.Paging{Limit: 200}})
	if err != nil || len(queue.Items) != 50 {
		t.Errorf("got %d traces to review, %v; want the 50 with no label", len(queue.Items), err)
	}
}
