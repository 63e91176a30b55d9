// Package server wires the roles together, starts them and stops them in order.
package server

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/ingest/assembly"
	"github.com/tracegrade/tracegrade/ingest/collector"
	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/judge"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/compare"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/quality/review"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/quality/trial"
	"github.com/tracegrade/tracegrade/queue"
	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/scorers/worker"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/server/status"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Service is a running process's share of tracegrade.
type Service struct {
	Backend *api.Backend
	Store   *store.Store
	// URL is the address of OTLP/HTTP, the API and the console. GRPCAddress is empty when gRPC is off.
	URL, GRPCAddress string

	settings        Settings
	log             *slog.Logger
	metrics         *metrics.Metrics
	runner          loop.Runner
	guard           *access.Guard
	config          liveConfig
	redactionKey    string
	queue           *queue.Queue
	queueEmptySince time.Time // when the embedded NATS started, with no jobs; zero for an outside one
	receiver        *ingest.Receiver
	assembly        *assembly.Stage
	sampler         *sampler.Stage
	collector       *collector.Poller // nil unless a Collector's tables are read

	stopping atomic.Bool
	closers  []func()
}

// Start returns once the service is ready, and ctx matters only until then. A bad config or address is
// refused before anything is started. progress shows the engine's download on the first run.
func Start(ctx context.Context, settings Settings, log *slog.Logger, progress io.Writer) (*Service, error) {
	s := &Service{settings: settings, log: log, metrics: metrics.New()}
	if err := s.start(ctx, progress); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Service) start(ctx context.Context, progress io.Writer) (err error) {
	if err := s.settings.check(); err != nil {
		return err
	}
	if _, err := setup.Load(s.settings.Config, setup.Options{}); err != nil {
		return err
	}
	if s.guard, err = access.New(access.Tokens{Admin: s.settings.Token, Ingest: s.settings.IngestToken, Read: s.settings.ReadToken}); err != nil {
		return err
	}
	if err := s.guard.UseProvider(s.settings.OIDC); err != nil {
		return err
	}
	listeners, err := s.listen()
	if err != nil {
		return err
	}
	if err := s.openEngines(ctx, progress); err != nil {
		return err
	}

	cache, charges := worker.NewCache(s.Store), s.Store.NewChargeLog(s.metrics.Charged)
	s.onClose(func() {
		if err := charges.Close(); err != nil {
			s.log.Warn("the last calls to models stay counted with their worst case", "error", err)
		}
	})
	deps := judge.Deps{Cache: cache, Model: model.Deps{Budget: s.queue.Ledger(s.spent), Charges: charges}}
	if s.settings.has(RoleWorker) {
		member, leave := context.WithCancel(context.Background())
		s.onClose(leave)
		deps.Model.Share = s.queue.Members(member, RoleWorker)
	}
	s.config.path, s.config.options = s.settings.Config, setup.Options{Judge: deps, RedactionKey: s.redactionKey}
	if _, err := s.config.load(); err != nil {
		return err
	}
	s.wire()
	s.Backend.Trials = &trial.Service{Store: s.Store, Scorers: s.config.set, FlushCache: cache.Flush, Model: deps.Model}
	if s.settings.Collector.Enabled() && s.settings.has(RoleSampler) {
		if s.collector, err = collector.New(s.settings.Collector, s.Store, s.receiver.Add, s.log); err != nil {
			return err
		}
		s.onClose(func() { s.collector.Close() })
		s.metrics.Read(s.collectorReadings)
	}

	// These stop in the opposite order: listeners, then assembly and schedules, then workers.
	if s.settings.Config != "" {
		s.background(s.watchConfig)
	}
	s.background(s.saveVersions, s.Backend.Trials.WatchHolds)
	if s.settings.has(RoleWorker) {
		w := &worker.Worker{Store: s.Store, Queue: s.queue, Cache: cache, Charges: charges, Metrics: s.metrics, Log: s.log, Slots: s.settings.WorkerSlots}
		s.background(func(ctx context.Context) {
			s.config.runWithEach(ctx, func(ctx context.Context, set *scorers.Set) {
				s.warnOfScorersOff(set)
				w.Run(ctx, set)
			})
		})
	}
	if s.settings.has(RoleSampler) {
		s.background(func(ctx context.Context) { s.queue.Shards(ctx, RoleSampler, store.Shards, s.runShards) }, s.runAsLeader)
	}
	s.serve(listeners)
	return nil
}

