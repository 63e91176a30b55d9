package assembly

import (
	"fmt"
	"slices"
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

// giveUp stops awaiting the roots that have been awaited for longer than patience.
func (r *rig) giveUp(patience time.Duration) {
	r.t.Helper()
	now, err := r.Store.Now(r.t.Context())
	must(r.t, err)
	must(r.t, r.stopAwaiting(r.t.Context(), now.Add(-patience)))
	r.send(0)
}

func (r *rig) wantAwaiting(want int) {
	r.t.Helper()
	if got, err := CountAwaiting(r.t.Context(), r.Store); got != want || err != nil {
		r.t.Errorf("%d traces await their roots, want %d: %v", got, want, err)
	}
}

func TestARootIsExpectedWhereTheServiceHasSentOneAboveThatSpan(t *testing.T) {
	r := newImpatientRig(t)
	researcher := orphan("trips", "researcher", "invoke_agent", trace.PlaceUnknown)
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
	slow, filtered := orphan("slow", "researcher", "invoke_agent", trace.PlaceLocal), orphan("filtered", "desk", "invoke_agent", trace.PlaceLocal)
	r.send(1, slow)
	r.send(2, filtered)
	r.send(3, filtered)
	r.giveUp(time.Hour)
	r.wantRoots("1 root_awaited", "1 root_awaited", "1 root_awaited")

	r.wantAwaiting(3)
	r.send(1, rootOf(slow))
	r.wantAwaiting(2)
	r.restart()
	r.giveUp(0)
	r.giveUp(0)
	r.send(4, filtered)
	r.send(5, orphan("filtered", "researcher", "invoke_agent", trace.PlaceLocal))
	r.wantRoots("2 whole", "2 partial", "2 partial", "1 partial", "1 root_awaited")
	r.wantAwaiting(1)
}

func TestAServiceWithTracedAndUntracedCallersHasAllRunsScored(t *testing.T) {
	r := newImpatientRig(t)
	desk := orphan("trips", "desk", "invoke_agent", trace.PlaceRemote)
	r.send(1, desk, rootOf(desk))
	r.send(2, desk)
	r.wantRoots("1 whole", "1 root_awaited")
	r.giveUp(time.Hour)
	r.giveUp(0)
	r.send(3, desk)
	r.wantRoots("1 whole", "2 partial", "1 partial")
}

func TestARareRunAndOneNamedByItsIDAreAwaitedOnlyOnce(t *testing.T) {
	r := newImpatientRig(t)
	agent := func(service, name string) trace.RawSpan {
		return orphan(service, name, "invoke_agent", trace.PlaceLocal)
	}
	r.send(1, agent("busy", "rare"))
	r.send(2, agent("crews", "Crew_3f2a9c1e-77aa-4b0b-9d55-0c1fedcba321.kickoff"))
	r.giveUp(time.Hour)
	r.giveUp(0)
	var common []trace.Fragment
	for i := range examples {
		spans := []trace.RawSpan{orphan("busy", "common", "invoke_agent", trace.PlaceRemote)}
		common = append(common, otlp.Encode(trace.Raw{TraceID: fmt.Sprintf("%032x", 100+i), Spans: spans})...)
	}
	must(t, r.Store.WriteFragments(t.Context(), common))
	r.send(0)
	r.send(3, agent("busy", "rare"))
	r.send(4, agent("crews", "Crew_abcd0000-fade-4cde-8f00-aaaabbbbcccc.kickoff"))
	r.send(5, agent("busy", "new"))
	r.wantRoots(append([]string{"2 partial", "2 partial", "1 partial", "1 partial", "1 root_awaited"}, slices.Repeat([]string{"1 partial"}, examples)...)...)
}

func TestAnAgentBesideOtherSpansDoesNotExcuseItAlone(t *testing.T) {
	r := newImpatientRig(t)
	researcher, chat := orphan("trips", "researcher", "invoke_agent", trace.PlaceUnknown), orphan("trips", "chat", "chat", trace.PlaceUnknown)
	chat.SpanID = "00000000000000a3"
	r.send(1, chat, researcher)
	r.send(2, researcher)
	r.wantRoots("1 partial", "1 root_awaited")
}
