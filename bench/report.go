package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
)

// target adds a row to the first table: what this release has to reach, and what it aims at.
func (b *benchmark) target(what, measured, target, goal string) {
	b.targets = append(b.targets, []string{what, measured, target, goal})
}

// other adds a row that has only a goal.
func (b *benchmark) other(what, measured, goal string) {
	b.others = append(b.others, []string{what, measured, goal})
}

// each gives a figure for every size of trace.
func (b *benchmark) each(format string, figure func(*size) float64) string {
	var figures []string
	for _, s := range b.sizes {
		figures = append(figures, fmt.Sprintf(format, figure(s)))
	}
	return strings.Join(figures, "; ")
}

func (b *benchmark) markdown() string {
	if len(b.targets)+len(b.others) == 0 {
		return ""
	}
	var out strings.Builder
	table := func(header string, rows [][]string) {
		if len(rows) > 0 {
			out.WriteString(header)
		}
		for _, row := range rows {
			fmt.Fprintf(&out, "| %s |\n", strings.Join(row, " | "))
		}
	}
	table("| | Measured | Target | Goal |\n|---|---|---|---|\n", b.targets)
	table("\n| | Measured | Goal |\n|---|---|---|\n", b.others)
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
