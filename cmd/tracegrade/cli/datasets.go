package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
)

func datasetCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use: "datasets", Short: "See, edit and export regression datasets", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(datasetsList(), datasetsShow(), datasetsExport(), datasetsVersions(), datasetsDiff(),
		datasetsPromote(), datasetsAdd(), datasetsEdit(), datasetsRemove())
	return []*cobra.Command{cmd}
}

// readPages calls fetch for page after page, until it has limit items or, for 0, all of them.
func readPages[T any](limit int, fetch func(request.Paging, *request.Page[T]) error) (items []T, more bool, err error) {
	items = []T{}
	for paging := (request.Paging{Limit: request.MaxPageSize}); ; {
		if limit != 0 {
			paging.Limit = min(limit-len(items), request.MaxPageSize)
		}
		var page request.Page[T]
		if err := fetch(paging, &page); err != nil {
			return nil, false, err
		}
		items, paging.Cursor = append(items, page.Items...), page.Next
		if page.Next == "" || len(items) == limit {
			return items, page.Next != "", nil
		}
	}
}

func datasetsList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List datasets", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, _ []string) error {
		all, _, err := readPages(0, func(p request.Paging, page *request.Page[catalog.Dataset]) error {
			return c.Call(cmd.Context(), "GET /datasets", p, page)
		})
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), all)
		}
		t := newTable(cmd.OutOrStdout(), "name", "cases", "to review", "version", "updated", "schedule")
		for _, d := range all {
			updated := ""
			if d.Version > 0 {
				updated = d.Updated.Local().Format(time.DateTime)
			}
			t.AppendRow([]any{d.Name, d.Cases, d.Pending, d.Version, updated, d.Schedule})
		}
		t.Render()
		return nil
	})
}

func datasetsShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME [CASE]", Short: "List a dataset's cases, or show one with its traces", Args: cobra.RangeArgs(1, 2)}
	asJSON := jsonFlag(cmd)
	var req catalog.CasesRequest
	cmd.Flags().IntVar(&req.Version, "version", 0, "the version (default the latest)")
	cmd.Flags().StringVar(&req.Status, "status", "", "only active, pending or removed cases")
	cmd.Flags().StringVar(&req.Tag, "tag", "", "only cases with this tag")
	cmd.Flags().StringVar(&req.Scorer, "scorer", "", "only cases for this scorer")
	limit := cmd.Flags().Int("limit", 0, "at most this many cases, or traces of a case (default all)")
	return withClient(cmd, func(c *client.Client, args []string) error {
		if req.Name = args[0]; len(args) == 2 {
			return showCase(cmd, c, catalog.CaseRequest{Name: args[0], CaseID: args[1], Version: req.Version}, *limit, *asJSON)
		}
		if req.Version == 0 { // all pages come from one version
			var d catalog.Dataset
			if err := c.Call(cmd.Context(), "GET /datasets/{name}", catalog.DatasetRef{Name: req.Name}, &d); err != nil {
				return err
			}
			req.Version = d.Version
		}
		fetch := func(p request.Paging, page *request.Page[catalog.Case]) error {
			req.Paging = p
			return c.Call(cmd.Context(), "GET /datasets/{name}/cases", req, page)
		}
		if *asJSON {
			cases, _, err := readPages(*limit, fetch)
			if err != nil {
				return err
			}
			return printCaseJSON(cmd.OutOrStdout(), struct {
				Name    string         `json:"name"`
				Version int            `json:"version"`
				Cases   []catalog.Case `json:"cases"`
			}{req.Name, req.Version, cases})
		}
		// Only its row is kept of a case, since they may not all fit in memory.
		rows, _, err := readPages(*limit, func(p request.Paging, rows *request.Page[[]any]) error {
			var page request.Page[catalog.Case]
			err := fetch(p, &page)
			for _, c := range page.Items {
				rows.Items = append(rows.Items, caseRow(c))
			}
			rows.Next = page.Next
			return err
		})
		if err != nil {
			return err
		}
		t := newTable(cmd.OutOrStdout(), "case", "traces", "status", "scorers", "tags", "turn", "input", "began with")
		for _, row := range rows {
			t.AppendRow(row)
		}
		t.Render()
		return nil
	})
}

func caseRow(c catalog.Case) []any {
	turns, began := c.Requests(), ""
	if len(turns) > 1 {
		began = turns[0]
	}
	status := string(c.Status)
	if c.Weak != "" {
		status += ", weak"
	}
	return []any{
		c.ID, c.Count, status, cell(strings.Join(c.Scorers, ","), 30), cell(strings.Join(c.Tags, ","), 20),
		len(turns), cell(c.Input, 50), cell(began, 40),
	}
}

