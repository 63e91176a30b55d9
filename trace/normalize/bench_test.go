package normalize_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/trace"
)

// publicRuns returns the runs of tau-bench or tau2-bench, which are not part of the repository.
func publicRuns(t testing.TB, name string) []trace.Raw {
	t.Helper()
	path := "../../../shared/data/runs/" + name + ".otlp.jsonl.gz"
	if _, err := os.Stat(path); err != nil {
		t.Skip("the public runs are not beside the repository")
	}
	return readTraces(t, path)
}

func size(raw trace.Raw) (bytes int) {
	for _, s := range raw.Spans {
		for _, a := range s.Attrs {
			bytes += len(a.Key) + len(a.Value)
		}
	}
	return bytes
}

// bench normalises the traces in turn, so that an operation is the average trace.
func bench(b *testing.B, name string, raws ...trace.Raw) {
	b.Run(name, func(b *testing.B) {
		n, total := normalizer(b), 0
		for _, raw := range raws {
			total += size(raw)
		}
		b.SetBytes(int64(total / len(raws)))
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			n.Trace(raws[i%len(raws)])
		}
	})
}

func BenchmarkCaptures(b *testing.B) {
	all := expected(b)
	for _, name := range []string{"vercel-ai-7.1.21", "openinference-openai-4.4.6", "langfuse-6.1.0", "traceloop-0.14.6"} {
		bench(b, name, all[name].raw(b))
	}
}

func BenchmarkPublicRuns(b *testing.B) {
	raws := publicRuns(b, "tau2")
	bench(b, "average", raws...)
	bench(b, "largest", slices.MaxFunc(raws, func(a, b trace.Raw) int { return size(a) - size(b) }))
}

// BenchmarkSpans shows that time grows in proportion to the spans, whatever the tree's shape.
func BenchmarkSpans(b *testing.B) {
	for _, spans := range []int{1000, 10_000, 100_000} {
		bench(b, fmt.Sprint("wide/", spans), longRun(spans, false))
		bench(b, fmt.Sprint("deep/", spans), longRun(spans, true))
	}
}

// longRun is an agent that is sent only what is new, and that calls one tool over and over without ids.
func longRun(spans int, deep bool) trace.Raw {
	run := []trace.RawSpan{span("0", "", 0, spans, operation, "invoke_agent")}
	for i := 1; i < spans; i++ {
		parent := "0"
		if deep {
			parent = fmt.Sprint(i - 1)
		}
		s := span(fmt.Sprint(i), parent, i, i+1, operation, "execute_tool", "gen_ai.tool.name", "poll", "gen_ai.tool.call.result", "busy")
		if i%2 == 1 {
			s = chat(fmt.Sprint(i), parent, i, `[{"role":"tool","content":"busy"}]`,
				`[{"role":"assistant","parts":[{"type":"tool_call","name":"poll","arguments":{"job":7}}]}]`)
		}
		run = append(run, s)
	}
	return trace.Raw{Spans: run}
}

// BenchmarkOddInput shows that no shape of one attribute costs more than its size.
func BenchmarkOddInput(b *testing.B) {
	for _, c := range []struct{ name, opening, repeated string }{
		{"parts", `[{"role":"user","content":[`, `{"type":"text","text":"a"},`},
		{"items", `[`, `{"type":"reasoning","text":"a"},`},
		{"calls", `[`, `{"type":"function_call","name":"a"},`},
		{"turns", `[`, `{"role":"user","content":"a"},{"role":"assistant","content":"b"},`},
		{"results", ``, `[{"type":"text","text":"a"},{"type":"tool_result","content":`},
		{"wrappers", ``, `{"type":"message","message":`},
		{"chunks", `[{"type":"chunk","content_block":{"type":"tool_use","name":"a"}},`, `{"delta":{"text":"a","partial_json":"a"}},`},
		{"channels", `analysis`, `a.assistantcommentary`},
		{"brackets", ``, `[`},
	} {
		for _, bytes := range []int{1e5, 1e6} {
			v := c.opening + strings.Repeat(c.repeated, bytes/len(c.repeated)) + `{}]}]`
			bench(b, fmt.Sprint(c.name, "/", bytes), trace.Raw{Spans: []trace.RawSpan{
				span("root", "", 0, 9, "input.value", v, "output.value", v), chat("1", "root", 1, v, v), chat("2", "root", 3, v, v),
			}})
		}
	}
}
