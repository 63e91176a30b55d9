package server_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tracegrade/tracegrade/cmd/tracegrade/client"
	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/ingest/importer"
	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestAUserIsDeletedWithWorkInFlight(t *testing.T) {
	t.Parallel()
	var asked atomic.Bool
	answer := make(chan struct{})
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		if !strings.Contains(r.User, "zebra") {
			return judgetest.Verdict("yes", "Fine.")
		}
		asked.Store(true)
		select {
		case <-answer:
		case <-t.Context().Done():
		}
		return judgetest.Verdict("no", "It says zebra.")
	})
	s := servertest.New(t, withJudge(provider, ""))
	ann := trace.Attr{Key: "user.id", Value: "ann"}
	beingJudged, awaitingRoot, later := run(0, "A zebra", ann), run(1, "Another zebra", ann), run(2, "A horse", ann)
	send(t, s, beingJudged, only(awaitingRoot, 1, 2))
	servertest.Eventually(t, "the judge's call", asked.Load)

	deleted, err := s.Backend.Deleter.DeleteTraces(t.Context(), deletion.DeleteRequest{UserID: "ann"})
	if err != nil || deleted.Traces != 1 {
		t.Fatalf("deleted %+v, %v", deleted, err)
	}
	close(answer)
	send(t, s, only(awaitingRoot, 0), later)
	servertest.Eventually(t, "the user's new trace alone", hasRows(t, s, `SELECT output, scores['polite'] FROM scored_traces`, "A horse 1"))
	servertest.Eventually(t, "the rest to be erased", func() bool { return len(storetest.TablesHolding(t, s.Store, traceID(1))) == 0 })

	api, err := client.New(client.Options{URL: s.URL})
	must(t, err)
	var notes []string
	again := importer.New(t.Context(), api, importer.Options{Complete: true, Note: func(note string) { notes = append(notes, note) }})
	for _, raw := range []trace.Raw{beingJudged, awaitingRoot, later} {
		must(t, again.Add(otlp.Encode(raw)))
	}
	result, err := again.Close()
	if want := (importer.Result{Traces: 1, Spans: 3, Deleted: 2}); err != nil || result != want || len(notes) != 1 || !strings.Contains(notes[0], "deleted earlier: 2 traces") {
		t.Errorf("the import gave %+v, %q, %v", result, notes, err)
	}
	must(t, s.Backend.Ingest.Add(t.Context(), otlp.Encode(beingJudged))) // as a Collector's late row comes
	servertest.Settle(t, s)
	for _, text := range []string{"zebra", traceID(0), traceID(1)} {
		if holding := storetest.TablesHolding(t, s.Store, text); len(holding) > 0 {
			t.Errorf("%s is in %v", text, holding)
		}
	}
}
