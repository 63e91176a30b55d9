package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/rates"
	"github.com/tracegrade/tracegrade/quality/stats"
	"github.com/tracegrade/tracegrade/trace"
)

// noFigure stands where a figure is absent, which is not the same as zero.
const noFigure = "-"

func reportCommands() []*cobra.Command {
	return []*cobra.Command{reportCommand(), problemsCommand(), compareCommand(), labelsCommand(), calibrateCommand()}
}

func periodFlags(cmd *cobra.Command, p *request.Period, fallback string) {
	cmd.Flags().StringVar(&p.Since, "since", "", "start of the trace time to cover: 7d, 2026-01-31, an RFC 3339 time or all (default "+fallback+")")
	cmd.Flags().StringVar(&p.Until, "until", "", "its end, in the same forms")
}

func scopeFlags(cmd *cobra.Command, scope *trace.Scope) {
	for _, name := range trace.ScopeFields {
		cmd.Flags().StringVar(scope.Field(name), name, "", "only the traces of this "+name)
	}
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show failure rates and run metrics, with 95% intervals",
		Example: `  tracegrade report --since 7d --by version
  tracegrade report --scorer follows_policy`,
		Args: cobra.NoArgs,
	}
	var req quality.ReportRequest
	periodFlags(cmd, &req.Period, "24h")
	scopeFlags(cmd, &req.Scope)
	by := cmd.Flags().StringArray("by", nil, "a field to group by, such as version, agent, model, user_id or attributes.KEY; or two, as in agent,model")
	cmd.Flags().StringVar(&req.Scorer, "scorer", "", "show only this scorer, with its strata")
	cmd.Flags().StringVar(&req.Reviews, "reviews", "", "the scorer that reviews task success (default: the one named, or using, task_success)")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, _ []string) error {
		req.By = strings.Join(*by, ",")
		var report quality.Report
		if err := c.Call(cmd.Context(), "GET /report", req, &report); err != nil {
			return err
		}
		if !*asJSON {
			printReport(cmd.OutOrStdout(), report, req.Scorer != "")
			return nil
		}
		printOlderTraces(cmd.ErrOrStderr(), report.OlderTrace)
		return printJSON(cmd.OutOrStdout(), report)
	})
}

func printReport(w io.Writer, report quality.Report, withStrata bool) {
	if report.Runs == nil {
		fmt.Fprintf(w, "No traces %s.\n", describeSlice(report.Period, report.Scope))
		printOlderTraces(w, report.OlderTrace)
		return
	}
	fmt.Fprintf(w, "%d traces %s. Ranges are 95%% intervals.\n\n", report.Runs.Runs, describeSlice(report.Period, report.Scope))
	printScorerReports(w, "scorer", report.Scorers, func(s quality.ScorerReport) string { return s.Name })
	printScorerReports(w, "earlier version", report.Earlier, func(s quality.ScorerReport) string { return s.Name + " " + s.Version })
	if withStrata && len(report.Scorers) == 1 {
		printStrata(w, report.Scorers[0])
	}
	printRunReports(w, report)

	notes := report.Notes
	for _, s := range report.Scorers {
		if s.Labels > 0 && s.Corrected == nil {
			notes = append(notes, s.Name+": if its labels are a random sample, import them with --random.")
		}
		if s.FlatFailures != nil && s.Scored+s.Errors+s.Skipped+s.Pending < s.Eligible {
			notes = append(notes, fmt.Sprintf("%s: its %d verdicts found %d failures, where a flat sample of that size would find about %.0f.", s.Name, s.Scored, s.Failed, *s.FlatFailures))
		}
		if len(s.Choices) > 0 {
			notes = append(notes, s.Name+" chose "+choicesText(s.Choices)+".")
		}
		if s.Spend.Tokens > 0 {
			notes = append(notes, s.Name+": judging took "+spendText(s.Spend)+".")
		}
	}
	if all := report.Spend; all != nil && all.Tokens > 0 && !slices.ContainsFunc(report.Scorers, func(s quality.ScorerReport) bool { return s.Spend.Tokens == all.Tokens }) {
		notes = append(notes, "All calls to models took "+spendText(*all)+".")
	}
	printNotes(w, notes)
}

// printOlderTraces says how to reach the traces before an empty period, if there are any.
func printOlderTraces(w io.Writer, latest time.Time) {
	if !latest.IsZero() {
		fmt.Fprintf(w, "No trace started in this period, but older ones are stored, the latest from %s. Use --since %[1]s or --since all.\n", latest.Format(time.DateOnly))
	}
}

func printNotes(w io.Writer, notes []string) {
	if len(notes) > 0 {
		fmt.Fprintln(w)
	}
	for _, note := range notes {
		fmt.Fprintln(w, printable(note))
	}
}

func describeSlice(p trace.Period, scope trace.Scope) string {
	if scope == (trace.Scope{}) {
		return describePeriod(p)
	}
	return describePeriod(p) + " with " + printable(scope.Describe())
}

func describePeriod(p trace.Period) string {
	const layout = "2006-01-02 15:04 UTC"
	switch {
	case p.Since.IsZero() && p.Until.IsZero():
		return "so far"
	case p.Since.IsZero():
		return "before " + p.Until.Format(layout)
	case p.Until.IsZero():
		return "since " + p.Since.Format(layout)
	}
	return "from " + p.Since.Format(layout) + " to " + p.Until.Format(layout)
}

