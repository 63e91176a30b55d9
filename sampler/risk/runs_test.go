package risk_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/quality/stats/statstest"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/sampler/risk"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
	"github.com/tracegrade/tracegrade/trace/price"
)

// realRun is a public benchmark's run. The sampler sees only its trace.
type realRun struct {
	trace *trace.Trace
	fails bool
	group string
}

func loadRuns(tb testing.TB, name string) []realRun {
	tb.Helper()
	byID := map[string]realRun{}
	for _, row := range statstest.SharedCSV(tb, "runs/"+name+".labels.csv") {
		byID[row[0]] = realRun{fails: row[1] == "0"}
	}
	for _, row := range statstest.SharedCSV(tb, "runs/"+name+".meta.csv") {
		byID[row[0]] = realRun{fails: byID[row[0]].fails, group: row[2]}
	}
	normalizer, err := normalize.New(normalize.Options{Prices: price.Default()})
	if err != nil {
		tb.Fatal(err)
	}
	var runs []realRun
	err = otlp.ReadFile(statstest.SharedData+"runs/"+name+".otlp.jsonl.gz", func(fragments []trace.Fragment) error {
		for _, f := range fragments {
			raw, err := otlp.Decode([]trace.Fragment{f})
			if err != nil {
				return err
			}
			run := byID[f.TraceID]
			run.trace = normalizer.Trace(raw)
			runs = append(runs, run)
		}
		return nil
	}, func(problem error) { tb.Error(problem) })
	if err != nil || len(runs) != len(byID) {
		tb.Fatalf("read %d of %d runs: %v", len(runs), len(byID), err)
	}
	return runs
}

// stream sends n runs drawn from a pool, thinned so that one in twenty fails.
func (s *sim) stream(pool []realRun, n int) {
	var passing, failing []*trace.Trace
	for _, r := range pool {
		if r.fails {
			failing = append(failing, r.trace)
		} else {
			passing = append(passing, r.trace)
		}
	}
	for range n {
		if s.now = s.now.Add(time.Second); s.rng.IntN(20) == 0 {
			s.send(failing[s.rng.IntN(len(failing))], true)
		} else {
			s.send(passing[s.rng.IntN(len(passing))], false)
		}
	}
}

// splitByGroup holds out a third of the task groups.
func splitByGroup(rng *rand.Rand, runs []realRun) (learn, held []realRun) {
	var groups []string
	for _, r := range runs {
		groups = append(groups, r.group)
	}
	slices.Sort(groups)
	groups = slices.Compact(groups)
	rng.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
	for _, r := range runs {
		if slices.Contains(groups[:len(groups)/3], r.group) {
			held = append(held, r)
		} else {
			learn = append(learn, r)
		}
	}
	return learn, held
}

// againstUniform compares the sampler with a uniform sample of the same size, on task groups that it
// has not learned from. It learns from the verdicts of a 10% budget on a stream of the others, and
// then no more.
func againstUniform(tb testing.TB, runs []realRun, learnFrom, seeds int) (found, standardError, judged float64) {
	const measured = 2000
	var failed, uniformFailed, squares, uniformSquares, picked float64
	for seed := range uint64(seeds) {
		s := newSim(tb, seed, tenth, risk.Options{})
		learn, held := splitByGroup(s.rng, runs)
		s.learnEvery = max(10, learnFrom/100)
		s.stream(learn, learnFrom)
		s.learnEvery = math.MaxInt
		s.restartCount()
		s.stream(held, measured)

		e, truth, share := s.estimate(), float64(s.failures)/measured, float64(s.picked)/measured
		failed += float64(e.Failed)
		uniformFailed += share * float64(s.failures)
		squares += (*e.FailRate - truth) * (*e.FailRate - truth)
		uniformSquares += truth * (1 - truth) * (1 - share) / float64(s.picked)
		picked += share / float64(seeds)
	}
	return failed / uniformFailed, math.Sqrt(squares / uniformSquares), picked
}

// BenchmarkRealRuns measures what the sampler is for. Its figures are ratios, not times: the failures
// found and the standard error of the failure rate, each against a uniform sample.
func BenchmarkRealRuns(b *testing.B) {
	for _, name := range []string{"tau2", "taubench"} {
		runs := loadRuns(b, name)
		for _, learnFrom := range []int{0, 600, 10_000} {
			b.Run(fmt.Sprintf("%s/after %d traces", name, learnFrom), func(b *testing.B) {
				var found, standardError, judged float64
				for b.Loop() {
					found, standardError, judged = againstUniform(b, runs, learnFrom, 300)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(found, "x-failures")
				b.ReportMetric(standardError, "x-error")
				b.ReportMetric(100*judged, "%judged")
				if name == "tau2" && (found < 2 || standardError > 1.35) {
					b.Errorf("found %.2fx the failures at %.2fx the error, want at least 2x within 1.35x", found, standardError)
				}
			})
		}
	}
}
