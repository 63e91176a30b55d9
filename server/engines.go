package server

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/engine"
)

const redactionKeyState = "redaction-key"

// openEngines connects to ClickHouse and NATS, or starts the embedded ones, and migrates.
func (s *Service) openEngines(ctx context.Context, progress io.Writer) (err error) {
	if s.settings.ClickhouseDSN == "" || s.settings.NatsURL == "" {
		if err := makeDataDir(s.settings.DataDir); err != nil {
			return err
		}
	}
	dsn := s.settings.ClickhouseDSN
	if dsn == "" {
		embedded, err := startEngine(ctx, s.settings, s.log, progress)
		if err != nil {
			return err
		}
		s.onClose(func() { _ = embedded.Close() }) // what was acknowledged is on disk
		dsn = embedded.DSN()
		s.metrics.Read(func() []metrics.Reading {
			return []metrics.Reading{{Name: "engine_restarts_total", Help: "Crashes of the embedded ClickHouse.", Value: float64(embedded.Restarts())}}
		})
	}
	if s.Store, err = store.Open(ctx, dsn); err != nil {
		return err
	}
	s.onClose(func() { s.Store.Close() })

	s.queue, err = queue.Open(ctx, queue.Options{
		URL: s.settings.NatsURL, Dir: filepath.Join(s.settings.DataDir, "nats"),
		CredsFile: s.settings.NatsCredsFile, CAFile: s.settings.NatsCAFile,
		CertFile: s.settings.NatsCertFile, KeyFile: s.settings.NatsKeyFile,
		Replicas: s.settings.NatsReplicas, Prefix: s.settings.NatsPrefix, Log: s.log,
	})
	if err != nil {
		return err
	}
	s.onClose(s.queue.Close)
	s.Store.OnScores = func() { s.queue.Notify(topicScored) }
	if s.settings.NatsURL == "" {
		if s.queueEmptySince, err = s.Store.Now(ctx); err != nil {
			return err
		}
	}
	return s.prepareStore(ctx)
}

// makeDataDir keeps traces from other users, and out of a repository that the folder may lie in.
func makeDataDir(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
}

func engineDir(settings Settings) string { return filepath.Join(settings.DataDir, "clickhouse") }

func startEngine(ctx context.Context, settings Settings, log *slog.Logger, progress io.Writer) (*engine.Engine, error) {
	return engine.Start(ctx, engine.Options{Dir: engineDir(settings), Log: log, Progress: progress, MaxMemory: settings.EngineMemoryMB << 20})
}

// prepareStore migrates, and makes the key of redaction's placeholders that the fleet shares. It needs
// NATS only when there is something to do, so that ingest can start while NATS is down.
func (s *Service) prepareStore(ctx context.Context) error {
	if s.Store.Migrated(ctx) {
		if err := s.Store.State(ctx, redactionKeyState, &s.redactionKey); err != nil || s.redactionKey != "" {
			return err
		}
	}
	if !s.queue.Connected() {
		s.log.Warn("waiting for NATS, to migrate the database")
	}
	ctx, unlock, err := s.queue.Lock(ctx, "migrate")
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.Store.Migrate(ctx); err != nil {
		return err
	}
	if err := s.Store.State(ctx, redactionKeyState, &s.redactionKey); err != nil || s.redactionKey != "" {
		return err
	}
	s.redactionKey = rand.Text()
	return s.Store.SetState(ctx, redactionKeyState, s.redactionKey)
}

// OpenStore opens the store of a service, running or not, and changes nothing in it.
func OpenStore(ctx context.Context, settings Settings, progress io.Writer) (db *store.Store, closeAll func(), err error) {
	dsn, stopEngine := settings.ClickhouseDSN, func() {}
	if dsn == "" {
		if _, err := os.Stat(engineDir(settings)); err != nil {
			return nil, nil, fmt.Errorf("%s holds no traces: name the service's folder with --data-dir, or set TRACEGRADE_CLICKHOUSE_DSN", settings.DataDir)
		}
		var running bool
		if dsn, running = engine.Running(engineDir(settings)); !running {
			embedded, err := startEngine(ctx, settings, nil, progress)
			if err != nil {
				return nil, nil, err
			}
			dsn, stopEngine = embedded.DSN(), func() { _ = embedded.Close() }
		}
	}
	if db, err = store.Open(ctx, dsn); err != nil {
		stopEngine()
		return nil, nil, err
	}
	return db, func() { db.Close(); stopEngine() }, nil
}
