package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/ingest/importer"
	"github.com/tracegrade/tracegrade/ingest/otlp"
)

func importCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Send files of traces to the service",
		Long: `Send traces to the service: OTLP as JSON, JSON Lines or protobuf, Tempo's and Jaeger's downloads,
the Python SDK's span dumps, and the exports of Langfuse, Phoenix, LangSmith and MLflow, gzipped or not.
The name - is standard input. Importing a file again changes nothing.

A bad line, span or file is reported with its place, and the rest is sent. The exit status
is 0 only when everything was stored, and 2 otherwise.`,
		Example: "  tracegrade import --wait runs/*.jsonl.gz",
		Args:    cobra.MinimumNArgs(1),
	}
	wait := cmd.Flags().Bool("wait", false, "return once the traces are scored; those with no root span are scored as they are")
	asJSON := jsonFlag(cmd)
	return []*cobra.Command{withClient(cmd, func(c *client.Client, paths []string) error {
		total, err := totalSize(paths)
		if err != nil {
			return err
		}
		run := importRun{cmd: cmd, bar: byteBar(cmd.ErrOrStderr(), total)}
		sender := importer.New(cmd.Context(), c, importer.Options{Complete: *wait, Note: run.note})
		run.files(paths, sender)
		sent, err := sender.Close()
		_ = run.bar.Exit()
		_ = run.bar.Clear()
		if err != nil {
			return fmt.Errorf("%w\nstopped after %d spans and %d log records; it is safe to import the same files again", err, sent.Spans, sent.Records)
		}
		sent.Problems += run.problems
		if run.problems > maxImportProblems {
			run.note(fmt.Sprintf("and %d more problems", run.problems-maxImportProblems))
		}
		if *wait && sent.Traces > 0 {
			if err := waitScored(cmd.Context(), cmd, c); err != nil {
				return err
			}
		}

		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), sent)
		} else {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Imported %d traces (%d spans, %d log records).\n", sent.Traces, sent.Spans, sent.Records)
		}
		if err == nil && sent.Problems > 0 {
			return errors.New("some of the input was left out; see above")
		}
		return err
	})}
}

// totalSize finds a mistyped name before anything is sent. It is -1 when a pipe is among the files.
func totalSize(paths []string) (int64, error) {
	var total int64
	known := true
	for _, path := range paths {
		if path == "-" {
			known = false
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		if info.IsDir() {
			return 0, fmt.Errorf("%s is a folder: name the files in it", path)
		}
		total, known = total+info.Size(), known && info.Mode().IsRegular()
	}
	if !known || total == 0 {
		return -1, nil
	}
	return total, nil
}

func byteBar(w io.Writer, total int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetVisibility(isTerminal(w)),
		progressbar.OptionSetDescription("Importing"),
		progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
}

const maxImportProblems = 50

type importRun struct {
	cmd      *cobra.Command
	bar      *progressbar.ProgressBar
	problems int
	mu       sync.Mutex // for standard error
}

// files reads them all, unless the sender fails.
func (r *importRun) files(paths []string, sender *importer.Sender) {
	files := otlp.Files{Each: sender.Add, Problem: r.problem}
	for _, path := range paths {
		err := withInput(r.cmd, path, func(name string, in io.Reader) error {
			if !isTerminal(r.cmd.ErrOrStderr()) {
				r.note("Importing " + name)
			}
			return files.Read(name, io.TeeReader(in, counter{r.bar}))
		})
		if sender.Err() != nil {
			return
		} else if err != nil {
			r.problem(err)
		}
	}
	_ = files.Finish() // only the sender can fail it, and Close says so
}

// withInput calls read with the file at path, or with standard input for "-".
func withInput(cmd *cobra.Command, path string, read func(name string, in io.Reader) error) error {
	if path == "-" {
		return read("standard input", cmd.InOrStdin())
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return read(path, f)
}

func (r *importRun) problem(err error) {
	if !errors.Is(err, otlp.ErrUntraced) {
		if r.problems++; r.problems > maxImportProblems {
			return
		}
	}
	r.note(err.Error())
}

func (r *importRun) note(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.bar.Clear()
	fmt.Fprintln(r.cmd.ErrOrStderr(), printable(message))
}

// counter moves a bar and never fails, as the bar itself does when a file grows while it is read.
type counter struct{ bar *progressbar.ProgressBar }

func (c counter) Write(p []byte) (int, error) {
	_ = c.bar.Add(len(p))
	return len(p), nil
}
