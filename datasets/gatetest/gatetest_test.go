package gatetest_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/demo"
	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/gatetest"
)

// TestAgent is a test as a user writes one. TestVerdicts also runs it on the faulty agent.
func TestAgent(t *testing.T) {
	agent := demo.Agent{Mended: os.Getenv("FAULTY") == ""}
	gatetest.Run(t, gatetest.Options{Cases: "testdata/cases.jsonl", Baseline: "testdata/baseline.json", Parallel: 2},
		func(ctx context.Context, c datasets.Case, tp trace.TracerProvider) (string, error) {
			return agent.Answer(ctx, tp.Tracer("test"), demo.Request{Text: c.Input, At: time.Now()}).Text, nil
		})
}

func TestVerdicts(t *testing.T) {
	for faulty, wants := range map[string][]string{
		"":    {"--- PASS: TestAgent/loop", "--- PASS: TestAgent/leak", "fixed"},
		"yes": {"--- FAIL: TestAgent/loop", "no_loop failed", "--- SKIP: TestAgent/leak", "still failing"},
	} {
		cmd := exec.Command(os.Args[0], "-test.run=^TestAgent$", "-test.v")
		cmd.Env = append(os.Environ(), "FAULTY="+faulty)
		out, _ := cmd.CombinedOutput() // the output tells more than the status
		for _, want := range wants {
			if !strings.Contains(string(out), want) {
				t.Errorf("no %q in:\n%s", want, out)
			}
		}
	}
}
