package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"

	"github.com/tracegrade/tracegrade/internal/wait"
)

// These two rows need traffic of a shape of their own, which is made up here.

// exchange is a span of an operation that got a question and gave an answer.
func exchange(operation string, id, parent int, question, answer string) trace.RawSpan {
	said := func(role, text string) string {
		return fmt.Sprintf(`[{"role":%q,"parts":[{"type":"text","content":%q}]}]`, role, text)
	}
	span := trace.RawSpan{SpanID: fmt.Sprintf("%016x", id), Name: operation, Start: time.Now().Add(-time.Second), End: time.Now(), Attrs: trace.Attrs{
		{Key: "gen_ai.operation.name", Value: operation},
		{Key: "gen_ai.request.model", Value: "gpt-4o"},
		{Key: "gen_ai.usage.input_tokens", Value: "100"},
		{Key: "gen_ai.usage.output_tokens", Value: "20"},
		{Key: "gen_ai.input.messages", Value: said("user", question)},
		{Key: "gen_ai.output.messages", Value: said("assistant", answer)},
	}}
	if parent != 0 {
		span.ParentID = fmt.Sprintf("%016x", parent)
	}
	return span
}

// encode returns spans of the nth trace as a request. Requests that are joined make one.
func encode(n int, spans ...trace.RawSpan) []byte {
	return otlp.Encode(trace.Raw{TraceID: fmt.Sprintf("%032x", n), Spans: spans})[0].Payload
}

const (
	manyRules       = 50
	manyRulesTraces = 1000
)

// measureSampledRules returns the CPU for many rules when half of them have `sample`, against none having
// it. The traces are tiny, so that little else is measured.
func (l lab) measureSampledRules(ctx context.Context, rounds int) (float64, error) {
	var request []byte
	for n := range manyRulesTraces {
		request = append(request, encode(n+1, exchange("chat", 1, 0, fmt.Sprint("question ", n), "fine"))...)
	}
	w := workload{requests: [][]byte{request}, traces: manyRulesTraces}
	var ratios []float64
	for range rounds {
		none, noneErr := l.cpuForRules(ctx, w, 0)
		half, halfErr := l.cpuForRules(ctx, w, manyRules/2)
		if err := errors.Join(noneErr, halfErr); err != nil {
			return 0, err
		}
		log.Printf("  CPU with none sampled %v, with half %v", none, half)
		ratios = append(ratios, half.Seconds()/none.Seconds())
	}
	return median(ratios), nil
}

func (l lab) cpuForRules(ctx context.Context, w workload, sampled int) (time.Duration, error) {
	config := tracesConfig + "scorers:\n"
	for i := range manyRules {
		config += fmt.Sprintf("  - name: s%d\n    rule: {not_contains: [BAD, x%[1]dx]}\n", i)
		if i < sampled {
			config += "    sample: {rate: 0.1}\n"
		}
	}
	return onEmptyStore(ctx, l, serveOptions{config: config}, func(s *server) (time.Duration, error) {
		before, beforeErr := s.usage()
		if err := w.send(ctx, s.url, 0); err != nil {
			return 0, s.explain(err)
		}
		settledErr := s.reach(ctx, manyRules*w.traces, `SELECT count() FROM tracegrade.scores FINAL WHERE status IN ('ok', 'unsampled')`)
		after, afterErr := s.usage()
		return after.cpu() - before.cpu(), s.explain(errors.Join(beforeErr, settledErr, afterErr))
	})
}

const (
	growthRevisions = 30
	runsPerRevision = 50 // of 13 kB each
	growthSettles   = 5 * time.Second
)

// measureGrowth adds runs to one trace, a revision at a time, and returns the megabytes of JSON that the
// table of traces holds soon after the last, before compression.
func (l lab) measureGrowth(ctx context.Context) (float64, error) {
	random := rand.NewChaCha8([32]byte{})
	text := func() string {
		var bytes [1500]byte
		_, _ = random.Read(bytes[:]) // it has no error to give
		return hex.EncodeToString(bytes[:])
	}
	config := "traces: {quiet: 100ms}\nscorers: [{name: tools_ok, rule: {expr: trace.tool_errors == 0}}]"
	return onEmptyStore(ctx, l, serveOptions{config: config}, func(s *server) (float64, error) {
		sent, id := 0, 0
		for revision := range growthRevisions {
			var spans []trace.RawSpan
			for range runsPerRevision {
				question, answer := text(), text()
				id += 2
				spans = append(spans, exchange("invoke_agent", id, 0, question, answer), exchange("chat", id+1, id, question, answer))
			}
			w := workload{requests: [][]byte{encode(1, spans...)}}
			sent += len(w.requests[0])
			if err := w.send(ctx, s.url, 0); err != nil {
				return 0, s.explain(err)
			}
			if err := s.reach(ctx, revision+1, `SELECT toUInt64(max(revision)) FROM tracegrade.scores WHERE status = 'ok'`); err != nil {
				return 0, s.explain(err)
			}
		}
		settleErr := wait.Sleep(ctx, growthSettles)
		wholeErr := s.expect(ctx, id, `SELECT sum(length(spans)) FROM tracegrade.scored_traces`)
		stored, storedErr := s.count(ctx, `SELECT sum(length(body)) FROM tracegrade.traces`)
		onDisk, diskErr := s.count(ctx, `SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'tracegrade'`)
		used, usageErr := s.usage()
		log.Printf("  sent %.1f MB; all tables take %.1f MB on disk; CPU %v + engine %v", float64(sent)/1e6, float64(onDisk)/1e6, used.own, used.children)
		return float64(stored) / 1e6, errors.Join(settleErr, wholeErr, storedErr, diskErr, usageErr)
	})
}
