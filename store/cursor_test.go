package store_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store"
)

func TestACursorFindsEveryLateRowAndRepeatsNone(t *testing.T) {
	type row struct{ stamp, visible time.Time }
	random, start := rand.New(rand.NewPCG(1, 2)), time.Unix(1_800_000_000, 0)
	var table []row
	for i := range 500 {
		stamp := start.Add(time.Duration(i) * time.Second)
		table = append(table, row{stamp, stamp.Add(time.Duration(random.Int64N(int64(store.Lateness))))})
	}
	stored, reads := []byte(`{}`), map[row]int{}
	for now := start; now.Before(start.Add(10 * time.Minute)); now = now.Add(7 * time.Second) {
		var cursor store.Cursor
		if err := json.Unmarshal(stored, &cursor); err != nil {
			t.Fatal(err)
		}
		var found []row
		for _, r := range table {
			if r.stamp.After(cursor.Settled) && !r.visible.After(now) {
				found = append(found, r)
			}
		}
		for _, r := range store.TakeUnread(&cursor, found, func(r row) time.Time { return r.stamp }) {
			reads[r]++
		}
		cursor.Advance(now, now)
		if stored, _ = json.Marshal(cursor); len(cursor.Read) > 31 {
			t.Fatalf("the cursor remembers %d instants", len(cursor.Read))
		}
	}
	for _, r := range table {
		if reads[r] != 1 {
			t.Errorf("the row of %v, visible at %v, was read %d times", r.stamp, r.visible, reads[r])
		}
	}
}