func showCase(cmd *cobra.Command, c *client.Client, req catalog.CaseRequest, limit int, asJSON bool) error {
	var shown struct {
		catalog.Case
		Traces []string `json:"traces"`
	}
	if err := c.Call(cmd.Context(), "GET /datasets/{name}/cases/{case_id}", req, &shown.Case); err != nil {
		return err
	}
	links, _, err := readPages(limit, func(p request.Paging, page *request.Page[store.CaseTrace]) error {
		return c.Call(cmd.Context(), "GET /datasets/{name}/cases/{case_id}/traces", catalog.CaseTracesRequest{Name: req.Name, CaseID: req.CaseID, Paging: p}, page)
	})
	if err != nil {
		return err
	}
	for _, link := range links {
		shown.Traces = append(shown.Traces, link.TraceID)
	}
	if asJSON {
		return printCaseJSON(cmd.OutOrStdout(), shown)
	}
	printCase(cmd.OutOrStdout(), shown.Case, shown.Traces)
	return nil
}

// printCaseJSON writes v with its cases encoded as an export has them.
func printCaseJSON(w io.Writer, v any) error {
	_, err := w.Write(append(datasets.Encode(v), '\n'))
	return err
}

func printCase(w io.Writer, c catalog.Case, traces []string) {
	field := func(name, text string) {
		if text != "" {
			fmt.Fprintf(w, "%-10s %s\n", cell(name, 10), strings.ReplaceAll(printable(text), "\n", "\n           "))
		}
	}
	field("case", fmt.Sprintf("%s (%s)", c.ID, c.Status))
	field("scorers", strings.Join(c.Scorers, ", "))
	field("tags", strings.Join(c.Tags, ", "))
	fmt.Fprintln(w)
	for _, m := range c.Messages {
		field(m.Role, m.Content)
		for _, call := range m.ToolCalls {
			field(m.Role, call.Name+" "+call.Arguments)
		}
	}
	fmt.Fprintln(w)
	for _, call := range c.TurnCalls() {
		field("called", call.Name+" "+call.Arguments)
		field("error", call.ErrorMessage)
	}
	field("answered", c.Source.Output)
	for _, s := range c.Failures() {
		field("failed", s.Scorer+": "+s.Reason)
	}
	field("expected", c.Expected)
	field("must call", datasets.JoinCalls(c.Expect.Calls, "\n"))
	field("must not", datasets.JoinCalls(c.Expect.NoCalls, "\n"))
	field("sentence", c.Expect.Sentence)
	field("drafted by", c.Expect.DraftedBy)
	field("held back", c.HeldBack)
	field("weak", c.Weak)
	fmt.Fprintln(w)
	field("source", c.Source.TraceID)
	field("count", strconv.Itoa(c.Count))
	field("traces", strings.Join(traces, "\n"))
}

func datasetsVersions() *cobra.Command {
	cmd := &cobra.Command{Use: "versions NAME", Short: "List a dataset's versions, newest first", Args: cobra.ExactArgs(1)}
	asJSON := jsonFlag(cmd)
	limit := cmd.Flags().Int("limit", 50, "at most this many; 0 is all")
	return withClient(cmd, func(c *client.Client, args []string) error {
		versions, more, err := readPages(*limit, func(p request.Paging, page *request.Page[store.DatasetVersion]) error {
			return c.Call(cmd.Context(), "GET /datasets/{name}/versions", catalog.VersionsRequest{Name: args[0], Paging: p}, page)
		})
		if err != nil {
			return err
		}
		if more {
			defer fmt.Fprintln(cmd.ErrOrStderr(), "There are older versions: raise --limit to see them.")
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), versions)
		}
		t := newTable(cmd.OutOrStdout(), "version", "created", "cases", "to review", "change", "by")
		for _, v := range versions {
			t.AppendRow([]any{v.Number, v.Created.Local().Format(time.DateTime), v.Cases, v.Pending, v.Note, cell(v.Author, 40)})
		}
		t.Render()
		return nil
	})
}

func datasetsDiff() *cobra.Command {
	cmd := &cobra.Command{Use: "diff NAME [FROM [TO]]", Short: "Compare two versions (default the last two)", Args: cobra.RangeArgs(1, 3)}
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) (err error) {
		req := catalog.DiffRequest{Name: args[0]}
		for i, number := range []*int{&req.From, &req.To}[:len(args)-1] {
			if *number, err = strconv.Atoi(strings.TrimPrefix(args[i+1], "v")); err != nil || *number < 1 {
				return fmt.Errorf("%q is not a version's number", args[i+1])
			}
		}
		var diff catalog.Diff
		all, _, err := readPages(0, func(p request.Paging, page *request.Page[datasets.Difference]) error {
			req.Paging, diff = p, catalog.Diff{}
			err := c.Call(cmd.Context(), "GET /datasets/{name}/diff", req, &diff)
			*page, req.To = diff.Page, diff.To
			return err
		})
		if err != nil {
			return err
		}
		w := cmd.OutOrStdout()
		if diff.Items = all; *asJSON {
			return printJSON(w, diff)
		}
		for _, d := range all {
			fmt.Fprintf(w, "%-7s  %s  %s\n", d.Kind, d.CaseID, cell(d.Input, 70))
			for _, f := range d.Fields {
				fmt.Fprintf(w, "         %s: %q -> %q\n", f.Field, f.From, f.To)
			}
		}
		fmt.Fprintf(w, "Version %d to %d: %d added, %d removed, %d changed.\n", diff.From, diff.To, diff.Added, diff.Removed, diff.Changed)
		return nil
	})
}
