package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/datasets/gate"
)

func (g *gateCommand) write(cmd *cobra.Command, report *gate.Report, name string) error {
	var errs []error
	switch {
	case *g.asJSON:
		errs = append(errs, printJSON(cmd.OutOrStdout(), report))
	case g.driven: // the runner has shown each case
		fmt.Fprintln(cmd.OutOrStdout(), problemLines(report)+strings.Join(append(report.Problems(), report.Tally()+".", report.Headline()), "\n"))
	default:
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
		if err := g.readBaseline(); err != nil { // again, since another gate may have recorded its own cases there
			return errors.Join(append(errs, err)...)
		}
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

// problemLines says how each problem's cases went.
func problemLines(report *gate.Report) string {
	var out strings.Builder
	for _, p := range report.ByProblem {
		fmt.Fprintf(&out, "%-16s  %s\n", p.Outcome(), cell(p.Title, 120))
	}
	if out.Len() == 0 {
		return ""
	}
	return "By problem:\n" + out.String() + "\n"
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
	fmt.Fprintf(w, "%s%s, in %.1f s.\n%s\n", out.String()+problemLines(report), report.Tally(), report.Seconds, report.Headline())
}
