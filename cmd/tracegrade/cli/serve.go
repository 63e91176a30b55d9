package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/server"
)

// Most of what the service allocates is short-lived, so the collector runs less often than Go's default,
// until the heap nears softMemoryLimit.
const (
	gcPercent       = 200
	softMemoryLimit = 768 << 20
)

func serveCommands() []*cobra.Command {
	return []*cobra.Command{serveCommand(), sqlCommand(), statusCommand(), errorsCommand(), backfillCommand()}
}

// settingsFlags reads the environment and adds --data-dir over it. Other flags may do the same with
// the settings' fields. Run the command only if err is nil.
func settingsFlags(cmd *cobra.Command) (*server.Settings, error) {
	settings, err := server.FromEnv()
	cmd.Flags().StringVar(&settings.DataDir, "data-dir", settings.DataDir, "the folder of the embedded engines")
	return &settings, err
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service",
		Long: "Run the service. ClickHouse and NATS are embedded unless TRACEGRADE_CLICKHOUSE_DSN and\n" +
			"TRACEGRADE_NATS_URL name others. The config file is reloaded when it changes.",
		Args: cobra.NoArgs,
	}
	config := configFlag(cmd)
	settings, envErr := settingsFlags(cmd)
	cmd.Flags().StringVar(&settings.Listen, "listen", settings.Listen, "the address of OTLP/HTTP, the API and the console")
	cmd.Flags().StringVar(&settings.GRPCListen, "grpc-listen", settings.GRPCListen, "the address of OTLP/gRPC; empty is off")
	cmd.Flags().StringSliceVar(&settings.Roles, "roles", settings.Roles, "what this process does")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log, err := newLogger(cmd.ErrOrStderr())
		if err := cmp.Or(envErr, err); err != nil {
			return err
		}
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(softMemoryLimit)
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		settings.Config = findConfig(*config)
		s, err := server.Start(cmd.Context(), *settings, log, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		defer s.Close()
		log.Info("ready", "url", s.URL, "grpc", cmp.Or(s.GRPCAddress, "off"), "roles", settings.Roles,
			"config", cmp.Or(settings.Config, "built-in rules (`tracegrade init` writes a file to edit)"))
		<-cmd.Context().Done()
		log.Info("stopping")
		return nil
	}
	return cmd
}

func newLogger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(cmp.Or(os.Getenv("TRACEGRADE_LOG_LEVEL"), "info"))); err != nil {
		return nil, fmt.Errorf("TRACEGRADE_LOG_LEVEL is debug, info, warn or error: %w", err)
	}
	options := &slog.HandlerOptions{Level: level}
	switch format := os.Getenv("TRACEGRADE_LOG_FORMAT"); format {
	case "", "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	default:
		return nil, fmt.Errorf("TRACEGRADE_LOG_FORMAT is text or json, not %q", format)
	}
}
