package assembly

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/compiled"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/loop"
	"github.com/tracegrade/tracegrade/internal/metrics"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var errCrash = errors.New("crash")

// rig is an assembler on the real store, whose steps the test takes, and the stage after it.
type rig struct {
	t *testing.T
	*assembler
	behind bool
	// crash says whether the next round fails "before" its commit or "after" it.
	crash  string
	handed []string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	file, err := config.Parse("test.yaml", []byte("traces: {quiet: 1ms}"))
	must(t, err)
	cfg, err := compiled.New(file)
	must(t, err)
	r := &rig{t: t, assembler: &assembler{Stage: &Stage{
		Runner: loop.Runner{Metrics: metrics.New(), Log: slog.Default()}, Store: storetest.New(t), Config: func() *compiled.Config { return cfg },
	}}}
	r.restart()
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) restart() {
	r.assembler = &assembler{Stage: r.Stage, next: r, inbox: inbox{}, notify: func(string) {}}
	for shard := range store.Shards {
		r.shards = append(r.shards, shard)
	}
}

func (r *rig) Behind(context.Context) bool { return r.behind }

func (r *rig) Admit(_ context.Context, round trace.Round, commit func() error) error {
	for _, t := range round.Traces {
		r.handed = append(r.handed, fmt.Sprintf("revision %d: %d spans, replaces %d, revised %t, grew %t",
			t.Revision, len(t.Spans), len(t.Replaces), !t.FirstArrived.IsZero(), t.Grew))
	}
	if r.crash == "before" {
		return errCrash
	}
	if err := commit(); err != nil || r.crash == "" {
		return err
	}
	return errCrash
}

const traceID = "000000000000000000000000000000aa"

// span 1 is the root.
func span(id int) trace.Fragment {
	s := trace.RawSpan{SpanID: fmt.Sprintf("%016x", id), Name: "chat", Start: time.Unix(1e9, 0), End: time.Unix(1e9+1, 0), Attrs: trace.Attrs{{Key: "input.value", Value: "Hello"}}}
	if id != 1 {
		s.ParentID = fmt.Sprintf("%016x", 1)
	}
	return otlp.Encode(trace.Raw{TraceID: traceID, Spans: []trace.RawSpan{s}})[0]
}

// expect stores fragments, takes a step once they are quiet, and compares what is handed over.
func (r *rig) expect(fragments []trace.Fragment, want ...string) {
	r.t.Helper()
	must(r.t, r.Store.WriteFragments(r.t.Context(), fragments))
	time.Sleep(5 * time.Millisecond)
	r.handed = nil
	if _, err := r.step(r.t.Context()); err != nil && !errors.Is(err, errCrash) {
		r.t.Fatal(err)
	}
	if diff := cmp.Diff(want, r.handed); diff != "" {
		r.t.Errorf("(-want +got):\n%s", diff)
	}
}

func (r *rig) wantStored(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, storetest.SQL(r.t, r.Store, `SELECT revision, length(spans) FROM scored_traces`)); diff != "" {
		r.t.Errorf("stored (-want +got):\n%s", diff)
	}
}

func TestRevisionsSayWhatTheyBring(t *testing.T) {
	r := newRig(t)
	r.expect([]trace.Fragment{span(2)})
	r.expect([]trace.Fragment{span(1)}, "revision 1: 2 spans, replaces 0, revised false, grew true")
	r.expect([]trace.Fragment{span(1)})
	r.restart() // it reads the spans' headers again, and must not take them for new
	thumbs := otlp.FeedbackFragment(traceID, trace.Feedback{Name: trace.FeedbackThumbs, Value: new(0.0), Time: time.Now()})
	r.expect([]trace.Fragment{thumbs}, "revision 2: 2 spans, replaces 1, revised true, grew false")
	r.expect([]trace.Fragment{span(3)}, "revision 3: 3 spans, replaces 2, revised true, grew true")
	r.wantStored("3 3")
}

func TestARoundIsHandedOverUntilItIsCommitted(t *testing.T) {
	r := newRig(t)
	r.crash = "before"
	r.expect([]trace.Fragment{span(1)}, "revision 1: 1 spans, replaces 0, revised false, grew true")
	r.wantStored()

	// The first revision was never stored, so the trace still arrives for the first time.
	r.restart()
	r.crash = "after"
	r.expect([]trace.Fragment{span(2)}, "revision 2: 2 spans, replaces 1, revised false, grew true")
	r.restart()
	r.crash = ""
	r.expect(nil)
	r.wantStored("2 2")
}

func TestAssemblyWaitsForTheNextStage(t *testing.T) {
	r := newRig(t)
	r.behind = true
	r.expect([]trace.Fragment{span(1)})
	r.behind = false
	r.expect(nil, "revision 1: 1 spans, replaces 0, revised false, grew true")
}

func TestARoundIsBoundedByWhatItReadsAgain(t *testing.T) {
	r := newRig(t)
	root := span(1)
	r.expect([]trace.Fragment{root}, "revision 1: 1 spans, replaces 0, revised false, grew true")
	round := []*openTrace{{id: traceID, size: roundBytes}, {id: "other"}}
	before := roundSize(round)
	_, err := r.weigh(t.Context(), round)
	if after := roundSize(round); err != nil || round[0].earlierSize != len(root.Payload) || before != 2 || after != 1 {
		t.Errorf("%d earlier bytes cut the round from %d to %d: %v", round[0].earlierSize, before, after, err)
	}
}

func TestRoundsAreFurtherApartTheLessTheyHold(t *testing.T) {
	for _, c := range []struct {
		quiet     time.Duration
		openBytes int
		want      time.Duration
	}{
		{10 * time.Second, 0, idlePoll},
		{3 * time.Second, 50_000, time.Second},
		{10 * time.Second, 10 * worthARound, time.Second},
		{10 * time.Second, 1000 * worthARound, minRound},
	} {
		if got := roundGap(c.quiet, c.openBytes).Round(time.Millisecond); got != c.want {
			t.Errorf("with quiet %v and %d bytes open, the gap is %v, want %v", c.quiet, c.openBytes, got, c.want)
		}
	}
}
