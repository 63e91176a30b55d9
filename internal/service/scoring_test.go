package service_test

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tracegrade/tracegrade/internal/app"
	"github.com/tracegrade/tracegrade/internal/service"
	"github.com/tracegrade/tracegrade/internal/service/servicetest"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

const regressions = `
datasets:
  - {name: regressions, scorers: [tools_ok], schedule: "@every 1s"}
`

func waitForCase(t *testing.T, s *service.Service) (exported string) {
	t.Helper()
	servicetest.Eventually(t, "the dataset has one case", func() bool {
		status, body := get(t, s.URL+"/api/v1/datasets/regressions/export?format=jsonl")
		exported = body
		return status == http.StatusOK && strings.Count(body, "\n") == 1
	})
	return exported
}

func rewrite(t *testing.T, settings service.Settings, config string) {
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
	s := servicetest.New(t, withJudge(provider, "")+strings.Replace(regressions, "tools_ok", "polite", 1))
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
	servicetest.Settle(t, s)
	wantRows(t, s, `SELECT input FROM scored_traces WHERE scores['polite'] < 0.5`, "Question 1")

	_, metrics := get(t, s.URL+"/metrics")
	for _, want := range []string{`tracegrade_fail_rate{bound="estimate",scorer="polite"} 0.5`, `tracegrade_judge_spend_today_usd{model="default"}`, "tracegrade_store_up 1"} {
		if !strings.Contains(metrics, want) {
			t.Errorf("/metrics lacks %s", want)
		}
	}
	if status, body := get(t, s.URL+"/readyz"); status != http.StatusOK {
		t.Errorf("/readyz gave %d %s", status, body)
	}
}

func TestSlowJudgeDoesNotHoldUpRules(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		<-release
		return rudeness(r)
	})
	s := servicetest.New(t, withJudge(provider, ""))
	send(t, s, run(0, "One"))
	servicetest.Eventually(t, "the judge is asked", func() bool { return provider.Calls() == 1 })
	send(t, s, run(1, "Two"))
	servicetest.Eventually(t, "the rules have run", hasRows(t, s, `SELECT scorer, count() FROM trace_scores GROUP BY ALL`, "tools_ok 2"))
	close(release)
	servicetest.Settle(t, s)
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
	s := servicetest.New(t, withJudge(provider, ""))
	send(t, s, run(0, "Gladly"))
	servicetest.Settle(t, s)
	wantRows(t, s, `SELECT scores['polite'] FROM scored_traces`, "<nil>")
	listed, err := s.App.Errors(t.Context(), app.ErrorsRequest{})
	must(t, err)
	if len(listed.Items) != 1 || !strings.Contains(listed.Items[0].Reason, "500") {
		t.Fatalf("errors: %+v", listed)
	}

	mended.Store(true)
	retried, err := s.App.RetryErrors(t.Context(), app.ErrorFilter{})
	if err != nil || retried.Retried != 1 {
		t.Fatalf("retried %+v, %v", retried, err)
	}
	servicetest.Settle(t, s)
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
	settings := servicetest.Settings(t, withJudge(provider, ""))
	s := servicetest.Start(t, settings)
	send(t, s, run(0, "One"), run(1, "Two"))
	servicetest.Eventually(t, "the lane is paused", func() bool {
		status, err := s.App.Status(t.Context(), app.StatusRequest{Brief: true})
		return err == nil && status.Lanes[1].Paused != "" && status.Scorers[1].Pending == 2
	})
	s.Close()

	mended.Store(true)
	s = servicetest.Start(t, settings) // with an empty queue
	servicetest.Settle(t, s)
	wantRows(t, s, `SELECT status, count() FROM trace_scores WHERE scorer = 'polite' GROUP BY ALL`, "ok 2")
}

func TestEditsReloadHideNothingAndBackfill(t *testing.T) {
	t.Parallel()
	provider := judgetest.New(t, rudeness)
	config := withJudge(provider, "")
	settings := servicetest.Settings(t, config)
	s := servicetest.Start(t, settings)
	send(t, s, run(0, "One"), run(1, "Two"))
	servicetest.Settle(t, s)
	first := s.App.Scorers()

	rewrite(t, settings, strings.Replace(config, "rubric:", "rubrik:", 1))
	servicetest.Eventually(t, "the bad edit is seen", func() bool { return s.App.ConfigError() != nil })
	if s.App.Scorers() != first {
		t.Fatal("a bad edit replaced the config")
	}
	rewrite(t, settings, strings.Replace(config, "answer polite", "answer kind", 1))
	servicetest.Eventually(t, "the good edit is in force", func() bool { return s.App.Scorers() != first })
	send(t, s, run(2, "Three"))
	servicetest.Settle(t, s)
	const byVersion = `SELECT count() FROM trace_scores WHERE scorer = 'polite' AND status = 'ok' GROUP BY version ORDER BY min(scored_at)`
	wantRows(t, s, byVersion, "2", "1")

	req := app.BackfillRequest{BackfillRef: app.BackfillRef{Scorer: "polite"}}
	estimate, err := s.App.EstimateBackfill(t.Context(), req)
	if err != nil || estimate.Traces != 3 || estimate.Scores != 2 || *estimate.CostUSD <= 0 {
		t.Fatalf("estimate %+v, %v", estimate, err)
	}
	_, err = s.App.StartBackfill(t.Context(), req)
	must(t, err)
	servicetest.Eventually(t, "the past is scored", hasRows(t, s, byVersion, "2", "3"))
	if provider.Calls() != 5 {
		t.Errorf("%d calls, want 5", provider.Calls())
	}
}

