package engine

import (
	"fmt"
	"io"
	"os"

	"github.com/gofrs/flock"
)

// childFlag is spelled as a flag so that a test binary that lacks RunIfChild refuses it, instead of
// running its tests again.
const childFlag = "--embedded-clickhouse"

// ownerPipeFD is where the child finds the first of its exec.Cmd's ExtraFiles.
const ownerPipeFD = 3

// RunIfChild runs the engine and exits if Start made this process. Otherwise it returns at once.
// The engine needs a process of its own: it installs signal handlers and aborts on a fatal error.
func RunIfChild() {
	if len(os.Args) != 3 || os.Args[1] != childFlag {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(ownerPipeFD, "owner"))
		die()
	}()
	if err := runChild(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runChild(library string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	f := folder(dir)
	lock := flock.New(f.path(childLockFile))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	// After the query the engine waits at its prompt, on a terminal where nobody types.
	return runClickHouse(library, "clickhouse", "--interactive", "--disable_suggestion", "--history_file="+os.DevNull,
		"--path="+f.path(dataDir), "--config-file="+f.path(configFile), "--query=SYSTEM START LISTEN TCP")
}
