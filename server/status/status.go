// Package status reports on a running deployment: its stages' lag, its scorers and what they have spent.
package status

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/ingest/assembly"
	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Reader is safe for concurrent use.
type Reader struct {
	Store   *store.Store
	Scorers func() *scorers.Set // as the config now stands
	Sampler *sampler.Stage
	// ConfigError says why the config file is not the one in force, and is nil while it is.
	ConfigError func() error
}

// Request asks for the Status.
type Request struct {
	Brief bool `json:"brief,omitzero" doc:"Leave out the counts of all that is stored, which take longer as it grows."`
}

// Status is the lag and the counts of each stage, across all processes.
type Status struct {
	Now            time.Time `json:"now" doc:"By the store's clock, like the other times."`
	LastArrival    time.Time `json:"last_arrival" doc:"The zero time when nothing is stored."`
	SettledThrough time.Time `json:"settled_through" doc:"Every trace that was complete by this time is scored."`
	ConfigError    string    `json:"config_error,omitzero" doc:"Why the config file is not the one in force."`
	Assembly       Assembly  `json:"assembly"`
	Scorers        []Scorer  `json:"scorers"`
	Lanes          []Lane    `json:"lanes"`
	Traces         *uint64   `json:"traces,omitzero"`
	Partial        *uint64   `json:"partial,omitzero" doc:"Stored traces whose root never came."`
	AwaitingRoot   *int      `json:"awaiting_root,omitzero" doc:"Those of the latest 1,000 partial traces that are flagged root_awaited, which some scorers skip for now."`
	SetAside       *uint64   `json:"set_aside,omitzero" doc:"Traces that are no AI runs, such as health checks. They are not scored or counted elsewhere."`
}

// Assembly is about traces that have arrived and are not stored whole yet.
type Assembly struct {
	Open           int     `json:"open"`
	WaitingForRoot int     `json:"waiting_for_root"`
	LagSeconds     float64 `json:"lag_seconds" doc:"Beyond the quiet period."`
}

// Scorer is one scorer's backlog.
type Scorer struct {
	Name       string        `json:"name"`
	Version    string        `json:"version"`
	Lane       string        `json:"lane"`
	Pending    uint64        `json:"pending"`
	LagSeconds float64       `json:"lag_seconds" doc:"Since its oldest pending trace was queued."`
	Off        string        `json:"off,omitzero" doc:"Why the process that answered could not run it."`
	Counts     *ScorerCounts `json:"counts,omitzero"`
}

// ScorerCounts are plain counts over all stored traces. Those of a sampled scorer are not a failure rate.
type ScorerCounts struct {
	Filtered  uint64 `json:"filtered"`
	Unsampled uint64 `json:"unsampled"`
	Scored    uint64 `json:"scored"`
	Failed    uint64 `json:"failed"`
	Skipped   uint64 `json:"skipped"`
	Errors    uint64 `json:"errors"`
}

// Lane is one queue.
type Lane struct {
	Name   string `json:"name"`
	Jobs   *int   `json:"jobs" doc:"Null while NATS cannot be reached."`
	Paused string `json:"paused,omitzero" doc:"Why its workers have stopped. The work is kept."`
}

// Status reads the lag of each stage and, unless the request is brief, its counts.
func (r *Reader) Status(ctx context.Context, req Request) (Status, error) {
	// The stages are read in the order of the flow, so that no trace slips between two of them.
	assembled, err := assembly.ReadStatus(ctx, r.Store)
	if err != nil {
		return Status{}, err
	}
	backlogs, err := r.Sampler.Backlogs(ctx)
	if err != nil {
		return Status{}, err
	}
	set := r.Scorers()
	status := Status{
		Now: assembled.Now, LastArrival: assembled.LastArrival, SettledThrough: assembled.Through,
		Assembly: Assembly{Open: assembled.Open, WaitingForRoot: assembled.Waiting},
		Scorers:  []Scorer{}, Lanes: []Lane{},
	}
	if err := r.ConfigError(); err != nil {
		status.ConfigError = err.Error()
	}
	if !assembled.Unassembled.IsZero() {
		status.Assembly.LagSeconds = max(assembled.Now.Sub(assembled.Unassembled)-time.Duration(set.Config.Traces.Quiet), 0).Seconds()
	}

	for _, scorer := range set.All() {
		one := Scorer{Name: scorer.Name, Version: scorer.Version, Lane: scorer.Lane, Off: scorer.Off()}
		for _, backlog := range backlogs {
			if backlog.Scorer != scorer.Name {
				continue
			}
			one.Pending, one.LagSeconds = one.Pending+backlog.Count, max(one.LagSeconds, assembled.Now.Sub(backlog.Ready).Seconds())
			if !backlog.Arrived.After(status.SettledThrough) {
				status.SettledThrough = backlog.Arrived.Add(-time.Microsecond)
			}
		}
		status.Scorers = append(status.Scorers, one)
		if !slices.ContainsFunc(status.Lanes, func(l Lane) bool { return l.Name == scorer.Lane }) {
			lane, err := r.lane(ctx, scorer.Lane)
			if err != nil {
				return Status{}, err
			}
			status.Lanes = append(status.Lanes, lane)
		}
	}
	if req.Brief {
		return status, nil
	}
	return status, r.addCounts(ctx, &status)
}

func (r *Reader) lane(ctx context.Context, name string) (Lane, error) {
	lane := Lane{Name: name}
	if depth, err := r.Sampler.Queue.Depth(ctx, name); err == nil {
		lane.Jobs = &depth.Jobs
	}
	pause, err := r.Store.Pause(ctx, name)
	if time.Now().Before(pause.Until) {
		lane.Paused = pause.Reason
	}
	return lane, err
}

func (r *Reader) addCounts(ctx context.Context, status *Status) error {
	traces, partial, err := r.Store.CountTraces(ctx)
	if err != nil {
		return err
	}
	setAside, err := r.Store.CountSetAside(ctx)
	if err != nil {
		return err
	}
	awaiting, err := assembly.CountAwaiting(ctx, r.Store)
	if err != nil {
		return err
	}
	status.Traces, status.Partial, status.AwaitingRoot, status.SetAside = &traces, &partial, &awaiting, &setAside
	counts, err := r.Store.CountScores(ctx)
	for i, scorer := range status.Scorers {
		byStatus := map[trace.Status]store.ScoreCount{}
		for _, c := range counts {
			if c.Scorer == scorer.Name {
				byStatus[c.Status] = c
			}
		}
		status.Scorers[i].Counts = &ScorerCounts{
			Filtered: byStatus[trace.Filtered].Count, Unsampled: byStatus[trace.Unsampled].Count, Scored: byStatus[trace.OK].Count,
			Failed: byStatus[trace.OK].Failed, Skipped: byStatus[trace.Skipped].Count, Errors: byStatus[trace.Errored].Count,
		}
	}
	return err
}
