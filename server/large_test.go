package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestAGrowingTraceIsStoredOnce(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, rulesOnly)
	for step := range 3 {
		raw := run(0, fmt.Sprint(step)+strings.Repeat("word ", 120_000))
		for i := range raw.Spans {
			if step > 0 {
				raw.Spans[i].SpanID = fmt.Sprintf("%08x%08x", step, i)
			}
		}
		send(t, s, raw)
		servertest.Settle(t, s)
	}
	servertest.Eventually(t, "only the latest revision has its text", hasRows(t, s, `SELECT DISTINCT revision FROM traces WHERE body != ''`, "3"))
	wantRows(t, s, `SELECT length(spans), scores['tools_ok'] FROM scored_traces`, "9 1")
}

func TestAPageOfAConversationEndsAtItsSize(t *testing.T) {
	t.Parallel()
	db := storetest.New(t)
	db.ReadBytes = 25_000
	for n := range 5 {
		turn := &trace.Trace{TraceID: traceID(n), Name: fmt.Sprint(n), SessionID: "talk", Start: firstStart.Add(time.Duration(n) * time.Second), System: strings.Repeat("x", 10_000)}
		storetest.Put(t, db, trace.Scored{Trace: turn})
	}
	set, err := setup.Parse("test.yaml", []byte(rulesOnly), setup.Options{})
	must(t, err)
	finder := search.Finder{Store: db, Scorers: func() *scorers.Set { return set }}
	var pages []string
	for q := (search.SessionQuery{SessionID: "talk"}); len(pages) == 0 || q.Cursor != ""; {
		page, err := finder.Session(t.Context(), q)
		must(t, err)
		names := ""
		for _, turn := range page.Items {
			names += turn.Trace.Name
		}
		pages, q.Cursor = append(pages, names), page.Next
	}
	if got := strings.Join(pages, " "); got != "01 23 4" {
		t.Errorf("the pages are %s", got)
	}
}
