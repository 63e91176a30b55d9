package sampler

import (
	"context"
	"time"
)

// Expire removes traces once they are older than the retention.
func (p *Pipeline) Expire(ctx context.Context) {
	var last time.Time
	p.repeat(ctx, "retention", nil, func(ctx context.Context) (pace, error) {
		retention := time.Duration(p.Scorers().Config.Traces.Retention)
		if time.Since(last) < min(retention/10, time.Hour) {
			return every(time.Second), nil
		}
		now, err := p.Store.Now(ctx)
		if err == nil {
			err = p.Store.Expire(ctx, now.Add(-retention))
		}
		if err == nil {
			last = time.Now()
		}
		return every(time.Second), err
	})
}
