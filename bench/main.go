// Command bench measures tracegrade beside the OpenTelemetry Collector, in one run on one machine,
// and prints the result as Markdown. Run it from this folder, on Linux: go run .
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

func allRows() (names []string) {
	for _, m := range measurements {
		names = append(names, m.name)
	}
	return names
}

type options struct {
	rows                 []string
	rounds               int
	small, large, stored int
	duration             time.Duration
	runs, dir, binary    string
}

func (o options) wants(rows ...string) bool {
	return slices.ContainsFunc(rows, func(row string) bool { return slices.Contains(o.rows, row) })
}

func main() {
	var opts options
	rows := flag.String("rows", strings.Join(allRows(), ","), "what to measure")
	flag.IntVar(&opts.rounds, "rounds", 3, "rounds of each throughput, of which the median is shown")
	flag.IntVar(&opts.small, "small", 30_000, "small traces a round")
	flag.IntVar(&opts.large, "large", 3616, "large traces a round, all held in memory at 277 kB each; 0 leaves them out")
	flag.IntVar(&opts.stored, "stored", 10_000_000, "traces in the full store")
	flag.DurationVar(&opts.duration, "duration", 15*time.Second, "how long latency, the judge and idling are watched")
	flag.StringVar(&opts.runs, "runs", "../../shared/data/runs/tau2.otlp.jsonl.gz", "the large traces: gzipped OTLP/JSON, a trace a line")
	flag.StringVar(&opts.dir, "dir", "", "where data is written (default the temporary folder); it should be on a real disk")
	flag.StringVar(&opts.binary, "binary", "", "the absolute path of a tracegrade to measure, such as an earlier release (default one built from this tree)")
	flag.Parse()
	opts.rows = strings.Split(*rows, ",")
	log.SetFlags(log.Ltime)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	table, err := run(ctx, opts)
	stop()
	fmt.Print(table)
	if err != nil {
		log.Fatal(err)
	}
}

// run returns the rows that were measured, even if a later one failed.
func run(ctx context.Context, opts options) (string, error) {
	for _, row := range opts.rows {
		if !slices.Contains(allRows(), row) {
			return "", fmt.Errorf("-rows has %q, which is none of %s", row, strings.Join(allRows(), ", "))
		}
	}
	if opts.rounds < 1 || opts.small < 2 || opts.stored < 1 || opts.large < 0 || opts.duration < time.Second {
		return "", errors.New("-rounds, -small, -stored and -duration are too low to measure anything")
	}
	dir, err := os.MkdirTemp(opts.dir, "tracegrade-bench-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	b := &benchmark{lab: lab{dir}, opts: opts}
	err = b.run(ctx)
	return b.markdown(), err
}

// size is a kind of trace, and the medians measured on it.
type size struct {
	name   string
	source source
	traces int

	collector, ingest, pipeline float64 // traces a second
	ingestRatio, pipelineRatio  float64 // medians of the ratios within each round
	peakMB                      float64
}

type benchmark struct {
	lab
	opts  options
	sizes []*size
	// The cells of the rows that have a target, and of the rest.
	targets, others [][]string
	notes           []string
}

func (b *benchmark) run(ctx context.Context) error {
	if err := b.prepare(ctx); err != nil {
		return err
	}
	if b.opts.wants("ingest", "pipeline", "latency") {
		for _, s := range b.sizes {
			if err := b.throughput(ctx, s); err != nil {
				return err
			}
		}
	}
	for _, m := range measurements {
		if !b.opts.wants(m.name) {
			continue
		}
		log.Print(m.name)
		if err := m.run(b, ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchmark) small() *size { return b.sizes[0] }

func (b *benchmark) prepare(ctx context.Context) error {
	log.Print("building")
	if b.opts.binary != "" {
		if err := os.Symlink(b.opts.binary, b.path("tracegrade")); err != nil {
			return err
		}
	} else if err := b.build(ctx, "tracegrade"); err != nil {
		return err
	}
	if b.opts.wants("ingest", "pipeline") {
		if err := b.build(ctx, "otelcol"); err != nil {
			return err
		}
	}
	small, err := loadSource("../testdata/captures/vercel-ai-7.1.21.json")
	if err != nil {
		return err
	}
	b.sizes = []*size{{name: "small", source: small, traces: b.opts.small}}
	if b.opts.large == 0 || !b.opts.wants("ingest", "pipeline", "latency") {
		return nil
	}
	large, err := loadSource(b.opts.runs)
	if errors.Is(err, fs.ErrNotExist) {
		b.notes = append(b.notes, "Large traces were left out: there is no "+b.opts.runs+" (see -runs).")
		return nil
	}
	b.sizes = append(b.sizes, &size{name: "large", source: large, traces: b.opts.large})
	return err
}

// throughput gives the contenders the same requests in turn, each on an empty store.
func (b *benchmark) throughput(ctx context.Context, s *size) error {
	w := s.source.copies(s.traces, 1)
	var collector, ingest, pipeline, ingestRatio, pipelineRatio, peak []float64
	for round := range b.opts.rounds {
		log.Printf("%s, round %d", s.name, round+1)
		var err error
		measure := func(contender func(context.Context, workload) (result, error), rows ...string) (r result) {
			if err == nil && b.opts.wants(rows...) {
				r, err = contender(ctx, w)
			}
			return r
		}
		i := measure(b.measureIngest, "ingest")
		c := measure(b.measureCollector, "ingest", "pipeline")
		p := measure(b.measurePipeline, "pipeline", "latency")
		if err != nil {
			return err
		}
		collector, ingest, pipeline = append(collector, c.perSecond), append(ingest, i.perSecond), append(pipeline, p.perSecond)
		ingestRatio, pipelineRatio = append(ingestRatio, i.perSecond/c.perSecond), append(pipelineRatio, p.perSecond/c.perSecond)
		peak = append(peak, p.peakMB)
	}
	s.collector, s.ingest, s.pipeline = median(collector), median(ingest), median(pipeline)
	s.ingestRatio, s.pipelineRatio, s.peakMB = median(ingestRatio), median(pipelineRatio), median(peak)
	return nil
}
