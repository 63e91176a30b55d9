//go:build linux || darwin

package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// scriptedNPM puts an npm on the PATH that packs a tiny library, and adds a byte to calls each time.
func scriptedNPM(t *testing.T) (b build, calls string) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	headerErr := files.WriteHeader(&tar.Header{Name: "package/" + libraryFile, Size: 4})
	_, writeErr := files.Write([]byte("chdb"))
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho >> '%[1]s/calls'\ncp '%[1]s/lib.tgz' .\n", dir)
	if err := errors.Join(headerErr, writeErr, files.Close(), zipped.Close(),
		os.WriteFile(filepath.Join(dir, "lib.tgz"), archive.Bytes(), 0o600),
		os.WriteFile(filepath.Join(dir, "npm"), []byte(script), 0o700)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	sum := sha512.Sum512(archive.Bytes())
	return build{name: "lib", sha512: base64.StdEncoding.EncodeToString(sum[:])}, filepath.Join(dir, "calls")
}

func TestInstallDownloadsOnce(t *testing.T) {
	b, calls := scriptedNPM(t)
	path := filepath.Join(t.TempDir(), "cache", libraryFile)
	var group errgroup.Group
	for range 4 {
		group.Go(func() error { return b.install(t.Context(), path, io.Discard) })
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	if data, _ := os.ReadFile(path); string(data) != "chdb" {
		t.Errorf("the library holds %q", data)
	}
	if data, _ := os.ReadFile(calls); len(data) != 1 {
		t.Errorf("npm ran %d times", len(data))
	}
}

func TestInstallRefusesAnotherDigest(t *testing.T) {
	b, _ := scriptedNPM(t)
	b.sha512 = builds["linux/amd64"].sha512 // which must be pinned, or anything would pass
	path := filepath.Join(t.TempDir(), libraryFile)
	if err := b.install(t.Context(), path, io.Discard); err == nil || !strings.Contains(err.Error(), "digest") || isFile(path) {
		t.Errorf("got %v; installed: %v", err, isFile(path))
	}
}

func TestWithoutNPMTheErrorNamesTheWaysOut(t *testing.T) {
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	_, err := Fetch(t.Context(), Platform, nil)
	for _, want := range []string{"npm", "CHDB_LIB_PATH", "beside", "TRACEGRADE_CLICKHOUSE_DSN"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %s", err, want)
		}
	}
}
