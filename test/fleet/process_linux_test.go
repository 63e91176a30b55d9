package fleet

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	_ "github.com/tracegrade/tracegrade/cmd/tracegrade/cli" // so that no cached result outlives a change to the binary
	"github.com/tracegrade/tracegrade/store/engine"
)

var (
	long = flag.Bool("long", false, "run the long forms")
	seed = flag.Uint64("seed", 1, "seeds the order and length of the faults")
	logs = flag.String("logs", "", "keep the processes' logs in this folder")

	tracegrade, natsServer, library string
)

func TestMain(m *testing.M) {
	flag.Parse()
	bin, err := os.MkdirTemp("", "fleet")
	if err == nil {
		defer os.RemoveAll(bin)
		err = build(bin)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func build(bin string) (err error) {
	cmd := exec.Command("go", "build", "-o", bin, "../../cmd/tracegrade", "github.com/nats-io/nats-server/v2")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	tracegrade, natsServer = filepath.Join(bin, "tracegrade"), filepath.Join(bin, "nats-server")
	library, err = engine.Library(context.Background(), os.Stderr)
	return err
}

func needLong(t *testing.T) {
	if !*long {
		t.Skip("needs -long")
	}
}

// overlap lets the short forms run side by side. The long ones get the machine to themselves.
func overlap(t *testing.T) {
	if !*long {
		t.Parallel()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience is generous, since it matters only when a test is about to fail.
const patience = 3 * time.Minute

// await polls until check returns nil, and fails with its last error.
func await(t *testing.T, limit time.Duration, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(min(50*time.Millisecond+time.Since(began)/10, time.Second)) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(began) > limit {
			t.Fatalf("after %v: %v", limit, err)
		}
	}
}

var ports = struct {
	first int
	taken atomic.Int32
}{first: rand.N(10_000)}

// freeAddress stays below the ephemeral range, where an outgoing connection could take the port
// while its process is down.
func freeAddress() string {
	for {
		address := "127.0.0.1:" + strconv.Itoa(20_000+(ports.first+int(ports.taken.Add(1)))%10_000)
		if l, err := net.Listen("tcp", address); err == nil {
			l.Close()
			return address
		}
	}
}

func port(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// process is a program that can be killed and started again. It ends with its test.
type process struct {
	t         *testing.T
	name, log string
	args, env []string
	address   string // where it listens
	cmd       *exec.Cmd
	exited    chan struct{}
	signalled bool
}

func launch(t *testing.T, name, address string, env []string, args ...string) *process {
	dir := *logs
	if dir == "" {
		dir = t.TempDir()
	}
	p := &process{t: t, name: name, address: address, args: args, env: env, log: filepath.Join(dir, filepath.Base(t.Name())+"-"+name+".log")}
	p.start()
	t.Cleanup(func() {
		select {
		case <-p.exited:
			if !p.signalled {
				t.Errorf("%s ended by itself: %v", name, p.cmd.ProcessState)
			}
		default:
		}
		p.kill()
		if out := p.output(); t.Failed() {
			t.Logf("the end of %s's log:\n%s", name, out[max(0, len(out)-600):])
		}
	})
	return p
}

// start does nothing if the process runs.
func (p *process) start() {
	if p.cmd != nil && !p.signalled {
		return
	}
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(p.t, err)
	defer log.Close()
	cmd, exited := exec.Command(p.args[0], p.args[1:]...), make(chan struct{})
	cmd.Env = append([]string{"CHDB_LIB_PATH=" + library}, p.env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(p.t, cmd.Start())
	p.cmd, p.exited, p.signalled = cmd, exited, false
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
}

func (p *process) signal(s syscall.Signal) {
	p.signalled = true
	_ = p.cmd.Process.Signal(s) // it may have ended
	<-p.exited
}

func (p *process) kill() { p.signal(syscall.SIGKILL) }

// stop asks for a staged shutdown, which must succeed.
func (p *process) stop() {
	if p.signal(syscall.SIGTERM); !p.cmd.ProcessState.Success() {
		p.t.Errorf("%s on SIGTERM: %v", p.name, p.cmd.ProcessState)
	}
}

func (p *process) output() []byte {
	out, _ := os.ReadFile(p.log)
	return out
}

var web = &http.Client{Timeout: 10 * time.Second}

func (p *process) get(path string) (string, error) {
	resp, err := web.Get("http://" + p.address + path)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s%s: %s: %s", p.name, path, resp.Status, body)
	}
	return string(body), err
}

func (p *process) awaitReady() { p.awaitAnswer("/readyz") }

func (p *process) awaitAnswer(path string) {
	p.t.Helper()
	await(p.t, patience, func() error {
		_, err := p.get(path)
		return err
	})
}

// residentMB is the memory of the process and its children.
func (p *process) residentMB() float64 {
	pid := strconv.Itoa(p.cmd.Process.Pid)
	pids := []string{pid}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, stat := range stats {
		data, _ := os.ReadFile(stat)
		if fields := strings.Fields(string(data[bytes.LastIndexByte(data, ')')+1:])); len(fields) > 1 && fields[1] == pid {
			pids = append(pids, filepath.Base(filepath.Dir(stat)))
		}
	}
	var total float64
	for _, pid := range pids {
		var size, resident float64
		data, _ := os.ReadFile("/proc/" + pid + "/statm")
		_, _ = fmt.Sscan(string(data), &size, &resident)
		total += resident * float64(os.Getpagesize()) / (1 << 20)
	}
	return total
}

// run runs a command against this service and returns its standard output.
func (p *process) run(args ...string) (string, error) {
	cmd := exec.Command(tracegrade, args...)
	cmd.Env = []string{"TRACEGRADE_URL=http://" + p.address}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%v: %w: %s", args, err, &stderr)
	}
	return string(out), err
}

// serve starts the service without waiting for it.
func serve(t *testing.T, name, config string, env []string, args ...string) *process {
	path, address := filepath.Join(t.TempDir(), "tracegrade.yaml"), freeAddress()
	must(t, os.WriteFile(path, []byte(config), 0o600))
	return launch(t, name, address, env,
		slices.Concat([]string{tracegrade, "serve", "--config", path, "--listen", address, "--grpc-listen="}, args)...)
}
