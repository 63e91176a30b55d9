package server_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/datasets/export"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

var waitForEvents = flag.Bool("events", false, "TestPlantedValuesLeaveNowhere also waits for exported scores, which takes a minute")

// planted has a name, a street and a key that nothing in this sentence gives away. The word "waiting" must survive.
const planted = "kept Qwabe waiting at Kloof Nek with swordfish-tango"

const leakyConfig = `
traces: {quiet: 100ms, session_idle: 300ms}
models: {default: {model: gpt-4o-mini, base_url: %q, attempts: 1}}
scorers:
  - {name: whole, judge: {rubric: Is it right}, sample: {rate: 1}}
  - {name: steps, level: span, judge: {rubric: Is the step right}, sample: {rate: 1}}
  - {name: talk, level: session, judge: {rubric: Is the talk right}, sample: {rate: 1}}
  - {name: refused, judge: {rubric: REFUSE this}, sample: {rate: 1}}
  - {name: hook, level: span, webhook: {url: %[2]s/webhook}}
  - {name: calls, rule: {no_tool_errors: true}}
  - {name: quoting, rule: {expr: 'trace.output == "fine"'}}
  - {name: filtering, when: 'trace.output == "fine"', rule: {no_refusal: true}}
datasets: [{name: d, scorers: [whole, hook, calls, quoting], labels: [whole], schedule: "0 0 1 1 *"}]
alerts: [{name: news, metric: new_problem, url: %[2]s/alert}]
export: {otlp_endpoint: %[2]s}
`

// waysOut collects all that leaves a service, by the way that it takes.
type waysOut struct {
	mu   sync.Mutex
	sent map[string]string
}

func (w *waysOut) add(way, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent[way] += text
}

func (w *waysOut) get(way string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sent[way]
}

// Write takes the log.
func (w *waysOut) Write(p []byte) (int, error) {
	w.add("log", string(p))
	return len(p), nil
}

// answer repeats the planted values in every reply, as if the model had guessed them.
func (w *waysOut) answer(r judgetest.Request) judgetest.Reply {
	switch {
	case strings.Contains(r.System, "REFUSE"):
		w.add("verdict", r.Body)
		return judgetest.Failure(http.StatusBadRequest, "content_filter", planted)
	case strings.Contains(r.Body, "agent_at_fault"):
		w.add("draft", r.Body)
		return judgetest.Reply{Content: `{"reasoning": "r", "agent_at_fault": true, "sentence": "Answers at once."}`}
	case strings.Contains(r.User, "New faults:"):
		w.add("grouping", r.Body)
		return judgetest.Reply{Content: `{"problems": [{"known": 0, "title": "Keeps people waiting", "faults": [1]}]}`}
	case strings.Contains(r.User, "The cases are over"):
		w.add("tune", r.Body)
		return judgetest.Reply{Content: `{"analysis": "a", "rubric": "Is it right", "shots": []}`}
	}
	w.add("verdict", r.Body)
	return judgetest.Reply{Content: fmt.Sprintf(`{"reasoning": %q, "choice": "no", "fault": %[1]q}`, planted)}
}

func (w *waysOut) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if w.add(r.URL.Path, string(body)); r.URL.Path == "/webhook" {
		fmt.Fprintf(reply, `{"value": 0, "label": "Qwabe", "reason": %q}`, planted)
	}
}

func plantedRun() trace.Raw {
	raw := failTool(run(0, planted, trace.Attr{Key: "session.id", Value: "qwabe-1"}))
	for _, span := range raw.Spans {
		for i, attr := range span.Attrs {
			if attr.Key == "gen_ai.input.messages" {
				span.Attrs[i].Value = said("user", planted)
			}
		}
	}
	tool := &raw.Spans[2]
	tool.StatusMessage = planted
	tool.Attrs = append(tool.Attrs, trace.Attr{Key: "gen_ai.tool.call.result", Value: `{"surname": "Qwabe", "street": "9 Kloof Nek", "password": "swordfish-tango"}`})
	return raw
}

