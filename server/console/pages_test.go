package console_test

import (
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/console"
	"github.com/tracegrade/tracegrade/server/servertest"
)

// withJudge starts a service that also has a sampled judge, and a dataset of its failures that wait for review.
func withJudge(t *testing.T, answer func(judgetest.Request) judgetest.Reply) *server.Service {
	return servertest.New(t, rulesConfig+`
  - {name: helpful, judge: {rubric: Was it helpful}, sample: {rate: 0.5, strata: [{name: every, when: "true", rate: 1}]}}
models:
  default: {model: gpt-4o-mini, base_url: "`+judgetest.New(t, answer).URL+`", usd_per_day: 5, attempts: 1}
datasets:
  - {name: judged, scorers: [helpful], review: true, schedule: "@yearly"}
`)
}

var (
	links  = regexp.MustCompile(`(?:href|src)="([/?][^"#]*)`)
	inline = regexp.MustCompile(`<[a-z]+[^<>]* (style|on[a-z]+)="|<style|<script>|ZgotmplZ`)
	digits = regexp.MustCompile(`[0-9a-f]{8,}|\d[\d:%ATZ-]+`)
)

// crawl follows every kind of link from the overview, and returns the console's routes that it reached.
func crawl(t *testing.T, s *server.Service, check func(address, body string)) map[string]bool {
	mux, reached, seen := http.NewServeMux(), map[string]bool{}, map[string]bool{}
	for pattern := range console.Rights() {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	for queue := []string{s.URL + "/"}; len(queue) > 0; queue = queue[1:] {
		req := request(t, queue[0], nil)
		_, pattern := mux.Handler(req)
		reached[pattern] = true
		body := page(t, queue[0], nil)
		if !strings.HasPrefix(body, "<!doctype html>") {
			continue
		}
		if found := inline.FindString(body); found != "" {
			t.Errorf("%s holds %q", queue[0], found)
		}
		check(queue[0], body)
		for _, m := range links.FindAllStringSubmatch(body, -1) {
			to, err := req.URL.Parse(html.UnescapeString(m[1]))
			if err != nil {
				t.Fatal(err)
			}
			query := to.Query()
			query.Del("since")
			query.Del("until")
			if kind := digits.ReplaceAllString(to.Path+"?"+query.Encode(), ""); !seen[kind] && len(query) < 3 && !query.Has("next") {
				seen[kind], queue = true, append(queue, to.String())
			}
		}
	}
	return reached
}

func TestEveryPageKeepsTraceTextAsText(t *testing.T) {
	const markup = `"'></textarea></title><marquee>杭州 {{.}} a/b?c&d`
	s := withJudge(t, judgetest.Always(judgetest.Verdict("no", markup)))
	failing := run{n: 1, text: markup, toolFails: true}
	send(t, s, failing, run{n: 2, text: markup})
	page(t, s.URL+"/labels", url.Values{"trace_id": {failing.id()}, "scorer": {"helpful"}, "passed": {"true"}, "random": {"true"}, "comment": {markup}})
	if _, err := s.Backend.Datasets.Promote(t.Context(), catalog.DatasetRef{Name: "judged"}); err != nil {
		t.Fatal(err)
	}
	page(t, s.URL+"/promote", url.Values{"trace_id": {failing.id()}, "name": {"by-hand"}, "expected": {markup}, "tags": {markup}})

	shown := 0
	reached := crawl(t, s, func(address, body string) {
		if strings.Contains(body, "<marquee") {
			t.Errorf("%s holds trace text as markup", address)
		}
		shown += min(strings.Count(body, "&lt;marquee&gt;杭州"), 1)
	})
	for pattern, right := range console.Rights() {
		if strings.HasPrefix(pattern, "GET ") && right != "" && !reached[pattern] {
			t.Errorf("no link leads to %s", pattern)
		}
	}
	if shown < 10 {
		t.Errorf("the text was on only %d pages", shown)
	}
}

func TestFromAnEmptyStoreToImportedHistory(t *testing.T) {
	s := servertest.New(t, rulesConfig)
	page(t, s.URL, nil, "Send your first trace", "OTEL_EXPORTER_OTLP_ENDPOINT="+s.URL)
	crawl(t, s, func(string, string) {})

	old := time.Date(2024, 3, 5, 10, 0, 0, 0, time.UTC)
	first := run{n: 1, text: "Lyon", toolFails: true, start: old}
	send(t, s, first, run{n: 2, text: "Lyon", start: old.Add(time.Hour)})
	page(t, s.URL, nil, "50.0%", "5 Mar 2024", `class="mark"`)
	page(t, s.URL+"/?since=24h", nil, "Show all time")
	page(t, s.URL+"/?since=2020-01-01&until=2021-01-01", nil, "No trace started in this period")
	page(t, s.URL+"/scorers/tools_ok?until=2025-01-01", nil, "50.0%")
	page(t, s.URL+"/traces?failed=true&text=lyon&agent=", nil, "/traces/"+first.id())
	page(t, s.URL+"/traces?text="+first.id()[:8], nil, "Blames Lyon", `class="span blamed"`)

	for path, want := range map[string]int{
		"/traces/unknown": 404, "/scorers/unknown": 404, "/datasets/unknown": 404, "/unknown": 404, "/static/unknown": 404,
		"/traces?below=low": 400, "/traces?scorer=tool_ok": 400, "/?by=colour": 400, "/review?scorer=tool_ok": 404,
	} {
		if status, _ := do(t, request(t, s.URL+path, nil)); status != want {
			t.Errorf("%s: got %d, want %d", path, status, want)
		}
	}
	for _, path := range []string{"/", "/problems", "/problems/any", "/compare", "/scorers", "/scorers/tools_ok"} {
		_, body := do(t, request(t, s.URL+path+"?since=2025-01-01T00:00&until=2024-01-01T00:00", nil))
		if !strings.Contains(body, "must be before") || !strings.Contains(body, `type="datetime-local" name="since" value="2025-01-01T00:00"`) {
			t.Errorf("%s does not keep mistaken dates beside the message", path)
		}
	}
}

func TestABrowserKeepsAStaticFileOnlyUnderItsOwnVersion(t *testing.T) {
	handler := console.Handler(nil, &access.Guard{}, slog.Default())
	get := func(path string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost"+path, nil))
		return w
	}
	script := regexp.MustCompile(`/static/forms.js[^"]*`).FindString(get("/signin").Body.String())
	equal(t, script, get(script).Header().Get("Cache-Control"), "max-age=31536000, immutable")
	equal(t, "another version", get(script+"0").Header().Get("Cache-Control"), "no-store")
}

func TestReviewHidesTheVerdictUntilItIsAnswered(t *testing.T) {
	const reason = "It dodged the question"
	s := withJudge(t, judgetest.Always(judgetest.Verdict("no", reason)))
	only := run{n: 1, text: "Lyon", toolFails: true}
	send(t, s, only)

	queue := s.URL + "/review?scorer=helpful"
	if body := page(t, queue+"&answered="+only.id(), nil, "Ask Lyon", "Was it helpful"); strings.Contains(body, reason) || strings.Contains(body, "blamed") {
		t.Error("the verdict shows before the answer")
	}
	page(t, s.URL+"/labels", url.Values{
		"trace_id": {only.id()}, "scorer": {"helpful"}, "passed": {"true"}, "random": {"true"}, "next": {"/review?scorer=helpful&answered=" + only.id()},
	}, "You disagreed", reason, "Nothing to review")
	page(t, s.URL+"/scorers/helpful", nil, "1 drawn at random", "false alarm")
}

func TestErrorsCanBeRetried(t *testing.T) {
	var mended atomic.Bool
	s := withJudge(t, func(judgetest.Request) judgetest.Reply {
		if mended.Load() {
			return judgetest.Verdict("yes", "Fine now")
		}
		return judgetest.Failure(http.StatusBadRequest, "bad_request", "not today")
	})
	only := run{n: 1, text: "Lyon"}
	send(t, s, only)
	page(t, s.URL+"/scorers/helpful", nil, "not today", "Retry all errors")
	mended.Store(true)
	page(t, s.URL+"/scorers/helpful/retry", url.Values{}, "1 trace queued")
	servertest.Eventually(t, "the trace is scored", func() bool {
		return strings.Contains(page(t, fmt.Sprint(s.URL, "/traces/", only.id()), nil), "Fine now")
	})
}
