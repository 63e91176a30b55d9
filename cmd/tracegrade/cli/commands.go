package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

func commands() []*cobra.Command {
	return slices.Concat(
		configCommands(),
		scoreCommands(),
		trialCommands(),
		importCommands(),
		reportCommands(),
		datasetCommands(),
		gateCommands(),
		traceCommands(),
		[]*cobra.Command{usersCommand()},
		demoCommands(),
		serveCommands(),
		engineCommands(),
	)
}
