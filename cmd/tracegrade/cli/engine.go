package cli

import (
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/store/engine"
)

func engineCommands() []*cobra.Command {
	cmd := &cobra.Command{Use: "engine", Short: "Fetch the embedded ClickHouse, or run it alone"}
	cmd.AddCommand(engineFetchCommand(), engineRunCommand())
	return []*cobra.Command{cmd}
}

func engineFetchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fetch",
		Short:   "Download the engine's library into the cache and print its path",
		Example: `  cp "$(tracegrade engine fetch)" /usr/local/bin/   # beside the binary, it is found with no npm`,
		Args:    cobra.NoArgs,
	}
	platform := cmd.Flags().String("platform", engine.Platform, "linux or darwin, on amd64 or arm64")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path, err := engine.Fetch(cmd.Context(), *platform, cmd.ErrOrStderr())
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), path)
		}
		return err
	}
	return cmd
}

func engineRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the engine alone on loopback, for several processes to share",
		Long: "Run the engine alone on loopback, for several processes to share.\n" +
			"Once it answers, this prints the path of a private file that holds its DSN.",
		Args: cobra.NoArgs,
	}
	dir := cmd.Flags().String("data-dir", "tracegrade-data", "the data folder, as for serve")
	port := cmd.Flags().Uint16("port", 9000, "the native protocol's port; 0 picks a free one")
	memory := cmd.Flags().Uint32("memory-mb", engine.DefaultMaxMemory>>20, "the engine's memory cap")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		e, err := engine.Start(cmd.Context(), engine.Options{
			Dir:       filepath.Join(*dir, "clickhouse"),
			Log:       slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
			Progress:  cmd.ErrOrStderr(),
			Port:      int(*port),
			MaxMemory: int64(*memory) << 20,
		})
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), e.DSNFile())
		<-cmd.Context().Done()
		return e.Close()
	}
	return cmd
}
