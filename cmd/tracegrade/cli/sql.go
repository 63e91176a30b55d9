package cli

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/server"
)

// maxTableRows bounds what a terminal's table holds in memory.
const maxTableRows = 10_000

func sqlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sql QUERY",
		Short:   "Run read-only SQL on the store",
		Long:    "Run read-only SQL on the views scored_traces and trace_scores, whether the service is running or not.\nPiped output is tab-separated, with no header.",
		Example: `  tracegrade sql "SELECT trace_id, input FROM scored_traces WHERE scores['tools_ok'] < 0.5"`,
		Args:    cobra.ExactArgs(1),
	}
	settings, envErr := settingsFlags(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if envErr != nil {
			return envErr
		}
		if cmd.Flags().Changed("data-dir") {
			settings.ClickhouseDSN = ""
		}
		db, closeStore, err := server.OpenStore(cmd.Context(), *settings, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		defer closeStore()

		out := bufio.NewWriter(cmd.OutOrStdout())
		defer out.Flush()
		printRow := func(_ []string, values []any) error { return printTSV(out, values) }
		switch {
		case *asJSON:
			printRow = func(columns []string, values []any) error { return printObject(out, columns, values) }
		case isTerminal(cmd.OutOrStdout()):
			t := &resultTable{out: out}
			defer t.render()
			printRow = t.add
		}
		return db.ReadOnly(cmd.Context(), args[0], printRow)
	}
	return cmd
}

// tsvEscapes are those of ClickHouse's TabSeparated format.
var tsvEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)

func printTSV(w io.Writer, values []any) error {
	fields := make([]string, len(values))
	for i, value := range values {
		fields[i] = `\N`
		if value != nil {
			fields[i] = tsvEscapes.Replace(sqlText(value))
		}
	}
	_, err := fmt.Fprintln(w, strings.Join(fields, "\t"))
	return err
}

// printObject keeps the order of the columns.
func printObject(w io.Writer, columns []string, values []any) error {
	members := make([]string, len(values))
	for i, value := range values {
		members[i] = jsonText(columns[i]) + ":" + jsonText(value)
	}
	_, err := fmt.Fprintln(w, "{"+strings.Join(members, ",")+"}")
	return err
}

type resultTable struct {
	out   io.Writer
	table table.Writer
}

func (t *resultTable) add(columns []string, values []any) error {
	header, row := make(table.Row, len(values)), make(table.Row, len(values))
	for i, value := range values {
		header[i], row[i] = cell(columns[i], 80), cell(sqlText(value), 80)
	}
	if t.table == nil {
		t.table = newTable(t.out, header...)
		t.table.Style().Format.Header = text.FormatDefault
	}
	if t.table.Length() == maxTableRows {
		return fmt.Errorf("a terminal shows the first %d rows: add a LIMIT, or pipe the output", maxTableRows)
	}
	t.table.AppendRow(row)
	return nil
}

func (t *resultTable) render() {
	if t.table != nil {
		t.table.Render()
	}
}

// sqlText writes numbers in full, and arrays, maps and tuples as JSON.
func sqlText(value any) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case time.Time:
		return v.Format("2006-01-02 15:04:05.999999999")
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case fmt.Stringer:
		return v.String()
	}
	if kind := reflect.TypeOf(value).Kind(); kind == reflect.Slice || kind == reflect.Map {
		return jsonText(value)
	}
	return fmt.Sprint(value)
}

// jsonText gives null for a number that JSON cannot hold, such as the mean of nothing.
func jsonText(value any) string {
	if f, ok := value.(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
		return "null"
	}
	if numbers, ok := value.([]uint8); ok { // not base64
		return strings.ReplaceAll(fmt.Sprintf("%d", numbers), " ", ",")
	}
	var line strings.Builder
	if err := printJSON(&line, value); err != nil {
		return jsonText(fmt.Sprint(value))
	}
	return strings.TrimSuffix(line.String(), "\n")
}
