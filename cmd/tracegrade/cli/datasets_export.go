package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/datasets/export"
	"github.com/tracegrade/tracegrade/internal/request"
)

func datasetsExport() *cobra.Command {
	cmd := &cobra.Command{Use: "export NAME", Short: "Write a dataset for the gate or for another tool", Args: cobra.ExactArgs(1)}
	var req catalog.ExportRequest
	cmd.Flags().StringVar(&req.Format, "format", export.Native, strings.Join(export.Formats(), ", "))
	cmd.Flags().IntVar(&req.Version, "version", 0, "the version (default the latest)")
	path := cmd.Flags().StringP("output", "o", "", "the file to write (default standard output)")
	return withClient(cmd, func(c *client.Client, args []string) error {
		req.Name = args[0]
		return c.Download(cmd.Context(), "GET /datasets/{name}/export", req, func(file request.File) error {
			for _, note := range file.Notes {
				fmt.Fprintln(cmd.ErrOrStderr(), "note:", printable(note))
			}
			switch out := cmd.OutOrStdout(); {
			case *path != "" && *path != "-":
				return saveFile(*path, file.Body)
			case isTerminal(out):
				body, err := io.ReadAll(file.Body)
				fmt.Fprint(out, printable(string(body)))
				return err
			default:
				_, err := io.Copy(out, file.Body)
				return err
			}
		})
	})
}

// saveFile replaces a file only once all of body has come, so a failure leaves the earlier one as it was.
func saveFile(path string, body io.Reader) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // such as /dev/stdout
		stream, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = io.Copy(stream, body)
		return errors.Join(err, stream.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil { // a link stays one
		path = target
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, body); err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s is unchanged: %w", path, err), file.Cleanup())
	}
	return nil
}
