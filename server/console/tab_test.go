package console_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tracegrade/tracegrade/server"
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
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// tab is one person's browser, with cookies of its own.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
}

// newTab signs in with a token, unless that is empty.
func newTab(chromium context.Context, t *testing.T, s *server.Service, token string) tab {
	ctx, cancel := chromedp.NewContext(chromium, chromedp.WithNewBrowserContext())
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil { // the tab lasts as long as the context of its first call
		t.Fatal(err)
	}
	b := tab{t, ctx, s.URL}
	b.do(chromedp.EmulateViewport(1400, 1000))
	err := chromedp.Listen(ctx, func(event any) {
		if problem := scriptOrPolicyProblem(event); problem != "" {
			t.Errorf("the browser reports: %s", problem)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if token != "" {
		b.open("/alerts", "Sign in")
		b.fill("token", token)
		b.click(".signin button", "Alerts")
	}
	return b
}

// in returns the tab for use in a subtest.
func (b tab) in(t *testing.T) tab { return tab{t, b.ctx, b.base} }

// patience is how long a test waits for the browser. Left alone, chromedp waits for ever for an element or an answer.
const patience = time.Minute

func (b tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// eval returns a script's value as text. $ is querySelector.
func (b tab) eval(script string) string {
	b.t.Helper()
	text, err := b.try(script)
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return text
}

func (b tab) try(script string) (string, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string](`(($) => String(`+script+`))((s) => document.querySelector(s))`))
}

// see waits until the page has loaded, takes answers and shows each of want. It returns the page's text.
func (b tab) see(want ...string) (text string) {
	b.t.Helper()
	const shown = `!window.left && document.readyState === "complete" && !$("button:disabled:not([hidden])") ? $("main").innerText : ""`
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(30 * time.Millisecond) {
		text, _ = b.try(shown) // it fails while one page gives way to the next
		if text != "" && !slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(text, w) }) {
			return text
		}
	}
	b.t.Fatalf("want %q at %s, got:\n%.3000s", want, b.eval("location"), b.eval(`$("main").innerText`))
	return ""
}

// leave runs a script that leads to another page, and sees that one.
func (b tab) leave(script string, want ...string) string {
	b.t.Helper()
	b.eval(`(window.left = true, addEventListener("pageshow", () => (window.left = false)), ` + script + `)`)
	return b.see(want...)
}

func (b tab) open(path string, want ...string) string {
	b.t.Helper()
	return b.leave(fmt.Sprintf(`location.assign(%q)`, b.base+path), want...)
}

func (b tab) click(selector string, want ...string) string {
	b.t.Helper()
	return b.leave(fmt.Sprintf(`$(%q).click()`, selector), want...)
}

// follow clicks the link or button that has a text.
func (b tab) follow(text string, want ...string) {
	b.t.Helper()
	b.leave(fmt.Sprintf(`[...document.querySelectorAll("main a, main button")].find((e) => e.textContent.includes(%q)).click()`, text), want...)
}

// press types keys that lead to another page.
func (b tab) press(keys string, want ...string) string {
	b.t.Helper()
	b.eval(`(window.left = true, addEventListener("pageshow", () => (window.left = false)), document.activeElement.matches("input, textarea") && document.activeElement.blur())`)
	b.do(chromedp.KeyEvent(keys))
	return b.see(want...)
}

// typeIn types keys into the field with a name.
func (b tab) typeIn(name, keys string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`$("main [name=%s]:not([type=hidden])").focus()`, name))
	b.do(chromedp.KeyEvent(keys))
}

// fill sets the field with a name, as if by hand.
func (b tab) fill(name, value string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`Object.assign($("[name=%s]:not([type=hidden])"), {value: %q}).dispatchEvent(new Event("change", {bubbles: true}))`, name, value))
}

func (b tab) value(name string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`$("main [name=%s]:not([type=hidden])").value`, name))
}

// item is the trace or case that a review shows.
func (b tab) item() string { return b.eval(`new URL(location).searchParams.get("item") ?? ""`) }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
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
