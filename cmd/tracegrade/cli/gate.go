package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/gate"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/server/setup"
)

type gateCommand struct {
	gate.Options
	config                    *string
	asJSON                    *bool
	exec, url, outputs        string
	headers, ids, tags, only  []string
	baseline, junit, markdown string
	update, accept            bool
}

func gateCommands() []*cobra.Command {
	var g gateCommand
	cmd := &cobra.Command{
		Use:   "gate CASES.jsonl (--exec CMD | --url URL | --outputs FILE)",
		Short: "Run a dataset against a candidate, and fail if a failure is back",
		Long: "Run each case against a candidate and score the answer with the scorers of production. It needs no server.\n" +
			"Exit status: 0 passed, 1 failed, 2 could not decide (an outage, no cases, or cases that could not be checked).",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return g.run(cmd, args[0]) },
	}
	g.config, g.asJSON = configFlag(cmd), jsonFlag(cmd)
	f := cmd.Flags()
	f.StringVar(&g.exec, "exec", "", "a shell command that reads a case as JSON and prints its answer")
	f.StringVar(&g.url, "url", "", "an address that answers a case posted as JSON")
	f.StringVar(&g.outputs, "outputs", "", `a JSON Lines file of ready answers: {"id": …, "output": …}`)
	f.StringArrayVar(&g.headers, "header", nil, `a header for --url, as "Name: value"`)
	f.StringSliceVar(&g.ids, "case", nil, "run only these cases")
	f.StringSliceVar(&g.tags, "tag", nil, "run only cases with one of these tags")
	f.StringSliceVar(&g.only, "scorer", nil, "run these scorers on every case, in place of its own")
	f.StringVar(&g.baseline, "baseline", "", "fail only for cases that passed according to this file")
	f.BoolVar(&g.update, "update-baseline", false, "record fixed and failing cases in the baseline, making it if need be")
	f.BoolVar(&g.accept, "accept-regressions", false, "with --update-baseline, record regressions as known failures")
	f.BoolVar(&g.AllowNotRun, "allow-not-run", false, "pass although some cases could not be checked")
	f.IntVar(&g.Repeat, "repeat", 1, "how often each case is asked")
	f.Float64Var(&g.MinPassRate, "min-pass-rate", 1, "the share of a case's attempts that must pass")
	f.IntVar(&g.Parallel, "parallel", gate.DefaultParallel, "how many cases the candidate gets at once")
	g.Timeout, g.TraceWait = gate.DefaultTimeout, gate.DefaultTraceWait
	f.Var((*durationValue)(&g.Timeout), "timeout", "how long one answer may take")
	f.Var((*durationValue)(&g.TraceWait), "trace-wait", "with --url, how long after the answer its spans may come")
	f.StringVar(&g.Listen, "otlp-listen", gate.DefaultListen, "where the candidate's spans are received")
	f.StringVar(&g.junit, "junit", "", "write a JUnit report to this file")
	f.StringVar(&g.markdown, "markdown", "", "add a Markdown summary to this file")
	cmd.MarkFlagsOneRequired("exec", "url", "outputs")
	cmd.MarkFlagsMutuallyExclusive("exec", "url", "outputs")
	return []*cobra.Command{cmd}
}

// durationValue is a flag that takes what the config's durations take.
type durationValue time.Duration

func (d *durationValue) String() string { return time.Duration(*d).String() }
func (d *durationValue) Type() string   { return "duration" }

func (d *durationValue) Set(text string) error {
	parsed, err := config.ParseDuration(text)
	*d = durationValue(parsed)
	return err
}

func (g *gateCommand) run(cmd *cobra.Command, path string) error {
	if err := g.prepare(); err != nil {
		return err
	}
	cases, err := g.readCases(path)
	if err != nil {
		return err
	}
	runner, err := gate.New(g.Options)
	if err != nil {
		return err
	}
	defer runner.Close()
	stderr := cmd.ErrOrStderr()
	noteUncompared(stderr, cases)
	bar := progressbar.NewOptions(max(len(cases), 1), progressbar.OptionSetWriter(stderr), progressbar.OptionSetVisibility(isTerminal(stderr)),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	log := rate.Sometimes{Interval: 15 * time.Second} // a CI log has no use for a bar
	log.Do(func() {})
	var done atomic.Int64
	report, err := runner.Run(cmd.Context(), cases, func() {
		_ = bar.Add(1)
		if n := done.Add(1); !isTerminal(stderr) {
			log.Do(func() { fmt.Fprintf(stderr, "%d of %d cases done\n", n, len(cases)) })
		}
	})
	if err != nil {
		return err
	}
	if err := g.write(cmd, report, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))); err != nil {
		return err
	}
	switch {
	case report.ExitCode == 2:
		return errors.New("the gate could not decide: " + report.Verdict)
	case report.ExitCode == 1 && !g.accept:
		return errFailed
	}
	return nil
}

