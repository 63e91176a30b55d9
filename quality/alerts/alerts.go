// Package alerts watches failure rates and cost, and tells a webhook when one passes its threshold
// and when it is back. It also tells of new and regressed problems, and sends digests.
package alerts

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Interval is how often Check should run.
const Interval = 15 * time.Second

const (
	statePrefix = "alert/"
	// maxOutbox bounds the notices that wait for a webhook that is down. It is even, so that they
	// are dropped as pairs of a firing and its resolving.
	maxOutbox = 20
	// costMargin is the share of its threshold under which a cost resolves at once.
	costMargin = 0.9
)

// state is what is stored of one alert.
type state struct {
	Firing  bool      `json:"firing"`
	Since   time.Time `json:"since"`
	Reading *Reading  `json:"reading"`
	// RecoveringSince is when a firing alert's value came back to its threshold or under it.
	RecoveringSince time.Time `json:"under"`
	Outbox          []notice  `json:"outbox"`
	DeliveryError   string    `json:"delivery_error"`
	History         []Event   `json:"history"`
	Sight
	Told
	LastDigest time.Time `json:"last_digest,omitzero"`
}

// Status is an alert as of its last check.
type Status struct {
	Name          string      `json:"name"`
	Metric        string      `json:"metric"`
	Scorer        string      `json:"scorer,omitzero"`
	Above         float64     `json:"above"`
	Window        string      `json:"window"`
	Scope         trace.Scope `json:"scope,omitzero"`
	Firing        bool        `json:"firing"`
	Blind         bool        `json:"blind" doc:"So many of the scorer's picks have no verdict that failures may go unseen."`
	Since         time.Time   `json:"since,omitzero" doc:"When it last fired or resolved."`
	Reading       *Reading    `json:"reading" doc:"Null while the window has fewer than min_traces."`
	Summary       string      `json:"summary"`
	Undelivered   int         `json:"undelivered" doc:"Notices that the webhook has not taken yet."`
	DeliveryError string      `json:"delivery_error,omitzero"`
	History       []Event     `json:"history" doc:"Its last 100 changes, the latest first."`
}

// Statuses returns the config's alerts in its order.
func Statuses(ctx context.Context, st *store.Store, cfg *config.Config) ([]Status, error) {
	statuses := make([]Status, len(cfg.Alerts))
	states, err := store.States[state](ctx, st, statePrefix)
	if err != nil {
		return nil, fmt.Errorf("read the alerts: %w", err)
	}
	for i, a := range cfg.Alerts {
		s := states[statePrefix+a.Name]
		statuses[i] = Status{
			Name: a.Name, Metric: a.Metric, Scorer: a.Scorer, Scope: a.Scope(), Above: a.Above, Window: a.Window.String(),
			Firing: s.Firing, Since: s.Since, Reading: s.Reading, Summary: summary(a, s.Reading),
			Undelivered: len(s.Outbox), DeliveryError: s.DeliveryError, History: s.History, Blind: s.Blind,
		}
		if a.OfProblems() && s.DeliveryError != "" {
			statuses[i].Undelivered = 1
		}
		if s.Blind && s.Reading == nil {
			statuses[i].Summary = blindSummary(a, s.Gaps)
		} else if s.Blind {
			statuses[i].Summary += " " + blindSummary(a, s.Gaps)
		}
	}
	return statuses, nil
}

// Check measures every alert and sends what is due. Only one process may run it at a time.
// One alert's trouble does not hold up the others, and what could not be sent is tried by the next Check.
func Check(ctx context.Context, st *store.Store, set *scorers.Set) error {
	if len(set.Config.Alerts) == 0 {
		return nil
	}
	now, err := st.Now(ctx)
	if err != nil {
		return fmt.Errorf("check the alerts: %w", err)
	}
	return checkAt(ctx, st, set, now.UTC())
}

func checkAt(ctx context.Context, st *store.Store, set *scorers.Set, now time.Time) error {
	m := meter{store: st, set: set, now: now, runs: map[runsKey]rates.RunMetrics{}}
	var errs []error
	for _, a := range set.Config.Alerts {
		if err := check(ctx, &m, a); err != nil {
			errs = append(errs, fmt.Errorf("alert %s: %w", a.Name, err))
		}
	}
	return errors.Join(errs...)
}

// check stores a notice before sending it and removes it after, so a restart neither loses one nor
// fires again. Only a crash between the webhook's answer and that removal repeats it, with the same id.
func check(ctx context.Context, m *meter, a config.Alert) error {
	key := statePrefix + a.Name
	var s state
	if err := m.store.State(ctx, key, &s); err != nil {
		return err
	}
	if a.OfProblems() {
		return checkUnstored(ctx, m, a, &s)
	}
	reading, gaps, err := m.read(ctx, a)
	if err != nil {
		return err
	}
	sightChanged := s.watchSight(a, reading, gaps, m.now)
	if s.advance(a, reading, m.now) || sightChanged {
		if err := m.store.SetState(ctx, key, s); err != nil {
			return err
		}
	}
	for len(s.Outbox) > 0 {
		failure := send(ctx, a, s.Outbox[0].ID, s.Outbox[0].Text, s.Outbox[0])
		if failure == nil {
			s.Outbox, s.DeliveryError = s.Outbox[1:], ""
		} else {
			s.DeliveryError = failure.Error()
		}
		if err := errors.Join(failure, m.store.SetState(context.WithoutCancel(ctx), key, s)); err != nil {
			return err
		}
	}
	return nil
}

// advance takes in a reading and reports whether the state changed. Resolving takes more than the
// end of the reason to fire, so that a value near the threshold does not flap. With no reading nothing
// fires or resolves: silence, or a judge that is down, is no sign of recovery.
func (s *state) advance(a config.Alert, r *Reading, now time.Time) (changed bool) {
	changed = !reflect.DeepEqual(r, s.Reading)
	s.Reading = r

	recovering := s.Firing && !s.Blind && r != nil && r.Value <= a.Above
	if !recovering {
		s.RecoveringSince = time.Time{}
	} else if s.RecoveringSince.IsZero() {
		s.RecoveringSince, changed = now, true
	}
	fires := !s.Firing && r != nil && r.Low > a.Above
	resolves := recovering && (a.IsRate() || r.Value <= costMargin*a.Above || now.Sub(s.RecoveringSince) >= time.Duration(a.Window))
	if !fires && !resolves {
		return changed
	}

	status, firedAt := "resolved", s.Since
	if fires {
		status, firedAt = "firing", now
	}
	s.Firing, s.Since, s.RecoveringSince = fires, now, time.Time{}
	s.post(newNotice(a, status, summary(a, r), r, firedAt, now))
	return true
}

func (s *state) post(n notice) {
	s.remember(Event{Time: n.Time, Status: n.Status, Text: strings.TrimPrefix(n.Text, "["+strings.ToUpper(n.Status)+"] "+n.Alert+": ")})
	if s.Outbox = append(s.Outbox, n); len(s.Outbox) > maxOutbox {
		s.Outbox = s.Outbox[2:]
	}
}
