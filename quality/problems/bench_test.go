package problems

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

// BenchmarkManyMessages lists the problems of 100,000 failures that have no two words alike, and reports
// the heap that is left once they are grouped and listed.
func BenchmarkManyMessages(b *testing.B) {
	const failures, perWrite = 100_000, 5000
	s := newShop(b, toolsOK)
	for written := 0; written < failures; written += perWrite {
		var runs []*trace.Trace
		for i := written; i < written+perWrite; i++ {
			runs = append(runs, s.run("find", fmt.Sprintf("no %c%c%c%cx here", 'a'+i%26, 'a'+i/26%26, 'a'+i/676%26, 'a'+i/17576)))
		}
		s.score(runs...)
	}
	s.check(s.CatchUp(b.Context()))
	for b.Loop() {
		if list, err := s.List(b.Context(), all); err != nil || list.Total != failures {
			b.Fatalf("got %d problems, %v", list.Total, err)
		}
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
	b.ReportMetric(float64(memory.HeapSys)/1e6, "peak-heap-MB")
}
