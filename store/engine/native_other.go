//go:build !linux && !darwin

package engine

import (
	"os"
	osexec "os/exec"
	"runtime"
)

func detach(*osexec.Cmd) {}

func die() { os.Exit(1) }

func runClickHouse(string, ...string) error { return unsupported(runtime.GOOS + "/" + runtime.GOARCH) }