func printScorerReports(w io.Writer, title string, reports []quality.ScorerReport, name func(quality.ScorerReport) string) {
	if len(reports) == 0 {
		return
	}
	t := newTable(w, title, "eligible", "scored", "errors", "skipped", "pending", "failure rate", "corrected", "mean score")
	row := func(name string, q quality.Quality) {
		corrected, mean := "", noFigure
		if q.Corrected != nil {
			corrected = intervalText(&q.Corrected.Interval)
		}
		if q.Mean != nil {
			mean = withRange("%.2f", stats.Interval{Value: *q.Mean, Low: *q.MeanLow, High: *q.MeanHigh}, "")
		}
		t.AppendRow([]any{name, q.Eligible, q.Scored, q.Errors, q.Skipped, q.Pending, intervalText(q.Rate()), corrected, mean})
	}
	for _, s := range reports {
		row(cell(name(s), 60), s.Quality)
		for _, g := range s.Groups {
			row("  "+groupText(g.Group), g.Quality)
		}
	}
	t.SuppressEmptyColumns()
	t.Render()
	fmt.Fprintln(w)
}

func printStrata(w io.Writer, s quality.ScorerReport) {
	t := newTable(w, "stratum", "eligible", "probability", "scored", "failed", "failure rate")
	for _, st := range s.Strata {
		t.AppendRow([]any{cell(st.Name, 40), st.Eligible, fmt.Sprintf("%.3g", st.Probability), st.Scored, st.Failed, intervalText(st.Rate())})
	}
	t.Render()
	fmt.Fprintln(w)
}

// runRows are the run metrics in the order they are shown.
var runRows = []struct {
	name string
	text func(quality.RunReport) string
}{
	{"runs", func(r quality.RunReport) string { return fmt.Sprint(r.Runs) }},
	{"  aborted by the user", func(r quality.RunReport) string { return fmt.Sprint(r.Aborted) }},
	{"  timed out", func(r quality.RunReport) string { return fmt.Sprint(r.TimedOut) }},
	{"task success, apparent", func(r quality.RunReport) string {
		if r.Success.Apparent == nil {
			return noFigure
		}
		return fmt.Sprintf("%.1f%% of %d", 100**r.Success.Apparent, r.Runs-r.Aborted)
	}},
	{"task success, reviewed", func(r quality.RunReport) string { return intervalText(r.Success.Corrected) }},
	{"tool calls", func(r quality.RunReport) string { return fmt.Sprint(r.ToolCalls) }},
	{"  failed", func(r quality.RunReport) string { return intervalText(r.ToolFailureRate) }},
	{"  bad arguments", func(r quality.RunReport) string { return intervalText(r.ArgumentErrors) }},
	{"  wrong tool (proxy)", func(r quality.RunReport) string { return intervalText(r.WrongToolRate) }},
	{"runs with a known cost", func(r quality.RunReport) string { return fmt.Sprint(r.Priced) }},
	{"  cost P50 / P95", func(r quality.RunReport) string { return dollarText(r.CostP50) + " / " + dollarText(r.CostP95) }},
	{"duration P50 / P95", func(r quality.RunReport) string {
		return format.Millis(r.DurationP50) + " / " + format.Millis(r.DurationP95)
	}},
	{"  model / tool / wait", func(r quality.RunReport) string {
		if r.DurationMS == 0 {
			return noFigure
		}
		return fmt.Sprintf("%.0f%% / %.0f%% / %.0f%%", 100*r.ModelMS/r.DurationMS, 100*r.ToolMS/r.DurationMS, 100*r.WaitMS/r.DurationMS)
	}},
}

// printRunReports sets groups side by side, in as many tables as it takes.
func printRunReports(w io.Writer, report quality.Report) {
	const columns = 4
	all := *report.Runs
	all.Group = "all"
	for i, runs := range slices.Collect(slices.Chunk(append([]quality.RunReport{all}, report.Groups...), columns)) {
		if i > 0 {
			fmt.Fprintln(w)
		}
		header := []any{cell(report.By, 40)}
		for _, r := range runs {
			header = append(header, groupText(r.Group))
		}
		t := newTable(w, header...)
		t.Style().Format.Header = text.FormatDefault // the values are the user's
		for _, metric := range runRows {
			row := []any{metric.name}
			for _, r := range runs {
				row = append(row, metric.text(r))
			}
			t.AppendRow(row)
		}
		t.Render()
	}
}

func choicesText(choices []rates.Choice) string {
	var parts []string
	for _, c := range choices {
		parts = append(parts, fmt.Sprintf("%s %s, or %s of eligible traces", cell(c.Name, 40), format.Plural(c.Verdicts, "time"), intervalText(&c.Share)))
	}
	return strings.Join(parts, "; ")
}

func groupText(group string) string { return cell(cmp.Or(group, trace.NoValue), 40) }

func intervalText(i *stats.Interval) string {
	if i == nil {
		return noFigure
	}
	verb := "%.1f"
	if i.Value > 0 && i.Value < 0.001 {
		verb = "%.3f" // so that a rare failure does not read as none
	}
	return withRange(verb, stats.Interval{Value: 100 * i.Value, Low: 100 * i.Low, High: 100 * i.High}, "%")
}

// withRange leaves out the range of a figure that is exact.
func withRange(verb string, i stats.Interval, unit string) string {
	value := fmt.Sprintf(verb, i.Value) + unit
	if i.High-i.Low < 1e-9 {
		return value
	}
	return value + fmt.Sprintf(" ("+verb+"-"+verb+")", i.Low, i.High)
}

func dollarText(usd *float64) string {
	if usd == nil {
		return noFigure
	}
	return format.USD(*usd)
}
