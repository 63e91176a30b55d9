package app

import (
	"context"

	"github.com/tracegrade/tracegrade/internal/alerts"
)

// AlertList has every alert of the config, in its order.
type AlertList struct {
	Alerts []alerts.Status `json:"alerts"`
}

// Alerts returns each alert as of its last check.
func (a *App) Alerts(ctx context.Context, _ struct{}) (AlertList, error) {
	statuses, err := alerts.Statuses(ctx, a.Store, a.Scorers().Config)
	return AlertList{Alerts: statuses}, err
}
