package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// measurement adds one or more rows to the tables.
type measurement struct {
	name string // in -rows
	run  func(*benchmark, context.Context) error
}

// measurements are in the order of the tables.
var measurements = []measurement{
	{"pipeline", (*benchmark).pipelineRows},
	{"ingest", (*benchmark).ingestRow},
	{"trickle", (*benchmark).trickleRow},
	{"rules", (*benchmark).rulesRow},
	{"growth", (*benchmark).growthRow},
	{"stored", (*benchmark).storedRows},
	{"latency", (*benchmark).latencyRow},
	{"idle", (*benchmark).idleRows},
	{"judge", (*benchmark).judgeRow},
}

func (b *benchmark) pipelineRows(context.Context) error {
	b.target("Stored, scored by five rules and queryable, against the Collector only storing: small; large",
		b.each("%.2fx", func(s *size) float64 { return s.pipelineRatio }), "1.2x; 2x", "2x; 3x")
	b.other("Memory under full load, service and engine: small; large", b.each("%.0f MB", func(s *size) float64 { return s.peakMB }), "1 GB")
	return nil
}

func (b *benchmark) ingestRow(context.Context) error {
	b.target("Ingest alone, against the Collector: small; large", b.each("%.2fx", func(s *size) float64 { return s.ingestRatio }), "2.4x; 4.9x", "4x; 6x")
	return nil
}

func (b *benchmark) trickleRow(ctx context.Context) error {
	r, err := b.measureTrickle(ctx, b.small().source, 2*b.opts.duration)
	if err != nil {
		return err
	}
	b.target("Five small traces a second, a request each, default settings: CPU; bytes written a trace",
		fmt.Sprintf("%.1f%% of a core; %.0f kB", 100*r.cores, r.kBPerTrace), "6%; 100 kB", "3%; 30 kB")
	return nil
}

func (b *benchmark) rulesRow(ctx context.Context) error {
	ratio, err := b.measureSampledRules(ctx, b.opts.rounds)
	if err != nil {
		return err
	}
	b.target("CPU for 50 rules when 25 have `sample`, against none sampled", fmt.Sprintf("%.2fx", ratio), "1.5x", "1x")
	return nil
}

func (b *benchmark) growthRow(ctx context.Context) error {
	megabytes, err := b.measureGrowth(ctx)
	if err != nil {
		return err
	}
	b.target("Stored for one trace that grows to 20 MB in 30 revisions", fmt.Sprintf("%.0f MB", megabytes), "60 MB", "25 MB")
	return nil
}

func (b *benchmark) storedRows(ctx context.Context) error {
	r, err := b.measureStored(ctx, b.small().source, b.opts)
	if err != nil {
		return err
	}
	stored := message.NewPrinter(language.English).Sprintf("%d traces stored", b.opts.stored)
	b.target("With "+stored+": `status`; counting by `scores['x']` in SQL; `report --since all`; the same `--by user_id`",
		strings.Join(r.commands, "; ")+" s", "0.3; 1; 1; 5 s", "a third of those")
	b.other("Throughput with "+stored+", against an empty store", fmt.Sprintf("%.2fx", r.ratio), "0.95x")
	b.other("Traces by score, or one trace by id, with "+stored, fmt.Sprintf("%.0f ms by score, %.0f ms by id", r.byScoreMS, r.byID), "100 ms")
	return nil
}

func (b *benchmark) latencyRow(ctx context.Context) error {
	for _, s := range b.sizes {
		log.Printf("  %s", s.name)
		w := s.source.copies(max(1, int(s.pipeline/2*b.opts.duration.Seconds())), 1)
		p95, err := b.measureLatency(ctx, w, b.opts.duration)
		if err != nil {
			return err
		}
		const what = "End of `quiet` to a queryable score, p95, at half the sustainable load: "
		if seconds := fmt.Sprintf("%.2f s", p95); s == b.small() {
			b.target(what+s.name, seconds, "0.5 s", "0.25 s")
		} else {
			b.other(what+s.name, seconds, "0.5 s")
		}
	}
	return nil
}

func (b *benchmark) idleRows(ctx context.Context) error {
	idle, err := b.measureIdle(ctx, b.small().source, b.opts.duration)
	if err != nil {
		return err
	}
	b.target("Idle memory, service and engine", fmt.Sprintf("%.0f MB", idle.residentMB), "371 MB", "300 MB")
	b.other("Idle CPU", fmt.Sprintf("%.1f%%", 100*idle.cores), "1% of a core")
	return nil
}

func (b *benchmark) judgeRow(ctx context.Context) error {
	share, err := b.measureJudge(ctx, b.small().source, b.opts.duration)
	if err != nil {
		return err
	}
	b.other("Judge calls against the limit (256 at once, 500 ms each)", fmt.Sprintf("%.1f%%", 100*share), "98%")
	return nil
}
