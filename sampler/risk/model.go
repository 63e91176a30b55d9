package risk

import (
	"math"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// A verdict counts half after halfLife, and half again after halfCount newer ones.
const (
	halfLife  = 7 * day
	halfCount = 1500
)

// prior is what a signal is believed to add to the log odds of failure before any verdict, give or
// take sd. The smaller sd is, the more verdicts it takes to move it.
type prior struct{ mean, sd float64 }

// priors are by kind of signal, or by size for each doubling of it.
var priors = map[string]prior{
	"error":             {3, 1.5},
	"timed_out":         {2, 1.5},
	"bad_feedback":      {2.5, 1.5},
	"good_feedback":     {-1, 1},
	"aborted":           {1.5, 1.5},
	"cut_off":           {1.5, 1.5},
	"no_output":         {1, 1},
	"low_score":         {0.5, 1},
	"low_evaluation":    {0, 1},
	"last_tool_failed":  {1.5, 1},
	"invalid_arguments": {0.5, 1},
	"tool_error":        {0, 0.5},
	"repeated_call":     {0, 0.5},
	"tool_switch":       {0.2, 0.5},
	"partial":           {0.3, 1},
	"model":             {0, 1},
	"agent":             {0, 1},
	"version":           {0, 0.7},
	"by":                {0, 1},
	"tool":              {0, 0.5},
	"last_tool":         {0, 0.5},

	"model_calls":    {0.3, 0.3},
	"tool_calls":     {0.1, 0.3},
	"tool_errors":    {0.2, 0.3},
	"repeated_calls": {0.3, 0.3},
	"turns":          {0.1, 0.3},
	"output_tokens":  {0.2, 0.2},
	"seconds":        {0, 0.2},
}

var basePrior = prior{-2.5, 2}

// model is a logistic regression of failure on signals. Only the order of its risks is used, so a
// poor fit costs failures found and never biases an estimate.
type model struct {
	digest  evidenceDigest
	signals map[signal]float64
	sizes   [len(sizeNames)]float64
}

func (m *model) risk(r run) float64 {
	var risk float64
	for _, s := range r.signals {
		weight, ok := m.signals[s]
		if !ok {
			weight = priors[s.kind].mean
		}
		risk += weight
	}
	for i, size := range r.sizes {
		risk += m.sizes[i] * size
	}
	return risk
}

// evidenceDigest tells whether a fit would differ from the last.
type evidenceDigest struct {
	verdicts, failed int
	newest, hour     int64
}

func digest(now time.Time, verdicts []trace.Outcome) evidenceDigest {
	d := evidenceDigest{verdicts: len(verdicts), hour: now.Truncate(time.Hour).Unix()}
	for _, v := range verdicts {
		d.newest = max(d.newest, v.At.UnixNano())
		if v.Failed {
			d.failed++
		}
	}
	return d
}

// term is one coefficient with the verdicts that bear on it.
type term struct {
	prior  prior
	weight float64
	rows   []int
	x      []float64
}

func newTerm(p prior) *term { return &term{prior: p, weight: p.mean} }

func (t *term) add(row int, x float64) { t.rows, t.x = append(t.rows, row), append(t.x, x) }

// fit finds the most probable coefficients. Verdicts need no sampling weights here, because what
// decided their probability is what the regression conditions on.
func fit(now time.Time, verdicts []trace.Outcome) *model {
	runs := make([]run, len(verdicts))
	var centre [len(sizeNames)]float64
	for row, v := range verdicts {
		runs[row] = decode(v.Signals)
		for i, size := range runs[row].sizes {
			centre[i] += size / float64(len(runs))
		}
	}

	terms := []*term{newTerm(basePrior)}
	for _, name := range sizeNames {
		terms = append(terms, newTerm(priors[name]))
	}
	bySignal := map[signal]*term{}
	for row, r := range runs {
		terms[0].add(row, 1)
		for i, size := range r.sizes {
			terms[1+i].add(row, size-centre[i])
		}
		for _, s := range r.signals {
			p, known := priors[s.kind]
			if !known {
				continue
			}
			if bySignal[s] == nil {
				bySignal[s] = newTerm(p)
				terms = append(terms, bySignal[s])
			}
			bySignal[s].add(row, 1)
		}
	}
	descend(now, verdicts, terms)

	m := &model{digest: digest(now, verdicts), signals: make(map[signal]float64, len(bySignal))}
	for s, t := range bySignal {
		m.signals[s] = t.weight
	}
	for i := range m.sizes {
		m.sizes[i] = terms[1+i].weight
	}
	return m
}

// descend takes Newton steps on one coefficient at a time.
func descend(now time.Time, verdicts []trace.Outcome, terms []*term) {
	const maxSweeps, settled = 30, 0.01
	counts, failed, odds := make([]float64, len(verdicts)), make([]float64, len(verdicts)), make([]float64, len(verdicts))
	for row, v := range verdicts {
		counts[row] = math.Exp2(-float64(max(0, now.Sub(v.At)))/float64(halfLife) - float64(row)/halfCount)
		odds[row] = 1
		if v.Failed {
			failed[row] = 1
		}
	}
	for _, t := range terms {
		t.shift(odds, t.weight)
	}
	for range maxSweeps {
		var largest float64
		for _, t := range terms {
			curve := 1 / (t.prior.sd * t.prior.sd)
			slope := (t.prior.mean - t.weight) * curve
			for i, row := range t.rows {
				p := 1 - 1/(1+odds[row])
				slope += counts[row] * (failed[row] - p) * t.x[i]
				curve += counts[row] * p * (1 - p) * t.x[i] * t.x[i]
			}
			step := max(-1, min(slope/curve, 1))
			t.weight += step
			t.shift(odds, step)
			largest = max(largest, math.Abs(step))
		}
		if largest < settled {
			return
		}
	}
}

// shift updates each verdict's odds of failure for a change in the coefficient.
func (t *term) shift(odds []float64, by float64) {
	whole := math.Exp(by)
	for i, row := range t.rows {
		if t.x[i] == 1 {
			odds[row] *= whole
		} else {
			odds[row] *= math.Exp(by * t.x[i])
		}
	}
}
