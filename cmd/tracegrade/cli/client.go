package cli

import (
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
)

// withClient makes cmd a client of the service: it adds --url, and sets RunE to call run.
func withClient(cmd *cobra.Command, run func(c *client.Client, args []string) error) *cobra.Command {
	url := cmd.Flags().String("url", "", "the service's address (default TRACEGRADE_URL, or "+client.DefaultURL+")")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c, err := client.FromEnv(*url)
		if err != nil {
			return err
		}
		return run(c, args)
	}
	return cmd
}
