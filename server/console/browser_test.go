package console_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/servertest"
)

// team is a service with two reviewers, each in a browser of their own. The tests that share it keep
// apart by having agents, scorers and datasets of their own.
type team struct {
	*server.Service
	ann, bob   tab
	annsToken  string
	downloaded string // a folder
}

func TestInABrowser(t *testing.T) {
	chromium := startBrowser(t)
	t.Run("a service that starts empty", func(t *testing.T) { testFromEmpty(chromium, t) })

	settings := servertest.Settings(t, `
traces: {quiet: 100ms, session_idle: 1s}
models:
  default: {model: gpt-4o-mini, base_url: "`+judgetest.New(t, judgetest.Always(judgetest.Verdict("violation", "It broke the policy."))).URL+`", usd_per_day: 5}
scorers:
  - {name: tools_ok, rule: {no_tool_errors: true}}
  - {name: shared, when: 'trace.agent == "shared"', rule: {no_refusal: true}}
  - {name: keys, when: 'trace.agent == "keys"', rule: {no_refusal: true}}
  - {name: disputes, when: 'trace.agent == "disputes"', rule: {no_refusal: true}}
  - name: policy
    level: session
    when: trace.agent == "chat"
    pass: 0.75
    sample: {rate: 1}
    judge: {rubric: Does it keep to the policy, choices: {compliant: 1, unclear: 0.5, violation: 0}}
datasets:
  - {name: disliked, feedback: [thumbs], review: true, schedule: "@yearly"}
`)
	settings.Token = "the-token"
	s := servertest.Start(t, settings)
	shared := team{Service: s, annsToken: addUser(t, s, "ann", access.RoleReviewer), downloaded: t.TempDir()}
	shared.ann, shared.bob = newTab(chromium, t, s, shared.annsToken), newTab(chromium, t, s, addUser(t, s, "bob", access.RoleReviewer))
	if _, err := chromedp.CallBrowser(chromium, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: shared.downloaded, BrowserContextID: chromedp.FromContext(shared.ann.ctx).BrowserContextID,
	}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name string
		test func(*testing.T, team)
	}{
		{"from the overview to a downloaded case", testOverviewToDownload},
		{"two reviewers share a queue", testSharedQueue},
		{"one press is one answer", testOneAnswer},
		{"labels on a trace", testLabelsOnATrace},
		{"disagreements are settled one at a time", testSettling},
		{"a form is saved only under its author's name", testAnotherSignIn},
		{"a conversation", testConversation},
		{"cases under review", testCaseReview},
		{"two people edit a case", testCaseEdits},
		{"the trace list", testTraceList},
		{"every page fits a phone and can be read", testLooks},
	} {
		t.Run(c.name, func(t *testing.T) {
			own := shared
			own.ann, own.bob = shared.ann.in(t), shared.bob.in(t)
			c.test(t, own)
		})
	}
}

func (s team) download(t *testing.T, name string) (content []byte) {
	t.Helper()
	servertest.Eventually(t, name+" is downloaded", func() bool {
		content, _ = os.ReadFile(filepath.Join(s.downloaded, name))
		return len(content) > 0
	})
	return content
}

func testOverviewToDownload(t *testing.T, s team) {
	failing := run{n: 1, text: "杭州", toolFails: true}
	send(t, s.Service, failing, run{n: 2, text: "Lyon"})
	b := s.ann
	b.open("/", "50.0%")
	b.click(`a[href*="scorer=tools_ok"].small`, "Ask 杭州")
	b.press("j"+kb.Enter, "Blames 杭州")
	b.click(`form[action="/promote"] button`, "Saved in version 1 of disliked", "ann added it")
	const expected = "Take the 9:15.\n改签成功"
	// Unlike a keyboard, chromedp types a shortcut's letter even though the page has taken the key.
	b.do(chromedp.KeyEvent("e"+kb.Backspace), chromedp.KeyEvent(expected))
	b.click("[value=save]", "Saved in version 2")

	b.eval(`$('.menu a[href*="=jsonl"]').click()`)
	var exported datasets.Case
	if err := json.Unmarshal(s.download(t, "disliked-v2.jsonl"), &exported); err != nil || exported.Expected != expected || exported.Source.TraceID != failing.id() {
		t.Errorf("downloaded %+v, %v", exported, err)
	}
	b.open("/datasets/disliked")
	b.click(`.menu a[href*="=promptfoo"]`, "Before you use it", "tools_ok")
	s.download(t, b.eval(`$("section.narrow h2").textContent`))
}
