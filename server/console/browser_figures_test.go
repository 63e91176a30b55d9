package console_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/alerts"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/trace"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the pages")

// testFromEmpty follows a service with no token from its first span, through an alert and an edit, to judges that cannot run.
func testFromEmpty(chromium context.Context, t *testing.T) {
	provider := func(reply judgetest.Reply) string { return judgetest.New(t, judgetest.Always(reply)).URL }
	config := `
traces: {quiet: 100ms}
models:
  locked: {model: gpt-4o-mini, base_url: "` + provider(judgetest.Failure(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key")) + `", usd_per_day: 5}
  poor: {model: gpt-4o-mini, base_url: "` + provider(judgetest.Verdict("yes", "")) + `", tokens_per_day: 1}
  keyless: {model: gpt-4o-mini, api_key_env: A_KEY_THAT_IS_NOT_SET, usd_per_day: 5}
alerts:
  - {name: tools, scorer: tools_ok, above: 0.3, min_traces: 5, window: 6h}
scorers:
  - {name: refused, when: 'trace.agent == "judged"', judge: {model: locked, rubric: Was it good}, sample: {rate: 1}}
  - {name: capped, when: 'trace.agent == "judged"', judge: {model: poor, rubric: Was it good}, sample: {rate: 1}}
  - {name: keyless, when: 'trace.agent == "judged"', judge: {model: keyless, rubric: Was it good}, sample: {rate: 1}}
  - {name: tools_ok, rule: {no_tool_errors: true}}
`
	settings := servertest.Settings(t, config)
	s := servertest.Start(t, settings)
	b := newTab(chromium, t, s, "")
	eventually := func(path, want string) {
		t.Helper()
		servertest.Eventually(t, path+" says "+want, func() bool { return strings.Contains(b.open(path), want) })
	}

	b.open("/", "Send your first trace")
	orphan := chat(1, "", "user", "Hello", "assistant", "Hi")
	orphan.Spans[0].ParentID = "00000000000000aa"
	sendRaw(t, s, orphan)
	eventually("/", "1 trace waiting for a root span")
	orphan.Spans = []trace.RawSpan{{SpanID: "00000000000000aa", Name: "root", Start: orphan.Spans[0].Start, End: orphan.Spans[0].End}}
	sendRaw(t, s, orphan)

	check := func() {
		t.Helper()
		if err := alerts.Check(t.Context(), s.Store, s.Backend.Scorers()); err != nil {
			t.Fatal(err)
		}
	}
	failing := runs(1, 15, "Lyon")
	var labels []quality.NewLabel
	for i := range failing {
		failing[i].toolFails = true
		labels = append(labels, quality.NewLabel{TraceID: failing[i].id(), Scorer: "tools_ok", Passed: new(true)})
	}
	send(t, s, failing...)
	check()
	b.open("/", "Alert tools fired")
	old := time.Date(2024, 3, 5, 10, 0, 0, 0, time.UTC)
	send(t, s, append(runs(20, 45, "Lyon"), run{n: 90, text: "Lyon", start: old}, run{n: 91, text: "Lyon", start: old.Add(time.Hour)})...)
	check()
	b.open("/", "Alert tools resolved")
	b.follow("Its history", "firing", "resolved")
	b.picture("alerts")

	b.open("/?since=all", "Zoom in on")
	b.picture("overview-far-apart")
	b.click(".notice.quiet a", "Traces\n2\n", "2024-03-05T10:00")
	b.eval(`[["pointerdown", 0], ["pointerup", 1]].forEach(([type, i]) => document.querySelectorAll(".column")[i].dispatchEvent(new PointerEvent(type, {bubbles: true})))`)
	b.see("up to 2024-03-05T11:15")
	b.fill("since", "2024-03-05T10:30")
	b.click(".dates button", "Traces\n1\n")
	b.open("/?since=2025-01-01T00:00&until=2024-01-01T00:00", "must be before")
	equal(t, "the date that was typed", b.value("since"), "2025-01-01T00:00")

	if _, err := s.Backend.Quality.AddLabels(t.Context(), quality.AddLabelsRequest{Labels: labels}); err != nil {
		t.Fatal(err)
	}
	equal(t, "disagreements", strings.Count(b.open("/scorers/tools_ok"), "false alarm"), 15)

	before := s.Backend.Scorers().Get("tools_ok").Version
	if err := os.WriteFile(settings.Config, []byte(strings.Replace(config, "no_tool_errors: true", "expr: trace.tool_errors < 2", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	eventually("/scorers/tools_ok", "The earlier version, "+before)
	if text := b.see(); strings.Contains(text, "Nothing to draw") {
		t.Error("the earlier version is not drawn")
	}
	b.open("/traces/"+failing[0].id(), "earlier version")
	b.click(".own [value=false]", "labelled fail")

	judged := chat(2, "", "user", "Hello", "assistant", "Hi")
	judged.Spans[0].Attrs[1].Value = "judged"
	sendRaw(t, s, judged)
	eventually("/scorers/refused", "Incorrect API key")
	eventually("/scorers/capped", "Picks were skipped")
	eventually("/scorers", "Incorrect API key") // it is not shown between one pause and the next
	b.see("Picks were skipped", "A_KEY_THAT_IS_NOT_SET")
	b.picture("scorers-stopped")
	eventually("/scorers/keyless", "Retry all skipped")
	b.eval(`$("[name=skipped]").click()`)
	b.see("Nothing was queued, because keyless is off")
}

// picture saves the page if -screenshots names a folder.
func (b tab) picture(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err := cmp.Or(err, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o600)); err != nil {
		b.t.Fatal(err)
	}
}

// faintText lists the text whose contrast with what lies behind it is under 4.5, which is WCAG's level AA.
const faintText = `(() => {
	const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
	const luminance = (colours) => {
		for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => ((c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	return [...document.querySelectorAll("body *")].filter((e) => {
		if (!e.checkVisibility() || ![...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim())) return false;
		const behind = [];
		for (let p = e; p; p = p.parentElement) behind.unshift(getComputedStyle(p).backgroundColor);
		const ratio = luminance(behind) / luminance([...behind, getComputedStyle(e).color]);
		return Math.max(ratio, 1 / ratio) < 4.5;
	}).map((e) => e.tagName + "." + e.className + " " + e.textContent.slice(0, 30)).slice(0, 5);
})()`

func testLooks(t *testing.T, s team) {
	long := run{n: 900, text: strings.Repeat("AnUnbrokenName", 15), toolFails: true}
	send(t, s.Service, long)
	b := s.ann
	b.open("/traces/" + long.id())
	b.fill("comment", long.text)
	b.click(".own [value=false]")
	b.click(`form[action="/promote"] button`, "Saved")
	pages := map[string]string{
		"case": b.eval("location.pathname"), "overview": "/?by=agent", "narrowed": "/?agent=" + long.text, "traces": "/traces?limit=8", "trace": "/traces/" + long.id(),
		"session": "/session?session_id=talk&limit=3", "scorers": "/scorers", "scorer": "/scorers/shared", "review": "/review?scorer=tools_ok",
		"review-case": "/review?dataset=disliked", "labels": "/labels?limit=8", "datasets": "/datasets", "dataset": "/datasets/disliked",
		"versions": "/datasets/edits/versions?to=6", "download": "/datasets/disliked/download?format=promptfoo", "mistake": "/traces?below=low",
		"signin": "/signin", "problems": "/problems", "compare": "/compare",
	}
	for name, path := range pages {
		b.open(path)
		for _, look := range []struct {
			width  int64
			scheme string
		}{{360, "dark"}, {1400, "light"}} {
			b.do(chromedp.EmulateViewport(look.width, 900))
			media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}}
			if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
				t.Fatal(err)
			}
			equal(t, fmt.Sprintf("%s is wider than %d", path, look.width), b.eval(`document.documentElement.scrollWidth > innerWidth`), "false")
			equal(t, "faint text on "+path+", "+look.scheme, b.eval(faintText), "")
			b.picture(fmt.Sprint(name, "-", look.width))
		}
	}
}
