package status

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/store"
)

// latestSkips is how many skipped picks are read to find one that the scorer could have applied to.
const latestSkips = 200

// WhyStopped says what keeps a scorer's picks from getting verdicts, or nothing. That is the reason why
// its lane is paused or else, with skips set, the reason for the latest pick that was skipped.
func (r *Reader) WhyStopped(ctx context.Context, scorer string, skips bool) (string, error) {
	s, err := r.Scorers().Named(scorer)
	if err != nil {
		return "", err
	}
	pause, err := r.Store.Pause(ctx, s.Lane)
	switch {
	case err != nil:
		return "", err
	case time.Now().Before(pause.Until):
		return "paused, and its work is kept: " + pause.Reason, nil
	case !skips:
		return "", nil
	}
	skipped, err := r.Store.Errors(ctx, store.ErrorQuery{Scorer: scorer, Skipped: true}, 0, latestSkips)
	for _, score := range skipped {
		if !score.NotApplicable {
			return "picks were skipped: " + score.Reason, nil
		}
	}
	return "", err
}
