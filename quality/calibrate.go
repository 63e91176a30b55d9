package quality

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// CalibrateRequest asks how well a scorer agrees with people. With no since it covers all time.
type CalibrateRequest struct {
	Scorer  string      `json:"scorer,omitzero" doc:"May be left out when only one scorer has labels."`
	Version string      `json:"version,omitzero" doc:"A version of the scorer, or its start. The default is the current one."`
	Scope   trace.Scope `json:"-"` // for the console, since here `version` is the scorer's
	request.Period
	request.Paging // of the disagreements
}

// Calibration holds one version of a scorer against the labels.
type Calibration struct {
	Scorer   string `json:"scorer"`
	Version  string `json:"version"`
	Labels   int64  `json:"labels" doc:"All labels for the scorer."`
	Compared int64  `json:"compared" doc:"Those whose trace is in the period and has a verdict from this version, and on which people do not disagree."`
	Random   int64  `json:"random" doc:"Those with such a verdict that are a random sample."`

	Agreement *stats.Interval `json:"agreement"`
	Kappa     *float64        `json:"kappa"`
	Confusion Confusion       `json:"confusion"`
	People    People          `json:"people"`

	FailRate      *stats.Interval          `json:"fail_rate" doc:"By the scorer alone, over all eligible traces."`
	Corrected     *Corrected               `json:"corrected"`
	Disagreements request.Page[store.Pair] `json:"disagreements"`
}

// Confusion counts the compared traces.
type Confusion struct {
	BothPass    int64 `json:"both_pass"`
	BothFail    int64 `json:"both_fail"`
	Missed      int64 `json:"missed" doc:"The scorer passed what the label fails."`
	FalseAlarms int64 `json:"false_alarms" doc:"The scorer failed what the label passes."`
}

// Corrected is a failure rate with the scorer's own error taken out.
type Corrected struct {
	stats.Interval
	Labels int64 `json:"labels"`
}

// Calibrate compares a scorer's verdicts with people's labels.
func (rep *Reporter) Calibrate(ctx context.Context, req CalibrateRequest) (Calibration, error) {
	period, err := req.Resolve(time.Now(), request.AllTime)
	if err != nil {
		return Calibration{}, err
	}
	counts, err := rep.Store.LabelCounts(ctx)
	if err != nil {
		return Calibration{}, err
	}
	if labelled := slices.Sorted(maps.Keys(counts)); req.Scorer == "" {
		switch len(labelled) {
		case 0:
			return Calibration{}, request.Invalidf("there are no labels yet: add them with `tracegrade labels import`, or on the console's Review page")
		case 1:
			req.Scorer = labelled[0]
		default:
			return Calibration{}, request.Invalidf("name one of the scorers with labels: %s", strings.Join(labelled, ", "))
		}
	}
	version, err := rep.resolveVersion(ctx, req.Scorer, req.Version)
	if err != nil {
		return Calibration{}, err
	}
	verdicts := store.VerdictQuery{Period: period, Scope: req.Scope, Scorer: req.Scorer, Version: version}
	pairs, err := rep.Store.Pairs(ctx, verdicts)
	if err != nil {
		return Calibration{}, err
	}
	kept, err := rep.Store.KeptPairs(ctx, verdicts)
	if err != nil {
		return Calibration{}, err
	}
	totals, err := rates.Read(ctx, rep.Store, store.RateQuery{Period: period, Scope: req.Scope, Versions: map[string]string{req.Scorer: version}})
	if err != nil {
		return Calibration{}, err
	}
	var estimate stats.Estimate
	if len(totals) > 0 {
		estimate = totals[0].Estimate
	}

	sample := randomPairs(estimate, pairs)
	pairs = slices.DeleteFunc(append(pairs, kept...), func(p store.Pair) bool { return p.Disputed })
	all := confusion(pairs)
	c := Calibration{
		Scorer: req.Scorer, Version: version, Labels: counts[req.Scorer], Compared: all.Size(), Random: int64(len(sample)),
		Agreement: all.Agreement(), Kappa: all.Kappa(),
		Confusion: Confusion{BothPass: all.BothPass.N, BothFail: all.BothFail.N, Missed: all.Missed.N, FalseAlarms: all.FalseAlarms.N},
		FailRate:  estimate.Rate(), Corrected: correct(estimate, sample),
	}
	if c.People, err = rep.people(ctx, req.Scorer); err != nil {
		return Calibration{}, err
	}
	c.Disagreements, err = request.PageOf(slices.DeleteFunc(pairs, func(p store.Pair) bool { return p.ScorerPassed == p.LabelPassed }), req.Paging)
	return c, err
}

func confusion(pairs []store.Pair) stats.Confusion {
	var c stats.Confusion
	for _, p := range pairs {
		c.Add(!p.ScorerPassed, !p.LabelPassed, p.Probability)
	}
	return c
}

// randomPairs returns the pairs that stand for all the verdicts behind an estimate: those that were
// drawn at random, or all of them if no verdict lacks a label.
func randomPairs(e stats.Estimate, pairs []store.Pair) []store.Pair {
	census := int64(len(pairs)) >= e.Scored
	return slices.DeleteFunc(slices.Clone(pairs), func(p store.Pair) bool { return !p.Random && !census })
}

func pairsOfGroup(pairs []store.Pair, group string) []store.Pair {
	var of []store.Pair
	for _, p := range pairs {
		if p.Group == group {
			of = append(of, p)
		}
	}
	return of
}

func correct(e stats.Estimate, sample []store.Pair) *Corrected {
	rate := confusion(sample).Correct(e)
	if rate == nil {
		return nil
	}
	return &Corrected{Interval: *rate, Labels: int64(len(sample))}
}
