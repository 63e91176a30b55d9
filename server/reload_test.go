package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestReloadKeepsTheLastGoodConfig(t *testing.T) {
	const (
		privacy = "privacy: {store: redacted, patterns: {staff: 'E\\d+'}, analyser: {url: 'http://127.0.0.1:1'}}\n"
		first   = "scorers:\n  - {name: a, rule: {contains: a}}\n"
		second  = "  - {name: b, rule: {contains: b}}\n"
		good    = privacy + first + second
	)
	start := func(t *testing.T) (*liveConfig, func(string) error) {
		c := &liveConfig{path: filepath.Join(t.TempDir(), "tracegrade.yaml")}
		write := func(text string) error {
			if err := os.WriteFile(c.path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			_, err := c.load()
			return err
		}
		if err := write(good); err != nil {
			t.Fatal(err)
		}
		return c, write
	}
	for text, want := range map[string]string{
		"":                            "is empty",
		"\ufeff# rendered\r\n---\r\n": "is empty",
		privacy + first:               "has lost its end",
		first + second:                "privacy.store would go from redacted to full",
		strings.Replace(good, "store: redacted", "store: redacted, redact: false", 1): "privacy.redact",
		strings.Replace(good, `E\d+`, `E\d{9}`, 1):                                    "privacy.patterns.staff",
		strings.Replace(good, ", analyser: {url: 'http://127.0.0.1:1'}", "", 1):       "privacy.analyser",
	} {
		c, write := start(t)
		before := c.set()
		if err := write(text); err == nil || !strings.Contains(err.Error(), want) || c.set() != before || c.err() == nil {
			t.Errorf("%q: got %v, want %q and the old config", text, err, want)
		}
		if err := write(strings.NewReplacer("redacted", "none", "staff:", "more: x, staff:").Replace(good)); err != nil || c.set().Config.Privacy.Store != "none" {
			t.Errorf("a stricter config after %q: %v", text, err)
		}
	}

	t.Run("a file that stays short applies", func(t *testing.T) {
		c, write := start(t)
		_ = write(privacy + first) // refused for now
		earlier := time.Now().Add(-cutShortWait)
		if err := os.Chtimes(c.path, earlier, earlier); err != nil {
			t.Fatal(err)
		}
		if _, err := c.load(); err != nil || len(c.set().All()) != 1 {
			t.Errorf("got %v and %d scorers", err, len(c.set().All()))
		}
	})
	t.Run("a file that is open for writing waits", func(t *testing.T) {
		c, write := start(t)
		writer, err := os.OpenFile(c.path, os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		if err := write(privacy + "scorers:\n" + second); isOpenForWriting(c.path) != (err != nil) {
			t.Errorf("got %v", err)
		}
		t.Log("the system tells of writers:", isOpenForWriting(c.path))
		writer.Close()
		if _, err := c.load(); err != nil || len(c.set().All()) != 1 {
			t.Errorf("once it is closed: %v", err)
		}
	})
}