// prepare fills in the options that come from files and flags, before any candidate is run.
func (g *gateCommand) prepare() (err error) {
	switch {
	case g.Repeat < 1 || g.Parallel < 1 || g.MinPassRate == 0 || g.Timeout == 0 || g.TraceWait == 0:
		return errors.New("--repeat, --parallel, --min-pass-rate, --timeout and --trace-wait must be above zero")
	case g.update && g.baseline == "":
		return errors.New("--update-baseline needs --baseline FILE")
	case g.accept && !g.update:
		return errors.New("--accept-regressions needs --update-baseline")
	}
	if g.Scorers, err = setup.Load(findConfig(*g.config), setup.Options{}); err != nil {
		return err
	}
	if g.Candidate, err = g.candidate(); err != nil || g.baseline == "" {
		return err
	}
	switch g.Baseline, err = gate.ReadBaseline(g.baseline); {
	case errors.Is(err, fs.ErrNotExist) && g.update:
		g.Baseline, err = &gate.Baseline{}, nil
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("there is no baseline %s: add --update-baseline to make it", g.baseline)
	}
	return err
}

func (g *gateCommand) candidate() (gate.Candidate, error) {
	switch {
	case g.outputs != "":
		return gate.Outputs(g.outputs, g.Repeat)
	case strings.TrimSpace(g.exec) != "":
		return gate.Exec(g.exec), nil
	case g.url == "":
		return gate.Candidate{}, errors.New("--exec, --url or --outputs is empty")
	}
	header := http.Header{}
	for _, line := range g.headers {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return gate.Candidate{}, errors.New(`a --header is written "Name: value"`)
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return gate.URL(g.url, header)
}

func (g *gateCommand) readCases(path string) ([]datasets.Case, error) {
	cases, err := datasets.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for _, id := range g.ids {
		if !slices.ContainsFunc(cases, func(c datasets.Case) bool { return c.ID == id }) {
			return nil, fmt.Errorf("%s has no case %q", path, id)
		}
	}
	cases = slices.DeleteFunc(cases, func(c datasets.Case) bool {
		tagged := slices.ContainsFunc(c.Tags, func(tag string) bool { return slices.Contains(g.tags, tag) })
		return len(g.ids) > 0 && !slices.Contains(g.ids, c.ID) || len(g.tags) > 0 && !tagged
	})
	if len(cases) == 0 && len(g.tags) > 0 {
		return nil, fmt.Errorf("%s has no case tagged %s", path, strings.Join(g.tags, " or "))
	}
	configured := findConfig(*g.config) != ""
	for i, c := range cases {
		if len(g.only) > 0 {
			cases[i].Scorers = g.only
		} else if !configured && len(c.Scorers) == 0 && c.Expected != "" { // nobody asked for the starter rules
			cases[i].Scorers = []string{datasets.ExpectedScorer}
		}
	}
	return cases, nil
}

// noteUncompared keeps anyone from taking a pass to mean that the expected answer was given.
func noteUncompared(w io.Writer, cases []datasets.Case) {
	count := 0
	for _, c := range cases {
		if c.Expected != "" && !c.ChecksExpected() {
			count++
		}
	}
	if count > 0 {
		fmt.Fprintf(w, "note: in %d of %d cases the scorers decide, and the answer is not compared with the expected one; add %q to a case's scorers for that\n",
			count, len(cases), datasets.ExpectedScorer)
	}
}

func (g *gateCommand) write(cmd *cobra.Command, report *gate.Report, name string) error {
	var errs []error
	if *g.asJSON {
		errs = append(errs, printJSON(cmd.OutOrStdout(), report))
	} else {
		printGate(cmd.OutOrStdout(), report)
	}
	if g.junit != "" {
		errs = append(errs, os.MkdirAll(filepath.Dir(g.junit), 0o777), os.WriteFile(g.junit, report.JUnit(name), 0o666))
	}
	if g.markdown != "" { // a job's summary is shared with its other commands
		f, err := os.OpenFile(g.markdown, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err == nil {
			_, err = f.Write(report.Markdown(name))
			errs = append(errs, f.Close())
		}
		errs = append(errs, err)
	}
	switch {
	case g.update && report.ExitCode == 2:
		fmt.Fprintln(cmd.ErrOrStderr(), "The baseline was left as it was.")
	case g.update:
		g.Baseline.Update(report, g.accept)
		errs = append(errs, g.Baseline.Write(g.baseline))
		if report.ExitCode == 1 && !g.accept {
			fmt.Fprintln(cmd.ErrOrStderr(), "The baseline still expects the regressed cases to pass. --accept-regressions records them as failing.")
		}
	case report.Changes[gate.Fixed] > 0:
		fmt.Fprintln(cmd.ErrOrStderr(), "Run with --update-baseline to keep the fixed cases from failing again.")
	}
	return errors.Join(errs...)
}

func printGate(w io.Writer, report *gate.Report) {
	var out strings.Builder
	for _, c := range report.Notable() {
		label := c.Label()
		if c.Blocking {
			label = strings.ToUpper(label)
		}
		fmt.Fprintf(&out, "%-13s  %s  %s\n", label, cell(c.ID, 64), cell(c.Input, 80))
		for _, reason := range c.Reasons() {
			fmt.Fprintf(&out, "%-13s  %s\n", "", cell(reason, 2100))
		}
	}
	if out.Len() > 0 {
		out.WriteString("\n")
	}
	fmt.Fprintf(w, "%s%s, in %.1f s.\n%s\n", out.String(), report.Tally(), report.Seconds, report.Headline())
}
