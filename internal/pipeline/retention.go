package pipeline

import (
	"context"
	"time"
)

// Expire removes traces once they are older than the retention.
func (p *Pipeline) Expire(ctx context.Context) {
	var last time.Time
	p.Repeat(ctx, "retention", 0, nil, func(ctx context.Context) (time.Duration, error) {
		retention := time.Duration(p.Scorers().Config.Traces.Retention)
		if time.Since(last) < min(retention/10, time.Hour) {
			return time.Second, nil
		}
		now, err := p.Store.Now(ctx)
		if err == nil {
			err = p.Store.Expire(ctx, now.Add(-retention))
		}
		if err == nil {
			last = time.Now()
		}
		return time.Second, err
	})
}
