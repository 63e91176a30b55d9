package console

import (
	"context"
	"slices"

	"github.com/tracegrade/tracegrade/quality/alerts"
	"github.com/tracegrade/tracegrade/trace"
)

type alertsView struct {
	frame
	Alerts []alerts.Status
}

func (c *console) alerts(ctx context.Context, scope trace.Scope) (*alertsView, error) {
	list, err := c.backend.Quality.Alerts(ctx, struct{}{})
	return &alertsView{frame{Title: "Alerts", Section: "alerts", template: "alerts"}, alertsWithin(list.Alerts, scope)}, err
}

// alertsWithin leaves out the alerts that watch none of a scope's traces.
func alertsWithin(all []alerts.Status, scope trace.Scope) []alerts.Status {
	return slices.DeleteFunc(all, func(a alerts.Status) bool {
		return slices.ContainsFunc(trace.ScopeFields, func(field string) bool {
			watched, wanted := *a.Scope.Field(field), *scope.Field(field)
			return watched != "" && wanted != "" && watched != wanted
		})
	})
}
