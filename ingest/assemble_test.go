package ingest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
	"github.com/tracegrade/tracegrade/trace/price"
)

// BenchmarkAssemble times a trace's way from its fragments to the text that is stored.
func BenchmarkAssemble(b *testing.B) {
	for _, path := range []string{"../testdata/captures/vercel-ai-7.1.21.json", "../../shared/data/runs/tau2.otlp.jsonl.gz"} {
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		b.Run(name, func(b *testing.B) {
			if _, err := os.Stat(path); err != nil {
				b.Skip("the public runs are not beside the repository")
			}
			var runs [][]trace.Fragment
			keep := func(frags []trace.Fragment) error { runs = append(runs, frags); return nil }
			if err := otlp.ReadFile(path, keep, func(err error) { b.Error(err) }); err != nil {
				b.Fatal(err)
			}
			normalizer := must(normalize.New(normalize.Options{Prices: price.Default()}))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				must(store.Encode(must(Assemble(normalizer, runs[i%len(runs)]))))
			}
		})
	}
}