// runShards assembles and samples the traces of the shards that this process owns.
func (s *Service) runShards(ctx context.Context, shards []int) {
	intake := s.sampler.NewIntake(shards)
	runAll(ctx, intake.Run, func(ctx context.Context) { s.assembly.Run(ctx, shards, intake) })
}

func (s *Service) wire() {
	s.guard.Store = s.Store
	s.runner = loop.Runner{Metrics: s.metrics, Log: s.log}
	s.assembly = &assembly.Stage{Runner: s.runner, Store: s.Store, Queue: s.queue, Config: s.config.compiled}
	s.sampler = &sampler.Stage{Runner: s.runner, Store: s.Store, Queue: s.queue, Scorers: s.config.set}
	s.receiver = ingest.New(ingest.Options{
		Log: s.log,
		Write: func(ctx context.Context, fragments []trace.Fragment) error {
			done := s.metrics.Begin(RoleIngest)
			err := s.Store.WriteFragments(ctx, fragments)
			done(err)
			s.queue.Notify(assembly.TopicArrived)
			return err
		},
		Deleted: s.Store.DeletedAmong,
		Privacy: func() ingest.Privacy {
			set := s.config.set()
			return ingest.Privacy{Store: set.Config.Privacy.Store, Redactor: set.Config.Redactor, Fields: set.Config.Traces.Fields}
		},
	})
	finder := &search.Finder{Store: s.Store, Scorers: s.config.set, Sampler: s.sampler}
	datasets := &catalog.Catalog{
		Store: s.Store, Scorers: s.config.set, Traces: finder,
		Lock: func(ctx context.Context, name string) (func(), error) {
			_, unlock, err := s.queue.Lock(ctx, name)
			return unlock, err
		},
	}
	tracker := problems.New(s.Store, s.config.set)
	s.Backend = &api.Backend{
		Ingest: s.receiver, Sampler: s.sampler, Traces: finder, Datasets: datasets, Scorers: s.config.set,
		Deleter: &deletion.Deleter{Store: s.Store, Config: s.config.compiled, ForgetCases: datasets.ForgetCases},
		Review:  &review.Desk{Store: s.Store, Scorers: s.config.set, Lock: s.queue.Lock}, Users: s.guard,
		Problems: tracker, Compare: &compare.Comparer{Store: s.Store, Scorers: s.config.set, Problems: tracker},
		Quality: &quality.Reporter{Store: s.Store, Scorers: s.config.set},
		Status:  &status.Reader{Store: s.Store, Scorers: s.config.set, Sampler: s.sampler, ConfigError: s.config.err},
	}
	if s.settings.has(RoleIngest) {
		s.metrics.Read(s.ingestReadings)
	}
	if s.settings.has(RoleAPI) {
		s.metrics.Read(s.fleetReadings)
	}
}

func (s *Service) spent(ctx context.Context, name string, day time.Time) (model.Spend, error) {
	charged, err := s.Store.Charged(ctx, name, day)
	return charged.Amount(), err
}

func (s *Service) warnOfScorersOff(set *scorers.Set) {
	for _, scorer := range set.All() {
		if why := scorer.Off(); why != "" {
			s.log.Warn("a scorer is off, and its picks are skipped", "scorer", scorer.Name, "reason", why)
		}
	}
}

// background runs jobs until the service closes.
func (s *Service) background(jobs ...func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { runAll(ctx, jobs...) })
	s.onClose(func() {
		stop()
		running.Wait()
	})
}

// runAll runs jobs side by side, and returns when all have.
func runAll(ctx context.Context, jobs ...func(context.Context)) {
	var running sync.WaitGroup
	for _, job := range jobs {
		running.Go(func() { job(ctx) })
	}
	running.Wait()
}

func (s *Service) onClose(f func()) { s.closers = append(s.closers, f) }

// Close stops taking requests, lets each stage finish what it holds, and closes the engines.
func (s *Service) Close() {
	if s.stopping.Swap(true) {
		return
	}
	for _, f := range slices.Backward(s.closers) {
		f()
	}
}
