//go:build linux || darwin

package engine

import (
	"errors"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestDamageIsNamedAndCanBeRepaired(t *testing.T) {
	whole := t.TempDir()
	e := start(t, whole)
	mustExec(t, e.DSN(), "CREATE DATABASE kept",
		"CREATE TABLE kept.scores (day UInt8, n UInt64) ENGINE = MergeTree PARTITION BY day ORDER BY n",
		"INSERT INTO kept.scores SELECT number % 2, rand64() FROM numbers(2000)")
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	const part, crash = "data/data/kept/scores/1_*", "rm files.json; "
	for _, c := range []struct {
		name, harm, want string
		pastRepair       bool
	}{
		{"none", "true", "", false},
		{"a part not copied", "rm -r " + part, "scores: ", false},
		{"a file cut short after a crash", crash + "for f in " + part + "/data.bin; do : > $f; done", "scores: the rows in part", false},
		{"bytes overwritten", "for f in " + part + "/data.bin; do dd if=/dev/zero of=$f bs=64 seek=20 count=1 conv=notrunc; done", "scores: the rows in part", false},
		{"the tables not copied, after a crash", crash + "rm -r data/store", "is missing", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "copy")
			harm := osexec.Command("sh", "-ec", `cp -RP "$0" "$1"; cd "$1"; `+c.harm, whole, dir)
			if out, err := harm.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			if c.want == "" {
				mustExec(t, start(t, dir).DSN(), "SELECT throwIf(count() != 2000) FROM kept.scores")
				return
			}
			for range 2 { // a refused start must not make the damage pass for normal
				e, err := Start(t.Context(), Options{Dir: dir})
				if damage, ok := errors.AsType[*Damage](err); !ok || !strings.Contains(err.Error(), c.want) || damage.PastRepair != c.pastRepair {
					if e != nil {
						e.Close()
					}
					t.Fatalf("got %v", err)
				}
			}
			lost, err := Repair(t.Context(), Options{Dir: dir})
			if (err != nil) != c.pastRepair || err == nil && len(lost) == 0 {
				t.Fatalf("the repair gave up %q, %v", lost, err)
			}
			if !c.pastRepair {
				mustExec(t, start(t, dir).DSN(), "SELECT throwIf(count() != 1000), sum(n) FROM kept.scores")
			}
		})
	}
	if _, err := os.Stat(filepath.Join(whole, fileListFile)); err != nil {
		t.Error(err)
	}
}
