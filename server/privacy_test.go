package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// customerRun gives the customer away only in its tool's result. Elsewhere nothing marks the values.
func customerRun(n int) trace.Raw {
	raw := failTool(run(n, "Qwabe it is: #W2378156 goes to 9 Kloof Nek for xolo_qwabe_7272, badge E4711.", trace.Attr{Key: "user.id", Value: "xolo_qwabe_7272"}))
	tool := &raw.Spans[2]
	tool.StatusMessage = "no seat for Qwabe"
	tool.Attrs = append(tool.Attrs, trace.Attr{Key: "gen_ai.tool.call.result", Value: `{"first_name": "Xolo", "last_name": "Qwabe", "street": "9 Kloof Nek"}`})
	return raw
}

func wantNoCustomer(t *testing.T, where, text string) {
	t.Helper()
	if lower := strings.ToLower(text); strings.Contains(lower, "qwabe") || strings.Contains(lower, "xolo") || strings.Contains(lower, "kloof") || !strings.Contains(text, "#W2378156") {
		t.Errorf("%s holds the customer, or lacks the order: %s", where, text)
	}
}

func TestNoWayOutNamesTheCustomer(t *testing.T) {
	t.Parallel()
	var sent sync.Map
	var analyserUp atomic.Bool
	var refusals atomic.Int32
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		sent.Store("the prompt", r.User)
		return judgetest.Verdict("no", "Qwabe never got #W2378156.")
	})
	others := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == "/hook":
			sent.Store("the webhook's call", string(body))
			fmt.Fprint(w, `{"value": 0, "reason": "Xolo waits"}`)
		case analyserUp.Load():
			fmt.Fprint(w, "[]")
		default:
			refusals.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer others.Close()
	config := withJudge(provider, fmt.Sprintf("sample: {rate: 1}\n  - {name: hook, webhook: {url: %s/hook}}\n  - {name: calls, rule: {no_tool_errors: true}}", others.URL)) +
		fmt.Sprintf("privacy:\n  analyser: {url: %s}\n", others.URL)
	settings := servertest.Settings(t, config)
	s := servertest.Start(t, settings)

	send(t, s, customerRun(0))
	servertest.Eventually(t, "the judge and the webhook to ask the analyser", func() bool { return refusals.Load() >= 2 })
	sent.Range(func(where, _ any) bool {
		t.Errorf("%s was sent while the analyser was down", where)
		return true
	})
	analyserUp.Store(true)
	servertest.Eventually(t, "all scores", hasRows(t, s, `SELECT count() FROM trace_scores WHERE status = 'ok'`, "4"))
	for _, where := range []string{"the prompt", "the webhook's call"} {
		text, _ := sent.Load(where)
		wantNoCustomer(t, where, fmt.Sprint(text))
	}
	wantNoCustomer(t, "a reason", strings.Join(storetest.SQL(t, s.Store, `SELECT reason FROM trace_scores`), "\n"))

	expected := "Ask for badge E4712."
	added, err := s.Backend.Datasets.AddCase(t.Context(), catalog.AddCaseRequest{Name: "d", TraceID: traceID(0), Edit: datasets.Edit{Expected: &expected}})
	must(t, err)
	export := func() string {
		file, err := s.Backend.Datasets.ExportDataset(t.Context(), catalog.ExportRequest{Name: "d", Version: added.Version})
		must(t, err)
		body, err := io.ReadAll(file.Body)
		must(t, err)
		return string(body)
	}
	if wantNoCustomer(t, "the export", export()); !strings.Contains(export(), "E4711") {
		t.Fatal("the badge is gone before any pattern names it")
	}
	must(t, os.WriteFile(settings.Config, []byte(config+"  patterns: {badge: 'E\\d{4}'}\n"), 0o600))
	servertest.Eventually(t, "the new pattern to reach the stored case", func() bool { return !strings.Contains(export(), "E4711") })
	if now := export(); !strings.Contains(now, added.Case.ID) || !strings.Contains(now, expected) {
		t.Errorf("the case lost its id or its edit: %s", now)
	}
}

func TestRedactedStorageAcrossRequests(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, rulesOnly+"privacy: {store: redacted}\n")
	send(t, s, customerRun(0))
	send(t, s, only(customerRun(1), 2))
	send(t, s, only(customerRun(1), 0, 1))
	servertest.Settle(t, s)
	label := quality.NewLabel{TraceID: traceID(0), Scorer: s.Backend.Quality.Scorers().All()[0].Config.Name, Passed: new(false), Comment: "Qwabe got no seat"}
	_, err := s.Backend.Quality.AddLabels(t.Context(), quality.AddLabelsRequest{Labels: []quality.NewLabel{label}})
	must(t, err)
	if len(storetest.TablesHolding(t, s.Store, "got no seat")) == 0 {
		t.Error("the label's comment is lost")
	}
	for _, value := range []string{"Qwabe", "xolo", "Kloof"} {
		if tables := storetest.TablesHolding(t, s.Store, value); len(tables) > 0 {
			t.Errorf("%s is in %v", value, tables)
		}
	}

	// Here the name comes before anything gives it away.
	send(t, s, only(customerRun(2), 1))
	send(t, s, only(customerRun(2), 0, 2))
	servertest.Settle(t, s)
	found, err := s.Backend.Traces.Traces(t.Context(), search.TraceQuery{UserID: "xolo_qwabe_7272"})
	if err != nil || len(found.Items) != 3 {
		t.Errorf("the user's id finds %d traces, %v", len(found.Items), err)
	}
	last, err := s.Backend.Traces.Trace(t.Context(), search.TraceRef{TraceID: traceID(2)})
	must(t, err)
	if text := strings.ToLower(string(datasets.Encode(last.Trace))); strings.Contains(text, "qwabe") || strings.Contains(text, "kloof") || len(last.Trace.Messages) != 2 {
		t.Errorf("the assembled trace is %s", text)
	}
}
