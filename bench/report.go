package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
)

func (b *benchmark) row(what, goal, measured string) {
	b.rows = append(b.rows, [3]string{what, measured, goal})
}

// each gives a figure for every size of trace.
func (b *benchmark) each(figure func(*size) string) string {
	var figures []string
	for _, s := range b.sizes {
		figures = append(figures, figure(s)+" "+s.name)
	}
	return strings.Join(figures, ", ")
}

func (b *benchmark) markdown() string {
	if len(b.rows) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("| | Measured | Goal |\n|---|---|---|\n")
	for _, row := range b.rows {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(row[:], " | "))
	}
	if b.opts.wants("ingest", "pipeline", "latency") {
		out.WriteString("\n| Traces a second | Collector, storing only | tracegrade, storing only | tracegrade, scored |\n|---|--:|--:|--:|\n")
		for _, s := range b.sizes {
			fmt.Fprintf(&out, "| %s, %d a round | %s | %s | %s |\n", s.name, s.traces, rate(s.collector), rate(s.ingest), rate(s.pipeline))
		}
	}
	fmt.Fprintf(&out, "\n%d cores, %s/%s, %s. Throughputs are medians of %d rounds.\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), b.opts.rounds)
	for _, note := range b.notes {
		fmt.Fprintln(&out, note)
	}
	return out.String()
}

func rate(perSecond float64) string {
	if perSecond == 0 {
		return "not run"
	}
	return fmt.Sprintf("%.0f", perSecond)
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	low, fraction := math.Modf(q * float64(len(sorted)-1))
	if fraction == 0 {
		return sorted[int(low)]
	}
	return sorted[int(low)]*(1-fraction) + sorted[int(low)+1]*fraction
}
