//go:build linux || darwin

package engine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAfterACrashALostPartIsNamedAndARemovedOneIsNot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	e := start(t, dir)
	const insert = "INSERT INTO kept.scores SELECT number % 4, number FROM numbers(2000)"
	mustExec(t, e.DSN(), "CREATE DATABASE kept",
		"CREATE TABLE kept.scores (day UInt8, n UInt64) ENGINE = MergeTree PARTITION BY day ORDER BY n SETTINGS old_parts_lifetime = 10",
		"SYSTEM STOP MERGES", insert, insert)
	var list []byte
	for deadline := time.Now().Add(time.Minute); strings.Count(string(list), "_0\"") < 8; time.Sleep(50 * time.Millisecond) {
		if list, _ = os.ReadFile(e.folder.path(fileListFile)); time.Now().After(deadline) {
			t.Fatalf("the parts were not noted: %s", list)
		}
	}
	mustExec(t, e.DSN(), "SYSTEM START MERGES", "OPTIMIZE TABLE kept.scores PARTITION 0 FINAL",
		"ALTER TABLE kept.scores DELETE IN PARTITION 1 WHERE n > 0 SETTINGS mutations_sync = 2", "ALTER TABLE kept.scores DROP PARTITION 2")
	for path := range e.folder.listParts(nil) {
		if name := filepath.Base(path); strings.HasPrefix(name, "1_") || strings.HasPrefix(name, "2_") {
			t.Errorf("%s is listed, though its rows were removed", name)
		}
	}

	// Close kills the engine, so with the earlier list the folder is as a crash leaves it.
	if err := errors.Join(e.Close(), e.folder.write(fileListFile, string(list))); err != nil {
		t.Fatal(err)
	}
	remove := func(pattern string) {
		paths, _ := filepath.Glob(filepath.Join(dir, "data/data/kept/scores", pattern))
		for _, path := range paths {
			if err := os.RemoveAll(path); err != nil {
				t.Fatal(err)
			}
		}
	}
	remove("0_*_0") // as the engine does after a merge
	if found, err := e.folder.checkFiles(); len(found) > 0 || err != nil {
		t.Fatalf("a whole folder has the damage %q, %v", found, err)
	}

	remove("3_*")
	_, err := Start(t.Context(), Options{Dir: dir})
	if damage, ok := errors.AsType[*Damage](err); !ok || len(damage.Found) != 2 || !strings.HasPrefix(damage.Found[0], "scores: ") {
		t.Fatalf("got %v", err)
	}
	if _, err := Repair(t.Context(), Options{Dir: dir}); err != nil {
		t.Fatal(err)
	}
	mustExec(t, start(t, dir).DSN(), "SELECT throwIf(count() != 1000) FROM kept.scores")
}

// The list of parts relies on this: see notePartsEvery.
func TestTheEmptyPartOfADroppedPartitionLingers(t *testing.T) {
	t.Parallel()
	e := start(t, t.TempDir())
	mustExec(t, e.DSN(), "CREATE DATABASE kept",
		"CREATE TABLE kept.scores (day UInt8) ENGINE = MergeTree PARTITION BY day ORDER BY day SETTINGS old_parts_lifetime = 10, cleanup_delay_period = 1, max_cleanup_delay_period = 1, cleanup_delay_period_random_add = 0",
		"INSERT INTO kept.scores SELECT 1")
	dropped := time.Now()
	mustExec(t, e.DSN(), "ALTER TABLE kept.scores DROP PARTITION 1")
	for ; time.Since(dropped) < 4*notePartsEvery; time.Sleep(100 * time.Millisecond) {
		if len(e.folder.partsIn("data/data/kept/scores")) == 0 && time.Since(dropped) < 4*notePartsEvery {
			t.Fatalf("no part is left after %v", time.Since(dropped))
		}
	}
}
