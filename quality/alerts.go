package quality

import (
	"context"

	"github.com/tracegrade/tracegrade/quality/alerts"
)

// AlertList has every alert of the config, in its order.
type AlertList struct {
	Alerts []alerts.Status `json:"alerts"`
}

// Alerts returns each alert as of its last check.
func (rep *Reporter) Alerts(ctx context.Context, _ struct{}) (AlertList, error) {
	statuses, err := alerts.Statuses(ctx, rep.Store, rep.Scorers().Config.File)
	return AlertList{Alerts: statuses}, err
}
