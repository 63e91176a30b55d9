package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// maxIndent keeps a very deep tree on the screen.
const maxIndent = 20

func tracesShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a trace's span tree and scores",
		Long:  "Show a trace's span tree and scores. The first six or more digits of its id are enough.",
		Args:  cobra.ExactArgs(1),
	}
	messages := cmd.Flags().Bool("messages", false, "show the whole conversation, rather than the input and output")
	asJSON := jsonFlag(cmd)
	return withClient(cmd, func(c *client.Client, args []string) error {
		var scored trace.Scored
		if err := c.Call(cmd.Context(), "GET /traces/{trace_id}", search.TraceRef{TraceID: args[0]}, &scored); err != nil {
			return err
		}
		w, t := cmd.OutOrStdout(), scored.Trace
		if *asJSON {
			return printJSON(w, scored)
		}
		printTraceFacts(w, t)
		if fmt.Fprintln(w); *messages {
			printConversation(w, t.Messages)
		} else {
			printLabelled(w, "Input", t.Input)
			printLabelled(w, "Output", t.Output)
		}
		fmt.Fprintln(w)
		printSpanTree(w, scored)
		printTraceScores(w, scored)
		fmt.Fprintf(w, "\n%s/traces/%s\n", c.URL(), t.TraceID)
		return nil
	})
}

// printLabelled writes text beside its label, unless there is none. Every line is indented, so that
// the text cannot pass for the command's own output.
func printLabelled(w io.Writer, label, text string) {
	const width = 10
	if text != "" {
		text = printable(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n"))
		fmt.Fprintf(w, "%-*s %s\n", width, label, strings.ReplaceAll(text, "\n", "\n "+strings.Repeat(" ", width)))
	}
}

func printTraceFacts(w io.Writer, t *trace.Trace) {
	// named joins pairs of a name and a value, without those that have no value.
	named := func(pairs ...string) string {
		var parts []string
		for i := 0; i < len(pairs); i += 2 {
			if value := pairs[i+1]; value != "" {
				parts = append(parts, pairs[i]+" "+value)
			}
		}
		return strings.Join(parts, ", ")
	}
	printLabelled(w, "Trace", fmt.Sprintf("%s, revision %d, started %s", t.TraceID, t.Revision, t.Start.Local().Format(time.DateTime)))
	printLabelled(w, "Of", named("service", t.Service, "agent", t.Agent, "version", t.Version, "environment", t.Environment))
	printLabelled(w, "For", named("user", t.UserID, "session", t.SessionID, "tags", strings.Join(t.Tags, " ")))
	printLabelled(w, "Time", fmt.Sprintf("%s: model %s, tools %s, waiting %s",
		format.Millis(t.DurationMS), format.Millis(t.ModelMS), format.Millis(t.ToolMS), format.Millis(t.WaitMS)))
	if t.ModelCalls > 0 {
		tokens := "tokens"
		if t.TokensEstimated {
			tokens = "estimated tokens"
		}
		printLabelled(w, "Model", fmt.Sprintf("%s: %s", cmp.Or(t.Model, "unknown"),
			named("calls", fmt.Sprint(t.ModelCalls), tokens, tokenText(t.InputTokens, t.OutputTokens), "cost", costText(t.CostUSD))))
	}
	if t.Error {
		printLabelled(w, "Error", cmp.Or(t.ErrorMessage, "the run failed"))
	}
	if t.Partial {
		printLabelled(w, "Partial", normalize.WhyPartial(t.Flags))
	}
	printLabelled(w, "Flags", strings.Join(t.Flags, ", "))
	for _, f := range t.Feedback {
		value := ""
		if f.Value != nil {
			value = fmt.Sprintf("%.3g", *f.Value)
		}
		printLabelled(w, "Feedback", cell(strings.Join([]string{f.Name, value, f.Label, f.Comment}, " "), 300))
	}
}

func tokenText(input, output *int64) string {
	var parts []string
	if input != nil {
		parts = append(parts, fmt.Sprint(*input, " in"))
	}
	if output != nil {
		parts = append(parts, fmt.Sprint(*output, " out"))
	}
	return strings.Join(parts, " ")
}

func costText(usd *float64) string {
	if usd == nil {
		return ""
	}
	return dollarText(usd)
}

func printConversation(w io.Writer, messages []trace.Message) {
	agent := ""
	for _, m := range messages {
		if m.Agent != agent {
			agent = m.Agent
			printLabelled(w, "(agent)", cmp.Or(agent, "back to the main one"))
		}
		printLabelled(w, "(thinks)", m.Reasoning)
		printLabelled(w, m.Role, m.Content)
		for _, call := range m.ToolCalls {
			printLabelled(w, "(calls)", call.Name+" "+call.Arguments)
		}
	}
}

// printSpanTree notes beside each span its error, its own scores and the failures that it is blamed for.
func printSpanTree(w io.Writer, scored trace.Scored) {
	notes := map[string][]string{}
	for _, latest := range trace.LatestScores(scored.Scores) {
		if latest.Failed() && latest.Level != trace.LevelSpan {
			notes[latest.SpanID] = append(notes[latest.SpanID], "blamed by "+latest.Scorer)
		}
		for _, s := range scored.Scores {
			if s.Target != "" && s.Scorer == latest.Scorer && s.Version == latest.Version {
				notes[s.Target] = append(notes[s.Target], s.Scorer+" "+resultText(s))
			}
		}
	}
	t := newTable(w, "span", "id", "time", "tokens", "cost", "notes")
	for _, s := range scored.Trace.Spans {
		note := notes[s.SpanID]
		if s.Error {
			note = append(note, "error: "+cell(cmp.Or(s.ErrorMessage, "no message"), 60))
		}
		t.AppendRow([]any{
			strings.Repeat("  ", min(s.Depth, maxIndent)) + cell(s.Name, 50), s.SpanID, format.Millis(s.DurationMS),
			tokenText(s.InputTokens, s.OutputTokens), costText(s.CostUSD), strings.Join(note, "; "),
		})
	}
	t.SuppressEmptyColumns()
	t.Render()
}

func printTraceScores(w io.Writer, scored trace.Scored) {
	scores := trace.LatestScores(scored.Scores)
	if len(scores) == 0 {
		return
	}
	fmt.Fprintln(w)
	t := newTable(w, "scorer", "result", "reason")
	for _, s := range scores {
		t.AppendRow([]any{s.Scorer, resultText(s), cell(s.Reason, 400)})
	}
	t.Render()
}
