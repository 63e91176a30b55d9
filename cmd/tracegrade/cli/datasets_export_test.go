package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestADownloadThatBreaksOffLeavesNoCases(t *testing.T) {
	const line = `{"id":"a"}` + "\n"
	path := filepath.Join(t.TempDir(), "evals", "cases.jsonl")
	err := saveFile(path, strings.NewReader(line))
	if saved, _ := os.ReadFile(path); err != nil || string(saved) != line {
		t.Fatalf("a whole download gave %q, %v", saved, err)
	}
	err = saveFile(path, io.MultiReader(strings.NewReader(line), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if saved, _ := os.ReadFile(path); !errors.Is(err, io.ErrUnexpectedEOF) || len(saved) > 0 {
		t.Errorf("a broken download gave %q, %v", saved, err)
	}
}
