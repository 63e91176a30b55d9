package judge

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
)

// conversation has turns of about 500 bytes.
func conversation(turns int) *trace.Trace {
	rng := rand.New(rand.NewPCG(3, 3))
	t := agentRun(1)
	for range turns {
		t.Messages = append(t.Messages, trace.Message{Role: trace.RoleUser, Content: prose(rng, 100)})
	}
	return t
}

// drive makes b.N different calls, at most concurrency at a time.
func drive(b *testing.B, run *trace.Trace, concurrency int, delay time.Duration) {
	p := judgetest.New(b, judgetest.Always(judgetest.Reply{Content: compliant.Content, Delay: delay}))
	model := p.Model()
	model.Concurrency, model.USDPerDay = concurrency, 1e6
	j := mustJudge(b, policy, mustModel(b, model))
	var next atomic.Int64
	var wg sync.WaitGroup
	b.ReportAllocs()
	b.ResetTimer()
	for range 2 * concurrency {
		wg.Go(func() {
			for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
				own := *run
				own.System = fmt.Sprint("Copy ", n)
				if s, err := j.Score(b.Context(), expr.Vars{Trace: &own}); err != nil || s.Status != trace.OK {
					b.Error(s, err)
				}
			}
		})
	}
	wg.Wait()
}

// BenchmarkCall is the CPU of a call, with the fake provider's. Run it with -cpu 1.
func BenchmarkCall(b *testing.B) {
	for _, turns := range []int{2, 45, 450, 4500} {
		b.Run(fmt.Sprint(turns, "turns"), func(b *testing.B) { drive(b, conversation(turns), 4, 0) })
	}
	b.Run("unbroken", func(b *testing.B) { drive(b, chat("Go on.", strings.Repeat("a", 2<<20)), 4, 0) })
}

// BenchmarkAgainstTheLimit is the share of its limit that a slow model is kept at. Run it with -benchtime 5120x.
func BenchmarkAgainstTheLimit(b *testing.B) {
	const concurrency, delay = 256, 500 * time.Millisecond
	drive(b, conversation(45), concurrency, delay)
	b.ReportMetric(100*float64(b.N)/concurrency*delay.Seconds()/b.Elapsed().Seconds(), "%limit")
}
