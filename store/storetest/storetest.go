// Package storetest gives tests a store on the real engine.
package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/engine"
	"github.com/tracegrade/tracegrade/trace"
)

// One engine serves all the tests of a package, each in a database of its own.
var shared struct {
	once   sync.Once
	dir    string
	engine *engine.Engine
	err    error
}

// Main is the TestMain of a package whose tests use this one.
func Main(m *testing.M) {
	engine.RunIfChild()
	code := m.Run()
	if shared.engine != nil {
		if err := shared.engine.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "stop the engine:", err)
		}
	}
	os.RemoveAll(shared.dir)
	os.Exit(code)
}

// DSN names a new database that does not exist yet.
func DSN(tb testing.TB) string {
	tb.Helper()
	shared.once.Do(func() {
		if shared.dir, shared.err = os.MkdirTemp("", "tracegrade-test-"); shared.err == nil {
			shared.engine, shared.err = engine.Start(context.Background(), engine.Options{Dir: shared.dir, Log: slog.Default(), Progress: os.Stderr})
		}
	})
	if shared.err != nil {
		tb.Fatal(shared.err)
	}
	dsn, err := url.Parse(shared.engine.DSN())
	if err != nil {
		tb.Fatal(err)
	}
	dsn.Path = "/test_" + rand.Text()
	return dsn.String()
}

// New returns an empty, migrated store.
func New(tb testing.TB) *store.Store {
	tb.Helper()
	return Open(tb, DSN(tb))
}

// Open returns the migrated store at dsn, closed when the test ends.
func Open(tb testing.TB, dsn string) *store.Store {
	tb.Helper()
	s, err := store.Open(tb.Context(), dsn)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { s.Close() })
	if err := s.Migrate(tb.Context()); err != nil {
		tb.Fatal(err)
	}
	return s
}

// Put stores traces and their scores as the pipeline would have. It fills in a missing revision,
// arrival and level.
func Put(tb testing.TB, s *store.Store, scored ...trace.Scored) {
	tb.Helper()
	ctx := tb.Context()
	check := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	now, err := s.Now(ctx)
	check(err)
	var revisions []store.Revision
	var traces []store.Encoded
	var values []store.Values
	for _, item := range scored {
		t := item.Trace
		encoded, err := store.Encode(t)
		check(err)
		t.Revision = max(t.Revision, 1)
		if t.Arrived.IsZero() {
			t.Arrived = now
		}
		byScorer := map[string]float64{}
		for i := range item.Scores {
			score := &item.Scores[i]
			if score.Level == "" {
				score.Level = trace.LevelTrace
			}
			if score.Value != nil && score.Target == "" {
				byScorer[score.Scorer] = *score.Value
			}
		}
		traces = append(traces, encoded)
		revisions = append(revisions, store.Revision{Ref: t.Ref(), Number: uint32(t.Revision), Digest: encoded.Digest(), Root: !t.Partial})
		values = append(values, store.Values{Ref: t.Ref(), ByScorer: byScorer})
	}
	check(s.WriteRevisions(ctx, revisions))
	check(s.WriteTraces(ctx, traces))
	check(s.WriteValues(ctx, values))
	check(s.WriteScores(ctx, scored))
}

// SQL runs a read-only query and returns its rows, each with its values joined by spaces.
func SQL(tb testing.TB, s *store.Store, query string) []string {
	tb.Helper()
	var rows []string
	err := s.ReadOnly(tb.Context(), query, func(_ []string, values []any) error {
		rows = append(rows, strings.TrimSuffix(fmt.Sprintln(values...), "\n"))
		return nil
	})
	if err != nil {
		tb.Fatalf("%s: %v", query, err)
	}
	return rows
}
