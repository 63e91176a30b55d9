//go:build linux || darwin

package engine

import (
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
)

// detach keeps a terminal's Ctrl-C from the child, which must outlive its owner's last writes.
func detach(cmd *osexec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// die ends this process without running the library's exit handlers under its live threads.
func die() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }

// runClickHouse runs a clickhouse-local command line in this process.
func runClickHouse(library string, args ...string) error {
	syscall.Umask(0o077)
	handle, err := purego.Dlopen(library, purego.RTLD_NOW)
	if err != nil {
		return fmt.Errorf("load the engine's library: %w", err)
	}
	var run func(argc int32, argv **byte) uintptr
	var failure func(result uintptr) string
	for name, fn := range map[string]any{"chdb_query_cmdline": &run, "chdb_result_error": &failure} {
		symbol, err := purego.Dlsym(handle, name)
		if err != nil {
			return fmt.Errorf("%s is not chDB %s: %w", library, Version, err)
		}
		purego.RegisterFunc(fn, symbol)
	}
	argv, err := syscall.SlicePtrFromStrings(args)
	if err != nil {
		return err
	}
	result := run(int32(len(args)), &argv[0])
	runtime.KeepAlive(argv)
	if message := failure(result); message != "" {
		return errors.New(message)
	}
	return nil
}
