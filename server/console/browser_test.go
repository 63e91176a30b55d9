package console_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/server/servertest"
)

// startBrowser skips the test where there is no Chromium, unless CI or REQUIRE_BROWSER is set.
func startBrowser(t *testing.T) context.Context {
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && path == "" {
			path = found
		}
	}
	if path == "" && os.Getenv("CI") == "" && os.Getenv("REQUIRE_BROWSER") == "" {
		t.Skip("no Chromium on the PATH")
	} else if path == "" {
		t.Fatal("no Chromium on the PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WindowSize(1400, 1000), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // Chromium does not start as root with its sandbox
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func TestBrowserGoesFromTheOverviewToADownloadedCase(t *testing.T) {
	ctx := startBrowser(t)
	settings := servertest.Settings(t, rulesConfig)
	settings.Token = "the-token"
	s := servertest.Start(t, settings)
	failing := run{n: 1, text: "杭州", toolFails: true}
	send(t, s, failing, run{n: 2, text: "Lyon"})

	downloads := t.TempDir()
	if _, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads,
	}); err != nil {
		t.Fatal(err)
	}
	err := chromedp.Listen(ctx, func(event any) {
		if problem := scriptOrPolicyProblem(event); problem != "" {
			t.Errorf("the browser reports: %s", problem)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	// step does what loads a page, and then expects some text in it.
	step := func(want string, actions ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		if _, err := chromedp.RunResponse(ctx, actions...); err != nil {
			t.Fatalf("on the way to %q: %v", want, err)
		}
		if text, err := chromedp.Run(ctx, chromedp.Evaluate[string](`document.querySelector("main").innerText`)); !strings.Contains(text, want) {
			t.Fatalf("want %q, got %v and:\n%s", want, err, text)
		}
	}
	click := func(selector string) chromedp.Action[chromedp.Void] { return chromedp.Click(chromedp.CSS(selector)) }

	step("Sign in", chromedp.Navigate(s.URL))
	step("50.0%", chromedp.SendKeys(chromedp.CSS("[name=token]"), settings.Token), click(".signin button"))
	step("Ask 杭州", click(`a[href*="scorer=tools_ok"].small`))
	step("Blames 杭州", chromedp.KeyEvent("j"), chromedp.KeyEvent(kb.Enter))
	step("Saved in version 1 of regressions", click(`form[action="/promote"] button`))
	const expected = "Take the 9:15.\n改签成功"
	// Unlike a keyboard, chromedp types a shortcut's letter even though the page has taken the key.
	step("Saved in version 2", chromedp.KeyEvent("e"+kb.Backspace), chromedp.KeyEvent(expected), click("[value=save]"))

	if err := chromedp.Do(ctx, click(".menu summary"), click(`.menu a[href$="=jsonl"]`)); err != nil {
		t.Fatal(err)
	}
	var exported datasets.Case
	servertest.Eventually(t, "the dataset is downloaded", func() bool {
		line, err := os.ReadFile(filepath.Join(downloads, "regressions.jsonl"))
		return err == nil && json.Unmarshal(line, &exported) == nil
	})
	if exported.Expected != expected || exported.Source.TraceID != failing.id() {
		t.Errorf("downloaded %+v", exported)
	}

	step("Does this run pass tools_ok?", chromedp.KeyEvent("6"))
	step("on the last one", chromedp.KeyEvent("f"))
	step("Sign in", click(`form[action="/signout"] button`))
}

func scriptOrPolicyProblem(event any) string {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		return e.ExceptionDetails.Text
	case *log.EventEntryAdded:
		if e.Entry.Source == "security" {
			return e.Entry.Text
		}
	}
	return ""
}
