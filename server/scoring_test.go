package server_test

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/internal/daytest"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/server/status"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

const regressions = `
datasets:
  - {name: regressions, scorers: [tools_ok], schedule: "@every 1s"}
`

func waitForCase(t *testing.T, s *server.Service) (exported string) {
	t.Helper()
	servertest.Eventually(t, "the dataset has one case", func() bool {
		status, body := get(t, s.URL+"/api/v1/datasets/regressions/export?format=jsonl")
		exported = body
		return status == http.StatusOK && strings.Count(body, "\n") == 1
	})
	return exported
}

func rewrite(t *testing.T, settings server.Settings, config string) {
	t.Helper()
	must(t, os.WriteFile(settings.Config, []byte(config), 0o600))
}

func rudeness(r judgetest.Request) judgetest.Reply {
	if strings.Contains(r.User, "Go away") {
		return judgetest.Verdict("no", "It sends the user away.")
	}
	return judgetest.Verdict("yes", "Friendly.")
}

func TestFromOTLPThroughAJudgeToAnExportedCase(t *testing.T) {
	t.Parallel()
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		if strings.Contains(r.Body, "ann@example.com") {
			t.Error("an address reached the judge")
		}
		return rudeness(r)
	})
	s := servertest.New(t, withJudge(provider, "")+strings.Replace(regressions, "tools_ok", "polite", 1))
	send(t, s, run(0, "Gladly"), run(1, "Go away, ann@example.com"))

	exported := waitForCase(t, s)
	for _, want := range []string{traceID(1), "Question 1", "It sends the user away."} {
		if !strings.Contains(exported, want) {
			t.Errorf("the case lacks %q: %s", want, exported)
		}
	}
	if strings.Contains(exported, "ann@example.com") {
		t.Errorf("an address reached the dataset: %s", exported)
	}
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT input FROM scored_traces WHERE scores['polite'] < 0.5`, "Question 1")

	// Both answers give the store only a few seconds, which a busy machine may miss.
	var metrics string
	servertest.Eventually(t, "a scrape has read the store", func() bool {
		_, metrics = get(t, s.URL+"/metrics")
		return strings.Contains(metrics, "tracegrade_store_up 1")
	})
	for _, want := range []string{`tracegrade_fail_rate{bound="estimate",scorer="polite"} 0.5`, `tracegrade_judge_spend_today_usd{model="default"}`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("/metrics lacks %s", want)
		}
	}
	servertest.Eventually(t, "the service is ready", func() bool {
		status, _ := get(t, s.URL+"/readyz")
		return status == http.StatusOK
	})
}

func TestSlowJudgeDoesNotHoldUpRules(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		<-release
		return rudeness(r)
	})
	s := servertest.New(t, withJudge(provider, ""))
	send(t, s, run(0, "One"))
	servertest.Eventually(t, "the judge is asked", func() bool { return provider.Calls() == 1 })
	send(t, s, run(1, "Two"))
	servertest.Eventually(t, "the rules have run", hasRows(t, s, `SELECT scorer, count() FROM trace_scores GROUP BY ALL`, "tools_ok 2"))
	close(release)
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT count() FROM trace_scores WHERE status = 'ok'`, "4")
}

func TestErrorIsNoScoreAndCanBeRetried(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		if mended.Load() {
			return rudeness(r)
		}
		return judgetest.Failure(http.StatusInternalServerError, "server_error", "it broke")
	})
	s := servertest.New(t, withJudge(provider, ""))
	send(t, s, run(0, "Gladly"))
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT scores['polite'] FROM scored_traces`, "<nil>")
	listed, err := s.Backend.Traces.Errors(t.Context(), search.ErrorsRequest{})
	must(t, err)
	if len(listed.Items) != 1 || !strings.Contains(listed.Items[0].Reason, "500") {
		t.Fatalf("errors: %+v", listed)
	}

	mended.Store(true)
	retried, err := s.Backend.Traces.RetryErrors(t.Context(), search.ErrorFilter{})
	if err != nil || retried.Retried != 1 {
		t.Fatalf("retried %+v, %v", retried, err)
	}
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT status, value, probability FROM trace_scores WHERE scorer = 'polite'`, "ok 1 1")
}

