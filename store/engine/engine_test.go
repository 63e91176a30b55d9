//go:build linux || darwin

package engine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const ownerEnv = "ENGINE_TEST_OWNER_DIR"

func TestMain(m *testing.M) {
	RunIfChild()
	if dir := os.Getenv(ownerEnv); dir != "" {
		_, err := Start(context.Background(), Options{Dir: dir})
		fmt.Println(err)
		time.Sleep(time.Minute)
		return
	}
	os.Exit(m.Run())
}

func start(t *testing.T, dir string) *Engine {
	t.Helper()
	e, err := Start(t.Context(), Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	return e
}

func mustExec(t *testing.T, dsn string, queries ...string) {
	t.Helper()
	for _, query := range queries {
		if err := exec(t.Context(), dsn, query); err != nil {
			t.Fatalf("%s: %v", query, err)
		}
	}
}

var writeRow = []string{
	"CREATE DATABASE kept",
	"CREATE TABLE kept.rows (text String) ENGINE = MergeTree ORDER BY text",
	"INSERT INTO kept.rows SELECT 'private'",
}

const checkRow = "SELECT throwIf(count() != 1) FROM kept.rows"

func TestDataOutlivesCrashAndClose(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a <folder> & 名")
	e := start(t, dir)
	mustExec(t, e.DSN(), writeRow...)

	if err := syscall.Kill(int(e.pid.Load()), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); e.Restarts() == 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the crash went unnoticed")
		}
	}
	if dsn, ok := Running(dir); !ok || dsn != e.DSN() {
		t.Fatalf("Running = %q, %v after a crash, want the same DSN", dsn, ok)
	}
	mustExec(t, e.DSN(), checkRow)
	if _, err := Start(t.Context(), Options{Dir: dir}); !errors.Is(err, ErrInUse) {
		t.Errorf("a second engine in the folder: %v, want ErrInUse", err)
	}

	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(int(e.pid.Load()), 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the child outlived Close: %v", err)
	}
	if _, ok := Running(dir); ok {
		t.Error("Running after Close")
	}
	mustExec(t, start(t, dir).DSN(), checkRow)
}

func TestNothingIsReadableWithoutThePassword(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	e := start(t, dir)
	mustExec(t, e.DSN(), writeRow...)
	u, _ := url.Parse(e.DSN())

	for _, login := range []string{"", "default@", user + "@", user + ":wrong@"} {
		for _, query := range []string{
			"SELECT 1",
			"SELECT * FROM kept.rows",
			"SELECT * FROM file('" + e.DSNFile() + "', LineAsString)",
			"SELECT file('" + e.DSNFile() + "')",
			"SELECT * FROM remote('" + u.Host + "', kept.rows)",
			"SELECT * FROM system.processes",
			"SHOW CREATE TABLE kept.rows",
			"INSERT INTO FUNCTION file('" + filepath.Join(dir, "planted") + "', CSV) SELECT 1",
			"CREATE DATABASE other",
			"DROP TABLE kept.rows",
			"SYSTEM STOP LISTEN TCP",
			"KILL QUERY WHERE 1",
		} {
			if exec(t.Context(), "clickhouse://"+login+u.Host, query) == nil {
				t.Errorf("login %q ran: %s", login, query)
			}
		}
	}
	if resp, err := http.Get("http://" + u.Host); err == nil {
		resp.Body.Close()
	}
	mustExec(t, e.DSN(), checkRow)
	if e.Restarts() != 0 {
		t.Error("those clients crashed the engine")
	}

	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&fs.ModeSymlink == 0 && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	password, _ := u.User.Password()
	for _, name := range []string{"cmdline", "environ"} {
		data, _ := os.ReadFile("/proc/" + strconv.Itoa(int(e.pid.Load())) + "/" + name)
		if strings.Contains(string(data), password) {
			t.Errorf("the password is in the child's %s", name)
		}
	}
}

func TestChildEndsWithItsOwner(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	owner := osexec.Command(os.Args[0])
	owner.Env = append(os.Environ(), ownerEnv+"="+dir)
	out, _ := owner.StdoutPipe()
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	_ = owner.Process.Kill()
	_ = owner.Wait()
	if line != "<nil>\n" {
		t.Fatalf("the owner did not start: %s", line)
	}
	if err := folder(dir).awaitOrphan(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestBootFailsWhenItsPortIsTaken(t *testing.T) {
	t.Parallel()
	e := start(t, t.TempDir())
	e.stop()
	<-e.stopped
	u, _ := url.Parse(e.DSN())
	squatter, err := net.Listen("tcp", u.Host)
	if err != nil {
		t.Skipf("another program took the port first: %v", err)
	}
	defer squatter.Close()
	if _, err := e.spawn(t.Context()); err == nil || !strings.Contains(err.Error(), "already in use") {
		t.Errorf("got %v, want the port named as taken", err)
	}
}

func TestStartNamesTheCause(t *testing.T) {
	notLibrary := filepath.Join(t.TempDir(), libraryFile)
	if err := os.WriteFile(notLibrary, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	for library, want := range map[string]string{notLibrary: "load the engine's library", t.TempDir(): "CHDB_LIB_PATH"} {
		t.Setenv("CHDB_LIB_PATH", library)
		if _, err := Start(t.Context(), Options{Dir: t.TempDir()}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
