package scorers_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tracegrade/tracegrade/scorers"
)

func webhook(t *testing.T, scorer, settings string, handle http.HandlerFunc) *scorers.Set {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return build(t, fmt.Sprintf("scorers: [{name: hook, %s webhook: {url: %q, %s}}]", scorer, server.URL+"/secret-path", settings))
}

func TestWebhookReplies(t *testing.T) {
	for reply, want := range map[string]string{
		`{"value": 0.2, "reason": "weak", "span_id": "book", "extra": 1}`: "fail@book: weak",
		`{"passed": true, "reason": "fine", "span_id": "made-up"}`:        "pass: fine",
		`{"passed": false}`:                     "fail: ",
		`{"value": 0.9, "passed": true}`:        "pass: ",
		`{"value": 0.9, "passed": false}`:       "error: the webhook's value and passed disagree at `pass: 0.5`",
		`{"skipped": true, "reason": "no SQL"}`: "skipped: no SQL",
		`{"score": 1}`:                          "error: the webhook's answer needs one of value, passed and skipped",
		`{"value": 7}`:                          "error: the webhook's value is 7, and a score is from 0 to 1",
		`{"value": "1"}`:                        "error: value in the webhook's answer has the wrong type",
		`<html>`:                                `error: the webhook's answer is not a JSON object such as {"value": 0.8, "reason": "…"}`,
		strings.Repeat(" ", 2<<20):              "error: the webhook's answer is larger than 1 MiB",
	} {
		set := webhook(t, "", "", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
		expectScores(t, score(t, set, run()), strings.TrimSpace(want))
	}
}

func TestWebhookGetsARedactedTraceAndItsToken(t *testing.T) {
	t.Setenv("TEST_HOOK_TOKEN", "s3")
	for _, level := range []string{"", `level: span, spans: 'span.tool == "book"',`} {
		set := webhook(t, level, "token_env: TEST_HOOK_TOKEN", func(w http.ResponseWriter, r *http.Request) {
			raw, _ := io.ReadAll(r.Body)
			body := string(raw)
			if r.Header.Get("Authorization") != "Bearer s3" || strings.Contains(body, "ann@") || !strings.Contains(body, `"input":"Book a train to 杭州.`) ||
				strings.Contains(body, `"span":{"span_id":"book"`) != (level != "") {
				t.Errorf("got %s with %v", body, r.Header)
			}
			fmt.Fprint(w, `{"value": 1}`)
		})
		tr := run()
		tr.Spans[3].Output = "sent to ann@example.com"
		expectScores(t, score(t, set, tr)[:1], "pass:")
	}
	t.Setenv("TEST_HOOK_TOKEN", "")
	expectScores(t, score(t, webhook(t, "", "token_env: TEST_HOOK_TOKEN", nil), run()), "skipped: the webhook has no token; set TEST_HOOK_TOKEN to turn it on")
}

func TestWebhookTroubleIsAnErrorAndNotAFailure(t *testing.T) {
	for _, c := range []struct {
		statuses []int
		want     string
	}{
		{[]int{503, 429, 200}, "pass:"},
		{[]int{500, 500, 500}, "error: the webhook answered 500 Internal Server Error"},
		{[]int{404}, "error: the webhook answered 404 Not Found"},
		{[]int{307}, "error: the webhook answered 307 Temporary Redirect"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			set := webhook(t, "", "", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.statuses[calls.Add(1)-1])
				fmt.Fprint(w, `{"value": 1}`)
			})
			if expectScores(t, score(t, set, run()), c.want); int(calls.Load()) != len(c.statuses) {
				t.Errorf("%d calls", calls.Load())
			}
		})
	}
}

func TestWebhookThatNeverAnswers(t *testing.T) {
	t.Parallel()
	set := webhook(t, "", "timeout: 20ms", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	expectScores(t, score(t, set, run()), "error: the webhook did not answer within 20ms")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if scores, err := set.ScoreAll(ctx, run()); !errors.Is(err, context.Canceled) {
		t.Errorf("a shutdown gave %v, %v", scores, err)
	}
}

func TestBadWebhookIsRefusedWithoutEchoingASecret(t *testing.T) {
	_, err := tryBuild("scorers: [{name: hook, webhook: {url: example.com/s3cret, token_env: tok-s3cret, concurrency: -1}}]")
	if err == nil || strings.Count(err.Error(), "scorers[0].webhook.") != 3 || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v", err)
	}
}
