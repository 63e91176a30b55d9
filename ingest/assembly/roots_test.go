package assembly

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// newImpatientRig assembles a trace with no root as soon as it is quiet.
func newImpatientRig(t *testing.T) *rig {
	r := newRig(t)
	r.Config().Traces.MaxWait = r.Config().Traces.Quiet
	return r
}

// orphan is a span of the given operation whose parent is the span that rootOf makes.
func orphan(service, name, operation string, parent trace.Place, more ...trace.Attr) trace.RawSpan {
	return trace.RawSpan{
		SpanID: "00000000000000a2", ParentID: "00000000000000a1", Parent: parent, Name: name, Start: time.Unix(1e9, 0), End: time.Unix(1e9+1, 0),
		Attrs: append(more, trace.Attr{Key: "gen_ai.operation.name", Value: operation}), Resource: trace.Attrs{{Key: "service.name", Value: service}},
	}
}

func rootOf(s trace.RawSpan) trace.RawSpan {
	s.SpanID, s.ParentID, s.Name = s.ParentID, "", "planner"
	return s
}

// send stores spans of a trace, if there are any, and takes a step once all is quiet.
func (r *rig) send(id int, spans ...trace.RawSpan) {
	r.t.Helper()
	must(r.t, r.Store.WriteFragments(r.t.Context(), otlp.Encode(trace.Raw{TraceID: fmt.Sprintf("%032x", id), Spans: spans})))
	time.Sleep(5 * time.Millisecond)
	_, err := r.step(r.t.Context())
	must(r.t, err)
}

// wantRoots compares each trace's revision, and what it says of its root.
func (r *rig) wantRoots(want ...string) {
	r.t.Helper()
	got := storetest.SQL(r.t, r.Store, `
		SELECT revision, if(partial, coalesce(arrayFirstOrNull(f -> f LIKE 'root%', flags), 'partial'), 'whole') FROM scored_traces ORDER BY trace_id`)
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestARootIsExpectedWhereTheServiceHasSentOneAboveThatSpan(t *testing.T) {
	r := newImpatientRig(t)
	researcher := orphan("trips", "researcher", "invoke_agent", trace.PlaceRemote)
	r.send(1, researcher, rootOf(researcher))
	r.send(2, researcher)
	r.send(3, orphan("trips", "planner", "invoke_agent", trace.PlaceRemote))
	r.send(4, orphan("behind a gateway", "researcher", "invoke_agent", trace.PlaceRemote))
	r.wantRoots("1 whole", "1 root_expected", "1 partial", "1 partial")
}

func TestANewServicesRootIsAwaitedUnlessItIsElsewhere(t *testing.T) {
	r := newImpatientRig(t)
	r.send(1, orphan("a", "researcher", "invoke_agent", trace.PlaceLocal))
	r.send(2, orphan("b", "researcher", "invoke_agent", trace.PlaceUnknown))
	r.send(3, orphan("c", "chat", "chat", trace.PlaceLocal))
	r.send(4, orphan("d", "chat", "chat", trace.PlaceUnknown))
	r.send(5, orphan("e", "researcher", "invoke_agent", trace.PlaceRemote))
	r.send(6, orphan("f", "researcher", "invoke_agent", trace.PlaceLocal, trace.Attr{Key: "langfuse.internal.as_root", Value: "true"}))
	r.wantRoots("1 root_awaited", "1 root_awaited", "1 root_awaited", "1 partial", "1 partial", "1 partial")
}

func TestARootThatNeverComesIsAwaitedOnlyOnce(t *testing.T) {
	r := newImpatientRig(t)
	stopAwaiting := func(ago time.Duration) {
		now, err := r.Store.Now(t.Context())
		must(t, err)
		must(t, r.stopAwaiting(t.Context(), now.Add(-ago)))
		r.send(0)
	}
	slow, filtered := orphan("slow", "researcher", "invoke_agent", trace.PlaceLocal), orphan("filtered", "desk", "invoke_agent", trace.PlaceLocal)
	r.send(1, slow)
	r.send(2, filtered)
	r.send(3, filtered)
	stopAwaiting(time.Hour)
	r.wantRoots("1 root_awaited", "1 root_awaited", "1 root_awaited")

	r.send(1, rootOf(slow))
	r.restart()
	stopAwaiting(0)
	stopAwaiting(0)
	r.send(4, filtered)
	r.send(5, orphan("filtered", "researcher", "invoke_agent", trace.PlaceLocal))
	r.wantRoots("2 whole", "2 partial", "2 partial", "1 partial", "1 root_awaited")
}