func TestBadKeyPausesAndARestartLosesNoWork(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		if mended.Load() {
			return rudeness(r)
		}
		return judgetest.Failure(http.StatusUnauthorized, "invalid_api_key", "bad key")
	})
	settings := servertest.Settings(t, withJudge(provider, ""))
	s := servertest.Start(t, settings)
	send(t, s, run(0, "One"), run(1, "Two"))
	servertest.Eventually(t, "the lane is paused", func() bool {
		status, err := s.Backend.Status.Status(t.Context(), status.Request{Brief: true})
		return err == nil && status.Lanes[1].Paused != "" && status.Scorers[1].Pending == 2
	})
	s.Close()

	mended.Store(true)
	s = servertest.Start(t, settings) // with an empty queue
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT status, count() FROM trace_scores WHERE scorer = 'polite' GROUP BY ALL`, "ok 2")
}

func TestEditsReloadHideNothingAndBackfill(t *testing.T) {
	t.Parallel()
	provider := judgetest.New(t, rudeness)
	config := withJudge(provider, "")
	settings := servertest.Settings(t, config)
	s := servertest.Start(t, settings)
	send(t, s, run(0, "One"), run(1, "Two"))
	servertest.Settle(t, s)
	first := s.Backend.Scorers()

	rewrite(t, settings, strings.Replace(config, "rubric:", "rubrik:", 1))
	servertest.Eventually(t, "the bad edit is seen", func() bool { return s.Backend.Status.ConfigError() != nil })
	if s.Backend.Scorers() != first {
		t.Fatal("a bad edit replaced the config")
	}
	rewrite(t, settings, strings.Replace(config, "answer polite", "answer kind", 1))
	servertest.Eventually(t, "the good edit is in force", func() bool { return s.Backend.Scorers() != first })
	send(t, s, run(2, "Three"))
	servertest.Settle(t, s)
	const byVersion = `SELECT count() FROM trace_scores WHERE scorer = 'polite' AND status = 'ok' GROUP BY version ORDER BY min(scored_at)`
	wantRows(t, s, byVersion, "2", "1")

	req := sampler.BackfillRequest{BackfillRef: sampler.BackfillRef{Scorer: "polite"}}
	estimate, err := s.Backend.Sampler.EstimateBackfill(t.Context(), req)
	if err != nil || estimate.Traces != 3 || estimate.Scores != 2 || *estimate.CostUSD <= 0 {
		t.Fatalf("estimate %+v, %v", estimate, err)
	}
	_, err = s.Backend.Sampler.StartBackfill(t.Context(), req)
	must(t, err)
	servertest.Eventually(t, "the past is scored", hasRows(t, s, byVersion, "2", "3"))
	if provider.Calls() != 5 {
		t.Errorf("%d calls, want 5", provider.Calls())
	}
}

func TestBackfillRaisesTheProbabilityOfWhatWasScored(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, strings.Replace(rulesOnly, "rule:", "sample: {rate: 0.3, uniform: true}, rule:", 1))
	var runs []trace.Raw
	for n := range 60 {
		runs = append(runs, run(n, "Done"))
	}
	send(t, s, runs...)
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT count() BETWEEN 5 AND 35, max(probability) < 1 FROM trace_scores`, "1 1")

	_, err := s.Backend.Sampler.StartBackfill(t.Context(), sampler.BackfillRequest{BackfillRef: sampler.BackfillRef{Scorer: "tools_ok"}})
	must(t, err)
	servertest.Eventually(t, "all are scored with certainty", hasRows(t, s, `SELECT count(), sum(1 / probability) FROM trace_scores`, "60 60"))
}

