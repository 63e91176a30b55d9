package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"strings"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/creack/pty"
)

// process is one life of the child.
type process struct {
	cmd    *osexec.Cmd
	stderr head
	exited chan struct{}
}

// spawn starts a child and waits until it answers.
func (e *Engine) spawn(ctx context.Context) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: osexec.Command(self, childFlag, e.library), exited: make(chan struct{})}
	p.cmd.Dir = string(e.folder)
	// The child needs none of this process's environment, which holds keys and tokens.
	p.cmd.Env = []string{"TZ=UTC", "HOME=" + string(e.folder), "GOMAXPROCS=1"}
	p.cmd.Stderr = &p.stderr
	detach(p.cmd)
	if err := p.start(); err != nil {
		return nil, err
	}
	e.pid.Store(int64(p.cmd.Process.Pid))

	for exec(ctx, e.dsn, "SELECT 1") != nil {
		select {
		case <-ctx.Done():
			p.kill()
			return nil, ctx.Err()
		case <-p.exited:
			return nil, fmt.Errorf("%s: %s", p.cmd.ProcessState, p.stderr.String())
		case <-time.After(15 * time.Millisecond):
		}
		// When its boot query fails, the engine says so and stays at its prompt.
		if strings.Contains(p.stderr.String(), "Exception") {
			p.kill()
			return nil, errors.New(p.stderr.String())
		}
	}
	return p, nil
}

func (p *process) start() error {
	// Unless it is interactive, which takes a terminal, the engine aborts whenever a connection fails:
	// on a wrong password, a stray packet or a client that dies (ClickHouse issue 115666).
	master, terminal, err := pty.Open()
	if err != nil {
		return fmt.Errorf("open a pseudo-terminal: %w", err)
	}
	defer terminal.Close()
	// Nothing is written to the pipe. The child ends when it closes, however this process dies.
	watched, held, err := os.Pipe()
	if err != nil {
		return errors.Join(err, master.Close())
	}
	defer watched.Close()
	p.cmd.Stdin, p.cmd.ExtraFiles = terminal, []*os.File{watched}
	if err := p.cmd.Start(); err != nil {
		return errors.Join(err, master.Close(), held.Close())
	}
	go func() {
		defer close(p.exited)
		defer master.Close()
		defer held.Close()
		_ = p.cmd.Wait() // the outcome is read from ProcessState
	}()
	return nil
}

// kill is the only way the engine stops. It must come through a crash with all that it acknowledged,
// so a gentler way would save nothing.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.exited
}

func connect(dsn string) (clickhouse.Conn, error) {
	opts, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	opts.DialTimeout, opts.ReadTimeout = 2*time.Second, time.Hour // checking a large part takes minutes
	return clickhouse.Open(opts)
}

func exec(ctx context.Context, dsn, query string) error {
	conn, err := connect(dsn)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(ctx, query)
}

// head keeps the start of what is written to it: enough to say why the engine did not boot.
// What a running engine prints may quote a query, so it is never logged.
type head struct {
	mu   sync.Mutex
	text []byte
}

func (h *head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.text = append(h.text, p[:min(len(p), 2048-len(h.text))]...)
	return len(p), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.TrimSpace(string(h.text))
}
