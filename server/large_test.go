package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/server/servertest"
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
