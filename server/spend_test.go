package server_test

import (
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/internal/daytest"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/server/status"
)

// spendOf returns the report and the day's figure for the one model.
func spendOf(t *testing.T, s *server.Service) (quality.Report, status.ModelSpend) {
	t.Helper()
	report, err := s.Backend.Quality.Report(t.Context(), quality.ReportRequest{})
	must(t, err)
	today, err := s.Backend.Status.Spend(t.Context(), request.Paging{})
	must(t, err)
	return report, today.Items[0]
}

func TestEveryFigureOfSpendIsTheProvidersBill(t *testing.T) {
	t.Parallel()
	daytest.KeepToOneDay(t)
	var calls atomic.Int64
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		if strings.Contains(r.User, "Refused") {
			return judgetest.Failure(400, "invalid_request_error", "no")
		}
		calls.Add(1)
		reply := judgetest.Verdict("yes", "Fine.")
		reply.InputTokens, reply.OutputTokens = 1000, 100
		return reply
	})
	s := servertest.New(t, withJudge(provider, ""))
	send(t, s, only(run(0, "Revised"), 0, 1), run(1, "Deleted"), run(2, "Refused"))
	servertest.Settle(t, s)
	send(t, s, only(run(0, "Revised"), 2))
	servertest.Eventually(t, "the revision's call", func() bool { return calls.Load() == 3 })
	_, err := s.Backend.Scorers().Models()[0].Ask(t.Context(), model.Prompt{Name: "grouping", User: "Group these.", Schema: []byte(`{}`)}, func([]string) error { return nil })
	must(t, err)
	_, err = s.Backend.Deleter.DeleteTraces(t.Context(), deletion.DeleteRequest{TraceID: traceID(1)})
	must(t, err)
	servertest.Eventually(t, "the charges", hasRows(t, s, `SELECT purpose, scorer, count(), countIf(estimated) FROM model_charges GROUP BY ALL ORDER BY purpose`,
		"grouping  1 0", "verdict polite 3 0"))

	const perCall = (1000*0.15 + 100*0.6) / 1e6
	report, today := spendOf(t, s)
	for name, c := range map[string]struct{ got, calls float64 }{
		"the scorer's": {*report.Scorers[1].Spend.CostUSD, 3}, "the report's": {*report.Spend.CostUSD, 4}, "today's": {*today.USD, 4},
	} {
		if math.Abs(c.got-c.calls*perCall) > 1e-12 {
			t.Errorf("%s spend is $%v, want that of %v calls", name, c.got, c.calls)
		}
	}
}

func TestACallWithNoAnswerIsChargedAndNoPriceIsNotFree(t *testing.T) {
	t.Parallel()
	daytest.KeepToOneDay(t)
	var recordedFirst atomic.Bool
	var service atomic.Pointer[server.Service]
	provider := judgetest.New(t, func(judgetest.Request) judgetest.Reply {
		charged, err := service.Load().Store.Charged(t.Context(), "default", time.Now())
		recordedFirst.Store(err == nil && charged.Tokens > 0)
		return judgetest.Reply{Silent: true}
	})
	s := servertest.New(t, strings.Replace(withJudge(provider, ""), "model: gpt-4o-mini", "model: our-llama, timeout: 1s", 1))
	service.Store(s)
	send(t, s, run(0, "One"))
	servertest.Settle(t, s)
	servertest.Eventually(t, "the charge to precede the call, or a kill would lose it", recordedFirst.Load)

	report, today := spendOf(t, s)
	spend := report.Scorers[1].Spend
	if spend.Tokens == 0 || spend.EstimatedTokens != spend.Tokens || today.Tokens != spend.Tokens || spend.CostUSD != nil || today.USD != nil {
		t.Errorf("the report has %+v, and today %+v", spend, today)
	}
	for _, page := range []string{"/", "/scorers", "/scorers/polite"} {
		if _, html := get(t, s.URL+page); !strings.Contains(strings.ToLower(html), "no price") && !strings.Contains(html, "no known price") {
			t.Errorf("%s does not say that the model has no price", page)
		}
	}
}
