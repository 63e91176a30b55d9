package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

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
	model, system             string
	verify, driven            bool
	driver                    *gate.Driver // set when driven
	headers, ids, tags, only  []string
	baseline, junit, markdown string
	update, accept            bool
}

func gateCommands() []*cobra.Command {
	var g gateCommand
	cmd := &cobra.Command{
		Use:   "gate CASES.jsonl (--exec CMD | --url URL | --outputs FILE | --model NAME | --verify)",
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
	f.StringVar(&g.model, "model", "", "a model that answers each case with its replayed tools: a key of the config's models, or the provider's name for one")
	f.StringVar(&g.system, "system", "", "with --model, a file with the system prompt to use in place of each case's")
	f.BoolVar(&g.verify, "verify", false, "check the cases themselves: each must fail its recorded behaviour, and not pass an idle answer")
	f.BoolVar(&g.driven, "driver", false, "take commands and answers from standard input, as the pytest plugin gives them")
	_ = f.MarkHidden("driver") // it was just defined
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
	f.IntVar(&g.MaxCalls, "max-calls", gate.DefaultMaxCalls, "how many replayed tool calls one answer may take")
	g.Timeout, g.TraceWait = gate.DefaultTimeout, gate.DefaultTraceWait
	f.Var((*durationValue)(&g.Timeout), "timeout", "how long one answer may take")
	f.Var((*durationValue)(&g.TraceWait), "trace-wait", "with --url, how long after the answer its spans may come")
	f.StringVar(&g.Listen, "otlp-listen", gate.DefaultListen, "where the candidate's spans are received and its tools are served")
	f.StringVar(&g.junit, "junit", "", "write a JUnit report to this file")
	f.StringVar(&g.markdown, "markdown", "", "add a Markdown summary to this file")
	cmd.MarkFlagsMutuallyExclusive("exec", "url", "outputs", "model", "verify", "driver")
	cmd.MarkFlagsMutuallyExclusive("verify", "baseline")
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
	if g.driven {
		g.driver, g.Parallel = gate.NewDriver(cmd.InOrStdin(), cmd.OutOrStdout()), 1
	}
	if err := g.prepare(); err != nil {
		return err
	}
	cases, err := g.readCases(cmd.Context(), path)
	if err != nil {
		return err
	}
	runner, err := gate.New(g.Options)
	if err != nil {
		return err
	}
	defer runner.Close()
	report, err := g.check(cmd, runner, cases)
	if report == nil {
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

// check runs the cases. Without an error the report is nil only for a driver that asked for none.
func (g *gateCommand) check(cmd *cobra.Command, runner *gate.Gate, cases []datasets.Case) (*gate.Report, error) {
	check := runner.Run
	if g.verify {
		check = runner.Verify
	} else if g.driven {
		return g.driver.Serve(cmd.Context(), runner, cases)
	}
	stderr := cmd.ErrOrStderr()
	bar := progressbar.NewOptions(max(len(cases), 1), progressbar.OptionSetWriter(stderr), progressbar.OptionSetVisibility(isTerminal(stderr)),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	log := rate.Sometimes{Interval: 15 * time.Second} // a CI log has no use for a bar
	log.Do(func() {})
	var done atomic.Int64
	return check(cmd.Context(), cases, func() {
		_ = bar.Add(1)
		if n := done.Add(1); !isTerminal(stderr) {
			log.Do(func() { fmt.Fprintf(stderr, "%d of %d cases done\n", n, len(cases)) })
		}
	})
}

// prepare fills in the options that come from files and flags, before any candidate is run.
func (g *gateCommand) prepare() (err error) {
	switch {
	case g.Repeat < 1 || g.Parallel < 1 || g.MaxCalls < 1 || g.MinPassRate == 0 || g.Timeout == 0 || g.TraceWait == 0:
		return errors.New("--repeat, --parallel, --max-calls, --min-pass-rate, --timeout and --trace-wait must be above zero")
	case g.update && g.baseline == "":
		return errors.New("--update-baseline needs --baseline FILE")
	case g.system != "" && g.model == "":
		return errors.New("--system needs --model NAME")
	case g.accept && !g.update:
		return errors.New("--accept-regressions needs --update-baseline")
	}
	if g.Scorers, err = setup.Load(findConfig(*g.config), setup.Options{}); err != nil {
		return err
	}
	if g.Candidate, err = g.candidate(); err != nil || g.baseline == "" {
		return err
	}
	return g.readBaseline()
}

func (g *gateCommand) readBaseline() (err error) {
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
	case g.verify:
		return gate.Candidate{}, nil
	case g.driven:
		return g.driver.Candidate(), nil
	case g.model != "":
		system, err := readPrompt(g.system)
		if err != nil {
			return gate.Candidate{}, err
		}
		return gate.Model(g.Scorers, g.model, system)
	case g.outputs != "":
		return gate.Outputs(g.outputs, g.Repeat)
	case strings.TrimSpace(g.exec) != "":
		return gate.Exec(g.exec), nil
	case g.url == "":
		return gate.Candidate{}, errors.New("say what to check, with --exec, --url, --outputs, --model or --verify")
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

// readPrompt returns the text of a file, or none for no path.
func readPrompt(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := datasets.ReadText(path)
	prompt := strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n"))
	if err == nil && (prompt == "" || !utf8.ValidString(prompt)) {
		err = fmt.Errorf("%s holds no prompt as UTF-8 text", path)
	}
	return prompt, err
}

func (g *gateCommand) readCases(ctx context.Context, path string) ([]datasets.Case, error) {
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
		if g.model != "" && c.Source.TraceID != "" { // an older export may hold more than today's settings let out
			if cases[i], err = c.Redacted(ctx, g.Scorers.Config.Redactor); err != nil {
				return nil, err
			}
		}
		if len(g.only) > 0 {
			cases[i].Scorers = g.only
		} else if !configured && len(c.Scorers) == 0 && len(c.Expectations()) > 0 { // nobody asked for the starter rules
			cases[i].Scorers = []string{datasets.ExpectedScorer}
		}
	}
	return cases, nil
}