func TestBackfillRaisesTheProbabilityOfWhatWasScored(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t, strings.Replace(rulesOnly, "rule:", "sample: {rate: 0.3, uniform: true}, rule:", 1))
	var runs []trace.Raw
	for n := range 60 {
		runs = append(runs, run(n, "Done"))
	}
	send(t, s, runs...)
	servicetest.Settle(t, s)
	wantRows(t, s, `SELECT count() BETWEEN 5 AND 35, max(probability) < 1 FROM trace_scores`, "1 1")

	_, err := s.App.StartBackfill(t.Context(), app.BackfillRequest{BackfillRef: app.BackfillRef{Scorer: "tools_ok"}})
	must(t, err)
	servicetest.Eventually(t, "all are scored with certainty", hasRows(t, s, `SELECT count(), sum(1 / probability) FROM trace_scores`, "60 60"))
}

func TestBackfillLeavesLiveTracesPartOfTheCap(t *testing.T) {
	t.Parallel()
	reply := judgetest.Verdict("yes", "Fine.")
	reply.InputTokens, reply.OutputTokens = 84_000, 1000
	provider := judgetest.New(t, judgetest.Always(reply))
	config := withJudge(provider, `sample: {rate: 0.000001, strata: [{name: first, when: trace.output == "One", rate: 1}]}`)
	s := servicetest.New(t, strings.Replace(config, "attempts: 1", "tokens_per_day: 100000", 1))
	send(t, s, run(0, "One"), run(1, "Two"))
	servicetest.Settle(t, s)

	_, err := s.App.StartBackfill(t.Context(), app.BackfillRequest{BackfillRef: app.BackfillRef{Scorer: "polite"}})
	must(t, err)
	servicetest.Eventually(t, "the backfill waits", func() bool {
		page, err := s.App.Backfills(t.Context(), app.Paging{})
		return err == nil && page.Items[0].Waiting && page.Items[0].Queued == 0
	})
}

func TestRedactedUserCanBeFoundAndDeleted(t *testing.T) {
	t.Parallel()
	s := servicetest.New(t, rulesOnly+"privacy: {store: redacted}\n")
	send(t, s, run(0, "One", trace.Attr{Key: "user.id", Value: "ann@example.com"}), run(1, "Two", trace.Attr{Key: "user.id", Value: "bob@example.com"}))
	servicetest.Settle(t, s)
	wantRows(t, s, `SELECT countIf(user_id LIKE '%@%') FROM scored_traces`, "0")
	if _, listed := get(t, s.URL+"/api/v1/traces?user_id=ann@example.com"); !strings.Contains(listed, traceID(0)) || strings.Contains(listed, traceID(1)) {
		t.Errorf("ann's traces: %s", listed)
	}
	_, err := s.App.DeleteTraces(t.Context(), app.DeleteRequest{UserID: "ann@example.com"})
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
	s := servicetest.New(t, withJudge(provider, "")+regressions)
	send(t, s, failTool(run(0, "A zebra", trace.Attr{Key: "user.id", Value: "ann"})), run(1, "A horse", trace.Attr{Key: "user.id", Value: "bob"}))
	servicetest.Settle(t, s)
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
	deleted, err := s.App.DeleteTraces(t.Context(), app.DeleteRequest{UserID: "ann"})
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
	for want, change := range map[string]func(*service.Settings){
		"tracegrade.yaml:4": func(s *service.Settings) { rewrite(t, *s, strings.Replace(rulesOnly, "rule:", "rul:", 1)) },
		`"worker"`:          func(s *service.Settings) { s.Roles = []string{"workers"} },
		"TRACEGRADE_TOKEN":  func(s *service.Settings) { s.Listen = "0.0.0.0:0" },
		"NATS_URL":          func(s *service.Settings) { s.Roles = []string{"worker"} },
	} {
		settings := servicetest.Settings(t, rulesOnly)
		change(&settings)
		if _, err := service.Start(t.Context(), settings, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}
