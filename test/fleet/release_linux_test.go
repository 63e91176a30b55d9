package fleet

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// TestReleaseRunsTheDemo has no npm, no cache and no settings. The short form lays out the folder
// itself; the long form unpacks what deploy/release.sh makes.
func TestReleaseRunsTheDemo(t *testing.T) {
	overlap(t)
	dir := t.TempDir()
	run := func(cmd *exec.Cmd) string {
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
		}
		return string(out)
	}
	if *long {
		name := "../../dist/tracegrade-test"
		archive := name + "-linux-" + runtime.GOARCH + ".tar.gz"
		defer os.Remove(archive)
		defer os.Remove(name + ".sha256")
		run(exec.Command("../../deploy/release.sh", "test", "linux/"+runtime.GOARCH))
		run(exec.Command("tar", "-xzf", archive, "-C", dir, "--strip-components=1"))
	} else {
		run(exec.Command("cp", tracegrade, dir))
		must(t, os.Symlink(library, filepath.Join(dir, "libchdb.so")))
	}

	demo := exec.Command(filepath.Join(dir, "tracegrade"), "demo", "--exit", "--listen", freeAddress())
	demo.Dir, demo.Env = t.TempDir(), []string{"PATH=" + t.TempDir(), "HOME=" + t.TempDir()}
	if out := run(demo); !strings.Contains(out, "scored_traces") {
		t.Errorf("the demo showed no query on the scores:\n%s", out)
	}
}
