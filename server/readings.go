package server

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/server/status"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

const (
	scrapeTimeout = 5 * time.Second
	rateWindow    = time.Hour
)

type readings []metrics.Reading

// add takes labels as names and values in turn.
func (r *readings) add(name, help string, value float64, labels ...string) {
	reading := metrics.Reading{Name: name, Help: help, Value: value, Labels: map[string]string{}}
	for i := 0; i < len(labels); i += 2 {
		reading.Labels[labels[i]] = labels[i+1]
	}
	*r = append(*r, reading)
}

func (s *Service) ingestReadings() []metrics.Reading {
	var r readings
	stats := s.receiver.Stats()
	r.add("ingest_spans_total", "Spans stored.", float64(stats.Spans))
	r.add("ingest_records_total", "Log records stored.", float64(stats.Records))
	r.add("ingest_bytes_total", "OTLP stored, before compression.", float64(stats.Bytes))
	r.add("ingest_rejected_total", "Bad spans and records in requests that were otherwise stored.", float64(stats.Rejected))
	r.add("ingest_in_flight_bytes", "Requests held in memory.", float64(stats.InFlight))
	for reason, count := range stats.Refused {
		r.add("ingest_refused_total", "Requests refused.", float64(count), "reason", reason)
	}
	return r
}

func (s *Service) collectorReadings() []metrics.Reading {
	var r readings
	status := s.collector.Status()
	r.add("collector_rows_total", "Spans and log records read from a Collector's tables.", float64(status.Copied))
	if !status.CaughtUp.IsZero() {
		r.add("collector_caught_up_timestamp_seconds", "When the last good poll of those tables began.", float64(status.CaughtUp.Unix()))
	}
	return r
}

// fleetReadings come from ClickHouse and NATS, so every process with the api role gives the same.
func (s *Service) fleetReadings() []metrics.Reading {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var r readings
	up := 1.0
	for _, read := range []func(context.Context, *readings) error{s.readStatus, s.readSpend, s.readRates} {
		if err := read(ctx, &r); err != nil {
			up = 0
		}
	}
	r.add("store_up", "0 when the figures for the fleet could not all be read from ClickHouse.", up)
	return r
}

func (s *Service) readStatus(ctx context.Context, r *readings) error {
	status, err := s.Backend.Status.Status(ctx, status.Request{Brief: true})
	if err != nil {
		return err
	}
	r.add("assembly_lag_seconds", "How long past its quiet period the oldest unassembled trace has waited.", status.Assembly.LagSeconds)
	r.add("assembly_open_traces", "Traces that have arrived and are not assembled.", float64(status.Assembly.Open+status.Assembly.WaitingForRoot))
	for _, scorer := range status.Scorers {
		r.add("pending_scores", "Picks that wait for a result.", float64(scorer.Pending), "scorer", scorer.Name)
		r.add("pending_lag_seconds", "How long the oldest pick has waited.", scorer.LagSeconds, "scorer", scorer.Name)
	}
	for _, lane := range status.Lanes {
		if lane.Jobs != nil {
			r.add("queue_jobs", "Jobs on a lane, waiting or being worked on.", float64(*lane.Jobs), "lane", lane.Name)
		}
		paused := 0.0
		if lane.Paused != "" {
			paused = 1
		}
		r.add("lane_paused", "1 while a bad key or a spent quota stops a lane.", paused, "lane", lane.Name)
	}
	return nil
}

func (s *Service) readSpend(ctx context.Context, r *readings) error {
	for _, model := range s.config.set().Models() {
		spent, err := s.spent(ctx, model.Name(), time.Now())
		if err != nil {
			return err
		}
		if model.Cost(price.Usage{}) != nil {
			r.add("judge_spend_today_usd", "What a model has cost this UTC day.", spent.USD, "model", model.Name())
		}
		if limit := model.Config().USDPerDay; limit > 0 {
			r.add("judge_budget_usd", "A model's usd_per_day.", limit, "model", model.Name())
		}
	}
	return nil
}

func (s *Service) readRates(ctx context.Context, r *readings) error {
	query := store.RateQuery{Period: trace.Last(rateWindow, time.Now()), Versions: map[string]string{}}
	for _, scorer := range s.config.set().All() {
		query.Versions[scorer.Name] = scorer.Version
	}
	totals, err := rates.Read(ctx, s.Store, query)
	for _, rate := range totals {
		if interval := rate.Rate(); interval != nil {
			for bound, value := range map[string]float64{"estimate": interval.Value, "low": interval.Low, "high": interval.High} {
				r.add("fail_rate", "The weighted failure rate over the last hour, and its 95% interval.", value, "scorer", rate.Scorer, "bound", bound)
			}
		}
	}
	return err
}
