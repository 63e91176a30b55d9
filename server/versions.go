package server

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/scorers"
)

// saveVersions stores the scorers' definitions of each config that comes into force, even if it is soon replaced.
func (s *Service) saveVersions(ctx context.Context) {
	s.config.runWithEach(ctx, func(_ context.Context, set *scorers.Set) {
		for {
			err := s.Backend.Quality.SaveVersions(ctx, set)
			if err == nil || wait.Sleep(ctx, 5*time.Second) != nil {
				return
			}
			s.log.Warn("the scorers' versions are not stored yet", "error", err)
		}
	})
}
