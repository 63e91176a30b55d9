package gatetest_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/gatetest"
	"github.com/tracegrade/tracegrade/datasets/replay"
)

// TestToolAgent is a test as a user writes one. TestReplayVerdicts also runs it on faulty agents.
func TestToolAgent(t *testing.T) {
	opts, fault := gatetest.Options{Cases: "testdata/replay.jsonl"}, os.Getenv("FAULTY")
	if fault == "hangs" {
		opts.Timeout = 50 * time.Millisecond
	}
	gatetest.Replay(t, opts, func(_ context.Context, _ datasets.Case, tools *replay.Tools) (string, error) {
		arguments := `{"id": 7}`
		switch fault {
		case "wrong id":
			arguments = `{"id": "x"}`
		case "idle":
			return "Anything else?", nil
		case "hangs":
			select {}
		}
		call, err := tools.Call("find", arguments)
		return call.Result, err
	})
}

func TestReplayVerdicts(t *testing.T) {
	for fault, want := range map[string]string{"wrong id": "no such order", "idle": "the candidate used none", "hangs": "no answer within 50ms"} {
		cmd := exec.Command(os.Args[0], "-test.run=^TestToolAgent$")
		cmd.Env = append(os.Environ(), "FAULTY="+fault)
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v, and want %q in:\n%s", fault, err, want, out)
		}
	}
}
