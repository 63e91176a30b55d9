package cli

import "github.com/spf13/cobra"

func datasetCommands() []*cobra.Command { return nil }