func TestPlantedValuesLeaveNowhere(t *testing.T) {
	t.Parallel()
	ctx, out := t.Context(), &waysOut{sent: map[string]string{}}
	others := httptest.NewServer(out)
	defer others.Close()
	settings := servertest.Settings(t, fmt.Sprintf(leakyConfig, judgetest.New(t, out.answer).URL, others.URL))
	s, err := server.Start(ctx, settings, slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelDebug})), nil)
	must(t, err)
	defer s.Close()

	send(t, s, plantedRun())
	servertest.Eventually(t, "every scorer's result", hasRows(t, s, `SELECT uniqExact(scorer) FROM trace_scores WHERE status IN ('ok', 'error')`, "7"))
	servertest.Settle(t, s)
	out.add("reasons", strings.Join(storetest.SQL(t, s.Store, `SELECT concat(label, ' ', reason) FROM trace_scores`), "\n"))
	const filtered = ` FROM scores FINAL WHERE scorer = 'filtering' AND status = 'filtered'`
	servertest.Eventually(t, "the filter's decision", hasRows(t, s, `SELECT count()`+filtered, "1"))
	out.add("filtered", strings.Join(storetest.SQL(t, s.Store, `SELECT reason`+filtered), "\n"))
	label := quality.NewLabel{TraceID: traceID(0), Scorer: "whole", Passed: new(false), Comment: "label: " + planted}
	_, err = s.Backend.Quality.AddLabels(ctx, quality.AddLabelsRequest{Labels: []quality.NewLabel{label}})
	must(t, err)
	exportCases(ctx, t, s, out)
	tuneAndScore(ctx, t, s, out)

	ways := append(export.Formats(), "verdict", "draft", "grouping", "tune", "/webhook", "/alert", "reasons", "filtered", "problems", "score")
	if *waitForEvents {
		ways = append(ways, "/v1/logs")
	}
	servertest.Eventually(t, "all that is sent on a timer", func() bool {
		return out.get("grouping") != "" && out.get("/alert") != "" && (!*waitForEvents || out.get("/v1/logs") != "")
	})
	showProblems(ctx, t, s, out)
	for _, way := range append(ways, "log") {
		text := strings.ToLower(out.get(way))
		for _, value := range []string{"qwabe", "kloof", "swordfish"} {
			if at := strings.Index(text, value); at >= 0 {
				t.Errorf("%s holds %q: %.160s", way, value, text[max(0, at-80):])
			}
		}
		if way != "log" && !strings.Contains(text, "waiting") {
			t.Errorf("%s lacks the planted sentence, so it shows nothing: %.300s", way, text)
		}
	}
	if !strings.Contains(out.get("jsonl"), "label: kept") {
		t.Error("the case lacks the label's comment")
	}
}

func exportCases(ctx context.Context, t *testing.T, s *server.Service, out *waysOut) {
	t.Helper()
	_, err := s.Backend.Datasets.Promote(ctx, catalog.DatasetRef{Name: "d"})
	must(t, err)
	for _, format := range export.Formats() {
		file, err := s.Backend.Datasets.ExportDataset(ctx, catalog.ExportRequest{Name: "d", Format: format})
		must(t, err)
		body, err := io.ReadAll(file.Body)
		must(t, err)
		out.add(format, string(body))
	}
}

// tuneAndScore does with the stored trace what the commands tune and score do.
func tuneAndScore(ctx context.Context, t *testing.T, s *server.Service, out *waysOut) {
	t.Helper()
	refs, err := s.Store.Refs(ctx, []string{traceID(0)})
	must(t, err)
	var stored *trace.Trace
	must(t, s.Store.EachTrace(ctx, refs, func(run *trace.Trace) { stored = run }))
	set := s.Backend.Scorers()
	whole := set.Get("whole")
	tuner := judge.Tuner{Judge: whole.Judge, Config: *whole.Config.Judge, Model: whole.Model}
	_, _, err = tuner.Propose(ctx, []judge.Lesson{{Vars: expr.Vars{Trace: stored}, Score: trace.Score{Reason: planted}, Comment: planted}})
	must(t, err)
	scores, err := set.ScoreAll(ctx, stored)
	must(t, err)
	for _, score := range scores {
		out.add("score", score.Label+" "+score.Reason+"\n")
	}
}

func showProblems(ctx context.Context, t *testing.T, s *server.Service, out *waysOut) {
	t.Helper()
	list, err := s.Backend.Problems.List(ctx, problems.ListRequest{})
	must(t, err)
	for _, p := range list.Items {
		detail, err := s.Backend.Problems.Show(ctx, problems.ShowRequest{ID: p.ID})
		must(t, err)
		shown, err := json.Marshal(detail)
		must(t, err)
		out.add("problems", string(shown))
	}
}
