package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/store/storetest"
)

// Replicated tables remember the blocks that they were given. This setting makes a plain one do so.
func TestARepeatedBlockIsStored(t *testing.T) {
	t.Parallel()
	dsn := storetest.DSN(t)
	s := storetest.Open(t, dsn)
	storetest.Exec(t, dsn, `ALTER TABLE state MODIFY SETTING non_replicated_deduplication_window = 100`)
	for _, value := range []string{"paused", "running", "paused"} {
		succeed(t, s.SetState(t.Context(), "k", value))
	}
	var got string
	if succeed(t, s.State(t.Context(), "k", &got)); got != "paused" {
		t.Errorf("the last write was dropped, and the value is %q", got)
	}
}

func TestAnInsertWaitsForTheQuorumOfTheOneBefore(t *testing.T) {
	t.Parallel()
	dsn := storetest.DSN(t) + "?allow_custom_error_code_in_throwif=1"
	s := storetest.Open(t, dsn)
	free := time.Now().Add(2 * time.Second).Unix()
	storetest.Exec(t, dsn, fmt.Sprintf(`ALTER TABLE state ADD COLUMN busy UInt8 DEFAULT throwIf(key != '' AND now() < %d, 'no quorum yet', toInt32(286))`, free))
	if succeed(t, s.SetState(t.Context(), "k", 1)); time.Now().Unix() < free {
		t.Error("the insert was never refused")
	}
}
