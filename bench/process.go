package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a program that the benchmark started. Its output goes to a file, which errors quote.
type process struct {
	cmd    *exec.Cmd
	output string
	exited chan struct{}
}

// withoutSettings drops the user's own, which could point the service at a real database.
func withoutSettings(env []string) []string {
	return slices.DeleteFunc(env, func(v string) bool { return strings.HasPrefix(v, "TRACEGRADE_") })
}

func startProcess(dir string, env []string, program string, args ...string) (*process, error) {
	output, err := os.CreateTemp(dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer output.Close()

	p := &process{cmd: exec.Command(program, args...), output: output.Name(), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, slices.Concat(withoutSettings(os.Environ()), env), output, output
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// await returns once ready does. If the process ends first or takes too long, it is stopped.
func (p *process) await(ctx context.Context, ready func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute) // the first start may download the engine
	defer cancel()
	for !ready() {
		select {
		case <-p.exited:
			return p.explain(errors.New("it ended"))
		case <-ctx.Done():
			p.stop()
			return p.explain(ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// explain adds the end of the process's output to an error.
func (p *process) explain(err error) error {
	if err == nil {
		return nil
	}
	output, _ := os.ReadFile(p.output)
	return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), err, output[max(0, len(output)-2000):])
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

// usage is what a process and its children have used, as Linux's /proc tells it.
type usage struct {
	own, children time.Duration // CPU
	writtenBytes  float64       // to disk, in whole pages
	residentMB    float64
	peakMB        float64 // the sum of each one's peak, which is at least the peak of their sum
}

func (u usage) cpu() time.Duration { return u.own + u.children }

func (p *process) usage() (usage, error) { return usageOf(strconv.Itoa(p.cmd.Process.Pid)) }

func usageOf(pid string) (usage, error) {
	stat, statErr := os.ReadFile("/proc/" + pid + "/stat")
	status, statusErr := os.ReadFile("/proc/" + pid + "/status")
	io, ioErr := os.ReadFile("/proc/" + pid + "/io")
	if err := errors.Join(statErr, statusErr, ioErr); err != nil {
		return usage{}, err
	}
	number := func(text string, index int) float64 {
		var n float64
		if fields := strings.Fields(text); index < len(fields) {
			n, _ = strconv.ParseFloat(fields[index], 64)
		}
		return n
	}
	megabytes := func(key string) float64 {
		_, rest, _ := strings.Cut(string(status), key)
		return number(rest, 0) * 1024 / 1e6
	}
	const tick, userTime, systemTime = 10 * time.Millisecond, 11, 12
	times := string(stat[strings.LastIndexByte(string(stat), ')')+1:])
	_, written, _ := strings.Cut(string(io), "\nwrite_bytes:")
	u := usage{
		writtenBytes: number(written, 0),
		own:          time.Duration(number(times, userTime)+number(times, systemTime)) * tick,
		residentMB:   megabytes("VmRSS:"),
		peakMB:       megabytes("VmHWM:"),
	}

	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	if len(lists) == 0 {
		return u, errors.New("this kernel does not list a process's children")
	}
	for _, list := range lists {
		children, _ := os.ReadFile(list) // its thread may have ended
		for _, child := range strings.Fields(string(children)) {
			c, err := usageOf(child)
			if err != nil {
				return u, err
			}
			u.writtenBytes += c.writtenBytes
			u.children, u.residentMB, u.peakMB = u.children+c.cpu(), u.residentMB+c.residentMB, u.peakMB+c.peakMB
		}
	}
	return u, nil
}
