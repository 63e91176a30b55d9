package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "github.com/tracegrade/tracegrade/cmd/tracegrade/cli" // so that no cached result outlives a change to the binary
	"github.com/tracegrade/tracegrade/store/engine"
)

var (
	long   = flag.Bool("long", false, "run the long form")
	seed   = flag.Uint64("seed", 1, "seeds the traffic and the order of events")
	binary = flag.String("binary", "", "the build to test; the default is this source")
)

// patience is generous, since it matters only when the test is about to fail.
const patience = 3 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func build(t *testing.T) string {
	if *binary != "" {
		return *binary
	}
	path := filepath.Join(t.TempDir(), "tracegrade")
	if out, err := exec.Command("go", "build", "-o", path, "../../cmd/tracegrade").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return path
}

// service is the binary with its embedded engines.
type service struct {
	t                    *testing.T
	binary, dir, address string
	env                  []string
	cmd                  *exec.Cmd
}

func startService(t *testing.T, binary, config string) *service {
	library, err := engine.Library(context.Background(), os.Stderr)
	must(t, err)
	s := &service{t: t, binary: binary, dir: t.TempDir(), address: freeAddress(), env: []string{"CHDB_LIB_PATH=" + library}}
	s.configure(config)
	t.Cleanup(func() {
		s.stop(syscall.SIGTERM)
		if log, _ := os.ReadFile(s.path("log")); t.Failed() {
			t.Logf("the end of the log:\n%s", log[max(0, len(log)-1500):])
		}
	})
	s.start()
	return s
}

// freeAddress stays below the ephemeral range, where a connection could take the port during a restart.
func freeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 10_000+rand.N(10_000))
		if l, err := net.Listen("tcp", address); err == nil {
			l.Close()
			return address
		}
	}
}

func (s *service) path(name string) string { return filepath.Join(s.dir, name) }

func (s *service) configure(config string) {
	must(s.t, os.WriteFile(s.path("draft"), []byte(config), 0o600))
	must(s.t, os.Rename(s.path("draft"), s.path("tracegrade.yaml")))
}

func (s *service) start() {
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(s.t, err)
	defer log.Close()
	s.cmd = exec.Command(s.binary, "serve", "--config", s.path("tracegrade.yaml"), "--data-dir", s.path("data"), "--listen", s.address, "--grpc-listen=")
	s.cmd.Env, s.cmd.Stderr = s.env, log
	must(s.t, s.cmd.Start())
	await(s.t, "the service is ready", func() bool { return s.try(http.MethodGet, "/readyz", "", nil, nil) == nil })
}

func (s *service) stop(signal syscall.Signal) {
	_ = s.cmd.Process.Signal(signal) // it may have ended
	_ = s.cmd.Wait()
}

func (s *service) try(method, path, contentType string, body []byte, answer any) error {
	req, err := http.NewRequest(method, "http://"+s.address+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", contentType)
	req.Close = true // a kept connection would not outlive a restart
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	switch {
	case err != nil || resp.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s: %s: %w", method, path, resp.Status, text, err)
	case answer != nil:
		return json.Unmarshal(text, answer)
	}
	return nil
}

// api calls the API with a JSON body, which may be empty, and reads the answer unless that is nil.
func (s *service) api(method, path, body string, answer any) {
	s.t.Helper()
	must(s.t, s.try(method, "/api/v1"+path, "application/json", []byte(body), answer))
}

// sql returns a query's rows, each with its values joined by tabs.
func (s *service) sql(query string) []string {
	s.t.Helper()
	cmd := exec.Command(s.binary, "sql", "--data-dir", s.path("data"), query)
	cmd.Env = s.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v: %s", query, err, out)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

// has reports whether the schema has a column, which an older build may lack.
func (s *service) has(table, column string) bool {
	return len(s.sql(fmt.Sprintf(`SELECT 1 FROM system.columns WHERE database = currentDatabase() AND table = '%s' AND name = '%s'`, table, column))) > 0
}
