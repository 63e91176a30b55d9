package queue

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tracegrade/tracegrade/internal/wait"
)

// testTick lets a process stall for two seconds before it loses a lease or a job.
const testTick = 300 * time.Millisecond

// outside is a NATS server on loopback that a test can stop and start again.
type outside struct {
	t       *testing.T
	options server.Options
	server  *server.Server
}

func startOutside(t *testing.T, configure ...func(*server.Options)) *outside {
	t.Parallel()
	o := &outside{t: t, options: server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoLog: true, NoSigs: true,
	}}
	for _, f := range configure {
		f(&o.options)
	}
	o.start()
	o.options.Port = o.server.Addr().(*net.TCPAddr).Port
	t.Cleanup(o.stop)
	return o
}

func (o *outside) start() {
	var err error
	if o.server, err = server.NewServer(o.options.Clone()); err != nil {
		o.t.Fatal(err)
	}
	o.server.Start()
	if !o.server.ReadyForConnections(30 * time.Second) {
		o.t.Fatal("NATS did not start")
	}
}

func (o *outside) stop() {
	o.server.Shutdown()
	o.server.WaitForShutdown()
}

func (o *outside) wipe() {
	o.stop()
	if err := os.RemoveAll(o.options.StoreDir); err != nil {
		o.t.Fatal(err)
	}
	o.start()
}

func (o *outside) open() *Queue { return open(o.t, Options{URL: o.server.ClientURL(), tick: testTick}) }

// openSteady has the real timers, for tests that must not see one run out on a busy machine.
func (o *outside) openSteady() *Queue { return open(o.t, Options{URL: o.server.ClientURL()}) }

func open(t *testing.T, opts Options) *Queue {
	t.Helper()
	q, err := Open(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(q.Close)
	return q
}

// crash is a process's death as NATS sees it.
func (q *Queue) crash() { q.conn.Close() }

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for ctx := patient(t); !ok(); {
		if wait.Sleep(ctx, 10*time.Millisecond) != nil {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func TestEmbeddedServerIsClosedToOthers(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	s := open(t, Options{Dir: dir}).embedded
	if s.Addr() != nil || s.MonitorAddr() != nil || s.ClusterAddr() != nil || s.ProfilerAddr() != nil {
		t.Error("the embedded has a listener")
	}
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("its folder is %v, %v", info.Mode(), err)
	}
}

func TestOpenRefusesBadSettingsWithoutQuotingThem(t *testing.T) {
	o := startOutside(t, func(o *server.Options) { o.Username, o.Password = "user", "right" })
	addr := o.server.Addr().String()
	for want, opts := range map[string]Options{
		"Authorization": {URL: "nats://user:s3cret@" + addr},
		"form":          {URL: "nats://user:s3cret%zz@" + addr},
		"absent.creds":  {URL: addr, CredsFile: "absent.creds"},
		"absent.pem":    {URL: addr, CAFile: "absent.pem"},
		"secure":        {URL: "tls://user:right@" + addr},
	} {
		_, err := Open(t.Context(), opts)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want a mention of %q and none of the password", err, want)
		}
	}
	publish(t, open(t, Options{URL: "nats://user:right@" + addr}), "rules", 1)
}

func TestOpenWhileDownFailsFastAndRecovers(t *testing.T) {
	o := startOutside(t)
	url := o.server.ClientURL()
	o.stop()
	q := open(t, Options{URL: url, tick: testTick})
	wake, stop := q.Subscribe("news")
	defer stop()
	if unsent, err := q.Publish(t.Context(), "rules", Job{}); !errors.Is(err, ErrDown) || len(unsent) != 1 {
		t.Errorf("Publish = %v, %v", unsent, err)
	}
	if _, err := q.Depth(t.Context(), "rules"); !errors.Is(err, ErrDown) {
		t.Errorf("Depth: %v", err)
	}
	o.start()
	eventually(t, "a wake-up", func() bool { q.Notify("news"); return len(wake) > 0 })
}
