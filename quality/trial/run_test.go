package trial

import (
	"context"
	"errors"
	"testing"

	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/trace"
)

func TestATraceThatCannotBeReadAgainGetsNoVerdict(t *testing.T) {
	set, err := setup.Parse("test.yaml", []byte("scorers: [{name: polite, rule: {contains: please}}]"), setup.Options{})
	if err != nil {
		t.Fatal(err)
	}
	items := []*Item{{TraceID: "deleted"}, {TraceID: "stored"}}
	stored := func([]*Item) Traces { return held([]*trace.Trace{{TraceID: "stored", Output: "No."}}) }
	if err := ScoreDraft(t.Context(), set.Get("polite"), stored, items); err != nil {
		t.Fatal(err)
	}
	if gone, kept := items[0].Draft, items[1].Draft; gone.Status != trace.Skipped || !kept.Failed() {
		t.Errorf("the deleted trace got %+v, and the stored one %+v", gone, kept)
	}

	broken := errors.New("the service has gone")
	failing := func([]*Item) Traces { return func(context.Context, func(*trace.Trace)) error { return broken } }
	if err := ScoreDraft(t.Context(), set.Get("polite"), failing, items); !errors.Is(err, broken) {
		t.Errorf("got %v, want the read's error", err)
	}
}
