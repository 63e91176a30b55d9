package quality

import (
	"context"

	"github.com/tracegrade/tracegrade/quality/stats"
)

// People says how well those who labelled the same traces agree, over all time. A scorer cannot be
// expected to agree with them more than they do with one another.
type People struct {
	Compared  int64           `json:"compared" doc:"Pairs of two people's labels on one trace."`
	Agreement *float64        `json:"agreement" doc:"The share of those that agree. Null when there are none."`
	Kappa     *float64        `json:"kappa" doc:"The mean of each two people's kappa, weighted by the traces that they share."`
	Disputed  int64           `json:"disputed" doc:"Traces on which they disagree, and that nobody has settled."`
	Pairs     []PairAgreement `json:"pairs"`
}

// PairAgreement is how well two people agree.
type PairAgreement struct {
	Authors   []string        `json:"authors"`
	Traces    int64           `json:"traces"`
	Agreement *stats.Interval `json:"agreement"`
	Kappa     *float64        `json:"kappa" doc:"Cohen's."`
}

func (rep *Reporter) people(ctx context.Context, scorer string) (People, error) {
	var people People
	overlaps, err := rep.Store.Overlaps(ctx, scorer)
	if err != nil || len(overlaps) == 0 {
		return people, err
	}
	var agreed, kappaSum, kappaWeight float64
	for _, o := range overlaps {
		c := stats.Confusion{
			BothPass: stats.Weights{N: o.BothPass}, BothFail: stats.Weights{N: o.BothFail},
			FalseAlarms: stats.Weights{N: o.OnlyFirstFails}, Missed: stats.Weights{N: o.OnlySecondFails},
		}
		pair := PairAgreement{Authors: []string{o.First, o.Second}, Traces: c.Size(), Agreement: c.Agreement(), Kappa: c.Kappa()}
		people.Pairs, people.Compared = append(people.Pairs, pair), people.Compared+pair.Traces
		agreed += float64(o.BothPass + o.BothFail)
		if pair.Kappa != nil {
			kappaSum += *pair.Kappa * float64(pair.Traces)
			kappaWeight += float64(pair.Traces)
		}
	}
	people.Agreement = new(agreed / float64(people.Compared))
	if kappaWeight > 0 {
		people.Kappa = new(kappaSum / kappaWeight)
	}
	people.Disputed, err = rep.Store.CountDisputed(ctx, scorer)
	return people, err
}
