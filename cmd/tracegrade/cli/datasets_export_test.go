package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
)

func TestADownloadThatBreaksOffChangesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "evals")
	path := filepath.Join(dir, "cases.jsonl")
	wantAfterBreak := func(want string, files int) {
		t.Helper()
		err := saveFile(path, io.MultiReader(strings.NewReader("a part"), iotest.ErrReader(io.ErrUnexpectedEOF)))
		saved, _ := os.ReadFile(path)
		if all, _ := os.ReadDir(dir); !errors.Is(err, io.ErrUnexpectedEOF) || string(saved) != want || len(all) != files {
			t.Errorf("a broken download gave %v, and left %q among %v", err, saved, all)
		}
	}
	wantAfterBreak("", 0)
	if err := saveFile(path, strings.NewReader("whole")); err != nil {
		t.Fatal(err)
	}
	wantAfterBreak("whole", 1)
}

func TestADownloadKeepsLinksPermissionsAndPipes(t *testing.T) {
	dir := t.TempDir()
	private, link, pipe := filepath.Join(dir, "private"), filepath.Join(dir, "link"), filepath.Join(dir, "pipe")
	if err := errors.Join(os.WriteFile(private, []byte("old"), 0o600), os.Symlink(private, link), syscall.Mkfifo(pipe, 0o600)); err != nil {
		t.Fatal(err)
	}
	err := saveFile(link, strings.NewReader("new"))
	saved, _ := os.ReadFile(private)
	if info, _ := os.Stat(private); err != nil || string(saved) != "new" || info.Mode() != 0o600 {
		t.Errorf("through a link, the file holds %q with mode %v: %v", saved, info.Mode(), err)
	}

	reader, err := os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	err = saveFile(pipe, strings.NewReader("new"))
	if got, _ := io.ReadAll(reader); err != nil || string(got) != "new" {
		t.Errorf("the pipe gave %q: %v", got, err)
	}
}
