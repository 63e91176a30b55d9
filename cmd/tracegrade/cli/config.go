package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/server/setup"
)

const defaultConfigFile = "tracegrade.yaml"

func configCommands() []*cobra.Command {
	return []*cobra.Command{initCommand(), checkCommand(), schemaCommand()}
}

// configFlag adds --config. Pass its value through findConfig.
func configFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("config", "c", "", "the YAML file (default $TRACEGRADE_CONFIG, or ./"+defaultConfigFile+" if it exists)")
}

// findConfig returns "" where no config was named and none lies in the working directory.
func findConfig(flag string) string {
	if path := cmp.Or(flag, os.Getenv("TRACEGRADE_CONFIG")); path != "" {
		return path
	}
	if _, err := os.Stat(defaultConfigFile); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return defaultConfigFile
}

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a starter config",
		Long:  "Write a commented starter config to FILE (default " + defaultConfigFile + "; - is standard output). It works without an API key.",
		Args:  cobra.MaximumNArgs(1),
	}
	flag := cmd.Flags().StringP("config", "c", defaultConfigFile, "the file to write")
	force := cmd.Flags().Bool("force", false, "replace the file if it exists")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := append(args, *flag)[0]
		if path == "-" {
			_, err := io.WriteString(cmd.OutOrStdout(), setup.Starter)
			return err
		}
		if _, err := os.Lstat(path); err == nil && !*force {
			return fmt.Errorf("%s already exists; --force replaces it", path)
		}
		if err := os.WriteFile(path, []byte(setup.Starter), 0o644); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Next:\n  tracegrade check --config %[1]s\n  tracegrade serve --config %[1]s\n", path)
		return nil
	}
	return cmd
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the config's JSON Schema, for editors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), config.Schema)
			return err
		},
	}
}