func TestBackfillLeavesLiveTracesPartOfTheCap(t *testing.T) {
	t.Parallel()
	daytest.KeepToOneDay(t)
	reply := judgetest.Verdict("yes", "Fine.")
	reply.InputTokens, reply.OutputTokens = 84_000, 1000
	provider := judgetest.New(t, judgetest.Always(reply))
	config := withJudge(provider, `sample: {rate: 0.000001, strata: [{name: first, when: trace.output == "One", rate: 1}]}`)
	s := servertest.New(t, strings.Replace(config, "attempts: 1", "tokens_per_day: 100000", 1))
	send(t, s, run(0, "One"), run(1, "Two"))
	servertest.Settle(t, s)

	_, err := s.Backend.Sampler.StartBackfill(t.Context(), sampler.BackfillRequest{BackfillRef: sampler.BackfillRef{Scorer: "polite"}})
	must(t, err)
	servertest.Eventually(t, "the backfill waits", func() bool {
		page, err := s.Backend.Sampler.Backfills(t.Context(), request.Paging{})
		return err == nil && page.Items[0].Waiting && page.Items[0].Queued == 0
	})
}

func TestRedactedUserCanBeFoundAndDeleted(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, rulesOnly+"privacy: {store: redacted}\n")
	send(t, s, run(0, "One", trace.Attr{Key: "user.id", Value: "ann@example.com"}), run(1, "Two", trace.Attr{Key: "user.id", Value: "bob@example.com"}))
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT countIf(user_id LIKE '%@%') FROM scored_traces`, "0")
	if _, listed := get(t, s.URL+"/api/v1/traces?user_id=ann@example.com"); !strings.Contains(listed, traceID(0)) || strings.Contains(listed, traceID(1)) {
		t.Errorf("ann's traces: %s", listed)
	}
	_, err := s.Backend.Deleter.DeleteTraces(t.Context(), deletion.DeleteRequest{UserID: "ann@example.com"})
	must(t, err)
	wantRows(t, s, `SELECT output FROM scored_traces`, "Two")
}

func TestDeleteRemovesTheTextEverywhere(t *testing.T) {
	t.Parallel()
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		if strings.Contains(r.User, "zebra") {
			return judgetest.Verdict("no", "It says zebra.")
		}
		return judgetest.Verdict("yes", "Fine.")
	})
	s := servertest.New(t, withJudge(provider, "")+regressions)
	send(t, s, failTool(run(0, "A zebra", trace.Attr{Key: "user.id", Value: "ann"})), run(1, "A horse", trace.Attr{Key: "user.id", Value: "bob"}))
	servertest.Settle(t, s)
	waitForCase(t, s)

	holding := func() (tables []string) {
		for _, table := range storetest.SQL(t, s.Store, `SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View'`) {
			if len(storetest.SQL(t, s.Store, `SELECT 1 FROM `+table+` WHERE toString(tuple(*)) ILIKE '%zebra%'`)) > 0 {
				tables = append(tables, table)
			}
		}
		return tables
	}
	if before := holding(); len(before) < 5 {
		t.Fatalf("before, the text is only in %v", before)
	}
	deleted, err := s.Backend.Deleter.DeleteTraces(t.Context(), deletion.DeleteRequest{UserID: "ann"})
	if err != nil || deleted.Traces != 1 {
		t.Fatalf("deleted %+v, %v", deleted, err)
	}
	if after := holding(); len(after) > 0 {
		t.Errorf("the text is still in %v", after)
	}
	wantRows(t, s, `SELECT output, scores['polite'] FROM scored_traces`, "A horse 1")
}

func TestBadSettingsNeverStartAService(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*server.Settings){
		"tracegrade.yaml:4": func(s *server.Settings) { rewrite(t, *s, strings.Replace(rulesOnly, "rule:", "rul:", 1)) },
		`"worker"`:          func(s *server.Settings) { s.Roles = []string{"workers"} },
		"TRACEGRADE_TOKEN":  func(s *server.Settings) { s.Listen = "0.0.0.0:0" },
		"NATS_URL":          func(s *server.Settings) { s.Roles = []string{"worker"} },
	} {
		settings := servertest.Settings(t, rulesOnly)
		change(&settings)
		if _, err := server.Start(t.Context(), settings, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}
