// Package servertest runs a whole service inside a test. The package's TestMain must be storetest.Main.
package servertest

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/status"
	"github.com/tracegrade/tracegrade/store/storetest"
)

// patience is generous, since it matters only when a test is about to fail.
const patience = 3 * time.Minute

// Settings are for a service with this config, a database of its own and free ports.
// Give the config a short traces.quiet.
func Settings(tb testing.TB, config string) server.Settings {
	tb.Helper()
	settings := server.Defaults()
	settings.DataDir, settings.ClickhouseDSN = tb.TempDir(), storetest.DSN(tb)
	settings.Listen, settings.GRPCListen = "127.0.0.1:0", "127.0.0.1:0"
	settings.Config = filepath.Join(tb.TempDir(), "tracegrade.yaml")
	if err := os.WriteFile(settings.Config, []byte(config), 0o600); err != nil {
		tb.Fatal(err)
	}
	return settings
}

// Start runs a service until the test ends.
func Start(tb testing.TB, settings server.Settings) *server.Service {
	tb.Helper()
	s, err := server.Start(tb.Context(), settings, slog.New(slog.NewTextHandler(tb.Output(), nil)), nil)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// New is Start with Settings.
func New(tb testing.TB, config string) *server.Service {
	tb.Helper()
	return Start(tb, Settings(tb, config))
}

// Settle waits until every complete trace that the service has acknowledged is scored.
func Settle(tb testing.TB, s *server.Service) {
	tb.Helper()
	Eventually(tb, "everything is scored", func() bool {
		status, err := s.Backend.Status.Status(tb.Context(), status.Request{Brief: true})
		if err != nil {
			tb.Fatal(err)
		}
		return !status.SettledThrough.Before(status.LastArrival)
	})
	if err := s.Backend.Problems.CatchUp(tb.Context()); err != nil {
		tb.Fatal(err)
	}
}

// Eventually waits until done returns true.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}
