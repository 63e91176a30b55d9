// Package cli is the command line. Results go to standard output, progress and logs to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// errFailed means that the checked thing failed and the command has already said how.
var errFailed = errors.New("failed")

// Run runs a command line and returns its exit status: 0 fine, 1 the checked thing failed,
// 2 it could not be run.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "tracegrade",
		Short:         "Score production LLM and agent traces, and turn the failures into regression tests",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(commands()...)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errFailed):
		return 1
	default:
		fmt.Fprintln(stderr, "tracegrade:", printable(err.Error()))
		return 2
	}
}
