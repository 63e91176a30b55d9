package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/store/engine"
)

func engineCommands() []*cobra.Command {
	cmd := &cobra.Command{Use: "engine", Short: "Fetch the embedded ClickHouse, run it alone, or check its folder"}
	cmd.AddCommand(engineFetchCommand(), engineRunCommand(), engineCheckCommand(), engineRepairCommand())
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

// folderFlag returns the options for the engine of a stopped service.
func folderFlag(cmd *cobra.Command) func() (engine.Options, error) {
	dir := cmd.Flags().String("data-dir", cmp.Or(os.Getenv("TRACEGRADE_DATA_DIR"), "tracegrade-data"), "the data folder, as for serve")
	return func() (engine.Options, error) {
		opts := engine.Options{Dir: filepath.Join(*dir, "clickhouse"), Progress: cmd.ErrOrStderr(), CheckAll: true}
		if _, err := os.Stat(opts.Dir); err != nil {
			return opts, fmt.Errorf("%s is not a data folder: name the service's with --data-dir", *dir)
		}
		return opts, nil
	}
}

func engineCheckCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Verify every byte of a stopped service's data folder", Args: cobra.NoArgs}
	options := folderFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		opts, err := options()
		if err != nil {
			return err
		}
		e, err := engine.Start(cmd.Context(), opts)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "No damage was found.")
		return e.Close()
	}
	return cmd
}

func engineRepairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Give up what is damaged in a data folder, so that the service can start with the rest",
		Long: "Give up what is damaged in a data folder, so that the service can start with the rest.\n" +
			"Damaged files are deleted for good. Restore a backup instead if there is one.",
		Args: cobra.NoArgs,
	}
	options := folderFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		opts, err := options()
		if err != nil {
			return err
		}
		lost, err := engine.Repair(cmd.Context(), opts)
		switch {
		case err != nil:
			return err
		case len(lost) == 0:
			fmt.Fprintln(cmd.OutOrStdout(), "No damage was found.")
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "Given up:\n  %s\nThe service can start. `tracegrade backfill` scores again the traces whose scores were lost.\n", strings.Join(lost, "\n  "))
		}
		return nil
	}
	return cmd
}
