package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/cmd/tracegrade/demo"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/internal/wait"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	demoConversations = 300
	// demoPace is the time between runs once the summary is out.
	demoPace = 5 * time.Second
)

func demoCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the whole loop on a simulated travel agent",
		Long: "Run the service on throwaway data, fed over OTLP by a simulated travel agent whose faults end with\n" +
			"status OK. It always uses the embedded engines, whatever the TRACEGRADE_ variables say.",
		Args: cobra.NoArgs,
	}
	settings := server.Defaults()
	cmd.Flags().StringVar(&settings.Config, "config", "", "evaluate with this file (default the one that 'demo config' prints)")
	cmd.Flags().StringVar(&settings.Listen, "listen", settings.Listen, "the address of the console; a free port if the default is taken")
	cmd.Flags().StringVar(&settings.GRPCListen, "grpc-listen", "", "the address of OTLP/gRPC (default off)")
	exit := cmd.Flags().Bool("exit", false, "end after the summary")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("listen") && !isFree(settings.Listen) {
			settings.Listen = "127.0.0.1:0"
		}
		err := runDemo(cmd, settings, *exit)
		if cmd.Context().Err() != nil && !*exit {
			return nil //nolint:nilerr // an interrupt is how the demo ends
		}
		return err
	}
	cmd.AddCommand(demoAgentCommand(), demoConfigCommand())
	return []*cobra.Command{cmd}
}

func isFree(address string) bool {
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}

func runDemo(cmd *cobra.Command, settings server.Settings, exit bool) error {
	ctx, progress := cmd.Context(), cmd.ErrOrStderr()
	dir, err := os.MkdirTemp("", "tracegrade-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if settings.DataDir = dir; settings.Config == "" {
		settings.Config = filepath.Join(dir, "tracegrade.yaml")
		if err := os.WriteFile(settings.Config, demo.Config, 0o600); err != nil {
			return err
		}
	}

	fmt.Fprintln(progress, "Starting ClickHouse and NATS on throwaway data...")
	log := slog.New(slog.NewTextHandler(progress, &slog.HandlerOptions{Level: slog.LevelError}))
	s, err := server.Start(ctx, settings, log, progress)
	if err != nil {
		return err
	}
	defer s.Close()
	c, err := client.New(client.Options{URL: s.URL})
	if err != nil {
		return err
	}
	traffic, err := demo.NewTraffic(ctx, s.URL, thumbsTo(c))
	if err != nil {
		return err
	}
	defer traffic.Close(ctx)

	fmt.Fprintln(progress, "Sending a simulated travel agent's last day over OTLP, and scoring it...")
	if err := traffic.PastDay(ctx, time.Now(), demoConversations); err != nil {
		return err
	}
	// A judge whose key is refused should not hide what the rules found.
	if err := waitScored(ctx, cmd, c); err != nil && ctx.Err() == nil {
		fmt.Fprintln(progress, printable(err.Error()))
	}
	summary := demoSummary{w: cmd.OutOrStdout(), service: s, settings: settings}
	if err := summary.print(ctx); err != nil {
		return err
	}
	if summary.printNextSteps(exit); exit {
		return nil
	}
	for err == nil {
		if err = wait.Sleep(ctx, demoPace); err == nil {
			err = traffic.One(ctx, time.Now())
		}
	}
	return err
}

func thumbsTo(c *client.Client) func(ctx context.Context, traceID string, up bool) error {
	return func(ctx context.Context, traceID string, up bool) error {
		feedback := ingest.NewFeedback{TraceID: traceID, Name: trace.FeedbackThumbs, Value: new(0.0)}
		if up {
			feedback.Value = new(1.0)
		}
		return c.Call(ctx, "POST /traces/{trace_id}/feedback", feedback, new(trace.Feedback))
	}
}

func demoAgentCommand() *cobra.Command {
	var agent demo.Agent
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Answer one request as the demo's agent: a candidate for gate --exec",
		Example: `  echo "Is there a train to Lyon tonight?" | tracegrade demo agent
  tracegrade gate cases.jsonl --config demo.yaml --exec "tracegrade demo agent --mended"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return agent.Candidate(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&agent.Mended, "mended", false, "be the release without the faults")
	return cmd
}

func demoConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "config",
		Short: "Print the demo's config",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(demo.Config)
			return err
		},
	}
}
