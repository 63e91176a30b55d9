// Package engine runs ClickHouse as a child process, from chDB, its makers' embeddable build.
// The child serves the native protocol on loopback, so one client reaches it and a real server alike.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/tracegrade/tracegrade/internal/wait"
)

// DefaultMaxMemory is the engine's memory cap unless Options sets another.
const DefaultMaxMemory = 1200 << 20

// ErrInUse means that another process runs an engine in the same folder.
var ErrInUse = errors.New("the folder is in use by another tracegrade process")

// Options says where and how the engine runs.
type Options struct {
	Dir       string       // made if absent, and closed to other users
	Log       *slog.Logger // nil is silent
	Progress  io.Writer    // where the first run shows the library's download; nil is silent
	Port      int          // zero picks a free one
	MaxMemory int64        // bytes; zero is DefaultMaxMemory
	// CheckAll verifies every stored byte at the start, and not only as many as take a moment.
	CheckAll bool
}

// Engine is a running ClickHouse. If it crashes it is started again on the same port.
type Engine struct {
	folder   folder
	library  string
	dsn      string
	log      *slog.Logger
	lock     *flock.Flock
	restarts atomic.Int64
	pid      atomic.Int64
	stop     context.CancelFunc
	stopped  chan struct{}
	noted    fileList // what noteParts last saved
}

// Start returns once the engine answers queries, or with a *Damage. The engine outlives ctx, until Close
// or the end of this process. The program must call RunIfChild first thing in main, or in TestMain.
func Start(ctx context.Context, opts Options) (*Engine, error) {
	return open(ctx, opts, (*Engine).bootIfWhole)
}

func open(ctx context.Context, opts Options, boot func(*Engine, context.Context, Options) (*process, error)) (_ *Engine, err error) {
	e := &Engine{log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), stopped: make(chan struct{})}
	defer func() {
		if err != nil {
			err = fmt.Errorf("start the embedded ClickHouse in %s: %w", opts.Dir, err)
		}
	}()
	if e.library, err = Library(ctx, opts.Progress); err != nil {
		return nil, err
	}
	if e.folder, err = makeFolder(opts.Dir); err != nil {
		return nil, err
	}
	if e.lock, err = e.folder.claim(ctx); err != nil {
		return nil, err
	}
	var p *process
	if err = e.folder.awaitOrphan(ctx); err == nil {
		p, err = boot(e, ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(err, e.lock.Unlock())
	}
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	go e.supervise(ctx, p)
	return e, nil
}

// boot tries a few times, as a port that was free can be taken, and a taken one let go.
func (e *Engine) boot(ctx context.Context, opts Options) (*process, error) {
	for attempt := 1; ; attempt++ {
		p, err := e.bootOnce(ctx, opts)
		if err == nil || attempt == 3 || ctx.Err() != nil {
			return p, err
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func (e *Engine) bootOnce(ctx context.Context, opts Options) (*process, error) {
	port, err := freePort(opts.Port)
	if err != nil {
		return nil, err
	}
	if e.dsn, err = e.folder.configure(port, cmp.Or(opts.MaxMemory, DefaultMaxMemory)); err != nil {
		return nil, err
	}
	return e.spawn(ctx)
}

// freePort checks that port can be bound, or finds one that can if port is zero.
func freePort(port int) (int, error) {
	l, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

func (e *Engine) supervise(ctx context.Context, p *process) {
	defer close(e.stopped)
	for {
		e.noteParts()
		select {
		case <-time.After(notePartsEvery):
			continue
		case <-ctx.Done():
			p.kill()
			return
		case <-p.exited:
		}
		e.log.Error("the embedded ClickHouse stopped; starting it again", "cause", p.cmd.ProcessState.String())
		e.restarts.Add(1)
		for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
			if wait.Sleep(ctx, pause) != nil {
				return
			}
			var err error
			if p, err = e.spawn(ctx); err == nil {
				break
			}
			if ctx.Err() == nil {
				e.log.Error("the embedded ClickHouse did not start", "error", err)
			}
		}
	}
}

// DSN is the native-protocol address, as a user with all rights and with no database chosen.
// It holds the password, which stays the same for as long as the folder lives.
func (e *Engine) DSN() string { return e.dsn }

// DSNFile is the path of a file that holds the DSN, which only this user can read.
func (e *Engine) DSNFile() string { return e.folder.path(dsnFile) }

// Restarts counts the engine's crashes since Start.
func (e *Engine) Restarts() int64 { return e.restarts.Load() }

// Close stops the engine and waits for its process to end. It may be called more than once.
func (e *Engine) Close() error {
	e.stop()
	<-e.stopped
	if !e.lock.Locked() {
		return nil
	}
	// If this fails, the next start checks what it would after a crash.
	if list, err := e.folder.listFiles(); err == nil {
		_ = e.folder.saveFileList(list)
	}
	return e.lock.Unlock()
}

// Running returns the DSN of the engine that some process runs in dir. If that engine is still
// starting, Running waits a while for it to answer.
func Running(dir string) (dsn string, ok bool) {
	f := folder(filepath.Clean(dir))
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	for f.claimed() {
		data, err := os.ReadFile(f.path(dsnFile))
		if err == nil && exec(ctx, string(data), "SELECT 1") == nil {
			return string(data), true
		}
		if wait.Sleep(ctx, 50*time.Millisecond) != nil {
			break
		}
	}
	return "", false
}
