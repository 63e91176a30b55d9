package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	host = "127.0.0.1"
	user = "tracegrade"

	dataDir       = "data"
	backupsDir    = "backups"
	configFile    = "config.xml"
	usersFile     = "users.xml"
	passwordFile  = "password"
	dsnFile       = "dsn"
	fileListFile  = "files.json"
	ownerLockFile = "owner.lock"
	childLockFile = "child.lock"
)

var (
	//go:embed config.xml
	configXML string
	//go:embed users.xml
	usersXML string
)

// folder holds an engine's data, settings, password and locks.
type folder string

func makeFolder(dir string) (folder, error) {
	if dir == "" {
		return "", errors.New("no folder was named")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// A folder that was copied or restored may have come with wider rights.
	return folder(dir), os.Chmod(dir, 0o700)
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// claim takes the folder for this process. It waits a moment, since claimed holds the lock briefly.
func (f folder) claim(ctx context.Context) (*flock.Flock, error) {
	wait, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	lock := flock.New(f.path(ownerLockFile))
	_, err := lock.TryLockContext(wait, 20*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, ErrInUse
	}
	return lock, err
}

// awaitOrphan waits for the child of an owner that was just killed, which holds the port and the data
// until it has noticed.
func (f folder) awaitOrphan(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	lock := flock.New(f.path(childLockFile))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return fmt.Errorf("wait for an earlier engine to end: %w", err)
	}
	return nil
}

func (f folder) claimed() bool {
	lock := flock.New(f.path(ownerLockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// configure writes the files that the child reads, and returns the DSN.
func (f folder) configure(port int, maxMemory int64) (string, error) {
	password, err := os.ReadFile(f.path(passwordFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(password) == 0 {
		password = []byte(rand.Text())
		err = f.write(passwordFile, string(password))
	}
	if err != nil {
		return "", err
	}
	dsn := fmt.Sprintf("clickhouse://%s:%s@%s:%d", user, password, host, port)
	return dsn, errors.Join(
		f.write(configFile, fmt.Sprintf(configXML, port, maxMemory, html.EscapeString(f.path(backupsDir)), maxMemory/4)),
		f.write(usersFile, fmt.Sprintf(usersXML, sha256.Sum256(password), maxMemory/6)),
		f.write(dsnFile, dsn),
	)
}

// write overwrites a file in place, which needs no free block and so works on a full disk.
func (f folder) write(name, text string) error {
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Truncate(int64(len(text))), file.Sync(), file.Close())
}
