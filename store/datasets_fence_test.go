package store_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
)

func TestAWriterThatLostTheLockCannotReplaceAVersion(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	checks := strings.Repeat(`{"pattern": "it's \\d+\n"}`, 20_000)
	write := func(id string) error {
		entries := []store.DatasetEntry{{ID: id}}
		v := store.DatasetVersion{Dataset: "d", Number: 1, Created: time.Now(), Note: id, Checks: []byte(checks)}
		return s.WriteDatasetVersion(t.Context(), v, entries, entries, nil)
	}
	succeed(t, write("holder"))
	if err := write("stale"); err == nil || !strings.Contains(err.Error(), "another process changed") {
		t.Errorf("the second writer got %v", err)
	}
	v, err := s.DatasetVersion(t.Context(), "d", 0)
	succeed(t, err)
	entries, err := s.DatasetEntries(t.Context(), v)
	if err != nil || v.Note != "holder" || string(v.Checks) != checks || len(entries) != 1 || entries[0].ID != "holder" {
		t.Errorf("the version %q has %+v, %v", v.Note, entries, err)
	}
}
