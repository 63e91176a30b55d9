package datasets_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/cli"
	"github.com/tracegrade/tracegrade/cmd/tracegrade/demo"
	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/datasets/gate"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
)

// TestMain lets the gate start this binary as `tracegrade demo agent`.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "demo" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	_ = flag.Set("rapid.seed", "1") // unless the command line has another
	storetest.Main(m)
}

// TestTheWholeStory follows "On the demo" and "Baselines" in docs/ci.md.
func TestTheWholeStory(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	tracegrade := func(status int, args ...string) string {
		t.Helper()
		var stdout, stderr bytes.Buffer
		if got := cli.Run(t.Context(), args, nil, &stdout, &stderr); got != status {
			t.Fatalf("%q: exit %d, want %d\n%s%s", args, got, status, &stdout, &stderr)
		}
		return stdout.String()
	}
	says := func(text string, args ...string) {
		t.Helper()
		if out := tracegrade(0, args...); !strings.Contains(out, text) {
			t.Errorf("%q: no %q in:\n%s", args, text, out)
		}
	}
	t.Setenv("OPENAI_API_KEY", "")
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	service := servertest.New(t, strings.Replace(string(demo.Config), "@every 10s", "@every 1s", 1))
	t.Setenv("TRACEGRADE_URL", service.URL)
	t.Chdir(t.TempDir())
	if err := os.WriteFile("tracegrade.yaml", demo.Config, 0o644); err != nil {
		t.Fatal(err)
	}

	// The faults are caught online and promoted.
	traffic, err := demo.NewTraffic(t.Context(), service.URL, func(context.Context, string, bool) error { return nil })
	if err == nil {
		err = errors.Join(traffic.PastDay(t.Context(), time.Now(), 100), traffic.Close(t.Context()))
	}
	if err != nil {
		t.Fatal(err)
	}
	servertest.Settle(t, service)
	says("regressions is at version", "datasets", "promote", "regressions")
	says("regressions", "datasets", "list")
	tracegrade(0, "datasets", "export", "regressions", "-o", "cases.jsonl")
	cases, err := datasets.ReadFile("cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	byScorer := map[string]datasets.Case{}
	for _, c := range cases {
		byScorer[c.Scorers[0]] = c
	}
	loop, leak := byScorer["no_loop"], byScorer["no_leak"]
	if len(byScorer) != 3 || !strings.Contains(leak.Source.Output, "[EMAIL_") {
		t.Fatalf("want all three faults, redacted: %+v", byScorer)
	}

	// The gate fails the faulty agent on every case and passes the mended one.
	faulty, mended := fmt.Sprintf("--exec='%s' demo agent", self), fmt.Sprintf("--exec='%s' demo agent --mended", self)
	run := func(status int, args ...string) (report gate.Report, answers map[string]string) {
		t.Helper()
		if err := json.Unmarshal([]byte(tracegrade(status, append([]string{"gate", "cases.jsonl", "--json"}, args...)...)), &report); err != nil {
			t.Fatal(err)
		}
		answers = map[string]string{}
		for _, c := range report.Cases {
			answers[c.ID] = c.Attempts[0].Output
		}
		return report, answers
	}
	run(1, faulty, "--case="+loop.ID)
	before, faultyAnswers := run(0, faulty, "--baseline=baseline.json", "--update-baseline")
	after, mendedAnswers := run(0, mended, "--baseline=baseline.json", "--update-baseline")
	if before.Failed != len(cases) || after.Changes[gate.Fixed] != len(cases) {
		t.Errorf("of %d cases, faulty: %s; mended: %s", len(cases), before.Tally(), after.Tally())
	}
	if faultyAnswers[loop.ID] != mendedAnswers[loop.ID] {
		t.Errorf("the loop should show only in the trace, but the answers are %q and %q", faultyAnswers[loop.ID], mendedAnswers[loop.ID])
	}
	if back, _ := run(1, faulty, "--baseline=baseline.json", "--case="+loop.ID); back.Changes[gate.Regressed] != 1 {
		t.Errorf("with the fault back: %s", back.Tally())
	}

	// People curate, and the exported version can still be had.
	var all []catalog.Dataset
	if err := json.Unmarshal([]byte(tracegrade(0, "datasets", "list", "--json")), &all); err != nil {
		t.Fatal(err)
	}
	exported, version := tracegrade(0, "datasets", "export", "regressions"), fmt.Sprint(all[0].Version)
	says("is active", "datasets", "edit", "regressions", loop.ID, "--expected=Try later.", "--tag=outage")
	says("is active", "datasets", "edit", "regressions", loop.ID, `--call=search_trains {"to": "Oslo", "n": 1}`, "--no-call=book_flight", "--sentence=It stops.")
	says(`"expect":{"calls":[{"name":"search_trains","arguments":"{\"to\": \"Oslo\", \"n\": 1}"}],"no_calls":[{"name":"book_flight"}],"sentence":"It stops."}`,
		"datasets", "export", "regressions")
	says("is active", "datasets", "edit", "regressions", loop.ID, "--call=", "--sentence=")
	says(`"expect":{"no_calls":[{"name":"book_flight"}]}`, "datasets", "export", "regressions")
	tracegrade(2, "datasets", "edit", "regressions", loop.ID, "--call=search_trains to=Oslo")
	says("is removed", "datasets", "remove", "regressions", leak.ID)
	says("Try later.", "datasets", "show", "regressions", loop.ID)
	says(loop.ID, "datasets", "show", "regressions", "--tag=outage")
	says("0 added, 1 removed, 1 changed", "datasets", "diff", "regressions", version)
	says("removed "+leak.ID, "datasets", "versions", "regressions")
	says("version 1 of by-hand", "datasets", "add", "by-hand", leak.Source.TraceID)
	says(`"description":"`+loop.ID, "datasets", "export", "regressions", "--format=promptfoo")
	if tracegrade(0, "datasets", "export", "regressions", "--version="+version) != exported {
		t.Error("the version's export changed")
	}
	tracegrade(2, "datasets", "edit", "regressions", "nothing", "--tag=x")
}
