package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
)

func versionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "versions SCORER [VERSION]",
		Short: "List a scorer's versions, or show one's rubric, model and inputs",
		Args:  cobra.RangeArgs(1, 2),
	}
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		w := cmd.OutOrStdout()
		all, _, err := readPages(0, func(p request.Paging, page *request.Page[quality.Version]) error {
			return c.Call(cmd.Context(), "GET /scorers/{scorer}/versions", quality.VersionsRequest{Scorer: args[0], Paging: p}, page)
		})
		if err != nil {
			return err
		}
		if len(args) == 1 {
			if *asJSON {
				return printJSON(w, all)
			}
			printVersions(w, all)
			return nil
		}
		v, err := quality.FindVersion(all, args[1])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(w, v)
		}
		printVersion(w, v)
		return nil
	})
}

func printVersions(w io.Writer, all []quality.Version) {
	t := newTable(w, "version", "first seen", "", "model", "asks")
	for _, v := range all {
		var current, model, asks string
		if v.Current {
			current = "current"
		}
		if d := v.Definition; d != nil && d.Judge != nil {
			model, asks = d.Judge.Model, d.Judge.Rubric
		} else if d != nil {
			asks = d.Rule
		}
		t.AppendRow([]any{v.Version, v.FirstSeen.Local().Format(time.DateTime), current, cell(model, 30), cell(asks, 60)})
	}
	t.Render()
}

func printVersion(w io.Writer, v quality.Version) {
	fmt.Fprintf(w, "%s, version %s, first seen %s\n", printable(v.Scorer), v.Version, v.FirstSeen.Local().Format(time.DateTime))
	d := v.Definition
	if d == nil {
		fmt.Fprintln(w, "It is from before definitions were stored.")
		return
	}
	setting := func(name string, value any) {
		if value != "" {
			fmt.Fprintf(w, "%-17s %s\n", name, printable(fmt.Sprint(value)))
		}
	}
	setting("kind", d.Kind)
	setting("level", d.Level)
	setting("spans", d.Spans)
	setting("pass", d.Pass)
	setting("rule", d.Rule)
	setting("webhook version", d.WebhookVersion)
	if j := d.Judge; j != nil {
		setting("model", j.Model)
		if j.Temperature != nil {
			setting("temperature", *j.Temperature)
		}
		setting("reasoning effort", j.ReasoningEffort)
		for _, name := range slices.Sorted(maps.Keys(j.Inputs)) {
			setting("input", name+": "+j.Inputs[name])
		}
		fmt.Fprintf(w, "\n%s\n", printable(j.Rubric))
	}
}
