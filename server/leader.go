package server

import (
	"context"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/quality/alerts"
	"github.com/tracegrade/tracegrade/quality/events"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// topicScored wakes the leader when any process has written scores.
const topicScored = "scored"

// runAsLeader runs, in one process of the fleet at a time, the jobs that are not split by trace.
func (s *Service) runAsLeader(ctx context.Context) {
	jobs := []func(context.Context){
		func(ctx context.Context) { s.sampler.Sweep(ctx, s.queueEmptySince) },
		func(ctx context.Context) { s.config.runWithEach(ctx, s.runSchedules) },
		s.sampler.Sessions,
		s.sampler.RunBackfills,
		s.assembly.Expire,
		s.assembly.Reclaim,
		s.assembly.StopAwaitingRoots,
		s.trackProblems,
		s.sumDays,
		s.mergeDays,
		func(ctx context.Context) { s.Backend.Deleter.Sweep(ctx, s.runner) },
	}
	if s.collector != nil {
		jobs = append(jobs, s.collector.Run)
	}
	for ctx.Err() == nil {
		held, unlock, err := s.queue.Lock(ctx, "leader")
		if err != nil {
			return
		}
		runAll(held, jobs...)
		unlock()
	}
}

func (s *Service) trackProblems(ctx context.Context) {
	scored, stop := s.queue.Subscribe(topicScored)
	defer stop()
	s.Backend.Problems.Run(ctx, s.runner, scored)
}

func (s *Service) sumDays(ctx context.Context) {
	summer := store.DaySummer{Store: s.Store}
	s.runner.Tidy(ctx, "sums", nil, func(ctx context.Context) (loop.Pace, error) {
		return loop.Every(store.SumInterval), summer.SumQuietDays(ctx)
	})
}

func (s *Service) mergeDays(ctx context.Context) {
	s.runner.Tidy(ctx, "merges", nil, func(ctx context.Context) (loop.Pace, error) {
		return loop.Every(store.MergeInterval), s.Store.MergeQuietDays(ctx, store.MergeInterval)
	})
}

// runSchedules runs one config's scheduled jobs until ctx ends. A run never overlaps the one before.
func (s *Service) runSchedules(ctx context.Context, set *scorers.Set) {
	scheduler := cron.New(cron.WithLocation(time.UTC), cron.WithChain(cron.SkipIfStillRunning(cron.DiscardLogger), cron.Recover(cron.DefaultLogger)))
	schedule := func(stage string, when cron.Schedule, run func() error) {
		scheduler.Schedule(when, cron.FuncJob(func() { s.runner.Report(ctx, stage, run()) }))
	}

	configured, _ := datasets.Build(set.Config.File) // it was checked when it was loaded
	for _, dataset := range configured {
		schedule("promote", dataset.Schedule, func() error {
			_, err := s.Backend.Datasets.Promote(ctx, catalog.DatasetRef{Name: dataset.Name})
			return err
		})
	}
	schedule("alerts", cron.Every(alerts.Interval), func() error { return alerts.Check(ctx, s.Store, set) })
	schedule("export", cron.Every(events.Interval), func() error { return events.Export(ctx, s.Store, set) })

	scheduler.Start()
	<-ctx.Done()
	<-scheduler.Stop().Done()
}
