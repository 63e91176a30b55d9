package service

import (
	"context"
)

// lead runs, in one process of the fleet at a time, the jobs that are not split by trace.
func (s *Service) lead(ctx context.Context) {
	for ctx.Err() == nil {
		held, unlock, err := s.queue.Lock(ctx, "leader")
		if err != nil {
			return
		}
		together(held,
			func(ctx context.Context) { s.pipeline.Sweep(ctx, s.queueEmptySince) },
			s.pipeline.Sessions,
			s.pipeline.RunBackfills,
			s.pipeline.Expire,
		)
		unlock()
	}
}
