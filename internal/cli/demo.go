package cli

import (
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/internal/demo"
)

func demoCommands() []*cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "Run the whole loop on a simulated travel agent"}
	cmd.AddCommand(demoAgentCommand())
	return []*cobra.Command{cmd}
}

func demoAgentCommand() *cobra.Command {
	var agent demo.Agent
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Answer one request as the demo's agent: a candidate for gate --exec",
		Example: `  echo "Is there a train to Lyon tonight?" | tracegrade demo agent
  tracegrade gate cases.jsonl --exec "tracegrade demo agent --mended"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return agent.Candidate(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&agent.Mended, "mended", false, "be the release without the faults")
	return cmd
}
