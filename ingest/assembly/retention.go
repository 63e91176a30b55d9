package assembly

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/internal/loop"
)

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
