package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/compare"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/server"
)

const (
	demoRunsQuery = "SELECT count(), countIf(NOT error) FROM scored_traces"
	// demoQuery names no scorer, so that it suits any config.
	demoQuery = `SELECT version, count() AS runs, countIf(error) AS errors,
       countIf(arrayExists(score -> score < 0.5, mapValues(scores))) AS failed_a_scorer
FROM scored_traces GROUP BY version ORDER BY version`
	demoCasesShown    = 6
	demoProblemsShown = 5
)

// demoSummary tells what the demo's service made of the traffic.
type demoSummary struct {
	w        io.Writer
	service  *server.Service
	settings server.Settings
	dataset  string // the last one shown
}

func (d *demoSummary) print(ctx context.Context) error {
	err := d.service.Store.ReadOnly(ctx, demoRunsQuery, func(_ []string, counts []any) error {
		fmt.Fprintf(d.w, "\nThe agent ran %v times, and %v of its runs ended with status OK. What the scorers caught:\n\n", counts...)
		return nil
	})
	for _, section := range []func(context.Context) error{d.printCaught, d.printProblems, d.printComparison, d.printQuery, d.printDatasets} {
		if err == nil {
			err = section(ctx)
		}
	}
	return err
}

func (d *demoSummary) printCaught(ctx context.Context) error {
	b := d.service.Backend
	report, err := b.Quality.Report(ctx, quality.ReportRequest{})
	if err != nil {
		return err
	}
	t := newTable(d.w, "scorer", "scored", "failed", "failure rate", "for example", "")
	for _, s := range report.Scorers {
		if scorer := b.Scorers().Get(s.Name); scorer == nil || scorer.Off() != "" {
			continue
		}
		failures, err := b.Traces.Traces(ctx, search.TraceQuery{Scorer: s.Name, Failed: true, Paging: request.Paging{Limit: 1}})
		if err != nil {
			return err
		}
		var id, example string
		for _, failure := range failures.Items {
			id, example = failure.TraceID[:8], cell(failure.Input, 60)
		}
		t.AppendRow([]any{s.Name, s.Scored, s.Failed, intervalText(s.Rate()), id, example})
	}
	t.Render()
	return nil
}

func (d *demoSummary) printProblems(ctx context.Context) error {
	list, err := d.service.Backend.Problems.List(ctx, problems.ListRequest{Slice: problems.Slice{Fresh: true}, Limit: demoProblemsShown})
	if len(list.Items) > 0 {
		fmt.Fprintf(d.w, "\nThe failures fall into %s. The largest:\n\n", format.Plural(list.Total, "problem"))
		printProblems(d.w, list.Items)
	}
	return err
}

func (d *demoSummary) printComparison(ctx context.Context) error {
	comparison, err := d.service.Backend.Compare.Compare(ctx, compare.Request{A: "1.4.0", B: "1.5.0"})
	if errors.Is(err, request.ErrInvalid) { // a config of the user's own may score neither
		return nil
	} else if err != nil {
		return err
	}
	comparison.Scorers = slices.DeleteFunc(comparison.Scorers, func(s compare.ScorerDifference) bool { return s.Diff == nil })
	comparison.Problems = nil
	fmt.Fprint(d.w, "\nA mended release took over during the day. ")
	printDifferences(d.w, comparison)
	return nil
}

func (d *demoSummary) printQuery(ctx context.Context) error {
	fmt.Fprintf(d.w, "\nScores are fields of the trace in SQL:\n\n%s\n\n", demoQuery)
	t := &resultTable{out: d.w}
	defer t.render()
	return d.service.Store.ReadOnly(ctx, demoQuery, t.add)
}

func (d *demoSummary) printDatasets(ctx context.Context) error {
	b := d.service.Backend
	for _, dataset := range b.Scorers().Config.Datasets {
		d.dataset = dataset.Name
		promotion, err := b.Datasets.Promote(ctx, catalog.DatasetRef{Name: dataset.Name})
		if err != nil {
			return err
		}
		cases, err := b.Datasets.Cases(ctx, catalog.CasesRequest{Name: dataset.Name, Paging: request.Paging{Limit: demoCasesShown}})
		if err != nil {
			return err
		}
		fmt.Fprintf(d.w, "\nThe failures were redacted and folded into %d cases of the dataset %s:\n\n", promotion.Cases, dataset.Name)
		t := newTable(d.w, "case", "traces", "scorers", "input")
		for _, c := range cases.Items {
			t.AppendRow([]any{c.ID, c.Count, cell(strings.Join(c.Scorers, ","), 30), cell(c.Input, 70)})
		}
		if cases.Next != "" {
			t.AppendRow([]any{"..."})
		}
		t.Render()
	}
	return nil
}

func (d *demoSummary) printNextSteps(exit bool) {
	self := commandName()
	for _, scorer := range d.service.Backend.Scorers().All() {
		if why := scorer.Off(); why != "" {
			fmt.Fprintf(d.w, "\nThe judges are off, so only rules ran: %s.\n"+
				"To turn them on, set that key and run the demo again. For another model, local ones included:\n"+
				"  %[2]s demo config > demo.yaml   # edit its models section\n  %[2]s demo --config demo.yaml\n", printable(why), self)
			break
		}
	}
	if exit {
		fmt.Fprintf(d.w, "\nThe console was at %s. Run the demo without --exit to explore it.\n", d.service.URL)
		return
	}

	fmt.Fprintln(d.w, "\nIn another terminal, try:")
	if d.service.URL != client.DefaultURL {
		fmt.Fprintf(d.w, "  export TRACEGRADE_URL=%s\n", d.service.URL)
	}
	fmt.Fprintf(d.w, "  %[1]s problems list\n  %[1]s compare --by version 1.4.0 1.5.0\n  %[1]s report --by version\n  %[1]s traces list --failed\n", self)
	fmt.Fprintf(d.w, "  %s sql --data-dir %s \"SELECT input, scores FROM scored_traces LIMIT 5\"\n", self, d.settings.DataDir)
	if d.dataset != "" {
		fmt.Fprintf(d.w, "  %s datasets export %s -o cases.jsonl\n", self, d.dataset)
		fmt.Fprintf(d.w, "  %[1]s gate cases.jsonl --config %[2]s --exec \"%[1]s demo agent\"   # then with --mended\n", self, d.settings.Config)
	}
	fmt.Fprintf(d.w, "\nConsole: %s\nThe agent keeps running. Ctrl-C stops the demo and deletes its data.\n", d.service.URL)
}

// commandName is how the user can run this program again.
func commandName() string {
	if strings.Contains(filepath.Dir(os.Args[0]), "go-build") {
		return "go run ./cmd/tracegrade"
	}
	return os.Args[0]
}
