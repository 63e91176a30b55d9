package assembly

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/internal/loop"
)

const (
	// topicLargeRevised wakes Reclaim when a trace with largeTrace bytes of OTLP has a new revision.
	topicLargeRevised = "revised"
	largeTrace        = 1 << 20
)

// Reclaim frees the room of large revisions that later ones have replaced.
func (s *Stage) Reclaim(ctx context.Context) {
	revised, stop := s.Queue.Subscribe(topicLargeRevised)
	defer stop()
	s.Tidy(ctx, "reclaim", revised, func(ctx context.Context) (loop.Pace, error) {
		began := time.Now()
		if err := s.Store.Reclaim(ctx); err != nil {
			return loop.Every(10 * time.Minute), err // so that rewrites do not pile up
		}
		// It rests for as long as it worked.
		return loop.Pace{Soonest: max(time.Second, time.Since(began)), Latest: time.Hour}, nil
	})
}

// Expire removes traces once they are older than the retention.
func (s *Stage) Expire(ctx context.Context) {
	var last time.Time
	s.Repeat(ctx, "retention", nil, func(ctx context.Context) (loop.Pace, error) {
		retention := time.Duration(s.Config().Traces.Retention)
		if time.Since(last) < min(retention/10, time.Hour) {
			return loop.Every(time.Second), nil
		}
		now, err := s.Store.Now(ctx)
		if err == nil {
			err = s.Store.Expire(ctx, now.Add(-retention))
		}
		if err == nil {
			last = time.Now()
		}
		return loop.Every(time.Second), err
	})
}
