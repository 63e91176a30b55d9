package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/server/status"
	"github.com/tracegrade/tracegrade/trace"
)

func TestChildrenWaitForTheirRoot(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, rulesOnly)
	long := failTool(run(0, "Done"))
	send(t, s, only(long, 1))
	send(t, s, only(long, 2))
	servertest.Settle(t, s)
	status, err := s.Backend.Status.Status(t.Context(), status.Request{})
	must(t, err)
	if status.Assembly.WaitingForRoot != 1 || *status.Traces != 0 {
		t.Errorf("before the root: %+v, with %d traces", status.Assembly, *status.Traces)
	}

	send(t, s, only(long, 0))
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT revision, length(spans), partial, scores['tools_ok'] FROM scored_traces`, "1 3 false 0")
}

func TestNoRootGivesAPartialTraceThatALateRootReplaces(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, strings.Replace(rulesOnly, "quiet: 100ms", "quiet: 100ms, max_wait: 500ms", 1))
	send(t, s, only(run(0, "Done"), 1, 2))
	servertest.Eventually(t, "it is scored", hasRows(t, s, `SELECT revision, partial, scores['tools_ok'] FROM scored_traces`, "1 true 1"))

	send(t, s, only(run(0, "Done"), 0))
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT revision, partial, length(spans) FROM scored_traces`, "2 false 3")
}

func TestLateSpanMakesARevisionThatIsScoredAgain(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, rulesOnly)
	whole := failTool(run(0, "Done"))
	send(t, s, only(whole, 0, 1))
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT revision, scores['tools_ok'] FROM scored_traces`, "1 1")

	send(t, s, only(whole, 2))
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT revision, scores['tools_ok'] FROM scored_traces`, "2 0")
	wantRows(t, s, `SELECT revision, value FROM trace_scores`, "2 0")
}

func TestClientClocksDoNotMatter(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, rulesOnly)
	for n, start := range []time.Time{time.Now().Add(time.Hour), time.Now().AddDate(-3, 0, 0), time.Unix(0, 0), time.Unix(0, 1<<63-1e10)} {
		raw := run(n, "Done")
		for i := range raw.Spans {
			raw.Spans[i].Start, raw.Spans[i].End = start, start.Add(time.Second)
		}
		send(t, s, raw)
	}
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT count() FROM trace_scores WHERE status = 'ok'`, "4")
}

func TestResendingAndRestartingChangeNoCount(t *testing.T) {
	t.Parallel()
	provider := judgetest.New(t, judgetest.Always(judgetest.Verdict("yes", "Fine.")))
	settings := servertest.Settings(t, withJudge(provider, ""))
	runs := []trace.Raw{run(0, "One"), run(1, "Two")}
	for range 2 {
		s := servertest.Start(t, settings)
		send(t, s, runs...)
		send(t, s, runs...)
		servertest.Settle(t, s)
		send(t, s, only(runs[0], 0), only(runs[1], 2))
		servertest.Settle(t, s)
		wantRows(t, s, `SELECT count(), max(revision), sum(input_tokens) FROM scored_traces`, "2 1 20")
		wantRows(t, s, `SELECT scorer, count() FROM trace_scores GROUP BY ALL ORDER BY ALL`, "polite 2", "tools_ok 2")
		s.Close()
	}
	if provider.Calls() != 2 {
		t.Errorf("the judge was called %d times for 2 traces", provider.Calls())
	}
}

func TestFeedbackCountsWheneverItComes(t *testing.T) {
	t.Parallel()
	provider := judgetest.New(t, judgetest.Always(judgetest.Verdict("no", "Curt.")))
	s := servertest.New(t, withJudge(provider, `sample: {rate: 0.000001, strata: [{name: disliked, when: feedback.thumbs == 0.0, rate: 1}]}`))
	thumbs := func(n int, value float64) {
		feedback := trace.Feedback{Name: trace.FeedbackThumbs, Value: &value, Source: "user", Time: time.Now()}
		must(t, s.Backend.Ingest.Add(t.Context(), []trace.Fragment{otlp.FeedbackFragment(traceID(n), feedback)}))
		servertest.Settle(t, s)
	}
	thumbs(0, 0)
	send(t, s, run(0, "Early"), run(1, "Late"), run(2, "Never"))
	servertest.Settle(t, s)
	thumbs(1, 0)
	const judged = `SELECT output, feedback['thumbs'] FROM scored_traces WHERE scores['polite'] = 0 ORDER BY output`
	wantRows(t, s, judged, "Early 0", "Late 0")

	// A change of mind loses no score, and costs no call.
	thumbs(1, 1)
	wantRows(t, s, judged, "Early 0", "Late 1")
	wantRows(t, s, `SELECT DISTINCT stratum, probability FROM trace_scores WHERE scorer = 'polite'`, "disliked 1")
	if provider.Calls() != 2 {
		t.Errorf("the judge was called %d times for 2 answers", provider.Calls())
	}
}

func TestSpanAndSessionScoresReachTheTrace(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, rulesOnly+`
  - {name: step_ok, level: span, spans: span.kind != "agent", rule: {expr: "!span.error"}}
  - {name: short_talk, level: session, rule: {expr: trace.model_calls <= 2}}
`)
	session := trace.Attr{Key: "session.id", Value: "s1"}
	send(t, s, failTool(run(0, "One", session)), run(1, "Two", session))
	const talk = `SELECT scores['short_talk'] FROM scored_traces`
	servertest.Eventually(t, "the conversation is scored", hasRows(t, s, talk, "1", "1"))
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT output, scores['step_ok'] FROM scored_traces ORDER BY output`, "One 0", "Two 1")
	wantRows(t, s, `SELECT count(), countIf(NOT passed), anyIf(target, NOT passed) FROM trace_scores WHERE scorer = 'step_ok'`, "4 1 0000000000000003")

	send(t, s, run(2, "Three", session))
	servertest.Eventually(t, "it is scored again", hasRows(t, s, talk, "0", "0", "0"))
	servertest.Settle(t, s)
	wantRows(t, s, `SELECT session_id, value FROM trace_scores WHERE scorer = 'short_talk'`, "s1 0")
}

func TestTracesExpireAndDatasetsDoNot(t *testing.T) {
	t.Parallel()
	settings := servertest.Settings(t, rulesOnly+regressions)
	s := servertest.Start(t, settings)
	send(t, s, failTool(run(0, "Done")))
	waitForCase(t, s)

	rewrite(t, settings, strings.Replace(rulesOnly, "quiet: 100ms", "quiet: 100ms, max_wait: 500ms, retention: 2s", 1)+regressions)
	servertest.Eventually(t, "the trace expires", hasRows(t, s,
		`SELECT (SELECT count() FROM traces) + (SELECT count() FROM scores) + (SELECT count() FROM fragments)`, "0"))
	waitForCase(t, s)
}
