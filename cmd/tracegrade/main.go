// Command tracegrade scores LLM and agent traces and turns the failures into regression datasets.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/cli"
	"github.com/tracegrade/tracegrade/store/engine"
)

func main() {
	engine.RunIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
